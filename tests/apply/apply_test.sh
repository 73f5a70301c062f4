#!/usr/bin/env atf-sh
# tools/apply-to-tree, on the small trees of trees.subr.

# shellcheck source=tests/apply/trees.subr
. "$EBB_SRC/tests/apply/trees.subr"

apply=$EBB_SRC/tools/apply-to-tree
tests_makefile=lib/libc/tests/stdlib/Makefile
source15=lib/libc/stdlib/malloc/ebb/malloc.c

# fresh LAYOUT: make "tree", and the copy "before".
fresh()
{
	rm -rf tree
	mkdir tree
	(cd tree && "make_$1_tree")
	remember
}

remember()
{
	rm -rf before
	cp -Rp tree before
}

unchanged()
{
	atf_check diff -r before tree
}

succeeds()
{
	atf_check -o save:output "$apply" "$@"
}

# refused MESSAGE ARGUMENT...
refused()
{
	message=$1
	shift
	remember
	atf_check -s exit:1 -e match:"$message" -e match:'not changed' \
	    "$apply" "$@"
	unchanged
}

# The real command in a checkout with few files, which is quicker to apply.
small_checkout()
{
	mkdir -p checkout/tools
	cp -R "$apply" "$EBB_SRC/tools/trees" checkout/tools
	for file in Makefile.inc lib/libc/stdlib/malloc.c \
	    lib/libc/stdlib/malloc_compat.c lib/libc/stdlib/ebb/os/os.c \
	    lib/libc/stdlib/ebb/base.h lib/libc/stdlib/ebb/os/os.h \
	    share/man/man3/malloc.3 \
	    share/man/man5/malloc.conf.5 tests/libc/malloc_tests.h \
	    tests/libc/malloc_api_test.c; do
		echo "our $file" | put checkout/$file
	done
	apply=$PWD/checkout/tools/apply-to-tree
}

# value DIRECTORY VARIABLE [SETTING ...]: as BSD make sees it in the tree.
value()
(
	mk=$PWD/tree/share/mk variable=$2
	cd "tree/$1" && shift 2 && MAKEFLAGS='' "$bsd_make" -r -m "$mk" \
	    MACHINE_ARCH=amd64 "$@" -V "\${$variable}"
)

require_bsd_make()
{
	case $(uname) in
	*BSD) bsd_make='make' ;;
	*) bsd_make=bmake ;;
	esac
	command -v $bsd_make >/dev/null || atf_skip "needs $bsd_make"
}

atf_test_case round_trip
round_trip_body()
{
	small_checkout
	for layout in $layouts; do
		fresh "$layout"
		succeeds tree
		atf_check grep -Eq 'LIBC_MALLOC=ebb|USE_JEMALLOC=no' output
		atf_check grep -Eq 'buildworld|build\.sh' output
		atf_check cmp checkout/lib/libc/stdlib/malloc.c \
		    "$(find tree/lib -name malloc.c)"
		for name in os.c os.h malloc_compat.c malloc.conf.5 \
		    malloc_tests.h; do
			atf_check -o not-empty find tree -name "$name"
		done
		succeeds -r tree
		unchanged
		atf_check -o match:'Nothing to do' "$apply" -r tree
		unchanged
	done
}

atf_test_case second_run
second_run_body()
{
	small_checkout
	for layout in $layouts; do
		fresh "$layout"
		succeeds tree
		remember
		find tree -exec touch -t 200001010000 {} +
		touch -t 200101010000 stamp
		atf_check -o match:'up to date' "$apply" tree
		unchanged
		atf_check find tree -newer stamp
		atf_check -e ignore "$apply" -p tree
	done
}

atf_test_case patch
patch_body()
{
	small_checkout
	atf_require_prog patch
	for layout in $layouts; do
		fresh "$layout"
		atf_check -o save:in.diff -e match:build "$apply" -p tree
		unchanged
		succeeds before
		atf_check patch -s -p1 -d tree <in.diff
		unchanged

		atf_check -o save:out.diff -e ignore "$apply" -pr tree
		unchanged
		succeeds -r before
		atf_check patch -s -E -p1 -d tree <out.diff
		unchanged
	done
}

# As an update would: new lines at both ends of every makefile, and a new file.
update()
{
	for file in $makefiles; do
		{ echo '# first' && cat "$1/$file" && echo '# last'; } >updated
		cat updated >"$1/$file"
	done
	echo 'int abs;' >"$1/lib/libc/stdlib/new.c"
}

atf_test_case revert_after_update
revert_after_update_body()
{
	small_checkout
	for layout in $layouts; do
		fresh "$layout"
		makefiles=$(cd tree && find . -name 'Makefile*' -o -name '*.mk')
		succeeds tree
		update tree
		update before
		succeeds -r tree
		unchanged
	done
}

# An update may put back the system's own version of a file that we edited.
atf_test_case edit_lost
edit_lost_body()
{
	small_checkout
	fresh freebsd15
	succeeds tree
	cp before/$tests_makefile tree/$tests_makefile
	succeeds tree
	atf_check grep -q malloc_api_test tree/$tests_makefile
	cp before/$tests_makefile tree/$tests_makefile
	succeeds -r tree
	unchanged
}

atf_test_case new_release
new_release_body()
{
	small_checkout
	for layout in $layouts; do
		fresh "$layout"
		echo '/* old */' >checkout/lib/libc/stdlib/ebb/dropped.h
		succeeds tree
		rm checkout/lib/libc/stdlib/ebb/dropped.h
		echo "/* $layout */" >>checkout/lib/libc/stdlib/malloc.c
		succeeds tree
		atf_check find tree -name dropped.h
		atf_check cmp checkout/lib/libc/stdlib/malloc.c \
		    "$(find tree/lib -name malloc.c)"
		succeeds -r tree
		unchanged
	done
}

# The result is that of a first application, with the whole of this source.
atf_test_case from_first_release
from_first_release_body()
{
	atf_require_prog patch
	for layout in freebsd15 freebsd14 netbsd; do
		fresh "$layout"
		old=$EBB_SRC/tests/apply/data/f1c0457-$layout.diff
		atf_check patch -s -p1 -d tree <"$old"
		succeeds -r tree
		unchanged

		atf_check patch -s -p1 -d tree <"$old"
		succeeds tree
		succeeds before
		unchanged
		source=$(find tree/lib -name malloc.c)
		atf_check diff -r -x Makefile.inc -x '*.[35]' \
		    "$EBB_SRC/lib/libc/stdlib/ebb" "${source%/*}/ebb"
		succeeds -r tree
		mv tree upgraded
		fresh "$layout"
		atf_check diff -r tree upgraded
		rm -r upgraded
	done
}

atf_test_case newer_tree
newer_tree_body()
{
	small_checkout
	fresh freebsd15
	directory=lib/libc/stdlib/malloc
	echo 'FBSD_2.0 { /* new */ malloc_batch; __malloc_batch; };' \
	    >>tree/$directory/Symbol.map
	refused "$directory/Symbol.map names __malloc_batch malloc_batch which" tree
	: >tree/$directory/malloc_batch.c
	succeeds tree

	fresh netbsd
	echo 'void _malloc_prefork(void), _malloc_preexec(void);' |
	    put tree/lib/libc/include/extern.h
	refused 'extern.h names _malloc_preexec which' tree
}

atf_test_case sized_frees
sized_frees_body()
{
	require_bsd_make
	on=LIBC_MALLOC=ebb
	fresh freebsd15
	succeeds tree
	atf_check_equal '' "$(value lib/libc 'CFLAGS.malloc.c:M*SIZED' $on)"

	fresh freebsdmain
	succeeds tree
	atf_check_equal 'malloc.c malloc_compat.c' "$(value lib/libc MISRCS $on)"
	atf_check_equal -DEBB_FREE_SIZED \
	    "$(value lib/libc 'CFLAGS.malloc.c:M*SIZED' $on)"
}

atf_test_case other_builds
other_builds_body()
{
	require_bsd_make
	on=LIBC_MALLOC=ebb
	fresh freebsd15
	succeeds tree
	for flags in CFLAGS.malloc.c CFLAGS.malloc_compat.c; do
		atf_check_equal -DEBB_COMPAT_APART \
		    "$(value lib/libc "$flags:M-D*" $on)"
		atf_check_equal '-DEBB_COMPAT_APART -DEBB_SMALL' \
		    "$(value lib/libc "$flags:M-D*" $on EBBMALLOC_BUILD=small)"
		atf_check_equal '-DEBB_COMPAT_APART -DEBB_DEBUG' \
		    "$(value lib/libc "$flags:M-D*" $on EBBMALLOC_BUILD=debug)"
	done
	! value lib/libc MISRCS $on EBBMALLOC_BUILD=tiny 2>said ||
	    atf_fail "an unknown build was accepted"
	atf_check grep -q 'takes default, small or debug' said
}

atf_test_case last_newline_and_mode
last_newline_and_mode_body()
{
	small_checkout
	fresh freebsd15
	printf '.include <bsd.test.mk>' >tree/$tests_makefile
	printf '__LIBC_MALLOC_OPTIONS= jemalloc' >tree/share/mk/src.opts.mk
	chmod 440 tree/$tests_makefile
	remember
	succeeds tree
	succeeds -r tree
	unchanged
	atf_check -o not-empty find tree/$tests_makefile -perm 440
}

atf_test_case odd_directory_name
odd_directory_name_body()
{
	small_checkout
	fresh freebsd15
	name="-it's \$(a) *tree\\n"
	mv tree "./$name"
	succeeds -- "$name"
	command=$(sed -n 's/ && make.*//p' output)
	atf_check_equal "$PWD/$name" "$(eval "$command" && pwd)"
	succeeds -r -- "$name"
	mv "./$name" tree
	unchanged
}

atf_test_case unknown_tree
unknown_tree_body()
{
	small_checkout
	mkdir tree
	refused 'no lib/libc/Versions.def' tree
	refused 'nowhere is not a directory' nowhere

	fresh freebsd15
	rm tree/lib/libc/stdlib/malloc/Makefile.inc
	refused 'neither lib/libc/stdlib/malloc/Makefile.inc' tree

	fresh freebsd15
	echo '# nothing' >tree/share/mk/src.opts.mk
	refused 'src.opts.mk has no line like __LIBC_MALLOC_OPTIONS' tree

	# The last step fails, after all the others have been worked out.
	fresh freebsd14
	rm tree/$tests_makefile
	refused "no $tests_makefile" tree
}

atf_test_case keeps_users_work
keeps_users_work_body()
{
	small_checkout
	fresh freebsd15
	echo mine | put tree/$source15
	refused "$source15 is in the way" tree

	fresh freebsd15
	succeeds tree
	echo '/* mine */' >>tree/$source15
	refused "$source15 has changed" tree
	refused "$source15 has changed" -r tree

	mv tree/$source15 tree/$source15.mine
	succeeds -r tree
	atf_check -o inline:"tree/$source15.mine\n" \
	    find tree/lib/libc/stdlib/malloc/ebb -type f
}

atf_test_case damaged_state
damaged_state_body()
{
	small_checkout
	for mark in begin end; do
		fresh freebsd15
		succeeds tree
		grep -v "ebbmalloc $mark" tree/$tests_makefile >edited
		mv edited tree/$tests_makefile
		refused 'do not pair up' -r tree
	done

	fresh freebsd15
	succeeds tree
	echo 'added ../outside 0-0' >>tree/.ebbmalloc/manifest
	refused 'manifest is damaged' -r tree
}

atf_test_case cannot_write
cannot_write_body()
{
	small_checkout
	fresh freebsd15
	: >tree/lib/libc/stdlib/malloc/ebb
	refused 'cannot write .*stdlib/malloc/ebb' tree
}

atf_test_case incomplete_checkout
incomplete_checkout_body()
{
	small_checkout
	fresh freebsd15
	rm checkout/share/man/man5/*
	refused 'incomplete: it has no share/man/man5' tree
}

atf_test_case usage
usage_body()
{
	atf_check -o match:usage "$apply" --help
	atf_check -s exit:2 -e match:usage "$apply"
	atf_check -s exit:2 -e match:usage "$apply" -x tree
	atf_check -s exit:2 -e match:usage "$apply" one two
}

atf_test_case freebsd_knob
freebsd_knob_body()
{
	require_bsd_make
	on=LIBC_MALLOC=ebb
	for layout in freebsd15 freebsd14; do
		fresh $layout
		map=$(value lib/libc SYM_MAPS)
		succeeds tree
		atf_check_equal jemalloc.c "$(value lib/libc MISRCS)"
		atf_check_equal '' "$(value lib/libc MAN)"
		atf_check_equal sort_test \
		    "$(value lib/libc/tests/stdlib ATF_TESTS_C)"

		atf_check_equal 'malloc.c malloc_compat.c' \
		    "$(value lib/libc MISRCS $on)"
		atf_check_equal "$map" "$(value lib/libc SYM_MAPS $on)"
		directory=$(value lib/libc '.PATH:[-1]' $on)
		for file in malloc.c malloc_compat.c $(value lib/libc MAN $on); do
			atf_check test -f "$directory/$file"
		done
		atf_check_equal "$(cd "$EBB_SRC/tests/libc" && echo ./*_test.c)" \
		    "$(value lib/libc/tests/stdlib \
			'ATF_TESTS_C:Nsort_test:S,^,./,:S,$,.c,' $on)"
	done
}

atf_init_test_cases()
{
	for name in round_trip second_run patch revert_after_update edit_lost \
	    new_release last_newline_and_mode odd_directory_name unknown_tree \
	    keeps_users_work damaged_state cannot_write incomplete_checkout \
	    usage freebsd_knob from_first_release newer_tree sized_frees \
	    other_builds; do
		atf_add_test_case "$name"
	done
}
