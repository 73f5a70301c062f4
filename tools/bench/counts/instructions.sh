#!/bin/sh
# usage: instructions.sh BUILD-DIRECTORY
#
# Count the instructions in malloc and in free with callgrind, slow paths
# included, and fail if one of the counts has risen above the baseline.
set -eu

here=$(dirname "$0")
work=$(cd "$1/bench" && pwd)
counts=$work/instructions.txt
pairs=500000
unset LD_PRELOAD MAKEFLAGS MFLAGS

# count LIBRARY FUNCTION SCENARIO...: instructions for each call.
count() {
	library=$1 call=$2
	shift 2
	env -i LD_PRELOAD="$library" "$(command -v valgrind)" -q \
	    --tool=callgrind --callgrind-out-file="$work/callgrind.out" \
	    --toggle-collect="$call" "$work/scenario" "$@" "$pairs"
	grep -qF "$library" "$work/callgrind.out" || {
		echo "instructions: $call did not reach $library" >&2
		exit 1
	}
	awk -v calls="$pairs" '$1 == "totals:" { printf "%.2f\n", $2 / calls }' \
	    "$work/callgrind.out"
}

"$here/../../need" gcc clang valgrind
: >"$counts"
for compiler in gcc clang; do
	version=$($compiler -dumpversion)
	shim=$work/$compiler/libebbmalloc.so
	"${MAKE:-make}" -s B="$work/$compiler" CC=$compiler CFLAGS=-O2 \
	    CPPFLAGS= LDFLAGS= "$shim"
	for load in 'pair 64' 'pair 4096' 'lifetimes 10000' 'batches 64 1000'; do
		for call in malloc free; do
			# shellcheck disable=SC2086
			each=$(count "$shim" $call $load)
			printf '%-7s %-9s %-16s %-6s %7s\n' "$(uname -m)" \
			    "$compiler-${version%%.*}" \
			    "$(echo "$load" | tr ' ' -)" $call "$each" >>"$counts"
		done
	done
done

# The slack allows for start-up, which depends on the machine.
awk -v slack=0.1 '
FILENAME == ARGV[1] { baseline[$1, $2, $3, $4] = $5; next }
{
	old = baseline[$1, $2, $3, $4]
	bad = old == "" || $5 <= 0 || $5 > old + slack
	failures += bad
	print $0, (old == "" ? " no baseline" : bad ? " ROSE from " old : \
	    $5 < old - slack ? " fell from " old : "")
}
END { exit failures > 0 }' "$here/baseline.txt" "$counts" || {
	echo "instructions: to accept these counts: cp $counts $here/baseline.txt" >&2
	exit 1
}
