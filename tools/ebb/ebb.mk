# The ebb(1) tool: every C file in this directory.

EBB_SOURCES!=	find tools/ebb -name '*.c' | sort
EBB_HEADERS!=	find tools/ebb -name '*.h'

# What ebb check preloads.
all: $(B)/libebbcheck.so

$(B)/libebbcheck.so: lib/check/check.c lib/check/protocol.h
	@mkdir -p $(B)
	$(CC) $(BASE_CFLAGS) -fPIC $(CPPFLAGS) $(CFLAGS) -shared -Wl,-z,now \
	    $(LDFLAGS) -o $@ lib/check/check.c \
	    $$($(CC) -dumpmachine | sed -n 's/.*linux.*/-ldl/p')

# Both BSDs have libelf.  Old versions of glibc need libdl, and NetBSD has none.
$(B)/ebb: $(EBB_SOURCES) $(EBB_HEADERS) include/ebb/root_format.h
	@mkdir -p $(B)
	@$(CC) $(CPPFLAGS) $(CFLAGS) -E -include gelf.h - </dev/null \
	    >/dev/null 2>&1 || tools/need libelf-dev
	$(CC) $(BASE_CFLAGS) -DEBB_VERSION='"$(VERSION)"' $(CPPFLAGS) \
	    $(CFLAGS) $(LDFLAGS) -o $@ $(EBB_SOURCES) -lelf -lz -lm \
	    $$($(CC) -dumpmachine | sed -n 's/.*linux.*/-ldl/p')
