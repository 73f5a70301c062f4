#!/usr/bin/env atf-sh
# C++'s new and delete.

here=$EBB_SRC/tests/cxx
unset LD_PRELOAD

# compile OUTPUT ARGUMENT...
compile() {
	case $EBB_LIB in
	*.so) ;;
	*) atf_skip "the operators are only in the shared library" ;;
	esac
	atf_require_prog c++
	atf_check c++ -std=c++17 -fsized-deallocation -w -o "$@"
}

atf_test_case forms
forms_body() {
	compile program "$here/operators.cc"
	for options in '' V CFJ; do
		atf_check env LD_PRELOAD="$EBB_LIB" MALLOC_OPTIONS="$options" \
		    ./program forms
	done
	atf_check env LD_PRELOAD="$EBB_LIB" ./program failure
	atf_check -s signal:abrt -e match:'operator delete\(\): error: size does' \
	    env LD_PRELOAD="$EBB_LIB" ./program wrong-size
	atf_check -s signal:abrt -e match:'operator delete\(\): .* already free' \
	    env LD_PRELOAD="$EBB_LIB" ./program twice
	nm -D --defined-only "$EBB_LIB" | grep -c ' _Z' >count
	atf_check -o inline:'20\n' cat count
}

# A C program, whose C++ library is hidden in a plug-in's scope.
atf_test_case plugin
plugin_body() {
	compile plugin.so -shared -fPIC "$here/operators.cc"
	cat >host.c <<-EOF
	#include <dlfcn.h>
	int main(void) {
		void *plugin = dlopen("./plugin.so", RTLD_NOW | RTLD_LOCAL);
		return !((void *(*)(void))dlsym(plugin, "plugin_block"))();
	}
	EOF
	# shellcheck disable=SC2086 # CC may hold flags
	atf_check $CC -o host host.c
	atf_check env LD_PRELOAD="$EBB_LIB" ./host
}

atf_test_case library_linked_in
library_linked_in_body() {
	compile program -static-libstdc++ -DLIBRARY_LINKED_IN \
	    "$here/operators.cc" "$EBB_LIB"
	atf_check env LD_LIBRARY_PATH="${EBB_LIB%/*}" ./program failure
}

atf_test_case replaced_by_program
replaced_by_program_body() {
	compile program "$here/replaced.cc" "$here/replacement.cc"
	atf_check -o inline:'5 5\n' env LD_PRELOAD="$EBB_LIB" ./program
}

atf_test_case replaced_by_library
replaced_by_library_body() {
	compile library.so -shared -fPIC "$here/replacement.cc"
	compile program "$here/replaced.cc" "$PWD/library.so"
	atf_check -o inline:'5 5\n' env LD_PRELOAD="$EBB_LIB" ./program
}

# As when the program is linked with jemalloc or tcmalloc.
atf_test_case other_allocator
other_allocator_body() {
	compile library.so -shared -fPIC -DRIVAL "$here/replacement.cc"
	compile program "$here/replaced.cc" "$PWD/library.so"
	atf_check -o inline:'0 0\n' env LD_PRELOAD="$EBB_LIB" ./program
	# In front of us, it is the program's allocator.
	atf_check -o inline:'5 5\n' \
	    env LD_PRELOAD="$PWD/library.so $EBB_LIB" ./program
}

atf_init_test_cases() {
	for name in forms plugin library_linked_in replaced_by_program \
	    replaced_by_library other_allocator; do
		atf_add_test_case "$name"
	done
}
