# shellcheck shell=sh
# What the tests of tracing share.

ebb=$EBB_BUILD/ebb
helpers=$EBB_BUILD/tests/ebb
subject=$helpers/subject_helper
leaker=$helpers/leak_helper
sampled=$helpers/profile_helper
data=$EBB_SRC/tests/ebb/data
unset LD_PRELOAD MALLOC_OPTIONS MALLOC_CONF ADDR2LINE
export ebb subject leaker sampled data
# Without a symbolizer, one that knows nothing keeps the warning away.
command -v addr2line >/dev/null || command -v llvm-addr2line >/dev/null ||
    export ADDR2LINE=true

# line FILE MARK: a pattern for "FILE:N", the line with that mark in a comment.
line() {
	echo "$1:$(grep -n "/\* $2 \*/" "$EBB_SRC/tests/ebb/$1" | cut -d: -f1)\$"
}

need_lines() {
	[ -z "${ADDR2LINE-}" ] || atf_skip "no addr2line"
	grep -q '\.debug_line' "$leaker" || atf_skip "CFLAGS has no -g"
}

need_linux() {
	[ "$(uname -s)" = Linux ] || atf_skip "only the Linux shim does this"
}

need_stacks() {
	need_linux
	need_lines
	case $(uname -m) in
	x86_64 | i?86 | aarch64) ;;
	*) atf_skip "only the caller is recorded on this machine" ;;
	esac
}

record() {
	atf_check "$ebb" trace "$@"
}

# has_calls COUNT PATTERN [FILE...]
has_calls() {
	count=$1 pattern=$2
	shift 2
	atf_check -o save:calls "$ebb" dump "$@"
	atf_check_equal "$count" "$(grep -c -- "$pattern" calls)"
}

# poke FILE OFFSET OCTAL-ESCAPES
poke() {
	# shellcheck disable=SC2059
	printf "$3" | dd of="$1" bs=1 seek="$2" conv=notrunc 2>/dev/null
}
