#!/usr/bin/env atf-sh
# Preloading, loading and linking the library.

need_shared_library() {
	case $EBB_LIB in
	*.so) ;;
	*) atf_skip "the allocator under test is not a shared library" ;;
	esac
	helper=$(atf_get_srcdir)/loader_helper
	plugin=$(atf_get_srcdir)/heap_plugin.so
}

atf_test_case exit_after_dlclose
exit_after_dlclose_body() {
	need_shared_library
	atf_check -o inline:'done\n' env -u LD_PRELOAD "$helper" unload "$EBB_LIB"
}

atf_test_case free_after_dlclose
free_after_dlclose_body() {
	need_shared_library
	atf_check -o inline:'done\n' \
	    env LD_PRELOAD="$EBB_LIB" "$helper" plugin "$plugin"
}

atf_test_case static_link
static_link_body() {
	echo 'int main(void) { return 0; }' >empty.c
	$CC -static -o empty empty.c || atf_skip "there is no static libc"
	# shellcheck disable=SC2086 # CC may hold flags
	atf_check $CC -static -pthread -fno-builtin -D_GNU_SOURCE -o program \
	    "$EBB_SRC/tests/linux/static_program.c" "$EBB_BUILD/libebbmalloc.a"
	atf_check ./program
	atf_check -s signal:abrt -e match:'^program in free\(\): error: .* already free' \
	    ./program twice
}

# Our popen is safe only together with our fork handler; see lib/shim/popen.c.
atf_test_case static_popen
static_popen_body() {
	getconf GNU_LIBC_VERSION >/dev/null 2>&1 || atf_skip "needs glibc"
	printf '%s\n' '#include <stdio.h>' \
	    'int main(void) { return pclose(popen("echo text >made", "w")); }' >opens.c
	$CC -static -o opens opens.c || atf_skip "there is no static libc"
	# shellcheck disable=SC2086 # CC may hold flags
	atf_check $CC -static -pthread -o opens opens.c "$EBB_BUILD/libebbmalloc.a"
	atf_check -e match:' in [a-z]*alloc\(\): warning: ' \
	    env -u LD_PRELOAD MALLOC_OPTIONS='?' ./opens
	atf_check -o inline:'text\n' cat made
}

# Every allocator call that the host's libc exports must be ours, or some block
# or question would reach the wrong heap.
atf_test_case host_is_covered
host_is_covered_body() {
	need_shared_library
	atf_require_prog nm
	libc=$(ldd "$helper" | awk '$1 ~ /^libc\.so/ { print $3 }')
	[ -f "$libc" ] || atf_skip "cannot find the host's libc"
	for file in libc:"$libc" ours:"$EBB_LIB"; do
		nm -D --defined-only "${file#*:}" |
		    awk '{ sub(/@.*/, "", $3); print $3 }' | sort -u >"${file%%:*}"
	done
	grep -Ex '(__libc_)?((m|c|re|v|pv|aligned_)alloc|(posix_)?memalign|free|reallocarray)|free_(aligned_)?sized|malloc_(usable_size|trim)|mallinfo2|mallopt' \
	    libc >wanted
	atf_check grep -qx malloc wanted
	atf_check -o empty comm -23 wanted ours
}

atf_test_case needs_only_libc
needs_only_libc_body() {
	need_shared_library
	atf_require_prog readelf
	readelf -d "$EBB_LIB" | grep NEEDED >needed
	atf_check grep -q 'libc\.' needed
	atf_check -s exit:1 grep -Ev '\[(libc\.|libpthread\.|libdl\.|ld)' needed
}

# An old Alpha stores a byte by rewriting the word that holds it.
atf_test_case without_byte_stores
without_byte_stores_body() {
	printf '%s\n' '#include "shim/config.h"' '#include "libc/stdlib/ebb/page/run.h"' \
	    'STATIC_ASSERT(sizeof(slot_state) == WIDTH);' >width.c
	set -- -D__alpha__ -D_GNU_SOURCE -I"$EBB_SRC/lib" -w -fsyntax-only width.c
	# shellcheck disable=SC2086 # CC may hold flags
	atf_check $CC -DWIDTH=4 "$@"
	# shellcheck disable=SC2086
	atf_check $CC -DWIDTH=1 -D__alpha_bwx__ "$@"
}

atf_test_case real_programs
real_programs_body() {
	need_shared_library
	cat >pipeline <<'END'
awk 'BEGIN { for (i = 0; i < 50000; i++) t[i * 7919 % 10007] = t[i % 97] i % 10
	for (k in t) print k, t[k] }' | sort | sed 's/\(.\)\1/<&>/g' | cksum
END
	env -u LD_PRELOAD sh pipeline >expected
	for options in '' J Dm CF; do
		atf_check -o file:expected \
		    env LD_PRELOAD="$EBB_LIB" MALLOC_OPTIONS="$options" sh pipeline
	done
	# The comparison means something only if the shim served them.
	atf_check -e match:'^awk in malloc\(\): warning: ' \
	    env LD_PRELOAD="$EBB_LIB" MALLOC_OPTIONS='?' awk 'BEGIN {}'
}

atf_init_test_cases() {
	atf_add_test_case exit_after_dlclose
	atf_add_test_case free_after_dlclose
	atf_add_test_case static_link
	atf_add_test_case static_popen
	atf_add_test_case host_is_covered
	atf_add_test_case needs_only_libc
	atf_add_test_case without_byte_stores
	atf_add_test_case real_programs
}
