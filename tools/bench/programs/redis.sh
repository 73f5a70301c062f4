#!/bin/sh
# usage: redis.sh COMMANDS
#
# Feed a file of commands to a redis of our own.  It opens no port, only a
# socket in a private directory.  The client runs on the system's malloc.
set -eu

commands=$1
library=${LD_PRELOAD-}
unset LD_PRELOAD

# Debian links redis with jemalloc, which would stand in for glibc's malloc.
if [ -z "$library" ] && getconf GNU_LIBC_VERSION >/dev/null 2>&1; then
	library=libc.so.6
fi

directory=$(mktemp -d)
LD_PRELOAD=$library redis-server --port 0 --dir "$directory" \
    --unixsocket "$directory/socket" --save '' >&2 &
server=$!
trap 'kill "$server" 2>/dev/null || :; rm -rf "$directory"' EXIT
trap 'exit 1' HUP INT TERM

until [ -S "$directory/socket" ] &&
    redis-cli -s "$directory/socket" ping >/dev/null 2>&1; do
	kill -0 "$server"
	sleep 0.002
done
redis-cli -s "$directory/socket" --pipe <"$commands"
redis-cli -s "$directory/socket" dbsize
redis-cli -s "$directory/socket" shutdown nosave
wait "$server"
