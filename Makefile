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

SHIM_SOURCES!=	find include lib -name '*.[ch]'

# "make small" and "make debug" set this, and build in a directory of their own.
VARIANT_CFLAGS=
SMALL_CFLAGS=	-DEBB_SMALL -Os -fno-exceptions -fno-asynchronous-unwind-tables \
		-fno-stack-protector

all: libs $(B)/ebb

libs: $(B)/libebbmalloc.so $(B)/libebbmalloc.a

small:
	$(MAKE) B='$(B)/small' VARIANT_CFLAGS='$(SMALL_CFLAGS)' \
	    '$(B)/small/libebbmalloc.a'

debug:
	$(MAKE) B='$(B)/debug' VARIANT_CFLAGS=-DEBB_DEBUG libs

COMPILE_SHIM=	$(CC) $(SHIM_CFLAGS) $(FRAME_CFLAGS) $(CPPFLAGS) $(CFLAGS) \
		$(VARIANT_CFLAGS) -c
COMPILE_STATIC=	$(COMPILE_SHIM) -DEBB_STATIC -DEBB_COMPAT_APART

$(B)/shim.o: $(SHIM_SOURCES)
	@mkdir -p $(B)
	$(COMPILE_SHIM) -o $@ lib/shim/shim.c

$(B)/libebbmalloc.so: $(B)/shim.o
	$(CC) $(CFLAGS) $(SHIM_LDFLAGS) $(THREAD_LDFLAGS) $(LDFLAGS) -o $@ \
	    $(B)/shim.o $(DL_LDFLAGS)

# A program links the second and third only if it calls something in them.
STATIC_OBJECTS=	$(B)/shim-static.o $(B)/compat.o $(B)/popen.o

$(B)/shim-static.o: $(SHIM_SOURCES)
	@mkdir -p $(B)
	$(COMPILE_STATIC) -o $@ lib/shim/shim.c

$(B)/compat.o: $(SHIM_SOURCES)
	@mkdir -p $(B)
	$(COMPILE_STATIC) -o $@ lib/shim/compat.c

$(B)/popen.o: $(SHIM_SOURCES)
	@mkdir -p $(B)
	$(COMPILE_STATIC) -o $@ lib/shim/linux/popen.c

$(B)/libebbmalloc.a: $(STATIC_OBJECTS)
	rm -f $@
	$(AR) rcs $@ $(STATIC_OBJECTS)

clean:
	rm -rf $(B)

.PHONY: all libs small debug clean

include tools/ebb/ebb.mk
include tools/bench/bench.mk
include tools/release.mk
include tests/tests.mk
include tests/torture/torture.mk
