# What apply-to-tree does to a FreeBSD tree.  Nothing is replaced: jemalloc
# stays the default, and LIBC_MALLOC=ebb selects ebbmalloc in either layout.

# shellcheck disable=SC2034,SC2154 # variables are shared with apply-to-tree
freebsd_landmark=lib/libc/Versions.def

# These have a twin whose name begins with two underscores.
freebsd_calls='aligned_alloc allocm calloc dallocm dallocx free
    free_aligned_sized free_sized mallctl mallctlbymib mallctlnametomib malloc
    malloc_stats_print malloc_usable_size mallocx nallocm nallocx posix_memalign
    rallocm rallocx realloc sallocm sallocx sdallocx xallocx'
freebsd_others='_malloc_first_thread _malloc_message _malloc_options
    _malloc_postfork _malloc_prefork _malloc_thread_cleanup malloc_conf
    malloc_message'

# freebsd_require_symbols DIRECTORY: libc links only if all of its map is there.
# The tree may define a name and its twin itself, in a file of that name.
# shellcheck disable=SC2046,SC2086 # lists of names
freebsd_require_symbols()
{
	require "$1/Symbol.map"
	own=$(cd "$tree/$1" && echo ./*.c | sed 's,\./,,g; s,\.c,,g; s,\*,,')
	require_known "$1/Symbol.map" '[a-z_][A-Za-z0-9_]*' $freebsd_calls $own \
	    $(printf '__%s ' $freebsd_calls $own) $freebsd_others
	require_known lib/libc/gen/tls.c '__je_.*' __je_bootstrap_calloc \
	    __je_bootstrap_free __je_bootstrap_malloc
}

freebsd_add_allocator()
{
	add_file Makefile.inc "$1/Makefile.inc"
	add_file lib/libc/stdlib/malloc.c "$1/malloc.c"
	add_file lib/libc/stdlib/malloc_compat.c "$1/malloc_compat.c"
	add_sources lib/libc/stdlib/ebb "$1/ebb"
	add_files "$1" 'share/man/man3/*.3' 'share/man/man5/*.5'
}

# FreeBSD 15 has a directory for each allocator, and an option to pick one.
freebsd_plan_selectable()
{
	freebsd_require_symbols lib/libc/stdlib/malloc
	insert_after share/mk/src.opts.mk '__LIBC_MALLOC_OPTIONS[ 	]*=.*[^\\]' <<-'EOF'
	__LIBC_MALLOC_OPTIONS+=	ebb
	EOF
	freebsd_add_allocator lib/libc/stdlib/malloc/ebb
}

# FreeBSD 14 includes jemalloc's makefile whatever the options say.
freebsd_plan_fixed()
{
	freebsd_require_symbols lib/libc/stdlib/jemalloc
	jemalloc='\.include ".*/stdlib/jemalloc/Makefile\.inc"'
	insert_before lib/libc/Makefile "$jemalloc" <<-'EOF'
	.if ${LIBC_MALLOC:U} == "ebb"
	SYM_MAPS+=	${LIBC_SRCTOP}/stdlib/jemalloc/Symbol.map
	.include "${LIBC_SRCTOP}/stdlib/ebbmalloc/Makefile.inc"
	.else
	EOF
	insert_after lib/libc/Makefile "$jemalloc" <<-'EOF'
	.endif
	EOF
	freebsd_add_allocator lib/libc/stdlib/ebbmalloc
}

freebsd_plan_tests()
{
	tests=lib/libc/tests/stdlib
	add_files $tests 'tests/libc/*.h' 'tests/libc/*_test.c'
	programs=$(cd "$top/tests/libc" && echo ./*_test.c | sed 's,\./,,g; s,\.c,,g')
	insert_before $tests/Makefile '\.include <bsd\.test\.mk>' <<-EOF
	.if \${LIBC_MALLOC:U} == "ebb"
	.for t in $programs
	ATF_TESTS_C+=	\${t}
	CFLAGS.\${t}.c+=	-fno-builtin
	LIBADD.\${t}+=	pthread
	.endfor
	.endif
	EOF
}

freebsd_plan()
{
	if has lib/libc/stdlib/malloc/Makefile.inc; then
		freebsd_plan_selectable
	elif has lib/libc/stdlib/jemalloc/Makefile.inc; then
		freebsd_plan_fixed
	else
		refuse "$tree has an unknown layout: it has neither" \
		    "lib/libc/stdlib/malloc/Makefile.inc (FreeBSD 15) nor" \
		    "lib/libc/stdlib/jemalloc/Makefile.inc (FreeBSD 14)"
	fi
	freebsd_plan_tests
}

# Without cleanworld, make may find the other allocator's libc up to date.
freebsd_build_command()
{
	printf '\tcd %s && make cleanworld && make -j4 buildworld\n' \
	    "$(quoted "$tree")"
}

freebsd_advice()
{
	printf 'Add this line to /etc/src.conf:\n\tLIBC_MALLOC=ebb\n'
	printf 'Then build the world:\n'
	freebsd_build_command
}

freebsd_revert_advice()
{
	printf 'Remove LIBC_MALLOC=ebb from /etc/src.conf, then build the world:\n'
	freebsd_build_command
}
