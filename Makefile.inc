# Included by the makefile of a BSD libc; tools/apply-to-tree puts it beside
# malloc.c and the manuals.

.PATH: ${.PARSEDIR}

# Tracing finds an allocation's callers by their frame pointers.
EBB_CFLAGS=	-fno-omit-frame-pointer
.if ${MACHINE_ARCH} == "amd64" || ${MACHINE_ARCH} == "i386" || \
    ${MACHINE_ARCH} == "x86_64" || ${MACHINE_ARCH} == "aarch64"
EBB_CFLAGS+=	-momit-leaf-frame-pointer
.endif

# The compiler must not turn the allocator's own code into calls to it.
EBB_CFLAGS+=	-fno-builtin-malloc -fno-builtin-calloc -fno-builtin-free

# jemalloc's calls are a second object, which most static programs do without.
EBB_DEFINES=	-DEBB_COMPAT_APART

# src.conf or mk.conf may choose another build; see docs/bsd.md.
.if ${EBBMALLOC_BUILD:Udefault} == "small"
EBB_DEFINES+=	-DEBB_SMALL
# clang's -Os is far from small, and gcc before 12 has no -Oz.
.if ${COMPILER_TYPE:U${ACTIVE_CC}} == "clang"
EBB_CFLAGS+=	-Oz
.else
EBB_CFLAGS+=	-Os
# gcc's -Os would clear and copy blocks a byte at a time.
.if ${MACHINE_ARCH} == "i386"
EBB_CFLAGS+=	-mstringop-strategy=libcall
.endif
.endif
EBB_CFLAGS+=	-fomit-frame-pointer -fno-exceptions \
		-fno-asynchronous-unwind-tables -fno-stack-protector
.elif ${EBBMALLOC_BUILD:Udefault} == "debug"
EBB_DEFINES+=	-DEBB_DEBUG
.elif ${EBBMALLOC_BUILD:Udefault} != "default"
.error EBBMALLOC_BUILD is "${EBBMALLOC_BUILD}"; it takes default, small or debug
.endif

.if defined(LIBC_SRCTOP)
# FreeBSD
MISRCS+=	malloc.c malloc_compat.c
CFLAGS.malloc.c+= ${EBB_DEFINES} ${EBB_CFLAGS}
CFLAGS.malloc_compat.c+= ${EBB_DEFINES} ${EBB_CFLAGS}
MAN+=		malloc.3
.for name in aligned_alloc calloc free posix_memalign realloc
MLINKS+=	malloc.3 ${name}.3
.endfor
MLINKS+=	mallocx.3 jemalloc.3

# The tree's own sized frees, where it has them, would throw the size away.
.if !empty(MISRCS:Mfree_sized.c)
MISRCS:=	${MISRCS:Nfree_sized.c:Nfree_aligned_sized.c}
CFLAGS.malloc.c+= -DEBB_FREE_SIZED
.endif
.else
# NetBSD lists malloc.c, malloc.3 and its links already.  Our malloc.3 comes
# before its own, and jemalloc.3 would describe what is no longer there.
.if !empty(SRCS:Mmalloc.c)
SRCS+=		malloc_compat.c
.endif
.for source in malloc.c malloc_compat.c
CPPFLAGS.${source}+= ${EBB_DEFINES}
COPTS.${source}+= ${EBB_CFLAGS}
.endfor

# lint(1) cannot follow the allocator's GNU C, and its failure stops the build.
malloc.ln: ${.PARSEDIR}/libc/lint.c
	${LINT} ${LINTFLAGS} -o ${.TARGET} -i ${.ALLSRC:M*/lint.c}
malloc_compat.ln:
	: >${.TARGET}

.SUFFIXES: .3
.PATH.3: ${.PARSEDIR}
MAN:=		${MAN:Njemalloc.3}
MLINKS:=	${MLINKS:Njemalloc.3:Nmalloc.conf.5} mallocx.3 jemalloc.3
.endif

MAN+=		mallocx.3 malloc.conf.5
.for name in dallocx mallctl mallctlbymib mallctlnametomib malloc_stats_print \
    malloc_usable_size nallocx rallocx sallocx sdallocx xallocx
MLINKS+=	mallocx.3 ${name}.3
.endfor
