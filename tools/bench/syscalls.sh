#!/bin/sh
# usage: syscalls.sh COMMAND...
#
# Count the system calls of a scenario: all of them, and those that it makes
# between one getppid and the next.
set -eu

library=${LD_PRELOAD-}
unset LD_PRELOAD
trace=$(mktemp)
trap 'rm -f "$trace"' EXIT

if command -v ktrace >/dev/null; then
	ktrace -t c -f "$trace" env LD_PRELOAD="$library" "$@"
	kdump -f "$trace" | sed -n 's/.* CALL  *//p'
else
	strace -o "$trace" -E LD_PRELOAD="$library" "$@"
	grep '^[a-z_0-9]*(' "$trace"
fi | awk '
/^[a-z_]*=/	{ print; next }
/^execve/	{ all = 0; next }
/^getppid/	{ marks++; next }
		{ all++; marked += marks % 2 }
END {
	if (marks == 0 || marks % 2 != 0)
		exit 1
	print "syscalls=" marked
	print "all_syscalls=" all
}'
