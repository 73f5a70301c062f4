#!/usr/bin/env atf-sh
# jemalloc's options and mallctl names for profiles, and the real jeprof.

# shellcheck source=tests/ebb/common.sh
. "$EBB_SRC/tests/ebb/common.sh"

need_jeprof() {
	need_stacks
	command -v jeprof >/dev/null || atf_skip "no jeprof"
}

# dumps CONF ARGUMENT...: run the helper, which says nothing.
dumps() {
	conf=$1
	shift
	atf_check env MALLOC_CONF="$conf" "$ebb" run "$sampled" "$@"
}

atf_test_case final
final_body() {
	need_jeprof
	dumps prof:true phases
	dumps prof:true,prof_final:true,prof_prefix: keep 1
	atf_check -e match:"does nothing alone" env MALLOC_CONF=prof_final:true \
	    "$ebb" run "$sampled" keep 1
	atf_check -o not-match:heap ls -a
	umask 022
	dumps prof:true,prof_final:true phases
	atf_check -o match:'^-rw-------' ls -l jeprof.*.heap
	atf_check -o match:'^ +16\.0 .* third' -o match:'^ +8\.0 .* first' \
	    -o match:' 24\.0 .* main' -o not-match:second -e ignore \
	    jeprof --text "$sampled" jeprof.*.0.f.heap
	atf_check -s exit:2 -e match:'a dump for jeprof' "$ebb" top jeprof.*
	mkdir 'é x'
	dumps 'prof:true,prof_final:true,prof_accum:true,prof_prefix:é x/a' phases
	mv 'é x'/a.*.0.f.heap all.heap
	atf_check -o match:'^ +64\.0 .* second.*profile_helper.c:[0-9]+' -e ignore \
	    jeprof --text --lines --alloc_space "$sampled" all.heap
}

atf_test_case libraries
libraries_body() {
	need_jeprof
	atf_check "$ebb" run -o prof:true,prof_final:true,lg_prof_sample:0 "$leaker"
	atf_check -o match:'^ +21 .*strdup' -o match:'^ +4321 .* leak_buffer' \
	    -e ignore jeprof --text --show_bytes --nodefraction=0 "$leaker" ./*.heap
}

atf_test_case interval
interval_body() {
	dumps prof:true,lg_prof_interval:24,prof_prefix:p keep 7
	atf_check_equal '0.i0 1.i1 2.i2' \
	    "$(echo p.* | sed 's/p\.[0-9]*\.//g; s/\.heap//g')"
	atf_check -o match:'^  t\*: 4: 33554432 \[0: 0\]$' sed -n 2p p.*.i1.heap
}

atf_test_case leak_summary
leak_summary_body() {
	atf_check -e match:'Leak approximation summary: ~4342 bytes, ~4 objects' \
	    "$ebb" run -o prof:true,prof_leak:true,lg_prof_sample:0 "$leaker"
	dumps prof:true,prof_leak:true,prof_active:false keep 1
}

atf_test_case mallctl
mallctl_body() {
	need_jeprof
	for conf in prof:true,prof_active:false ''; do
		dumps "$conf" mallctl
		atf_check -o match:'^ +16\.0 .* second' -o not-match:first -e ignore \
		    jeprof --text "$sampled" on.heap
		atf_check -o match:'^ +32\.0 .* third' -o not-match:'second|large' \
		    -e ignore jeprof --text "$sampled" jeprof.*.0.m0.heap
		rm ./*.heap
	done
}

atf_test_case unwritable
unwritable_body() {
	atf_check -e match:'cannot write a heap profile .*no/where\.' \
	    "$ebb" run -o prof:true,prof_final:true,prof_prefix:no/where "$leaker"
	echo precious >notes
	# shellcheck disable=SC2016
	atf_check -e match:'cannot write a heap profile' sh -c \
	    'ln -s notes jeprof.$$.0.f.heap && exec "$@"' sh \
	    "$ebb" run -o prof:true,prof_final:true "$leaker"
	atf_check -o inline:'precious\n' cat notes
}

# Half a million stacks do not fit, yet every block is counted.
atf_test_case too_many_stacks
too_many_stacks_body() {
	need_stacks
	atf_check -e save:summary "$ebb" run \
	    -o prof:true,prof_leak:true,lg_prof_sample:0 "$sampled" branch 19
	atf_check -o match:' ~524288 objects, >= 1[0-9]{5} contexts' cat summary
}

atf_test_case set_id
set_id_head() {
	atf_set require.user root
}

set_id_body() {
	need_linux
	echo 'const char *malloc_conf = "prof:true,prof_final:true,"
	    "prof_leak:true,lg_prof_interval:20,prof_utrace:true";' >options.c
	atf_check -x "$CC -fno-builtin -o program options.c -pthread -Wl,-u,mallctl \
	    '$EBB_SRC/tests/ebb/profile_helper.c' '$EBB_BUILD/libebbmalloc.a'"
	atf_check -e match:Leak ./program keep 1
	atf_check rm jeprof.*.f.heap jeprof.*.i0.heap ebb.trace.*
	cp "$(command -v id)" id
	chgrp 12345 program id && chmod g+s program id
	[ "$(./id -g)" = 12345 ] || atf_skip "set-id bits have no effect here"
	atf_check ./program keep 1
	atf_check ./program refused
	atf_check -o not-match:'heap|trace' ls
}

atf_init_test_cases() {
	atf_add_test_case final
	atf_add_test_case libraries
	atf_add_test_case interval
	atf_add_test_case leak_summary
	atf_add_test_case mallctl
	atf_add_test_case unwritable
	atf_add_test_case too_many_stacks
	atf_add_test_case set_id
}
