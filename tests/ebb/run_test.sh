#!/usr/bin/env atf-sh
# ebb(1): its command line, and ebb run.
# shellcheck disable=SC2016

ebb=$EBB_BUILD/ebb
unset LD_PRELOAD

atf_test_case help
help_body() {
	atf_check -o save:summary "$ebb" -h
	sed -n 's/^.* ebb \([a-z]*\) .*/\1/p' summary >names
	atf_check -o match:'^run$' -o match:'^compare$' cat names
	while read -r name; do
		atf_check -o match:"^usage: ebb $name " "$ebb" "$name" -h
	done <names
}

atf_test_case mistakes
mistakes_body() {
	atf_check -s exit:2 -e match:'no command given' "$ebb"
	atf_check -s exit:2 -e match:'unknown command "rum"' "$ebb" rum
	atf_check -s exit:2 -e match:'no command to run' "$ebb" run -o J
	atf_check -s exit:2 -e match:'unknown option -x' "$ebb" run -x true
	atf_check -s exit:2 -e match:'-o needs a value' "$ebb" run -o
	atf_check -s exit:2 -e match:'in one -o' "$ebb" run -o J -o Z true
}

atf_test_case on_the_shim
on_the_shim_body() {
	helper=$(atf_get_srcdir)/double_free_helper
	atf_check -s signal:abrt -e match:'already free' \
	    "$ebb" run -o A "$helper"
	atf_check -e match:'already free' "$ebb" run -o a "$helper"
}

atf_test_case arguments_and_input
arguments_and_input_body() {
	atf_check -o inline:'[-h][-o][a b][]' \
	    "$ebb" run printf '[%s]' -h -o 'a b' ''
	echo text >input
	atf_check -o inline:'text\n' "$ebb" run -- cat <input
}

atf_test_case status_and_signals
status_and_signals_body() {
	atf_check -s exit:42 "$ebb" run sh -c 'exit 42'
	atf_check -s signal:term "$ebb" run sh -c 'kill $$'

	mkfifo ready
	"$ebb" run sh -c 'trap "exit 7" TERM; echo >ready
	    while :; do sleep 0.1; done' &
	read -r _ <ready
	kill $!
	wait $!
	atf_check_equal 7 $?
}

atf_test_case cannot_run
cannot_run_body() {
	atf_check -s exit:127 -e match:'cannot run no-such-program' \
	    "$ebb" run no-such-program
	: >plain
	atf_check -s exit:126 -e match:'cannot run ./plain' "$ebb" run ./plain
}

atf_test_case static
static_body() {
	echo 'int main(void) { return 3; }' >static.c
	$CC -static -o static static.c || atf_skip "no static C library"
	atf_check -s exit:3 -e match:'static is statically linked' \
	    env PATH=".:$PATH" "$ebb" run static
	echo '#! ./static -x' >script
	chmod +x script
	atf_check -s exit:3 -e match:'statically linked interpreter' \
	    "$ebb" run ./script
	atf_check -s exit:2 -e match:'nothing to compare' \
	    "$ebb" compare ./static </dev/null
}

atf_test_case set_id
set_id_head() {
	atf_set require.user root
}
set_id_body() {
	echo 'int main(void) { return 0; }' >program.c
	atf_check -o ignore -e ignore sh -c '$CC -o program program.c'
	chmod u+s program
	atf_check "$ebb" run ./program
	chown nobody program
	chmod u+s program
	atf_check -e match:'program is set-id' "$ebb" run ./program
}

atf_test_case other_preloads_stay
other_preloads_stay_body() {
	cp "$EBB_LIB" other.so
	atf_check -o match:"/libebbmalloc.so:$PWD/other.so\$" \
	    env LD_PRELOAD="$PWD/other.so" "$ebb" run sh -c 'echo "$LD_PRELOAD"'
}

atf_test_case installed
installed_body() {
	mkdir -p prefix/bin prefix/lib
	cp "$ebb" prefix/bin
	ln -s prefix/bin/ebb link
	atf_check -s exit:2 -e match:'libebbmalloc.so is in neither' \
	    ./link run true
	cp "$EBB_LIB" prefix/lib
	atf_check -o match:'/prefix/lib/libebbmalloc.so$' \
	    ./link run sh -c 'echo "$LD_PRELOAD"'
}

atf_test_case awkward_directory
awkward_directory_body() {
	[ "$(uname)" != NetBSD ] || atf_skip "LD_PRELOAD is not searched for"
	mkdir 'a b'
	cp "$ebb" "$EBB_LIB" 'a b'
	atf_check -e match:'already free' \
	    'a b/ebb' run -o a "$(atf_get_srcdir)/double_free_helper"
	mv 'a b' a:b
	atf_check -s exit:2 -e match:'would split that path' ./a:b/ebb run true
}

atf_init_test_cases() {
	for name in help mistakes on_the_shim arguments_and_input \
	    status_and_signals cannot_run static set_id other_preloads_stay \
	    installed awkward_directory; do
		atf_add_test_case "$name"
	done
}
