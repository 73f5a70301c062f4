#!/usr/bin/env atf-sh
# ebb check in CI: going on after a fault, suppressions, JSON and the log.

# shellcheck source=tests/check/common.sh
. "$EBB_SRC/tests/check/common.sh"

stored=$sources/data/version1.suppressions

atf_test_case goes_on
goes_on_body() {
	need_lines
	atf_check -s exit:1 -o inline:'done\n' -e save:report \
	    "$ebb" check -kL "$faults" several
	atf_check -o inline:'a double free\na use after free\nan overrun\n' \
	    sed -n 's/.* goes on after //p' report
	says '^ebb: 3 faults and 1 leak in 1 checked program$'
	atf_check -s exit:1 -e match:'goes on after a double free' \
	    "$ebb" check -o abort:false sh -c "'$faults' double_free; :"
	finds '^ebb: 1 fault in 3 checked programs$' \
	    sh -c "'$faults' double_free; '$faults' double_free; :"
}

atf_test_case stored_suppressions
stored_suppressions_body() {
	need_lines
	atf_check -s exit:7 -o ignore "$ebb" check -kL -s "$stored" "$faults" several
	finds 'stopped at an invalid free' -s "$stored" "$faults" inner_free
	finds 'error: write after free' -s "$stored" "$faults" write_after_free
	cp "$faults" other
	finds 'stopped at a double free' -s "$stored" ./other double_free

	# The same, as an editor on another system might save it.
	printf '\357\273\277' >saved
	sed "s/ /  /g; s/^  *//; s/^lost/LOST/; s/\$/ $(printf '\r')/" "$stored" >>saved
	atf_check -s exit:7 -o ignore "$ebb" check -kL -s saved "$faults" several
}

atf_test_case written_suppressions
written_suppressions_body() {
	need_lines
	cp "$faults" 'odd [name]*'
	set -- './odd [name]*' several
	atf_check -s exit:1 -o ignore -e ignore "$ebb" check -kL -S known "$@"
	atf_check_equal 4 "$(grep -c ' in odd' known)"
	cp known before
	atf_check -s exit:7 -o ignore "$ebb" check -kL -s known "$@"
	atf_check -s exit:7 -o ignore "$ebb" check -kL -S known "$@"
	atf_check cmp before known
	finds 'error: write after free' -S known "$1" write_after_free
	atf_check_equal 5 "$(grep -c ' in odd' known)"
}

# refuses TEXT PATTERN: a file of suppressions is refused, and is left as it is.
refuses() {
	printf '%b' "$1" >bad
	cp bad before
	for flag in -s -S; do
		atf_check -s exit:2 -e match:"$2" "$ebb" check $flag bad touch ran
	done
	atf_check cmp before bad
	atf_check test ! -e ran
}

atf_test_case bad_suppressions
bad_suppressions_body() {
	heading='ebb suppressions 1\n'
	refuses 'lost\n' 'bad:1: expected "ebb suppressions 1", not "lost"'
	refuses 'ebb suppressions 2\n' 'reads only version 1'
	refuses "$heading"'\nleak\n' 'bad:3: expected "at" and a frame, or a kind'
	refuses "$heading"'at main\n' 'a kind before the first frame'
	refuses "$heading"'lost sort\n' 'expected "in" and a program'
	refuses 'e\0b\0b\0' 'is not text'
	refuses "$heading$(printf '%9000s' x)" 'at most 8192 bytes'
	atf_check -s exit:2 -e match:'cannot open none' "$ebb" check -s none true
	cp "$stored" known
	atf_check -s exit:2 -e match:'would overwrite known' \
	    "$ebb" check -s known -f ./known true
}

atf_test_case json
json_head() {
	atf_set require.progs jq
}
json_body() {
	need_lines
	cp "$faults" "$(printf 'a"\\\377')"
	atf_check -s exit:1 -o inline:'done\n' -e match:'the reports are in log' \
	    -e not-match:'already free' "$ebb" check -jkL -f log ./a\"* several
	atf_check -o inline:'double-free use-after-free overrun lost summary ' \
	    jq -j '.kind + " "' log
	atf_check -o inline:"drop_again $(place 'dropped again') 48 3 1 true\n" jq -sr '
	    (.[0].stacks.called[0] | "\(.function) \(.file | sub(".*/"; "")):\(.line)")
	    + " \(.[3].bytes) \(.[4].faults) \(.[4].leaks)"
	    + " \(.[0].program | endswith("a\"\\\ufffd"))"' log
}

atf_test_case log
log_body() {
	atf_check "$ebb" check -f log true
	atf_check -o inline:'ebb: 0 faults in 1 checked program\n' cat log
	atf_check -s exit:2 -e match:'cannot create no/log' "$ebb" check -f no/log true
	atf_check -s exit:1 -x "'$ebb' check -kL '$faults' several >&- 2>&-"
	# The program's standard error is not ebb's, even if it is its output.
	atf_check -s exit:1 -e match:'already free' \
	    "$ebb" check sh -c "exec '$faults' double_free 2>&1"
}

atf_init_test_cases() {
	for name in goes_on stored_suppressions written_suppressions \
	    bad_suppressions json log; do
		atf_add_test_case $name
	done
}
