#!/usr/bin/env atf-sh
# Wrappers around libc's functions, and plug-ins that bind to libc first.

unset LD_PRELOAD

need_shared_library() {
	case $EBB_LIB in
	*.so) ;;
	*) atf_skip "the allocator under test is not a shared library" ;;
	esac
}

# compile OUTPUT ARGUMENT...
compile() {
	# shellcheck disable=SC2086 # CC may hold flags
	atf_check $CC -w -fno-builtin -D_GNU_SOURCE -pthread -o "$@"
}

# Wrap every function that the library imports.  Each wrapper allocates, and
# says so if the allocator called it.
atf_test_case every_import
every_import_body() {
	need_shared_library
	atf_require_prog readelf
	{
		cat <<-EOF
		void *dlsym(void *, const char *), *malloc(long), free(void *);
		int dladdr(void *, void *);
		static __thread int busy __attribute__((tls_model("initial-exec")));
		static void *enter(void *caller, const char *name) {
			void *callers[4], *allocators[4];
			if (!busy++) {
				free(malloc(40));
				free(malloc(400000));
				if (dladdr(caller, callers) && dladdr(malloc, allocators) &&
				    callers[1] == allocators[1])
					dprintf(1, "%s\n", name);
			}
			busy--;
			return dlsym((void *)-1, name);
		}
		#define WRAP(name) long wrap_##name() __asm__(#name); \\
		long wrap_##name(long a, long b, long c, long d, long e, long f) { \\
			return ((long (*)())enter(__builtin_return_address(0), \\
			    #name))(a, b, c, d, e, f); }
		EOF
		readelf -W --dyn-syms "$EBB_LIB" | awk '
		    $4 == "FUNC" && $7 == "UND" && $8 !~ /^(dlsym|__cxa_finalize)/ {
			sub(/@.*/, "", $8)
			print "WRAP(" $8 ")"
		    }'
	} >wrappers.c
	atf_check grep -q 'WRAP(munmap)' wrappers.c
	compile wrappers.so -shared -fPIC -std=gnu89 wrappers.c
	cat >program.c <<-EOF
	#include <pthread.h>
	#include <stdlib.h>
	static void *work(void *p) {
		for (size_t size = 1; size < 90000000; size *= 3)
			free(realloc(calloc(1, size), 2 * size));
		return p;
	}
	int main(void) {
		pthread_t thread;
		pthread_create(&thread, NULL, work, work(NULL));
		return pthread_join(thread, NULL);
	}
	EOF
	compile program program.c
	for order in "$PWD/wrappers.so $EBB_LIB" "$EBB_LIB $PWD/wrappers.so"; do
		for options in '' 'junk:alloc,dirty_decay_ms:0' DmC; do
			atf_check env LD_PRELOAD="$order" \
			    MALLOC_OPTIONS="$options" ./program
		done
	done
	# The wrappers do see our calls if they claim to be safe.
	echo 'const char ebb_wrappers_are_safe = 1;' >>wrappers.c
	compile wrappers.so -shared -fPIC -std=gnu89 wrappers.c
	atf_check -s ignore -o save:seen -e save:said timeout 5 \
	    env LD_PRELOAD="$PWD/wrappers.so $EBB_LIB" ./program
	[ -s seen ] || [ -s said ] || atf_fail "the wrappers are never reached"
}

atf_test_case deep_binding
deep_binding_body() {
	need_shared_library
	getconf GNU_LIBC_VERSION >/dev/null 2>&1 ||
	    atf_skip "only glibc has RTLD_DEEPBIND"
	case $(uname -m) in
	x86_64 | aarch64) ;;
	*) atf_skip "dlopen is left alone on this machine" ;;
	esac
	mkdir plugins
	cat >plugin.c <<-EOF
	#include <stdlib.h>
	#include <string.h>
	static void *early;
	__attribute__((constructor)) static void start(void) { early = malloc(9); }
	int whose(void) { return 0; }
	void *swap(void *p) { free(p); free(strdup("")); return whose() ? 0 : early; }
	EOF
	cat >host.c <<-EOF
	#include <dlfcn.h>
	#include <stdlib.h>
	int whose(void) { return 1; }
	int main(void) {
		void *p = dlopen("plugin.so", RTLD_LAZY | RTLD_DEEPBIND);
		p = ((void *(*)(void *))dlsym(p, "swap"))(malloc(100));
		free(p);
		return p == NULL;
	}
	EOF
	compile plugins/plugin.so -shared -fPIC plugin.c
	# Only dlopen's own caller has this run path.
	# shellcheck disable=SC2016
	compile host -rdynamic -Wl,--enable-new-dtags,-rpath,'$ORIGIN/plugins' host.c
	atf_check env LD_PRELOAD="$EBB_LIB" ./host
}

atf_init_test_cases() {
	atf_add_test_case every_import
	atf_add_test_case deep_binding
}
