# What apply-to-tree does to a NetBSD 10 or 11 tree.  USE_JEMALLOC=no builds
# lib/libc/stdlib/malloc.c, so that file is replaced whatever the setting;
# with USE_JEMALLOC=yes, the default, nothing that is built changes.

# shellcheck disable=SC2034,SC2154 # variables are shared with apply-to-tree
netbsd_landmark=lib/libc/shlib_version

# The manuals that Makefile.inc installs and the system lacks.
netbsd_new_manuals='dallocx mallctl mallctlbymib mallctlnametomib
    malloc_stats_print malloc_usable_size mallocx nallocx rallocx sallocx
    sdallocx xallocx'

# What libc, libpthread and libjemalloc call in the allocator.
# shellcheck disable=SC2046,SC2086 # lists of names
netbsd_require_symbols()
{
	for caller in lib/libc/include/extern.h lib/libpthread/pthread.c; do
		require_known $caller '_malloc_.*' _malloc_postfork \
		    _malloc_postfork_child _malloc_prefork _malloc_thread_cleanup
	done
	require_known external/bsd/jemalloc/lib/jemalloc_stub.c '__je_.*' \
	    $(printf '__je_%s ' $netbsd_new_manuals malloc_conf malloc_conf_get \
		malloc_conf_set malloc_message malloc_message_get \
		malloc_message_set)
}

netbsd_plan_allocator()
{
	stdlib=lib/libc/stdlib
	require $stdlib/Makefile.inc $stdlib/malloc.c
	stock $stdlib/Makefile.inc | grep -q USE_JEMALLOC ||
	    refuse "$tree has an unknown layout:" \
		"$stdlib/Makefile.inc does not mention USE_JEMALLOC"

	# The install media's zcat borrows the old malloc.c for its small size,
	# and make looks in the program's own directory first.
	if has distrib/utils/zcat/Makefile; then
		stock $stdlib/malloc.c | add_text distrib/utils/zcat/malloc.c
	fi

	replace_file $stdlib/malloc.c $stdlib/malloc.c
	add_file Makefile.inc $stdlib/ebb/Makefile.inc
	add_file $stdlib/malloc_compat.c $stdlib/malloc_compat.c
	add_sources $stdlib/ebb $stdlib/ebb
	add_files $stdlib/ebb 'share/man/man3/*.3' 'share/man/man5/*.5'
	append_to $stdlib/Makefile.inc <<-'EOF'
	.if ${USE_JEMALLOC} == "no"
	.include "${.CURDIR}/stdlib/ebb/Makefile.inc"
	.endif
	EOF
}

netbsd_plan_tests()
{
	tests=tests/lib/libc/stdlib
	add_files $tests 'tests/libc/*.h' 'tests/libc/*_test.c'
	programs=$(cd "$top/tests/libc" && echo ./*_test.c | sed 's,\./,,g; s,\.c,,g')
	insert_before $tests/Makefile '\.include <bsd\.test\.mk>' <<-EOF
	.if \${USE_JEMALLOC} == "no"
	.for t in $programs
	TESTS_C+=	\${t}
	COPTS.\${t}.c+=	-fno-builtin -Wno-missing-noreturn
	LDADD.\${t}+=	-lpthread
	.endfor
	# It compares two processes, whose heaps ASLR would align differently.
	PAXCTL_FLAGS.malloc_return_test= +a
	.endif
	EOF
}

# netbsd_list SET FORMAT PACKAGE KEYWORDS NAME ...: a line for each name.
netbsd_list()
{
	list=distrib/sets/lists/$1/mi
	format="$2\t$3\t$4\n"
	shift 4
	# shellcheck disable=SC2059 # the callers' formats are constants
	printf "$format" "$@" | append_to "$list"
}

# The build fails unless the set lists name exactly what it installed.  A
# variable MKNAME in mkvars.mk becomes the lists' keyword "name".
# shellcheck disable=SC2086 # lists of names
netbsd_plan_sets()
{
	insert_before distrib/sets/mkvars.mk 'mkvars:.*' <<-'EOF'
	MKEXTRAVARS+=	MKEBB
	MKEBB=		${${USE_JEMALLOC} == "no":?yes:no}
	EOF
	man=./usr/share/man
	netbsd_list comp $man/cat3/%s.0 comp-c-catman .cat,ebb \
	    $netbsd_new_manuals
	netbsd_list comp $man/html3/%s.html comp-c-htmlman html,ebb \
	    $netbsd_new_manuals
	netbsd_list comp $man/man3/%s.3 comp-c-man .man,ebb $netbsd_new_manuals
	netbsd_list tests ./usr/$tests/%s tests-lib-tests \
	    compattestfile,atf,ebb $programs
	netbsd_list debug ./usr/libdata/debug/usr/$tests/%s.debug \
	    tests-lib-debug debug,atf,compattestfile,ebb $programs
}

netbsd_plan()
{
	netbsd_require_symbols
	netbsd_plan_allocator
	netbsd_plan_tests
	netbsd_plan_sets
}

# With -u, make may find the other allocator's libc up to date.
netbsd_build_command()
{
	printf 'Then build the world, without -u and into an empty DESTDIR:\n'
	printf '\tcd %s && ./build.sh -U -j4 -O ../obj distribution\n' \
	    "$(quoted "$tree")"
}

netbsd_advice()
{
	printf 'Add this line to /etc/mk.conf:\n\tUSE_JEMALLOC=no\n'
	netbsd_build_command
}

netbsd_revert_advice()
{
	printf 'Remove USE_JEMALLOC=no from /etc/mk.conf: %s\n' \
	    'it now selects the old malloc.c.'
	netbsd_build_command
}
