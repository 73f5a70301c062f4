#!/bin/sh
# usage: demo.sh BUILD-DIRECTORY
#
# Time a real program, or the shell command in $CMD, and catch a double free.
set -eu

build=$1
programs=$(dirname "$0")/programs
log=$build/bench/demo.log

if [ -n "${CMD-}" ]; then
	set -- sh -c "$CMD"
	printf '== %s\n\n' "$CMD"
else
	awk -v format=log -v count=70000 -f "$programs/inputs.awk" >"$log"
	if command -v perl >/dev/null; then
		set -- -c perl "$programs/sessions.pl" "$log"
	else
		set -- -c awk -f "$programs/pairs.awk" "$log"
	fi
	printf '== %s digests a log (or try: make demo CMD=...)\n\n' "$2"
fi
"$build/ebb" compare "$@" </dev/null

printf '\n== A program frees a block twice\n\n'
status=0
# shellcheck disable=SC3045
ulimit -c 0
MALLOC_OPTIONS=A "$build/ebb" run "$build/bench/scenario" double-free 100 ||
    status=$?
if [ "$status" -le 128 ] || [ "$(kill -l "$status")" != ABRT ]; then
	echo "demo: the double free was not caught (status $status)" >&2
	exit 1
fi
echo "ebbmalloc stopped it at the second free."
