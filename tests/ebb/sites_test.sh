#!/usr/bin/env atf-sh
# Whom ebb top, leaks and plot blame, by what name, and for what time.

# shellcheck source=tests/ebb/common.sh
. "$EBB_SRC/tests/ebb/common.sh"

atf_test_case wrappers
wrappers_body() {
	need_stacks
	record "$sampled" wrappers
	atf_check -o match:' 2000  wrapped' -o match:' 1000  pool_get' "$ebb" top
	atf_check -o match:' 1000  pooled' "$ebb" top -w 'pool_*'
	atf_check -o match:' 2000  xmalloc' "$ebb" top -W
	atf_check -o match:'<summary>wrapped' -o not-match:xmalloc "$ebb" plot
	atf_check -s exit:1 -o match:'^    xmalloc' "$ebb" leaks
	# Where all are wrappers, none is.
	atf_check -o match:' 2000  xmalloc' "$ebb" top -w '*'
}

atf_test_case cxx
cxx_body() {
	need_stacks
	cat >program.cc <<-END
	#include <map>
	#include <string>
	#include <vector>
	static std::map<std::string, std::vector<std::string>> table;
	static void fill(int i) {
		table[std::string(40, 'a' + i % 26)].push_back(std::string(900, 'x'));
	}
	int main() { for (int i = 0; i < 1000; i++) fill(i); }
	END
	for level in 0 2; do
		c++ -g -O$level -o program program.cc || atf_skip "no C++ compiler"
		record ./program
		atf_check -o save:out "$ebb" top -s bytes -n 1
		atf_check -o match:'  fill.* at .*program.cc:6$' sed -n 5p out
	done
	atf_check -o not-match:'.{200}' -o match:'std::.*<\.\.\.>' \
	    "$ebb" top -W -d 20
	atf_check -o match:'.{200}' "$ebb" top -l -W -d 20
}

# check_name GIVEN SHOWN: with a symbolizer that gives that name to all.
check_name() {
	printf '%s\n' "$1" 'a/b/../../c/../d.c:7' >answer
	atf_check -o save:out env ADDR2LINE=./symbolizer "$ebb" top -s calls -n 1
	atf_check_equal "$2 at d.c:7" "$(sed -n '5s/^ *\([0-9]*  *\)\{3\}//p' out)"
}

atf_test_case names
# shellcheck disable=SC2016
names_body() {
	printf '#!/bin/sh\nwhile read -r a; do echo "$a"; cat answer; done\n' \
	    >symbolizer
	chmod +x symbolizer
	record "$leaker"
	hash=::h0123456789abcdef
	long='std::map<std::string, std::vector<int, std::allocator<int> > >'
	check_name '_$LT$a..B$LT$T$C$U$GT$$u20$as$u20$c..D$GT$::e'$hash \
	    '<a::B<T,U> as c::D>::e'
	check_name 'a::main::_$u7b$$u7b$closure$u7d$$u7d$'"$hash (.llvm.12)" \
	    'a::main::{{closure}}'
	check_name 'cost$LT$::hash' 'cost$LT$::hash'
	check_name 'f.constprop.0.isra.0' f
	check_name 'f(int) [clone .cold]' 'f(int)'
	check_name 'f<int>(char)' 'f<int>(char)'
	check_name "$long& ns::f<$long>($long const&)" 'ns::f<...>(...)'
	check_name "(anonymous namespace)::A<$long>::operator<<(int) const" \
	    '(anonymous namespace)::A<...>::operator<<(...) const'
	check_name "A<$long>::operator new(unsigned long)" \
	    'A<...>::operator new(...)'
	check_name "<a::B<$long> as c::D<fn() -> u8>>::e" \
	    '<a::B<...> as c::D<...>>::e'
}

atf_test_case children
children_body() {
	need_linux
	need_lines
	record -f out sh -c "'$sampled' keep 3 & echo \$! >pid; wait; : $(seq -s ' ' 99)"
	for files in out 'out*'; do
		atf_check -o match:'^ +3 +25165824 +25165824  first' \
		    -x "'$ebb' top $files"
	done
	atf_check -o match:' 25165824  first' "$ebb" top -p "$(cat pid)" out
	atf_check -s ignore -o match:'^1 file of its children not read' \
	    -o not-match:first "$ebb" leaks out
	atf_check -o match:'by process' -o match:'<code>profile_helper keep 3<' \
	    -o match:'<code>sh -c .*\.\.\.<' -o not-match:'98 99' "$ebb" plot out
}

atf_test_case window
window_body() {
	need_lines
	record "$sampled" phases
	atf_check -o match:'^ +2 +33554432 +33554432 +16777216  third' \
	    -o match:'^ +0 +0 +8388608 +0  first' -o not-match:second \
	    -o match:'^Most growth' "$ebb" top -t "$(phase_gap)-"
	atf_check -o match:'^ +1 +8388608 +8388608 +8388608  first' \
	    -o not-match:third "$ebb" top -t " - $(phase_gap) s"
	atf_check -s exit:1 -o match:'^16777216 bytes in 1 block more than' \
	    "$ebb" leaks -t "$(phase_gap)-9999"
	atf_check -o match:'Growth<dd>16 MiB' -o match:'8 MiB at most from <code>first' \
	    -o not-match:'nan|inf' "$ebb" plot -t "$(phase_gap)-"
	atf_check -o ignore -e match:'nothing was recorded between' \
	    "$ebb" top -t 9999-
	for bad in 5 3-2 x- 1-2-3 ''; do
		atf_check -s exit:2 -e match:'-t takes seconds' "$ebb" top -t "$bad"
	done
}

# A time between the phases, however slowly they ran.
phase_gap() {
	"$ebb" dump | awk '/malloc\(16777216/ { print $3 - 0.3; exit }'
}

atf_test_case difference
difference_body() {
	need_lines
	record -f before "$sampled" keep 2
	atf_check "$ebb" profile -f after "$sampled" keep 5
	atf_check -o match:'^ +3 +25165824 +25165824 +25165824  first' \
	    "$ebb" top -b before after
	atf_check -s exit:1 -o match:'^25165824 bytes in 3 blocks more' \
	    "$ebb" leaks -b before after
	atf_check -o match:'^-3 allocations' -o match:'^0 bytes in 0 blocks' \
	    "$ebb" leaks -b after before
}

atf_test_case bands
bands_body() {
	need_lines
	record "$sampled" phases
	atf_check -o match:'8 MiB at most from <code>first' \
	    -o match:'<path class="band c0"' -o match:'MiB at most from <code>third' \
	    "$ebb" plot
}

atf_test_case root_falls_back
root_falls_back_body() {
	need_stacks
	cp "$leaker" program
	record ./program
	mkdir root
	mv program root
	atf_check -s exit:1 -o match:'leak_buffer at' -o match:'strdup (at|in)' \
	    "$ebb" leaks -r root
}

atf_test_case pprof
pprof_body() {
	need_lines
	record "$sampled" phases
	atf_check "$ebb" top -o out.pb -s peak
	atf_check -o match:peak_space -x 'gzip -dc <out.pb'
	command -v go >/dev/null || atf_skip "no go, which has pprof"
	atf_check -o match:'Type: peak_space' -o match:'^ +64MB .* second' \
	    go tool pprof -top out.pb
	atf_check -o match:'^ +16MB .* third.* .*profile_helper.c:[0-9]+' \
	    go tool pprof -top -lines -inuse_space out.pb
	atf_check -s exit:2 -e match:'is a recording' "$ebb" top -o ebb.trace
}

atf_test_case trace_options
trace_options_body() {
	# shellcheck disable=SC2016
	atf_check -o inline:'J\n' "$ebb" trace -o J sh -c 'echo $MALLOC_OPTIONS'
	atf_check "$ebb" trace -o junk=true "$leaker"
	has_calls 1 'malloc(4321)'
	atf_check -s exit:2 -e match:'name the file with -f' \
	    "$ebb" trace -o out.trace "$leaker"
}

atf_test_case library_by_name
library_by_name_body() {
	mkdir lib
	cp "$EBB_BUILD/libebbmalloc.so" lib/libtwin.so.2
	for name in twin libtwin.so.2 lib/libtwin.so.2 twin=libtwin.so; do
		atf_check -o match:'^twin	1	' env LD_LIBRARY_PATH=lib \
		    "$ebb" compare -t -n 1 -a $name true
	done
}

atf_init_test_cases() {
	atf_add_test_case wrappers
	atf_add_test_case cxx
	atf_add_test_case names
	atf_add_test_case children
	atf_add_test_case window
	atf_add_test_case difference
	atf_add_test_case bands
	atf_add_test_case root_falls_back
	atf_add_test_case pprof
	atf_add_test_case trace_options
	atf_add_test_case library_by_name
}
