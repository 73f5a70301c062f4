#!/usr/bin/env atf-sh
# Under a resource limit that it sets itself, a program gets within 1 MiB of what
# it gets from the system's allocator.  Each block is counted with its rounding:
# a large one takes its size class and up to a page more.

# compare KIND LIMIT-KIB
compare() {
	case $EBB_LIB in
	*.so) ;;
	*) atf_skip "the allocator under test is not a shared library" ;;
	esac
	[ "$(getconf PAGESIZE)" -eq 4096 ] || atf_skip "needs pages of 4 KiB"
	helper=$(atf_get_srcdir)/limits_helper
	for pair in 16:16 1024:1024 8192:8192 40960:45056 200000:217088; do
		size=${pair%:*} takes=${pair#*:}
		for threads in 0 1 5; do
			theirs=$(env -u LD_PRELOAD "$helper" "$@" "$size" $threads)
			[ $? -ne 77 ] || atf_skip "cannot come under the limit"
			ours=$(LD_PRELOAD=$EBB_LIB "$helper" "$@" "$size" $threads) ||
			    atf_fail "$* $size $threads: the program failed"
			echo "$* $size $threads: $ours KiB, against $theirs"
			[ $((ours * takes / size)) -ge $((${theirs:?} - 1024)) ] ||
			    atf_fail "$* $size $threads: $ours KiB, against $theirs"
		done
	done
}

atf_test_case address_limit
address_limit_body() {
	compare addresses 8192
	compare addresses 32768
}

atf_test_case lock_limit
lock_limit_body() {
	compare locked 8192
}

atf_init_test_cases() {
	atf_add_test_case address_limit
	atf_add_test_case lock_limit
}
