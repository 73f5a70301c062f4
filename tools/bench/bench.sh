#!/bin/sh
# usage: bench.sh BUILD-DIRECTORY
#
# Run the workloads of workloads.sh through "ebb compare", and report.
# docs/benchmark.md describes ONLY, PEERS, EXTRA, OPTIONS and ROUNDS.
set -euf

die() {
	echo "bench: $*" >&2
	exit 2
}

note() {
	echo "bench: $*" >&2
}

have() {
	command -v "$1" >/dev/null 2>&1
}

[ $# -eq 1 ] || die "usage: bench.sh BUILD-DIRECTORY"
here=$(cd "$(dirname "$0")" && pwd)
build=$(cd "$1" && pwd)
work=$build/bench
results=$work/results.tsv
tab=$(printf '\t')

# The system's own programs, not a version manager's wrappers around them.
PATH=/usr/bin:/bin:$PATH
export LC_ALL=C
unset LD_PRELOAD MALLOC_OPTIONS MALLOC_CONF BENCH_FLOOR_MIB MAKEFLAGS MFLAGS

# NetBSD's default leaves the break only 256 MiB.
# shellcheck disable=SC3045 # every sh that we meet has these
ulimit -S -d "$(ulimit -H -d)"

# shellcheck source=tools/bench/peers.sh
. "$here/peers.sh"

record() (
	IFS=$tab
	printf '%s\n' "$*" >>"$results"
)

# Does ONLY ask for this workload?  Its words are patterns.
selected() {
	[ -n "${ONLY-}" ] || return 0
	found=false
	for pattern in $ONLY; do
		for candidate in "$group" "$1"; do
			# shellcheck disable=SC2254
			case $candidate in
			$pattern) found=true matched="$matched $pattern " ;;
			esac
		done
	done
	$found
}

# group NAME ROUNDS TITLE [TARGET-FOR-A-GEOMETRIC-MEAN...]
group() {
	group=$1 rounds=$2
	[ "$pass" = run ] || return 0
	record group "$1" "$3"
	shift 3
	for target; do
		record mean "$group" "$target"
	done
}

# input FORMAT COUNT: the name of a generated file.
input() {
	echo "$work/input-$2.$1"
}

# compiled NAME: the name of a program that is built from programs/NAME.cc.
compiled() {
	echo "$work/compiled-$1"
}

# Make those of a command's inputs that are not there yet.
make_inputs() {
	for file; do
		recipe=${file#"$work/input-"}
		if [ "$recipe" != "$file" ] && [ ! -f "$file" ]; then
			awk -v format="${recipe#*.}" -v count="${recipe%.*}" \
			    -f "$here/programs/inputs.awk" >"$file.new"
			mv "$file.new" "$file"
		fi
		recipe=${file#"$work/compiled-"}
		if [ "$recipe" != "$file" ]; then
			"$program" -O2 -std=c++14 -fsized-deallocation -o "$file" \
			    "$here/programs/$recipe.cc"
		fi
	done
}

# Learn how much memory the floor needs for a command.  Fails if too much.
size_floor() {
	LD_PRELOAD=$work/floor.so "$@" >/dev/null 2>"$work/trial" </dev/null ||
	    return 1
	BENCH_FLOOR_MIB=$(awk -F= '$1 == "floor_mib" && $2 > most { most = $2 }
	    END { if (most) print int(most * 1.05) + 2 }' "$work/trial")
	export BENCH_FLOOR_MIB
	[ -n "$BENCH_FLOOR_MIB" ]
}

# measure COMMAND...: with the settings that workload() has parsed.
measure() {
	if $floor && wanted floor && size_floor "$@"; then
		set -- -a "floor=$work/floor.so" "$@"
	fi
	if $with_peers; then
		while IFS=$tab read -r _ allocator library; do
			set -- -a "$allocator=$library" "$@"
		done <"$work/allocators"
	fi
	for letters in ${OPTIONS-} $options; do
		set -- -o "$letters" "$@"
	done
	if $same_output; then
		set -- -c "$@"
	fi
	rm -rf "$work/runs/$name"
	"$build/ebb" compare -t -n "${ROUNDS:-$own_rounds}" \
	    -k "$work/runs/$name" "$@" </dev/null >"$work/table"
}

# workload [-1cf] [-n ROUNDS] [-o OPTIONS] [-p PROGRAM:PACKAGE] NAME FIGURES
#     COMMAND...
#
# -1 leaves out the peers, -c checks that the output is the same, -f adds the
# floor, -o adds a set of options and -p names a program that is needed.
workload() {
	with_peers=true same_output=false floor=false
	own_rounds=$rounds options='' program=sh package=''
	OPTIND=1
	while getopts 1cfn:o:p: flag; do
		case $flag in
		1) with_peers=false ;;
		c) same_output=true ;;
		f) floor=true ;;
		n) own_rounds=$OPTARG ;;
		o) options="$options $OPTARG" ;;
		p) program=${OPTARG%:*} package=${OPTARG#*:} ;;
		*) die "bad flag in workloads.sh" ;;
		esac
	done
	shift $((OPTIND - 1))
	name=$1 figures=$2
	shift 2
	selected "$name" || return 0
	if [ "$pass" = plan ]; then
		total=$((total + 1))
		have "$program" || packages="$packages $package"
		return 0
	fi

	begun=$((begun + 1))
	note "$begun of $total: $name"
	if ! have "$program"; then
		record skipped "$group" "$name" "$program is not installed"
		return 0
	fi
	make_inputs "$@"
	for figure in $figures; do
		record show "$group" "$name" "$figure"
	done
	# A peer may fail a scenario; the report says so.  We may not.
	(measure "$@") || if $same_output; then
		failed="$failed $name"
	fi
	grep -q "^ebbmalloc$tab" "$work/table" || failed="$failed $name"
	runs=$work/runs/$name awk -v workload="$name" -f "$here/collect.awk" \
	    "$work/table" >>"$results"
}

pass=plan total=0 begun=0 packages='' matched='' failed=''
# shellcheck source=tools/bench/workloads.sh
. "$here/workloads.sh"
for pattern in ${ONLY-}; do
	case $matched in
	*" $pattern "*) ;;
	*) die "ONLY: \"$pattern\" names no group or workload; see $here/workloads.sh" ;;
	esac
done

mkdir -p "$work/runs"
: >"$results"
# shellcheck disable=SC2046,SC2086
set -- $packages $(missing_peer_packages)
[ $# -eq 0 ] || "$here/../need" "$@" || note "going on with what is installed"
list_allocators >"$work/allocators"
record system "$(system_name)"
cat "$work/allocators" >>"$results"

pass=run
# shellcheck source=tools/bench/workloads.sh
. "$here/workloads.sh"

awk -f "$here/report.awk" "$results" | tee "$work/report.txt"
if grep -q "^point$tab" "$results"; then
	awk -f "$here/plot.awk" "$results" >"$work/phases.svg"
	note "RSS over time is plotted in $work/phases.svg"
fi
[ -z "$failed" ] || die "failed:$failed"
