#!/usr/bin/env atf-sh
# What the static library and the small and debug builds add to a program.

# built TARGET: make it with the default flags, in "build".
built() {
	atf_require_prog size
	atf_require_prog nm
	atf_check -o ignore -e ignore env -u CFLAGS -u CPPFLAGS \
	    "$MAKE" -C "$EBB_SRC" -j2 B="$PWD/build" CC="$CC" CFLAGS= "$1"
}

# link NAME BODY [ARGUMENT...]: a static program whose main() has that body.
link() {
	name=$1
	printf '%s\n' '#include <ebbmalloc.h>' \
	    "int main(void) { char *p = malloc(64); $2; return 0; }" >"$name.c"
	shift 2
	echo 'int main(void) { return 0; }' >empty.c
	$CC -static -o empty empty.c || atf_skip "there is no static libc"
	# shellcheck disable=SC2086 # CC may hold flags
	atf_check $CC -w -static -pthread -fno-builtin -I"$EBB_SRC/include" \
	    -o "$name" "$name.c" "$@"
}

# at_most LIMIT COLUMN FILE [BASE]: size(1) gives at most so much more for FILE.
at_most() {
	bytes=$(size "$3" ${4:+"$4"} | awk -v column="$2" \
	    'NR == 2 { n = $column } NR == 3 { n -= $column } END { print n }')
	[ "$bytes" -le "$1" ] ||
	    atf_fail "$3 has $bytes bytes in column $2 of size(1), not $1"
}

# variables OBJECT: the names of its own that it can write.
variables() {
	nm "$1" | awk '$(NF - 1) ~ /^[bBdD]$/ && $NF !~ /^\./ { print $NF }' | sort
}

atf_test_case default_bss
default_bss_body() {
	atf_require_prog size
	at_most 160000 3 "$EBB_BUILD/shim-static.o"
	at_most 160000 3 "$EBB_BUILD/libebbmalloc.so"
}

atf_test_case compat_apart
compat_apart_body() {
	atf_require_prog nm
	library=$EBB_BUILD/libebbmalloc.a
	link plain 'malloc_usable_size(p); free(p)' "$library"
	nm plain >names
	atf_check -s exit:1 grep -E ' (mallctl|mallocx|ctl_[a-z]*)$' names
	atf_check -e match:'^\{"jemalloc":\{"version"' \
	    env MALLOC_CONF=stats_print:true,stats_print_opts:J ./plain

	# The two objects have one heap and one set of options between them.
	link both 'size_t n = sizeof(_Bool); _Bool on = 0; dallocx(p, 0);
	    mallctl("opt.xmalloc", &on, &n, 0, 0); if (on) free(p)' "$library"
	atf_check ./both
	atf_check -s signal:abrt -e match:'in free\(\): error: .* already free' \
	    env MALLOC_OPTIONS=X ./both
	variables "$EBB_BUILD/compat.o" >second
	variables "$EBB_BUILD/shim-static.o" >first
	atf_check grep -qx options first
	atf_check -o empty comm -12 first second
}

atf_test_case small
small_body() {
	built small
	link host 'free(p)'
	link once 'free(p)' build/small/libebbmalloc.a
	at_most 40000 1 once host
	at_most 64000 3 once host

	link twice 'free(p); free(p)' build/small/libebbmalloc.a
	atf_check -s signal:abrt -e match:'in free\(\): error: .* already free' \
	    ./twice
	atf_check env MALLOC_OPTIONS='ADHJLMRVXZ<>cfgps' ./once
	atf_check env MALLOC_CONF=junk:true,prof:false,cache_cap:1m ./once
	for option in C F G P S guard:sample prof:true log_to:syslog; do
		atf_check -e match:"'$option'; this program has the small build" \
		    env MALLOC_OPTIONS=$option ./once
	done
	atf_check -s signal:abrt -e match:'error: chunk is already free' \
	    env MALLOC_OPTIONS=guard ./twice
	# The other letters still count beside one that it lacks.
	atf_check -e match:'warning: chunk is already free' \
	    env MALLOC_OPTIONS=Ca ./twice

	[ "$(uname)" = Linux ] || return 0
	atf_check env MALLOC_OPTIONS=U EBB_TRACE_FILE=trace ./once
	atf_check -o match:'malloc\(64\)' "$EBB_BUILD/ebb" dump trace
}

# Leaving a critical section that was never entered trips an assertion.
atf_test_case debug
debug_body() {
	cat >assert.c <<-EOF
	#define EBB_STATIC
	#include "$EBB_SRC/lib/shim/shim.c"
	int main(void) { critical_leave(); locks_held = 0; return 0; }
	EOF
	# shellcheck disable=SC2086 # CC may hold flags
	atf_check $CC -w -D_GNU_SOURCE -DEBB_DEBUG -pthread -o assert assert.c
	atf_check -s signal:abrt \
	    -e match:'assertion failed in malloc at lock.h:[0-9]+: locks_held != 0' \
	    ./assert
}

# CI also runs the suite on it, inside the shim.
atf_test_case one_file
one_file_body() {
	[ "$(uname)" = Linux ] || atf_skip "elsewhere it needs libc's own headers"
	built "$PWD/build/malloc.c"
	link twice 'dallocx(p, 0); free(p)' -c
	# shellcheck disable=SC2086 # CC may hold flags
	atf_check $CC -w -D_GNU_SOURCE -fno-builtin -pthread \
	    -o program -I"$EBB_SRC/include" build/malloc.c twice.c
	atf_check -s signal:abrt -e match:'in free\(\): error: .* already free' \
	    ./program
}

atf_init_test_cases() {
	for name in default_bss compat_apart small debug one_file; do
		atf_add_test_case "$name"
	done
}
