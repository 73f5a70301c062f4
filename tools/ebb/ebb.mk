# The ebb(1) tool, and the libraries that it preloads into a command's tree.

# The tool starts its command with the code that starts every descendant.
LAUNCH_SOURCES=	lib/check/launch.c lib/check/post.c lib/check/program.c
FOLLOW_SOURCES=	$(LAUNCH_SOURCES) lib/check/exec.c lib/check/member.c
CHECK_SOURCES!=	find lib/check -name '*.c' | sort
EBB_SOURCES!=	find tools/ebb -name '*.c' | sort
EBB_HEADERS!=	find include lib/check tools/ebb -name '*.h'

all: $(B)/libebbfollow.so $(B)/libebbcheck.so

# The libraries define functions of libc, which its headers must not rewrite.
LINK_PRELOAD=	$(CC) $(BASE_CFLAGS) -fPIC -fvisibility=hidden -fno-builtin \
		$(FRAME_CFLAGS) $(CPPFLAGS) $(CFLAGS) -U_FORTIFY_SOURCE \
		-shared -Wl,-z,now $(LDFLAGS)

$(B)/libebbfollow.so: $(FOLLOW_SOURCES) $(EBB_HEADERS)
	@mkdir -p $(B)
	$(LINK_PRELOAD) -o $@ $(FOLLOW_SOURCES) $(DL_LDFLAGS)

$(B)/libebbcheck.so: $(CHECK_SOURCES) $(EBB_HEADERS)
	@mkdir -p $(B)
	$(LINK_PRELOAD) $(THREAD_LDFLAGS) -o $@ $(CHECK_SOURCES) $(DL_LDFLAGS)

# Both BSDs have libelf and zlib.
$(B)/ebb: $(EBB_SOURCES) $(LAUNCH_SOURCES) $(EBB_HEADERS)
	@mkdir -p $(B)
	@$(CC) $(CPPFLAGS) $(CFLAGS) -E -include gelf.h -include zlib.h - \
	    </dev/null >/dev/null 2>&1 || tools/need libelf-dev zlib1g-dev
	$(CC) $(BASE_CFLAGS) -DEBB_VERSION='"$(VERSION)"' $(CPPFLAGS) \
	    $(CFLAGS) $(LDFLAGS) -o $@ $(EBB_SOURCES) $(LAUNCH_SOURCES) \
	    -lelf -lz -lm $(DL_LDFLAGS)
