#!/usr/bin/env atf-sh
# Option P in programs that close descriptors before they exit.

atf_test_case closed
closed_head() {
	atf_set descr "P prints though the program has closed standard error"
}
closed_body() {
	preload
	atf_check -e match:'^  resident ' env MALLOC_OPTIONS=P \
	    LD_PRELOAD="$EBB_LIB" bash -c 'exec 2>&-'
}

atf_test_case copy_replaced
copy_replaced_head() {
	atf_set descr "P does not write to a file that took the copy's number"
}
copy_replaced_body() {
	preload
	atf_check env MALLOC_OPTIONS=P LD_PRELOAD="$EBB_LIB" \
	    bash -c 'exec 100>&-; exec 100>data 2>&-; echo mine >&100'
	atf_check -o inline:'mine\n' cat data
}

atf_test_case daemon
daemon_head() {
	atf_set descr "A daemon does not keep its starter's reader waiting"
}
daemon_body() {
	preload
	mkfifo stop
	env MALLOC_OPTIONS=P LD_PRELOAD="$EBB_LIB" \
	    bash -c '(exec >/dev/null 2>&1; read -r _ <stop) &' 2>&1 |
	    timeout 20 cat >said
	status=$?
	echo >stop
	atf_check_equal 0 $status
	atf_check grep -q '^  resident ' said
}

preload() {
	atf_require_prog bash
	case $EBB_LIB in
	*.so) ;;
	*) atf_skip "needs the shared library" ;;
	esac
}

atf_init_test_cases() {
	atf_add_test_case closed
	atf_add_test_case daemon
	atf_add_test_case copy_replaced
}
