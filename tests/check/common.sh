# shellcheck shell=sh
# What the tests of reports share.

ebb=$EBB_BUILD/ebb
faults=$EBB_BUILD/tests/check/faults_helper
spawn=$EBB_BUILD/tests/check/spawn_helper
sources=$EBB_SRC/tests/check
source=faults_helper.c
address='0x[0-9a-f]*'
unset LD_PRELOAD MALLOC_OPTIONS MALLOC_CONF ADDR2LINE
export ebb spawn address

need_lines() {
	command -v addr2line >/dev/null || command -v llvm-addr2line >/dev/null ||
	    atf_skip "no addr2line"
	grep -q '\.debug_line' "$faults" || atf_skip "CFLAGS has no -g"
	case $(uname -m) in
	x86_64 | amd64 | i?86 | aarch64 | arm64) ;;
	*) atf_skip "only the caller is recorded on this machine" ;;
	esac
}

# says PATTERN: the file "report" has it.  Only x86 tells a read from a write.
says() {
	case $(uname -m) in
	x86_64 | amd64 | i?86) ;;
	*) set -- "$(echo "$1" | sed -E 's/(read|write) /(\1|access) /')" ;;
	esac
	grep -Eq -- "$1" report || {
		cat report >&2
		atf_fail "the report does not say: $1"
	}
}

# stack TITLE: the frames under "TITLE at:".
stack() {
	awk -v title="  $1 at:" '!/^    / { on = $0 == title; next } on' report
}

# place MARK: "FILE:LINE" of the line with that mark in a comment.
place() {
	echo "$source:$(grep -n "/\* $1 \*/" "$sources/$source" | cut -d: -f1)"
}

# blames TITLE MARK [TITLE MARK]...: each stack has its line, and no other
# stack is shown.
blames() {
	[ "$(grep -c '^  [a-z]* at:$' report)" -eq $(($# / 2)) ] || {
		cat report >&2
		atf_fail "the stacks are not: $*"
	}
	while [ $# -gt 0 ]; do
		stack "$1" | grep -q "$(place "$2")\$" || {
			cat report >&2
			atf_fail "\"$1 at\" does not name $(place "$2")"
		}
		shift 2
	done
}

# finds PATTERN [OPTION...] COMMAND...: ebb check fails, with one report.
finds() {
	need_lines
	pattern=$1
	shift
	atf_check -s exit:1 -o save:output -e save:report "$ebb" check "$@"
	says "$pattern"
	atf_check_equal 1 "$(grep -cE ': error: |lost memory$' report)"
}
