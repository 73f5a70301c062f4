#!/usr/bin/env atf-sh
# What tools/apply-to-tree does to a NetBSD tree only; apply_test.sh has the rest.

# shellcheck source=tests/apply/trees.subr
. "$EBB_SRC/tests/apply/trees.subr"

apply=$EBB_SRC/tools/apply-to-tree
on=USE_JEMALLOC=no

fresh()
{
	rm -rf tree
	mkdir tree
	(cd tree && make_netbsd_tree)
}

applied()
{
	case $(uname) in
	*BSD) bsd_make='make' ;;
	*) bsd_make=bmake ;;
	esac
	command -v $bsd_make >/dev/null || atf_skip "needs $bsd_make"
	fresh
	atf_check -o match:$on "$apply" tree
}

# in_tree DIRECTORY ARGUMENT ...: run BSD make there.
in_tree()
(
	mk=$PWD/tree/share/mk
	cd "tree/$1" && shift &&
	    MAKEFLAGS='' "$bsd_make" -r -m "$mk" MACHINE_ARCH=x86_64 "$@"
)

# expect VALUE DIRECTORY EXPRESSION [SETTING ...]
expect()
{
	value=$1 directory=$2 expression=$3
	shift 3
	atf_check_equal "$value" \
	    "$(in_tree "$directory" "$@" -V "\${$expression}")"
}

# The last part of each path in a set list that matches a pattern.
listed()
{
	awk -v pattern="$2" '$1 ~ pattern { sub(".*/", "", $1); print $1 }' \
	    "tree/distrib/sets/lists/$1/mi" | sort
}

atf_test_case knob_off
knob_off_body()
{
	applied
	expect jemalloc.c lib/libc SRCS
	expect 'jemalloc.3 malloc.3' lib/libc MAN
	expect 'jemalloc.3 malloc.conf.5 malloc.3 free.3' lib/libc MLINKS
	expect t_abs tests/lib/libc/stdlib TESTS_C
	expect no distrib/sets MKEBB -f mkvars.mk
}

# The tree's own malloc.3 is still there, and make must pass it over.
atf_test_case knob_on
knob_on_body()
{
	applied
	expect 'malloc.c malloc_compat.c' lib/libc SRCS $on
	for source in malloc.c malloc_compat.c; do
		expect -DEBB_COMPAT_APART lib/libc CPPFLAGS.$source $on
		expect '-DEBB_COMPAT_APART -DEBB_SMALL' lib/libc \
		    CPPFLAGS.$source $on EBBMALLOC_BUILD=small
		expect '-DEBB_COMPAT_APART -DEBB_DEBUG' lib/libc \
		    CPPFLAGS.$source $on EBBMALLOC_BUILD=debug
	done
	expect -fno-builtin-malloc lib/libc 'COPTS.malloc.c:M*malloc' $on
	# shellcheck disable=SC2046 # make prints a list
	(cd tree/lib/libc && cat $(cd ../../.. && in_tree lib/libc $on sources)) \
	    >found
	(cd "$EBB_SRC" && cat lib/libc/stdlib/malloc.c \
	    lib/libc/stdlib/malloc_compat.c share/man/man3/malloc.3 \
	    share/man/man3/mallocx.3 share/man/man5/malloc.conf.5) >wanted
	atf_check cmp wanted found
	expect '' lib/libc 'MLINKS:Mmalloc.conf.5' $on
	expect +a tests/lib/libc/stdlib PAXCTL_FLAGS.malloc_return_test $on
}

# A default build runs lint(1) on all of libc, and stops if it complains.
atf_test_case lint_gets_prototypes
lint_gets_prototypes_body()
{
	applied
	in_tree lib/libc $on LINT=@echo malloc.ln malloc_compat.ln >commands
	atf_check grep -q '^-o malloc.ln -i [^ ]*/ebb/libc/lint.c$' commands
	atf_check -o empty cat tree/lib/libc/malloc_compat.ln
}

atf_test_case set_lists
set_lists_body()
{
	applied
	expect 'MACHINE MKEBB' distrib/sets MKEXTRAVARS -f mkvars.mk
	expect yes distrib/sets MKEBB -f mkvars.mk $on

	in_tree lib/libc $on -V "\${MAN:M*.3} \${MLINKS}" | tr ' ' '\n' |
	    sort -u >manuals
	atf_check_equal "$(cat manuals)" "$(listed comp /man3/)"
	grep -vx -e free.3 -e jemalloc.3 -e malloc.3 manuals >new
	atf_check_equal "$(sed 's/3$/0/' new)" "$(listed comp /cat3/)"
	atf_check_equal "$(sed 's/3$/html/' new)" "$(listed comp /html3/)"

	in_tree tests/lib/libc/stdlib $on -V "\${TESTS_C}" | tr ' ' '\n' |
	    sort >programs
	atf_check grep -qx malloc_api_test programs
	atf_check_equal "$(cat programs)" "$(listed tests /)"
	atf_check_equal "$(sed '/^t_abs$/d; s/$/.debug/' programs)" \
	    "$(listed debug 'debug$')"
}

atf_test_case zcat_keeps_old_malloc
zcat_keeps_old_malloc_body()
{
	fresh
	for _ in first second; do
		atf_check -o ignore "$apply" tree
		atf_check -o inline:"the system's malloc.c\n" \
		    cat tree/distrib/utils/zcat/malloc.c
	done
}

# refused MESSAGE
refused()
{
	rm -rf before
	cp -Rp tree before
	atf_check -s exit:1 -e match:"$1" "$apply" tree
	atf_check diff -r before tree
}

atf_test_case unknown_layout
unknown_layout_body()
{
	for file in lib/libc/stdlib/malloc.c tests/lib/libc/stdlib/Makefile \
	    distrib/sets/mkvars.mk distrib/sets/lists/debug/mi; do
		fresh
		rm tree/$file
		refused "it has no $file"
	done

	fresh
	echo 'SRCS+= malloc.c' >tree/lib/libc/stdlib/Makefile.inc
	refused 'does not mention USE_JEMALLOC'
}

atf_init_test_cases()
{
	for name in knob_off knob_on lint_gets_prototypes set_lists \
	    zcat_keeps_old_malloc unknown_layout; do
		atf_add_test_case "$name"
	done
}
