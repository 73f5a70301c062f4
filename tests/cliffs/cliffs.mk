# Workloads drawn from seeds; see docs/benchmark.md.  The script reads SEEDS and
# SYSTEMS from the environment, where both kinds of make put them.

CLIFF_SOURCES!=	find tests/cliffs -name '*.c' | sort
CLIFF_HEADERS=	tests/cliffs/cliff.h tests/cliffs/needed.h \
		tests/linux/clock.h tests/linux/filter.h tests/linux/watch.h \
		tests/linux/fresh_addresses.h tests/libc/malloc_promises.h \
		tests/torture/process.h tests/torture/torture.h

$(B)/cliffs/cliff: $(CLIFF_SOURCES) $(CLIFF_HEADERS)
	@mkdir -p $(B)/cliffs
	$(CC) $(BASE_CFLAGS) -fno-builtin $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) \
	    -pthread -rdynamic -o $@ $(CLIFF_SOURCES)

# The allocator as FreeBSD and NetBSD configure it, over stand-ins.
CLIFF_STAND_INS!= find tests/cross -name '*.[ch]'
BUILD_AS_BSD=	$(CC) $(BASE_CFLAGS) -fno-builtin -fPIC -shared -pthread -Itests \
		-Itests/cross/linux $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) \
		tests/cross/library.c

$(B)/cliffs/freebsd.so: $(SHIM_SOURCES) $(CLIFF_STAND_INS)
	@mkdir -p $(B)/cliffs
	$(BUILD_AS_BSD) -DAS_FREEBSD -o $@

$(B)/cliffs/netbsd.so: $(SHIM_SOURCES) $(CLIFF_STAND_INS)
	@mkdir -p $(B)/cliffs
	$(BUILD_AS_BSD) -o $@

cliffs: libs $(B)/cliffs/cliff
	@CC='$(CC)' tests/cliffs/run compare $(B)

cliffs-quick: libs $(B)/cliffs/cliff $(B)/cliffs/freebsd.so \
    $(B)/cliffs/netbsd.so
	@tests/cliffs/run audit $(B)

.PHONY: cliffs cliffs-quick
