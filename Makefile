# Works with GNU make and BSD make.  Everything is built under $(B).

VERSION=	1.0
B=		build
PREFIX?=	/usr/local

# CFLAGS is the user's; what the source needs is in the other variables.
CFLAGS?=	-g
WARNINGS=	-Wall -Wextra -Wshadow -Wstrict-prototypes \
		-Wmissing-prototypes -Wold-style-definition -Wpointer-arith \
		-Wcast-qual -Wwrite-strings -Wformat=2 -Wundef
BASE_CFLAGS=	-O2 -std=gnu11 -D_GNU_SOURCE $(WARNINGS)
SHIM_CFLAGS=	$(BASE_CFLAGS) -fPIC -fno-builtin-malloc -fno-builtin-calloc \
		-fno-builtin-free -fexceptions
SHIM_LDFLAGS=	-shared -Wl,-z,nodelete -Wl,-z,now -Wl,-z,initfirst \
		-Wl,-z,noseparate-code -Wl,-Bsymbolic-functions \
		-Wl,-soname,libebbmalloc.so

# On a BSD, tracing finds an allocation's callers by their frame pointers.
FRAME_CFLAGS=	$$($(CC) -dumpmachine | \
		sed -n 's/.*bsd.*/-fno-omit-frame-pointer/p')

# FreeBSD's thread library, if the program has it, calls the shim by itself.
THREAD_LDFLAGS=	$$($(CC) -dumpmachine | grep -q freebsd || echo -pthread)

# Older versions of glibc need libdl, and NetBSD has none.
DL_LDFLAGS=	$$($(CC) -dumpmachine | sed -n 's/.*linux.*/-ldl/p')

SHIM_SOURCES!=	find lib -name '*.[ch]'

all: libs $(B)/ebb

libs: $(B)/libebbmalloc.so $(B)/libebbmalloc.a

COMPILE_SHIM=	$(CC) $(SHIM_CFLAGS) $(FRAME_CFLAGS) $(CPPFLAGS) $(CFLAGS) -c

$(B)/shim.o: $(SHIM_SOURCES)
	@mkdir -p $(B)
	$(COMPILE_SHIM) -o $@ lib/shim/shim.c

$(B)/shim-static.o: $(SHIM_SOURCES)
	@mkdir -p $(B)
	$(COMPILE_SHIM) -DEBB_STATIC -o $@ lib/shim/shim.c

$(B)/libebbmalloc.so: $(B)/shim.o
	$(CC) $(CFLAGS) $(SHIM_LDFLAGS) $(THREAD_LDFLAGS) $(LDFLAGS) -o $@ \
	    $(B)/shim.o $(DL_LDFLAGS)

$(B)/popen.o: lib/shim/popen.c
	@mkdir -p $(B)
	$(COMPILE_SHIM) -DEBB_STATIC -o $@ lib/shim/popen.c

$(B)/libebbmalloc.a: $(B)/shim-static.o $(B)/popen.o
	rm -f $@
	$(AR) rcs $@ $(B)/shim-static.o $(B)/popen.o

clean:
	rm -rf $(B)

.PHONY: all libs clean

include tools/ebb/ebb.mk
include tools/bench/bench.mk
include tools/release.mk
include tests/tests.mk
include tests/torture/torture.mk
