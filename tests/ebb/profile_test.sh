#!/usr/bin/env atf-sh
# ebb profile, of a command and of a running process.

# shellcheck source=tests/ebb/common.sh
. "$EBB_SRC/tests/ebb/common.sh"

atf_test_case usage
usage_body() {
	for line in '' '-p 1 true'; do
		atf_check -s exit:2 -e match:'either -p or a command' \
		    -x "'$ebb' profile $line"
	done
	for bad in 0 2g 4x ''; do
		atf_check -s exit:2 -e match:'-i takes' "$ebb" profile -i "$bad" true
	done
	atf_check -s exit:2 -e match:'-t takes' "$ebb" profile -t soon true
	echo precious >notes
	for line in true '-p 1'; do
		atf_check -s exit:2 -e match:'notes exists and is not a recording' \
		    -x "'$ebb' profile -f notes $line"
	done
	atf_check -s exit:127 -e match:'cannot run' "$ebb" profile ./misspelt
	atf_check -e match:'(no|few) samples.*try -i [0-9]' \
	    "$ebb" profile -i '64 MiB' "$leaker"
}

# Each site has over 1,000 samples, so a fifth is over six standard deviations.
atf_test_case unbiased
unbiased_body() {
	need_linux
	need_lines
	record "$sampled" patterns
	atf_check "$ebb" profile -i 8k "$sampled" patterns
	for cost in bytes calls live; do
		for file in trace profile; do
			atf_check -o save:$file "$ebb" top -F -d 1 -s $cost ebb.$file
		done
		# shellcheck disable=SC2016
		atf_check -o save:wrong awk -v cost=$cost '
		    NR == FNR { estimate[$1] = $2; next }
		    $2 >= (cost == "calls" ? 2000 : 1000000) {
			compared++
			if (estimate[$1] < 0.8 * $2 || estimate[$1] > 1.2 * $2)
				print cost, $1, $2, estimate[$1]
		    }
		    END { if (compared != (cost == "live" ? 1 : 10)) print compared }
		    ' profile trace
		atf_check cat wrong
	done
	atf_check test "$(wc -c <ebb.profile)" -lt 20000
}

atf_test_case every_block
every_block_body() {
	need_lines
	record "$leaker"
	atf_check -s exit:1 -o save:exact "$ebb" leaks
	atf_check "$ebb" profile -i 1 "$leaker"
	atf_check -s exit:1 -o save:sampled "$ebb" leaks
	# The peak differs: a profile counts both blocks while realloc copies.
	atf_check -o save:expected sed 's/ [0-9]* bytes at the peak//' exact
	atf_check -o file:expected \
	    sed '/^These are estimates/d; s/ [0-9]* bytes at the peak//' sampled
	atf_check -o match:'^These are estimates' cat sampled
}

atf_test_case brief_peak
brief_peak_body() {
	need_lines
	atf_check "$ebb" profile "$sampled" phases
	atf_check -o match:'^ +1 +67108864 +67108864 +0  second' \
	    -o match:'^ +2 +33554432 +0 +16777216  third' "$ebb" top
	atf_check -o match:'Live at the peak<dd>72' -o match:'estimates' \
	    -o match:'at most from <code>third' -o not-match:'nan|inf' "$ebb" plot
	atf_check -s exit:2 -e match:'a profile has no single calls' \
	    "$ebb" dump ebb.profile
}

atf_test_case any_death
any_death_body() {
	need_lines
	atf_check -s exit:7 -e ignore "$ebb" profile sh -c 'exit 7'
	for signal in 9 11; do
		atf_check -s signal:$signal "$ebb" profile "$sampled" die $signal
		atf_check -o match:' 8388608  first' "$ebb" top
	done
}

atf_test_case descendants
descendants_body() {
	need_lines
	for options in '' J junk:true; do
		atf_check env MALLOC_OPTIONS=$options MALLOC_CONF=A "$ebb" profile \
		    sh -c "'$sampled' keep 1; '$sampled' keep 2; :"
		atf_check_equal ebb.profile "$(echo ebb.*)"
		atf_check -o match:'^ +3 +25165824 .* first' "$ebb" top
	done
}

# Blocks are freed by other threads, and forks come while the table changes.
atf_test_case threads_and_forks
threads_and_forks_body() {
	need_linux
	atf_check "$ebb" profile -i 256 "$subject" threads_fork
	atf_check -o ignore "$ebb" leaks -m 100000
	estimate=$("$ebb" top | sed 's/ .*//; q')
	record "$subject" threads_fork
	exact=$("$ebb" top | sed 's/ .*//; q')
	atf_check_equal 100 $(((100 * estimate + exact / 2) / exact))
}

# start_server COMMAND...: it takes lines on descriptor 3, and answers on 4.
start_server() {
	mkfifo requests answers
	"$@" "$sampled" serve <requests >answers &
	server=$!
	exec 3>requests 4<answers
	read -r _ <&4 || atf_fail "the server did not start"
}

ask_server() {
	echo "$1" >&3
	read -r _ <&4 || atf_fail "the server is gone"
}

atf_test_case stopped_command
stopped_command_body() {
	need_lines
	start_server "$ebb" profile
	# Its kernel holds a few records back for five seconds.
	[ "$(uname -s)" != NetBSD ] || sleep 7
	atf_check -o match:' 33554432  first' "$ebb" top
	kill $server
	wait $server
	atf_check_equal 143 $?
	atf_check -o match:ebbprof head -c 8 ebb.profile
	atf_check -e ignore "$ebb" profile -t 0.2 sleep 1000
}

atf_test_case daemon
daemon_body() {
	need_linux
	need_lines
	mkfifo requests answers
	exec 3<>requests 4<>answers
	atf_check -e match:'still running, and goes on adding' "$ebb" profile sh -c \
	    "'$sampled' serve <requests >answers 2>&- & read -r line <answers"
	ask_server grow
	atf_check -o match:' 8388608  second' "$ebb" top
	echo quit >&3
}

# await_period VALUE: the server's sample_period, which only a debugger sees.
await_period() {
	for _ in $(seq 100); do
		gdb -nx -batch -iex 'set debuginfod enabled off' -p "${2:-$server}" \
		    -ex 'print sample_period' 2>&1 3>&- | grep -q " = $1\$" && return
		sleep 0.1
	done
	atf_fail "the period is not $1"
}

need_debugger() {
	need_linux
	need_lines
	command -v gdb >/dev/null || atf_skip "no gdb"
	[ "$(id -u)" = 0 ] ||
	    ! grep -qs '[1-9]' /proc/sys/kernel/yama/ptrace_scope ||
	    atf_skip "no right to attach to a process"
}

start_profile() {
	"$ebb" profile "$@" -p "$server" 3>&- 2>errors &
	profiler=$!
	await_period 524288
}

atf_test_case running_process
running_process_body() {
	need_debugger
	start_server "$ebb" run
	# The second time, the blocks of the first do not count.
	for _ in 1 2; do
		start_profile
		ask_server grow
		ask_server grow
		kill -TERM $profiler
		wait $profiler || atf_fail "$(cat errors)"
		await_period 0
		atf_check -o match:'^ +2 +16777216 +[0-9]+ +16777216  second' \
		    -o not-match:' first' -o match:'while the profile was on' \
		    "$ebb" top
	done
	atf_check -s exit:2 -e match:'not started with prof:true' \
	    "$ebb" profile -t 0 -p $server
	atf_check -e match:'has no samples.*try -i 1' "$ebb" profile -t 0.1 -p $server
	atf_check -o match:'No block was sampled' \
	    -o match:'<h1>profile_helper serve<' "$ebb" plot
	await_period 0
}

atf_test_case switched_off_whatever_happens
switched_off_whatever_happens_body() {
	need_debugger
	start_server "$ebb" run
	start_profile
	kill -KILL $profiler
	await_period 0
	start_profile
	ask_server fork
	await_period 0 "$(ps -o pid= --ppid $server | tr -d ' ')"
	exec 3>&-
	wait $profiler || atf_fail "$(cat errors)"
	atf_check -o match:'has ended' cat errors
	atf_check -o ignore "$ebb" top
}

atf_test_case process_with_a_profile
process_with_a_profile_body() {
	need_debugger
	start_server "$ebb" run -o prof:true,lg_prof_sample:18
	atf_check "$ebb" profile -t 0 -f before -p $server
	ask_server grow
	atf_check "$ebb" profile -t 0 -f after -p $server
	await_period 262144
	atf_check -o match:' 33554432  first' "$ebb" top after
	atf_check -o match:' 8388608  second' -o not-match:' first' \
	    "$ebb" top -b before after
}

atf_test_case several_processes
several_processes_body() {
	need_debugger
	start_server "$ebb" run -o prof:true
	ask_server fork
	child=$(ps -o pid= --ppid $server | tr -d ' ')
	for list in "-p $server -p $child" "-d -p $server"; do
		atf_check -x "'$ebb' profile -t 0 $list"
		atf_check -o match:' 67108864  first' "$ebb" top
		atf_check -o match:' 33554432  first' -o not-match:' second' \
		    "$ebb" top -p $server
		atf_check -o match:' 8388608  second' "$ebb" top -p "$child"
	done
}

atf_test_case child_born_later
child_born_later_body() {
	need_debugger
	start_server "$ebb" run
	start_profile -d
	ask_server fork
	child=$(ps -o pid= --ppid $server | tr -d ' ')
	await_period 524288 "$child"
	ask_server grow
	kill -TERM $profiler
	wait $profiler || atf_fail "$(cat errors)"
	await_period 0 "$child"
	atf_check -o match:' second' "$ebb" top -p "$child"
}

atf_test_case process_with_many_stacks
process_with_many_stacks_body() {
	need_debugger
	need_stacks
	start_server "$ebb" run -o prof:true,lg_prof_sample:0
	ask_server branch
	atf_check "$ebb" profile -t 0 -p $server
	atf_check -o save:folded "$ebb" top -F
	atf_check_equal 8192 "$(grep -c ';tiny 16$' folded)"
}

atf_test_case stored_profile
stored_profile_body() {
	atf_check -o file:"$data/version1.profile.txt" -e ignore \
	    "$ebb" top "$data/version1.profile"
	cp "$data/version1.profile" damaged
	chmod u+w damaged
	dd if=damaged of=cut bs=$(($(wc -c <damaged) - 3)) count=1 2>/dev/null
	atf_check -o ignore -e match:'cut short' "$ebb" top cut
	poke damaged 8 '\002'
	atf_check -s exit:2 -e match:'format version 2' "$ebb" top damaged
}

# Written out from docs/trace-format.md.
atf_test_case documented_example
documented_example_body() {
	{
		printf '\177ebbprof\1\0\0\0\0\0\0\0\114\0\0\0\0\0\0\0'
		printf '\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0'
		printf '\12\11\0\1\0\1x' # PROCESS 9, START
		printf '\3\0\0\20' # FRAME at 0x10
		printf '\13\1\5\144\1\24' # COUNTS 5 of 100 bytes, 1 of 20 freed
		printf '\6\3\13\1\0\0\2\50' # TIME 3, COUNTS 2 of 40 freed
		printf '\100\1a' # An optional record.
	} >example
	atf_check -o match:'^ +5 +100 +80 +40  0x10$' "$ebb" top -p 9 example
}

atf_test_case samples_in_ktrace
samples_in_ktrace_body() {
	for layout in freebsd-amd64 netbsd-powerpc; do
		WITH_SAMPLE=1 "$helpers/utrace_helper" $layout >out
		atf_check -s exit:1 -o match:'^250 bytes in 2 blocks' -e ignore \
		    "$ebb" leaks out
	done
}

atf_init_test_cases() {
	atf_add_test_case usage
	atf_add_test_case unbiased
	atf_add_test_case every_block
	atf_add_test_case brief_peak
	atf_add_test_case any_death
	atf_add_test_case descendants
	atf_add_test_case threads_and_forks
	atf_add_test_case stopped_command
	atf_add_test_case daemon
	atf_add_test_case running_process
	atf_add_test_case switched_off_whatever_happens
	atf_add_test_case process_with_a_profile
	atf_add_test_case several_processes
	atf_add_test_case child_born_later
	atf_add_test_case process_with_many_stacks
	atf_add_test_case stored_profile
	atf_add_test_case documented_example
	atf_add_test_case samples_in_ktrace
}
