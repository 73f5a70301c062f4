#!/usr/bin/env atf-sh
# ebb stats and ebb whatis, and what they say of a target that is of no use.

# shellcheck source=tests/ebb/inspect.subr
. "$EBB_SRC/tests/ebb/inspect.subr"

# 750 blocks of 1536 bytes are live after the step "fill".
filled='^ *1536  *[0-9][0-9]*  *750  *1152000 '

# figures FILE: what both P and ebb stats print, in one form.  P's own writes
# count as other calls.
figures() {
	awk '/^bytes:/ { on = 1 } /^also:/ { on = 0 } / runs / { on = 2 }
	    /^system calls:/ { on = 1 } on == 1 && $1 != "other"
	    on == 2 { print $1, $2, $3, $4, $5, $6 }' "$1"
}

atf_test_case same_as_p
same_as_p_body() {
	dump '' keep fill leak-large print abort
	atf_check -o save:out -o match:"$filled" "$ebb" stats dump
	figures said >inside
	atf_check -o ignore grep -q resident inside
	figures out >outside
	atf_check -o file:inside cat outside
}

atf_test_case json
json_head() {
	atf_set require.progs jq
}
json_body() {
	start '>X' fill
	atf_check -o save:out "$ebb" stats -j -p "$pid"
	atf_check -o inline:'["inspect_helper",["X",">"]]\n' jq -c '[.name, .options]' out
	atf_check -o inline:"[$pid,750,true,true,true,1]\n" jq -c '[.pid,
	    (.classes[] | select(.size == 1536) | .blocks),
	    .bytes.live == ([.classes[].live] | add),
	    .fragmentation >= 20, .bytes.held_by_threads > 0, .threads]' out
}

atf_test_case several
several_head() {
	atf_set require.progs jq
}
several_body() {
	start '' fill
	first=$pid
	cp "$inspected" "$(printf 'a"\\\377')"
	start_with "$ebb" run ./a\"* fill rest
	for list in "-p $first -p $pid" "-p $first,$pid -p $pid" \
	    "-p '$(printf '%s\n' "$first" "$pid")'"; do
		atf_check -o save:out -x "'$ebb' stats -j $list"
		atf_check -o inline:"[$first,$pid,2,1500,true,true]\n" jq -sc '[
		    .[0].pid, .[1].pid, .[2].processes,
		    (.[2].classes[] | select(.size == 1536) | .blocks),
		    .[0].rss > 1000000 and .[2].rss == .[0].rss + .[1].rss,
		    .[1].name == "a\"\\\ufffd"]' out
	done
	atf_check -o match:"^ *$first .* inspect_helper\$" -o match:'^  total ' \
	    -o match:'^ *1536 +[0-9]+ +1500 ' "$ebb" stats -p "$first" -p "$pid"
	atf_check -s exit:2 -o match:'in 1 process together' -e match:'there is no' \
	    "$ebb" stats -p 2147483647 -p "$pid"
	atf_check -s exit:2 -e match:'only one -p' "$ebb" lost -p "$first" -p "$pid"
}

atf_test_case descendants
descendants_body() {
	# shellcheck disable=SC2016 # the inner shell's own
	start_with sh -c '"$ebb" run "$inspected" fill rest &
	    ("$ebb" run "$inspected" fill rest; :); :'
	await 2 ready
	atf_check -o match:'in 2 processes together' -o match:'^ *1536 +[0-9]+ +1500 ' \
	    -e match:"process $pid is not running on" "$ebb" stats -d -p "$pid"
}

atf_test_case repeats
repeats_body() {
	start '' fill busy
	"$ebb" stats -w 0.01 -p "$pid" >>said 2>err &
	await 30 "$filled"
	goes_on
	kill "$pid"
	wait $! || atf_fail "status $?"
	atf_check -o match:'has ended' cat err
}

# Being stopped and resumed would be a switch of context.
atf_test_case does_not_stop
does_not_stop_body() {
	need_linux
	start '' fill
	sleep 0.2
	grep ctxt "/proc/$pid/status" >before
	atf_check -o match:"$filled" "$ebb" stats -p "$pid"
	atf_check -o file:before grep ctxt "/proc/$pid/status"
}

atf_test_case static_and_stripped
static_and_stripped_body() {
	need_linux
	$CC -O2 -D_GNU_SOURCE -static -s -pthread -fno-builtin -Wl,--gc-sections -o static \
	    "$EBB_SRC/tests/ebb/inspect_helper.c" -Wl,-u,malloc \
	    "$EBB_BUILD/libebbmalloc.a" || atf_skip "cannot link statically"
	start_with ./static fill rest
	atf_check -o match:"$filled" "$ebb" stats -p "$pid"
	dump_with ./static keep fill abort
	atf_check -o match:"$filled" "$ebb" stats dump
	atf_check -s exit:1 -e match:'^144 bytes in 1 block lost' \
	    "$ebb" lost ./static keep leak
}

# is STATUS TEXT TARGET... ADDRESS
is() {
	status=$1 text=$2
	shift 2
	atf_check -s exit:"$status" -o match:"^0x[0-9a-f]* is $text" \
	    "$ebb" whatis "$@"
}

knows_blocks() {
	is 0 "offset 40 in the live block $(shown small) of 112 bytes\$" \
	    "$@" "$(shown inside)"
	is 0 "offset 70000 in the live block $(shown large) " "$@" "$(shown far)"
	is 0 "offset 0 in the free block $(shown freed) of 4.. .*a thread keeps" \
	    "$@" " ($(shown freed | tr a-fx A-FX),"
	is 1 'not in the heap' "$@" "$(shown data)"
	is 1 'not in the heap' "$@" 10
}

atf_test_case whatis
whatis_body() {
	start '' show
	knows_blocks -p "$pid"
	goes_on
	atf_check -s exit:2 -e match:'not a hexadecimal' \
	    "$ebb" whatis -p "$pid" 0xg
	dump '' show abort
	knows_blocks dump
	atf_check -s exit:2 -o match:SIGABRT -e match:'names no address' \
	    "$ebb" whatis dump
}

atf_test_case stacks
stacks_body() {
	need_lines
	start prof:true,lg_prof_sample:0 show
	atf_check -o match:'of 100 bytes' \
	    -o match:"$(line inspect_helper.c small)" \
	    "$ebb" whatis -p "$pid" "$(shown small)"
	dump quarantine:1m,prof:true,lg_prof_sample:0 show free-again
	atf_check -o match:'^last message: .* in free.*chunk is already free' \
	    -o match:"free block $(shown freed) .*option F" \
	    -o match:"$(line inspect_helper.c made)" \
	    -o match:"$(line inspect_helper.c freed)" "$ebb" whatis dump
}

atf_test_case guard_fault
guard_fault_body() {
	need_lines
	dump G show use-again
	atf_check -o match:'died of SIGSEGV' \
	    -o match:"the free, guarded block $(shown freed) of 400 bytes" \
	    -o match:'offset 24' -o match:"$(line inspect_helper.c made)" \
	    -o match:"$(line inspect_helper.c freed)" "$ebb" whatis dump
	[ "$(uname -s)" != NetBSD ] || return 0
	dump G show no-handler overrun
	atf_check -o not-match:'last message' \
	    -o match:'offset 400, past the end of the live, guarded' \
	    "$ebb" whatis dump
}

# refused TEXT TARGET...
refused() {
	text=$1
	shift
	atf_check -s exit:2 -e match:"$text" "$ebb" stats "$@"
	atf_check -s exit:2 -o ignore -e match:"$text" "$ebb" whatis "$@" 1000
	atf_check -s exit:2 -e match:"$text" "$ebb" lost "$@"
}

atf_test_case not_ours
not_ours_body() {
	start_with "$inspected" rest
	if "$ebb" stats -p "$pid" >/dev/null 2>&1; then
		[ "$(uname -s)" != Linux ] || atf_fail "glibc passed for ours"
		atf_skip "libc has ebbmalloc"
	fi
	refused "process $pid is not running on ebbmalloc" -p "$pid"
	goes_on
	dump_with "$inspected" abort
	refused 'dump is not from a program on ebbmalloc' dump
	kill "$pid"
	wait "$pid"
	refused "there is no process $pid" -p "$pid"
}

atf_test_case no_rights
no_rights_head() {
	atf_set require.user root
	atf_set require.progs setpriv
}
no_rights_body() {
	start '' fill
	cp "$ebb" ebb
	atf_check -s exit:2 -e match:"no right to look into process $pid" \
	    setpriv --reuid=65534 --regid=65534 --clear-groups ./ebb stats -p "$pid"
}

atf_test_case other_version
other_version_body() {
	start '' fill other-version
	refused 'has another version of ebbmalloc' -p "$pid"
	goes_on
}

atf_test_case bad_cores
bad_cores_body() {
	dump '' fill abort
	: >empty
	refused 'empty: it is empty' empty
	echo text >text
	refused 'text: not an ELF file' text
	refused 'not a regular file' /dev/null
	atf_check -s exit:2 -e match:'not a core' "$ebb" stats "$inspected"
	for size in 200 3000 50000; do
		head -c "$size" dump >short
		refused 'cut short' short
	done
}

atf_init_test_cases() {
	for name in same_as_p json several descendants repeats does_not_stop \
	    static_and_stripped whatis stacks guard_fault not_ours no_rights \
	    other_version bad_cores; do
		atf_add_test_case "$name"
	done
}
