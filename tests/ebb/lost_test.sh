#!/usr/bin/env atf-sh
# ebb lost, on a command, a running process and a core.

# shellcheck source=tests/ebb/inspect.subr
. "$EBB_SRC/tests/ebb/inspect.subr"

nothing='^0 bytes in 0 blocks lost; '
only_144='^144 bytes in 1 block lost; '

atf_test_case command_clean
command_clean_body() {
	atf_check -e match:"$nothing" "$ebb" lost "$inspected"
	atf_check -e match:"$nothing" "$ebb" lost "$inspected" keep fill
	atf_check -e match:"$nothing" "$ebb" lost "$inspected" keep thread-exits
	atf_check -e match:"$nothing" "$ebb" lost "$inspected" keep busy fill
}

atf_test_case command_leaks
command_leaks_body() {
	need_lines
	for ending in fill thread-exits fail; do
		atf_check -s exit:1 -e match:"$only_144" \
		    -e match:"^    leak at .*$(line inspect_helper.c leak)" \
		    "$ebb" lost "$inspected" keep leak "$ending"
	done
	atf_check -s exit:1 -e match:"$only_144" \
	    "$ebb" lost sh -c "exec '$inspected' leak"
}

atf_test_case stale_pointers
stale_pointers_body() {
	for step in leak-deep leak-behind-free; do
		atf_check -s exit:1 -e match:"$only_144" \
		    "$ebb" lost "$inspected" "$step"
	done
	[ "$(uname -sm)" != "Linux x86_64" ] ||
	    atf_check -s exit:1 -e match:"$only_144" \
		"$ebb" lost "$inspected" leak-in-thread
}

atf_test_case groups
groups_body() {
	need_lines
	atf_check -s exit:1 -e save:out \
	    "$ebb" lost "$inspected" leak leak-ring leak-large
	atf_check -o inline:'1048576\n480\n144\n1049200\n' \
	    sed -n 's/^\([0-9]*\) bytes.*/\1/p' out
	atf_check -o ignore grep \
	    '^480 bytes in 10 blocks of 48 at .* (10 held by other lost' out
	atf_check -s exit:1 -e match:'^2 more not shown' -e not-match:'^480' \
	    "$ebb" lost -n 1 "$inspected" leak leak-ring leak-large
}

atf_test_case cxx
cxx_head() {
	atf_set require.progs c++
}
cxx_body() {
	cat >clean.cc <<-'EOF'
	#include <iostream>
	#include <map>
	#include <stdexcept>
	#include <thread>
	struct T { ~T() {} std::string text = std::string(99, 'x'); };
	static T *array = new T[9];
	thread_local T mine;
	int main(int argc, char **) {
		std::map<int, T> map;
		std::thread([&] { map[1] = mine; }).join();
		try { throw std::runtime_error(array->text); } catch (...) {}
		if (argc > 1) new char[144];
		std::cout << map.size() << std::endl;
	}
	EOF
	atf_check c++ -pthread -o clean clean.cc
	atf_check -o ignore -e match:"$nothing" "$ebb" lost ./clean
	atf_check -s exit:1 -o ignore -e match:"$only_144" "$ebb" lost ./clean leak
}

atf_test_case command_status
command_status_body() {
	atf_check -s exit:7 -e match:"$nothing" "$ebb" lost "$inspected" fail
	atf_check -s exit:143 -e match:'died of signal 15.*nothing was searched' \
	    "$ebb" lost sh -c 'kill $$'
	atf_check -s exit:127 -e match:'cannot run no-such' "$ebb" lost no-such
	atf_check -s exit:2 -e match:'one of a process' "$ebb" lost -p 1 true
	atf_check -s exit:2 -e match:'a process needs -p' "$ebb" lost 12345
	echo in >in
	atf_check -o inline:'caught\nin\n' -e match:"$nothing" -x "'$ebb' lost -x cat sh -c \
	    'trap \"echo caught\" USR1; kill -USR1 \$\$; cat; exec \"\$0\"' \
	    '$inspected' <in"
}

atf_test_case signal_reaches_command
signal_reaches_command_body() {
	start_with "$ebb" lost "$inspected" keep rest
	goes_on
	kill "$pid"
	wait "$pid"
	atf_check_equal 143 $?
}

atf_test_case process
process_body() {
	for options in '' CF G prof:true,lg_prof_sample:0; do
		start "$options" keep fill
		atf_check -o match:"$nothing" "$ebb" lost -p "$pid"
		goes_on
		kill "$pid"
	done
	start '' leak keep leak-ring
	atf_check -s exit:1 -o match:'^144 bytes in 1 block at 0x' \
	    -o match:'^624 bytes in 11 blocks lost' "$ebb" lost -p " $pid"
	goes_on
}

atf_test_case guarded
guarded_body() {
	need_lines
	start G keep leak leak-ring
	atf_check -s exit:1 -o match:'^624 bytes in 11 blocks lost' \
	    -o match:"$(line inspect_helper.c leak)" \
	    -o match:"$(line inspect_helper.c ring)" "$ebb" lost -p "$pid"
}

atf_test_case main_has_left
main_has_left_body() {
	start_with "$ebb" run "$inspected" leak-ring main-leaves
	atf_check -s exit:1 -o match:'^480 bytes in 10 blocks of 48' \
	    "$ebb" lost -p "$pid"
	goes_on
}

# A thread may be stopped anywhere inside malloc or free.
atf_test_case busy
busy_body() {
	start '' keep busy
	for _ in $(seq 40); do
		atf_check -o match:"$nothing" "$ebb" lost -p "$pid"
	done
	goes_on
}

atf_test_case killed
killed_body() {
	start '' keep bulk
	caught=0
	for _ in 1 2 3; do
		"$ebb" lost -p "$pid" >/dev/null &
		while kill -0 $! 2>/dev/null && [ "$(ps -o stat= -p $! |
		    cut -c1)" != Z ]; do
			case $(ps -o stat= -p "$pid") in
			*[tTX]*) kill -KILL $! && caught=1 && break ;;
			esac
		done
		wait $!
		goes_on
	done
	[ "$caught" -eq 1 ] || atf_skip "ebb was too quick to be killed"
}

atf_test_case command_outlives
command_outlives_body() {
	# shellcheck disable=SC2016 # the inner shell's own
	start_with "$ebb" lost sh -c 'echo $$; exec "$0" keep rest' "$inspected"
	kill -KILL "$pid"
	wait "$pid"
	pid=$(cat shown)
	goes_on
	kill "$pid"
}

atf_test_case stays_stopped
stays_stopped_body() {
	start '' keep
	kill -STOP "$pid"
	sleep 0.2
	atf_check -o match:"$nothing" "$ebb" lost -p "$pid"
	sleep 0.2
	atf_check -o match:T ps -o stat= -p "$pid"
	kill -CONT "$pid"
	goes_on
}

atf_test_case core
core_body() {
	dump '' keep fill abort
	atf_check -o match:"$nothing" "$ebb" lost dump
	dump '' leak-deep keep abort
	atf_check -s exit:1 -o match:"$only_144" "$ebb" lost dump
	head -c $(($(wc -c <dump) - 20000)) dump >short
	atf_check -s exit:2 -e match:'short is cut short' "$ebb" lost short
}

atf_init_test_cases() {
	for name in command_clean command_leaks stale_pointers groups cxx \
	    command_status process guarded main_has_left busy killed \
	    command_outlives stays_stopped core signal_reaches_command; do
		atf_add_test_case "$name"
	done
}
