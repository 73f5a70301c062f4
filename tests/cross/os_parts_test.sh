#!/usr/bin/env atf-sh
# The code that only a BSD runs, over the stand-ins of kernel.h.

# run_as FLAG ...: build os_parts.c for one system and run every scenario.
run_as()
{
	[ "$(uname)" = Linux ] || atf_skip 'the stand-ins are for Linux'
	getconf GNU_LIBC_VERSION >/dev/null 2>&1 || atf_skip 'needs sbrk'
	cross=$EBB_SRC/tests/cross
	# shellcheck disable=SC2086 # CC may have arguments
	atf_check $CC -std=gnu11 -O1 -Wall -D_GNU_SOURCE -fno-builtin -pthread \
	    -I"$EBB_SRC/tests" -I"$cross/libc" -I"$cross/linux" "$@" \
	    -fno-stack-protector -o os_parts "$cross/os_parts.c"
	runs='purge: purge_refused: hint:H growth: break:Dm trace:U probe:
	    regrowth: regrowth:H reporter_allocates:a forks: thread_exits: system_only:'
	case $* in
	*AS_FREEBSD*) runs="$runs barrier: hole:" ;;
	esac
	case $* in
	*WITHOUT_TLS*) ;; # All threads share one cache, and so one arena.
	*) runs="$runs one_processor: two_processors: unknown_processors:" ;;
	esac
	# shellcheck disable=SC2086
	if $CC -dM -E - </dev/null | grep -q __x86_64__; then
		runs="$runs exit_without_tls:"
		case $* in
		*EBB_DEBUG*) runs="$runs interrupted:" ;;
		esac
	fi
	for run in $runs; do
		atf_check env -u LD_PRELOAD MALLOC_OPTIONS="${run#*:}" \
		    ./os_parts "${run%:*}"
	done
}

atf_test_case freebsd
freebsd_body()
{
	run_as -DAS_FREEBSD -DEBB_DEBUG
}

atf_test_case freebsd_without_sbrk
freebsd_without_sbrk_body()
{
	run_as -DAS_FREEBSD -DWITHOUT_SBRK
}

atf_test_case netbsd
netbsd_body()
{
	run_as
}

atf_test_case netbsd_without_tls
netbsd_without_tls_body()
{
	run_as -DWITHOUT_TLS
}

atf_test_case netbsd_on_sun2
netbsd_on_sun2_body()
{
	run_as -DWITHOUT_TLS -DHALF_PAGES
}

atf_init_test_cases()
{
	for name in freebsd freebsd_without_sbrk netbsd netbsd_without_tls \
	    netbsd_on_sun2; do
		atf_add_test_case "$name"
	done
}
