#!/usr/bin/env atf-sh
# ebb check: the text of each report, and what a correct program sees.
# shellcheck disable=SC2016

# shellcheck source=tests/check/common.sh
. "$EBB_SRC/tests/check/common.sh"

build_cxx() {
	command -v c++ >/dev/null || atf_skip "no C++ compiler"
	source=faults.cc
	atf_check c++ -std=c++17 -fsized-deallocation -g -w "$sources/$source" \
	    -o faults
}

atf_test_case double_free
double_free_body() {
	for fault in double_free late_double_free; do
		finds "^faults_helper in free\(\): error: chunk is already free \($address, 48 bytes\)\$" \
		    "$faults" $fault
		says '^ebb: process [0-9]+ stopped at a double free$'
		blames called 'dropped again' freed dropped allocated made
	done
	says "^    drop_again at .*$(place 'dropped again')\$"
	stack allocated | tail -n 1 | grep -q '^    main at ' ||
	    atf_fail "a stack does not end in main"
	finds "page is already free \($address, 1048576 bytes\)" \
	    "$faults" double_free large
}

atf_test_case invalid_free
invalid_free_body() {
	finds "modified \(chunk-\) pointer \($address, 48 bytes\)" \
	    "$faults" inner_free
	says 'stopped at an invalid free, of a pointer into a block$'
	blames called 'dropped again' allocated made
	finds 'stopped at an invalid free$' "$faults" static_free
	blames called 'dropped again'
}

atf_test_case use_after_free
use_after_free_body() {
	for fault in read_after_free late_read threaded_read; do
		finds "^faults_helper: error: read after free \($address, 48 bytes\) at offset 8\$" \
		    "$faults" $fault
		says 'stopped at a use after free$'
		blames accessed read freed dropped allocated made
	done
	finds 'error: write after free .* at offset 8$' "$faults" write_after_free
	blames accessed written freed dropped allocated made
	finds 'error: read after free' "$faults" read_after_realloc
	blames accessed read freed moved allocated made
}

atf_test_case overrun
overrun_body() {
	finds "error: read past the end of the block \($address, 48 bytes\) at offset 48\$" \
	    "$faults" read_past_end
	says 'stopped at an overrun$'
	blames accessed read allocated made
	finds 'error: write past the end of the block .* at offset 1048576$' \
	    "$faults" write_past_end large
	blames accessed written allocated made
	finds 'error: write past the end' "$faults" copy_past_end
	blames accessed copied allocated made
}

atf_test_case one_byte
one_byte_body() {
	finds "in free\(\): error: write past the end of the block \($address, 13 bytes\)\$" \
	    "$faults" write_past_end odd
	blames called dropped allocated made
	finds 'in exit\(\): error: write past the end of the block' \
	    "$faults" write_past_end_and_exit odd
	blames allocated made
	finds 'in free\(\): error: write before the start of the block' \
	    "$faults" write_before_start
	blames called dropped allocated made
	finds 'error: read past the end of the block .* at offset 13$' \
	    -o guard_exact:true "$faults" read_past_end odd
}

atf_test_case underrun
underrun_body() {
	finds "error: read before the start of the block \($address, 48 bytes\) at offset -1\$" \
	    -b "$faults" read_before_start
	says 'stopped at an underrun$'
	blames accessed read allocated made
	finds 'in free\(\): error: write past the end' -b "$faults" write_past_end
	atf_check -s exit:7 "$ebb" check -b "$faults" nothing
}

atf_test_case copies
copies_body() {
	finds 'in memcpy\(\): error: read before the start .* at offset -8$' \
	    "$faults" copy_before_start
	blames accessed 'copied from before' allocated made
	finds 'in strncpy\(\): error: read after free' -o guard:false \
	    "$faults" copy_after_free
	blames accessed 'copied from freed' freed dropped allocated made
}

atf_test_case plugin_of_a_busy_program
plugin_of_a_busy_program_body() {
	finds 'error: read past the end' "$faults" read_in_plugin
}

atf_test_case forks_stay_cheap
forks_stay_cheap_body() {
	[ "$(uname -s)" = Linux ] || atf_skip "only Linux lists the mappings"
	atf_check -s exit:7 -o save:few -e ignore \
	    "$ebb" check "$faults" count_mappings crowd
	atf_check test "$(cat few)" -lt 300
	atf_check -s exit:7 -o save:all -e ignore \
	    "$ebb" check -a "$faults" count_mappings crowd
	atf_check test "$(cat all)" -gt 20000
}

atf_test_case in_a_crowd
in_a_crowd_body() {
	finds 'error: read after free' "$faults" read_after_free crowd
	blames accessed read freed dropped allocated made
	atf_check_equal 1 "$(grep -c 'guarding fewer blocks' report)"
}

atf_test_case without_guards
without_guards_body() {
	finds 'error: chunk is already free' -o guard:false \
	    "$faults" late_double_free
	blames called 'dropped again' freed dropped allocated made
	finds 'error: modified' -o guard:false "$faults" inner_free
	blames called 'dropped again' allocated made
	finds 'error: write past the end' -o guard:false "$faults" write_past_end
	blames called dropped allocated made
	finds 'in exit\(\): error: write after free' -o guard:false \
	    "$faults" write_after_free
	blames freed dropped allocated made
}

atf_test_case crash
crash_body() {
	need_lines
	atf_check -s signal:segv -e save:report "$ebb" check "$faults" read_null
	says '^faults_helper: error: read at the bad address 0x8$'
	blames accessed read
	finds 'stopped at a crash$' sh -c "'$faults' read_null; :"
	for setting in masked reraiser prompt_reraiser; do
		finds 'at the bad address 0x8$' "$faults" read_null forked $setting
		blames accessed read
	done
	finds 'stopped at a crash$' "$faults" read_past_file forked
	blames accessed read
	finds '^    recurse at ' "$faults" overflow_in_thread forked
}

atf_test_case junk_pointer
junk_pointer_body() {
	finds 'error: .* through a pointer from a freed block$' -o guard:false \
	    "$faults" follow_freed_pointer
	says 'stopped at a use after free$'
	blames accessed read
}

atf_test_case handlers
handlers_body() {
	for setting in handler spawner; do
		finds 'error: read after free' "$faults" read_after_free $setting
		atf_check -o inline:'caught\n' cat output
	done
	finds 'error: read after free' "$faults" read_after_free prober
	atf_check -s exit:7 -o inline:'probed\nprobed\n' \
	    "$ebb" check "$faults" nothing prober
	atf_check -s signal:segv -o inline:'caught\n' -e match:'bad address' \
	    "$ebb" check "$faults" read_null handler
}

atf_test_case descendants
descendants_body() {
	finds 'error: read after free' "$faults" read_after_free daemonic
	blames accessed read freed dropped allocated made
	mkdir 'a dir+é'
	cp "$faults" 'a dir+é/copy'
	finds '^copy in free\(\): error: ' \
	    sh -c 'exec 2>/dev/null; cd a*; ./copy double_free; exit 0'
	blames called 'dropped again' freed dropped allocated made
}

atf_test_case mismatch
mismatch_body() {
	build_cxx
	for options in guard:true guard:false; do
		finds 'in free\(\): error: mismatch: block is from new \(' \
		    -o $options ./faults new_free
		says 'stopped at a mismatched free$'
		blames called free allocated new
		finds 'in operator delete\(\): error: mismatch: block is from malloc ' \
		    -o $options ./faults malloc_delete
		blames called 'delete malloc' allocated malloc
		finds 'in operator delete\(\): error: mismatch: block is from new\[\] ' \
		    -o $options ./faults array_delete
		blames called 'delete array' allocated 'new array'
		finds 'in operator delete\[\]\(\): error: mismatch: block is from new ' \
		    -o $options ./faults new_delete_array
		blames called 'delete one' allocated 'new one'
		finds 'in operator delete\(\): error: size does not match the block' \
		    -o $options ./faults base_delete
		blames called 'delete shape' allocated 'new square'
		atf_check -s exit:7 "$ebb" check -o $options ./faults
	done
	atf_check -s exit:7 "$ebb" check -o match:false ./faults new_free
	atf_check -s exit:7 "$ebb" run -o G ./faults new_free
	finds 'error: read after free' ./faults stale_reference
	blames accessed reference freed resize allocated vector
}

atf_test_case correct_programs
correct_programs_body() {
	atf_check -s exit:7 "$ebb" check "$faults" nothing
	atf_check -s exit:7 "$ebb" check -a "$faults" nothing large
	printf 'b\na\n' >input
	atf_check -o inline:'a\nb\n' "$ebb" check sh -c 'sort | cat' <input
	atf_check -s signal:term "$ebb" check sh -c 'kill $$'
	atf_check -s signal:segv "$ebb" check sh -c 'kill -s SEGV $$'
	mkdir temporary
	atf_check env TMPDIR="$PWD/temporary" "$ebb" check true
	atf_check rmdir temporary
}

atf_test_case signals_are_passed_on
signals_are_passed_on_body() {
	mkfifo ready
	"$ebb" check sh -c 'trap "exit 9" TERM; echo $PPID >ready
	    while :; do sleep 0.1; done' &
	read -r parent <ready
	kill "$parent"
	wait $!
	atf_check_equal 9 $?
}

atf_test_case mistakes
mistakes_body() {
	atf_check -s exit:2 -e match:'no command to check' "$ebb" check -a
	atf_check -s exit:2 -e match:'-o takes name:value' "$ebb" check -o J true
	atf_check -s exit:127 -e match:'cannot run absent' "$ebb" check absent
}

atf_test_case out_of_reach
out_of_reach_body() {
	echo 'int main(void) { return 0; }' >main.c
	echo 'static _Alignas(16) char heap[1 << 20]; static unsigned long used;
	    void *malloc(unsigned long n) { used += (n | 15) + 1;
	        return heap + sizeof(heap) - used; }
	    void free(void *p) { (void)p; }' >own.c
	${CC:-cc} -w main.c own.c -o own || atf_skip "no compiler"
	atf_check -s exit:2 -e match:'has a malloc of its own' "$ebb" check ./own
	${CC:-cc} -static main.c -o static || atf_skip "no static libc"
	atf_check -s exit:2 -e match:'statically linked, so it cannot be checked' \
	    "$ebb" check ./static
}

atf_init_test_cases() {
	for name in double_free invalid_free use_after_free overrun one_byte \
	    underrun copies plugin_of_a_busy_program forks_stay_cheap in_a_crowd \
	    without_guards crash junk_pointer handlers descendants mismatch \
	    correct_programs signals_are_passed_on mistakes out_of_reach; do
		atf_add_test_case $name
	done
}
