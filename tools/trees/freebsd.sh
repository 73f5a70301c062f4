# What apply-to-tree does to a FreeBSD tree.  Nothing is replaced: jemalloc
# stays the default, and LIBC_MALLOC=ebb selects ebbmalloc in either layout.

# shellcheck disable=SC2034,SC2154 # variables are shared with apply-to-tree
freebsd_landmark=lib/libc/Versions.def

freebsd_add_allocator()
{
	add_file Makefile.inc "$1/Makefile.inc"
	add_file lib/libc/stdlib/malloc.c "$1/malloc.c"
	add_files "$1/ebb" 'lib/libc/stdlib/ebb/*.h'
	add_files "$1" 'share/man/man3/*.3' 'share/man/man5/*.5'
}

# FreeBSD 15 has a directory for each allocator, and an option to pick one.
freebsd_plan_selectable()
{
	require lib/libc/stdlib/malloc/Symbol.map
	insert_after share/mk/src.opts.mk '__LIBC_MALLOC_OPTIONS[ 	]*=.*[^\\]' <<-'EOF'
	__LIBC_MALLOC_OPTIONS+=	ebb
	EOF
	freebsd_add_allocator lib/libc/stdlib/malloc/ebb
}

# FreeBSD 14 includes jemalloc's makefile whatever the options say.
freebsd_plan_fixed()
{
	require lib/libc/stdlib/jemalloc/Symbol.map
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
	add_file tests/malloc_tests.h $tests/malloc_tests.h
	add_files $tests 'tests/*_test.c'
	programs=$(cd "$top/tests" && echo ./*_test.c | sed 's,\./,,g; s,\.c,,g')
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
