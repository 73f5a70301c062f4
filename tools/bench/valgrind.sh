#!/bin/sh
# usage: valgrind.sh BUILD [faults | times]
#
# Compare ebb check with valgrind: which planted faults each finds, and the
# processor time that each takes on real programs.  Run by `make bench-check`.
set -eu

here=$(cd "$(dirname "$0")" && pwd)
planted=$here/../../tests/check
ebb=$(cd "$1" && pwd)/ebb
parts=${2:-faults times}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"$here/../need" valgrind g++ time lua5.4 jq sqlite3
command -v rustc >/dev/null || "$here/../need" rustc
cd "$work"

# finds COMMAND...: both tools are to exit with 1 for a fault.
finds() {
	status=0
	"$@" >/dev/null 2>output || status=$?
	if [ $status -eq 1 ] || grep -qE '^==[0-9]+== Invalid' output; then
		echo found
	else
		echo -
	fi
}

fault() {
	printf '%-40s %-10s %s\n' "$*" "$(finds "$ebb" check "$@")" \
	    "$(finds valgrind -q --error-exitcode=1 "$@")"
}

faults() {
	cc -g -O1 -fno-builtin -pthread "$planted/faults_helper.c" -o c
	c++ -g -std=c++17 -fsized-deallocation -w "$planted/faults.cc" -o c++
	rustc -g "$planted/faults.rs" -o rust
	printf '%-40s %-10s %s\n' fault 'ebb check' valgrind
	for name in nothing double_free late_double_free inner_free static_free \
	    read_after_free late_read write_after_free read_after_realloc \
	    threaded_read read_past_end write_past_end copy_past_end \
	    write_before_start 'write_past_end odd' 'write_past_end_and_exit odd' \
	    'read_past_end odd' 'read_past_end large' 'read_after_free crowd' \
	    read_before_start read_in_crowd read_unset; do
		# shellcheck disable=SC2086 # a fault and its setting
		fault ./c $name
	done
	for name in nothing new_free malloc_delete array_delete \
	    new_delete_array base_delete stale_reference; do
		fault ./c++ $name
	done
	for name in nothing read_after_free write_past_end double_free; do
		fault ./rust $name
	done
}

# measure COMMAND...: processor seconds and peak MiB.
measure() {
	command time -f '%U %S %M' -o figures "$@" </dev/null >output 2>errors ||
	    { cat errors >&2 && exit 1; }
	[ -f expected ] || cp output expected
	cmp expected output >&2
	awk '{ print $1 + $2, $3 / 1024 }' figures
}

program() {
	rm -f expected
	{
		measure "$@"
		measure "$ebb" check "$@"
		measure valgrind -q "$@"
	} | xargs | awk -v name="$1" '{
		printf "%-8s", name
		for (i = 1; i < 6; i += 2)
			printf " %6.2f s %4d MiB", $i, $(i + 1)
		printf " %6.2f\n", $3 / $5
	}'
}

input() {
	awk -v format="$1" -v count="$2" -f "$here/programs/inputs.awk" >"$1"
}

timings() {
	input json 12000
	printf '%-8s %17s %17s %17s %6s\n' program alone 'ebb check' valgrind ratio
	program sqlite3 -init /dev/null :memory: \
	    ".read '$here/programs/orders.sql'"
	program jq -s -f "$here/programs/summary.jq" json
	program lua5.4 "$here/programs/expressions.lua"
}

for part in $parts; do
	case $part in
	faults) faults ;;
	times) timings ;;
	*) echo "valgrind.sh: give faults or times, not $part" >&2 && exit 2 ;;
	esac
done
