#!/usr/bin/env atf-sh
# What the U option records, whatever the program does.

# shellcheck source=tests/ebb/common.sh
. "$EBB_SRC/tests/ebb/common.sh"

atf_test_case calls
calls_body() {
	record "$leaker"
	has_calls 1 ' malloc_init()$'
	has_calls 1 ' 0x[0-9a-f]* = malloc(4321)$'
	has_calls 10 ' 0x[0-9a-f]* = realloc(0x[0-9a-f]*, 20000)$'
	has_calls 10 ' free(0x[0-9a-f]*)$'
}

atf_test_case every_entry_point
every_entry_point_body() {
	record "$subject" aligned
	for size in 1024 1002 1003 1004; do
		has_calls 1 "= malloc($size)"
	done
	has_calls 0 'free(0x0)'
}

atf_test_case failed_calls
failed_calls_body() {
	record "$subject" failure
	has_calls 1 ' 0x0 = malloc('
	has_calls 1 ' 0x0 = realloc('
	atf_check -s exit:1 -o match:'^1001 bytes in 1 block' \
	    -o match:'^2 allocations failed' "$ebb" leaks
}

atf_test_case off_by_default
off_by_default_body() {
	atf_check env EBB_TRACE_FILE=x "$ebb" run "$leaker"
	atf_check test ! -e x
}

atf_test_case status_and_options
status_and_options_body() {
	atf_check -s exit:7 "$ebb" trace sh -c 'exit 7'
	# shellcheck disable=SC2016
	show='echo $MALLOC_OPTIONS'
	atf_check -o inline:'Ju\n' env MALLOC_OPTIONS=Ju "$ebb" trace sh -c "$show"
	for prefix in MALLOC_OPTIONS=u MALLOC_OPTIONS=junk:true -i; do
		record env "$prefix" "$leaker"
		has_calls 1 'malloc(4321)'
	done
}

atf_test_case nothing_precious_is_lost
nothing_precious_is_lost_body() {
	echo precious >notes
	atf_check -s exit:2 -e match:'notes exists and is not a recording' \
	    "$ebb" trace -f notes "$leaker"
	atf_check -o inline:'precious\n' cat notes
	atf_check -s exit:2 -e match:'cannot create .*/no/where: No such' \
	    "$ebb" trace -f no/where "$leaker"
	record "$leaker"
	atf_check -s exit:127 -e match:'cannot run' "$ebb" trace ./misspelt
	has_calls 1 'malloc(4321)'
}

atf_test_case names
names_body() {
	need_linux
	"$ebb" run -o U "$leaker" &
	wait
	has_calls 1 'malloc(4321)' "ebb.trace.$!"
	atf_check -o match:'^-rw------- ' ls -l "ebb.trace.$!"

	# A name that is taken, even by a link to nothing, is left alone.
	ln -s target link
	mkfifo fifo
	echo precious >notes
	for name in link fifo notes "ebb.trace.$!"; do
		EBB_TRACE_FILE=$name "$ebb" run -o U "$leaker" &
		wait
		has_calls 1 'malloc(4321)' "$name.$!"
	done
	atf_check test ! -e target
	atf_check -o inline:'precious\n' cat notes
}

atf_test_case new_recording_replaces_old
new_recording_replaces_old_body() {
	need_linux
	record "$subject" fork
	cp ebb.trace ebb.trace.1
	record "$leaker"
	atf_check_equal 'ebb.trace ebb.trace.1' "$(echo ebb.*)"
}

atf_test_case threads
threads_body() {
	record "$subject" threads
	has_calls 79840 'malloc(777)'
	atf_check_equal 4 "$(awk '/malloc\(777/ && !seen[$2]++' calls | grep -c .)"
	# A free that came too late would draw a warning, or be of no block.
	atf_check -o not-match:'no live block' "$ebb" leaks -m 5000
	need_linux
	atf_check -x "awk '{ print \$3 }' calls | LC_ALL=C sort -c -n"
}

check_family() {
	need_linux
	record "$subject" "$1"
	has_calls 2 'malloc(100[13])' ebb.trace
	has_calls 0 'malloc(1002)' ebb.trace
	has_calls 1 'malloc(100[123])' ebb.trace.*
	atf_check -s exit:1 -o match:'^1002 bytes in 1 block, in process' \
	    -o match:'^1001 bytes' -o match:'^1 free of no live block' \
	    "$ebb" leaks ebb.trace*
}

atf_test_case fork
fork_body() {
	check_family fork
}

atf_test_case fork_without_handlers
fork_without_handlers_body() {
	check_family raw_fork
}

atf_test_case fork_among_threads
fork_among_threads_body() {
	record "$subject" threads_fork
	has_calls 20 'malloc(1002)' ebb.trace*
	has_calls 79840 'malloc(777)' ebb.trace*
}

atf_test_case before_libc_and_inside_fork
before_libc_and_inside_fork_body() {
	need_linux
	record "$helpers/awkward_helper"
	has_calls 1 'malloc(1001)'
	has_calls 2000 'malloc(555)'
	has_calls 1000 'malloc(555)' ebb.trace.*
}

atf_test_case signal_handler
signal_handler_body() {
	need_linux
	atf_check -e ignore env MALLOC_OPTIONS=a \
	    "$ebb" trace "$helpers/awkward_helper" signals
	atf_check -o ignore -e match:'calls from signal handlers are missing' \
	    "$ebb" top
}

atf_test_case exec
exec_body() {
	record "$subject" exec "$leaker"
	atf_check_equal ebb.trace "$(echo ebb.*)"
	has_calls 2 'malloc_init'
	has_calls 1 'malloc(1001)'
	atf_check -s exit:1 -o match:'^4321 bytes' -o not-match:'^1001 bytes' \
	    "$ebb" leaks
}

atf_test_case sudden_death
sudden_death_body() {
	for signal in 0 6 9 11; do
		[ "$signal" = 0 ] && status=exit:0 || status=signal:$signal
		atf_check -s "$status" "$ebb" trace "$subject" die "$signal"
		has_calls 20000 'malloc(777)'
		atf_check -o match:'malloc\(1001\)' tail -n 1 calls
	done
}

atf_test_case closed_descriptors
closed_descriptors_body() {
	record "$subject" descriptors
	has_calls 40000 'malloc(777)'
	has_calls 1 'malloc(1002)'
	atf_check cat mine
}

atf_test_case cancellation
cancellation_body() {
	record "$subject" cancel
	has_calls 1 'malloc(1001)'
}

atf_test_case dlopen
dlopen_body() {
	need_stacks
	cp "$helpers/leak_plugin.so" one.so
	cp one.so two.so
	record "$subject" plugins ./one.so ./two.so ./two.so
	mkdir elsewhere
	cd elsewhere || exit
	atf_check -s exit:1 -o match:'^1001 bytes in 1 block' \
	    -o match:"plugin_main at .*$(line leak_plugin.c PLUGIN)" \
	    "$ebb" leaks -x two.so ../ebb.trace
}

atf_test_case stacks
stacks_body() {
	need_stacks
	record "$subject" frames 3
	atf_check -o match:';main;(frames;)?(variable_frame[^;]*;){4}large_frame;.*inside_qsort 1$' \
	    "$ebb" top -F
	record "$subject" frames 500
	atf_check -o match:'^(variable_frame[^;]*;){100}.*inside_qsort 1$' \
	    "$ebb" top -F
}

atf_test_case many_stacks
many_stacks_body() {
	need_stacks
	record "$subject" tree 12
	atf_check -o save:folded "$ebb" top -F
	atf_check_equal 4096 "$(grep -c 'branch[^;]* 1$' folded)"
}

atf_test_case wrong_unwinding_rules
wrong_unwinding_rules_body() {
	[ "$(uname -m)" = x86_64 ] || atf_skip "written in x86-64 assembly"
	record "$subject" wild
	has_calls 1 'malloc(1001)'
}

# check_stop REASON COMMAND...: the command runs its arguments with little room.
check_stop() {
	reason=$1
	shift
	atf_check -e save:message "$@" "$subject" many 100000
	atf_check -o match:"tracing stopped: cannot write .*ebb.trace: $reason" \
	    cat message
	atf_check_equal 1 "$(grep -c . message)"
	atf_check -o match:'^[0-9]{3,5} allocations' \
	    -e match:"offset [0-9]+: tracing stopped here \($reason" "$ebb" top
	atf_check -s exit:2 -o ignore -e ignore "$ebb" leaks -m 1000
}

atf_test_case file_size_limit
file_size_limit_body() {
	need_linux
	check_stop 'File too large' sh -c 'ulimit -f 200 && exec "$@"' sh \
	    "$ebb" trace
}

atf_test_case full_disk
full_disk_body() {
	need_linux
	mkdir small
	unshare -rm mount -t tmpfs none small 2>/dev/null ||
	    atf_skip "cannot mount a file system in a namespace"
	# shellcheck disable=SC2016
	check_stop 'No space left' unshare -rm sh -c '
	    mount -t tmpfs -o size=200k none small &&
	    "$ebb" trace -f small/ebb.trace "$@" && cp small/ebb.trace .' sh
}

atf_test_case no_file
no_file_body() {
	need_linux
	atf_check -e save:message env EBB_TRACE_FILE=no/where \
	    "$ebb" run -o U "$subject" fork
	atf_check -o match:'cannot write .*/no/where: No such file' cat message
	atf_check_equal 1 "$(grep -c . message)"
}

# glibc allocates while it sets up the tables that tell where code is.
atf_test_case static_program
static_program_body() {
	need_stacks
	$CC -static -g -fno-builtin -Wl,--eh-frame-hdr -o program -pthread \
	    "$EBB_SRC/tests/ebb/leak_helper.c" "$EBB_BUILD/libebbmalloc.a" ||
	    atf_skip "cannot link statically"
	atf_check -e match:'is statically linked' "$ebb" trace ./program
	atf_check -s exit:1 -o match:"main at .*$(line leak_helper.c MAIN)" \
	    "$ebb" leaks
}

atf_test_case set_id
set_id_head() {
	atf_set require.user root
}

# The program itself asks for U, as /etc/malloc.conf might.
set_id_body() {
	need_linux
	echo 'const char *_malloc_options = "U";' >options.c
	atf_check -x "$CC -fno-builtin -o program options.c \
	    '$EBB_SRC/tests/ebb/leak_helper.c' '$EBB_BUILD/libebbmalloc.a' -pthread"
	atf_check ./program
	atf_check rm ebb.trace.*
	cp "$(command -v id)" id
	chgrp 12345 program id && chmod g+s program id
	[ "$(./id -g)" = 12345 ] || atf_skip "set-id bits have no effect here"
	atf_check env EBB_TRACE_FILE=ebb.trace ./program
	atf_check -o not-match:trace ls
}

atf_init_test_cases() {
	atf_add_test_case calls
	atf_add_test_case every_entry_point
	atf_add_test_case failed_calls
	atf_add_test_case off_by_default
	atf_add_test_case status_and_options
	atf_add_test_case nothing_precious_is_lost
	atf_add_test_case names
	atf_add_test_case new_recording_replaces_old
	atf_add_test_case threads
	atf_add_test_case fork
	atf_add_test_case fork_without_handlers
	atf_add_test_case fork_among_threads
	atf_add_test_case before_libc_and_inside_fork
	atf_add_test_case signal_handler
	atf_add_test_case exec
	atf_add_test_case sudden_death
	atf_add_test_case closed_descriptors
	atf_add_test_case cancellation
	atf_add_test_case dlopen
	atf_add_test_case stacks
	atf_add_test_case many_stacks
	atf_add_test_case wrong_unwinding_rules
	atf_add_test_case file_size_limit
	atf_add_test_case full_disk
	atf_add_test_case no_file
	atf_add_test_case static_program
	atf_add_test_case set_id
}
