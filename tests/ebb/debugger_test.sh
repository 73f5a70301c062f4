#!/usr/bin/env atf-sh
# The allocator under gdb, as docs/tracing.md shows it.

# shellcheck source=tests/ebb/common.sh
. "$EBB_SRC/tests/ebb/common.sh"

# debug ARGUMENT...: run gdb on the double free, with the output in "out".
debug() {
	atf_require_prog gdb
	gdb -nx -batch -ex run --args "$ebb" --version 2>&1 |
	    grep -q 'exited normally' || atf_skip "gdb cannot run programs here"
	gdb -nx -batch -ex 'set breakpoint pending on' \
	    -ex "set exec-wrapper '$ebb' run" "$@" \
	    --args "$subject" twice >out 2>&1
	cat out
}

atf_test_case breakpoint
breakpoint_body() {
	need_lines
	debug -ex 'break ebb_diagnostic' -ex run -ex backtrace
	atf_check -o match:'^#0 .*ebb_diagnostic .*chunk is already free' \
	    -o match:"twice .*$(line subject_helper.c SECOND)" cat out
}

atf_test_case describe
describe_body() {
	need_lines
	atf_require_prog gdb
	# gdb 13 cannot restore the registers of a processor with AMX.
	gdb -nx -batch -ex 'break main' -ex run -ex 'print (int)getpid()' \
	    "$ebb" || atf_skip "gdb cannot call functions here"
	# shellcheck disable=SC2016
	debug -ex 'break first_owner' -ex 'break ebb_diagnostic' \
	    -ex run \
	    -ex 'set $block = (char *)block' \
	    -ex 'print (char *)ebb_describe($block + 10)' \
	    -ex 'print (char *)ebb_describe($sp)' -ex continue \
	    -ex 'print (char *)ebb_describe($block)'
	address=$(grep '^0x[0-9a-f]*$' out)
	atf_check -o match:"offset 10 in the live block $address of 10.. bytes" \
	    -o match:'"not in the heap"' \
	    -o match:"offset 0 in the free block $address" cat out
}

atf_test_case core_file
core_file_body() {
	debug -ex run -ex 'generate-core-file dump'
	atf_check -o match:'subject_helper in free.*chunk is already free \(0x' \
	    -e ignore gdb -nx -batch -ex 'x/s &ebb_last_message' "$subject" dump
}

atf_init_test_cases() {
	atf_add_test_case breakpoint
	atf_add_test_case describe
	atf_add_test_case core_file
}
