#!/usr/bin/env atf-sh
# ebb check sees every process of a tree, or else names it.
# shellcheck disable=SC2016

# shellcheck source=tests/check/common.sh
. "$EBB_SRC/tests/check/common.sh"

# A copy of the build that any user can reach, in $shared.
share_build() {
	shared=$(mktemp -d /tmp/ebb-test.XXXXXX)
	echo "$shared" >shared
	chmod 755 "$shared"
	cp "$ebb" "$EBB_BUILD"/libebb*.so "$faults" "$shared"
	ebb=$shared/ebb faults=$shared/faults_helper
	export TMPDIR="$shared"
}

build_static() {
	echo '#include <stdlib.h>
	    int main(int c, char **v) { return c > 1 && system(v[1]) < 0; }' >main.c
	${CC:-cc} -static main.c -o static || atf_skip "no static libc"
}

atf_test_case other_user_or_root cleanup
other_user_or_root_head() {
	atf_set require.user root
}
other_user_or_root_body() {
	share_build
	for setting in nobody jailed; do
		finds 'stopped at a double free' "$faults" double_free forked \
		    daemonic $setting
		blames called 'dropped again' freed dropped allocated made
		finds '^48 bytes in 1 block' -L "$faults" leak forked $setting
	done
	command -v setpriv >/dev/null || return 0
	become='setpriv --reuid=65534 --regid=65534 --clear-groups'
	finds 'stopped at a double free' sh -c "$become $faults double_free; :"
	chmod 600 "$shared/libebbcheck.so"
	atf_check -s exit:2 -e match:'faults_helper was started by a user' \
	    "$ebb" check sh -c "$become $faults nothing; :"
}
other_user_or_root_cleanup() {
	[ ! -f shared ] || rm -r "$(cat shared)"
}

atf_test_case daemon
daemon_body() {
	finds 'stopped at a double free' "$faults" double_free orphaned
	atf_check -s exit:2 -e match:'sleep is still running' \
	    "$ebb" check -t 0.5 sh -c 'sleep 1000 & echo $! >pid'
	kill "$(cat pid)"
	atf_check "$ebb" check -t 0.5 -x sleep sh -c 'sleep 1000 & echo $! >pid'
	kill "$(cat pid)"
}

# ebb says whom it waits for, and a signal then goes to that process.
atf_test_case signal_reaches_daemon
signal_reaches_daemon_body() {
	mkfifo errors
	"$ebb" check sh -c 'sleep 1000 & echo $! >pid' 2>errors &
	read -r line <errors
	atf_check_equal \
	    "ebb: the command has ended; waiting for process $(cat pid) (sleep)" \
	    "$line"
	kill $!
	wait $!
	atf_check_equal 0 $?
	atf_check -s not-exit:0 -e ignore kill -0 "$(cat pid)"
}

atf_test_case own_environment
own_environment_body() {
	for prefix in 'env -i' MALLOC_OPTIONS=acfg MALLOC_OPTIONS=guard:false \
	    LD_PRELOAD= 'env -u LD_PRELOAD EBB_OPTIONS=guard:false'; do
		finds 'error: read after free' \
		    sh -c "$prefix '$faults' read_after_free; :" 2>/dev/null
	done
	plugin=$EBB_BUILD/libebbmalloc.so
	atf_check -o match:"^LD_PRELOAD=.*libebbcheck.*:.*:$plugin\$" -o match:'^A=b$' \
	    "$ebb" check env -i A=b LD_PRELOAD="$plugin" "$(command -v env)"
}

atf_test_case every_way_to_start
every_way_to_start_body() {
	for function in execve execv execvp execl execlp execle fexecve \
	    posix_spawn posix_spawnp system popen; do
		finds 'error: read after free' "$spawn" $function "$faults" \
		    read_after_free
		atf_check "$ebb" check "$spawn" $function "$faults" nothing
	done
	atf_check -e match:execv "$ebb" check "$spawn" execv ./absent nothing
}

atf_test_case names_what_it_cannot_see
names_what_it_cannot_see_body() {
	build_static
	atf_check -s exit:2 -e save:report "$ebb" check sh -c './static; ./static'
	atf_check_equal 1 "$(grep -c 'static is statically linked, so it is not' report)"
	atf_check "$ebb" check -x static sh -c './static; :'
	atf_check -s exit:2 -e match:'with -x' "$ebb" check ./static
	finds 'error: read after free' -x static ./static "'$faults' read_after_free"
	atf_check -s exit:2 -e match:'static is statically' "$ebb" lost sh -c './static; :'
	atf_check -e match:'static is statically' "$ebb" trace sh -c './static; :'
}

atf_test_case driver_left_out
driver_left_out_body() {
	for pattern in 'faults_*' "$(dirname "$faults")/*"; do
		atf_check -s exit:7 "$ebb" check -L -x "$pattern" "$faults" leak
		atf_check -s exit:7 "$ebb" check -x "$pattern" "$faults" read_after_free
	done
	finds 'error: read after free' -x spawn_helper -x sh "$spawn" system \
	    "$faults" read_after_free
	printf '#!/bin/sh\n"%s" leak\n:\n' "$faults" >driver
	chmod +x driver
	finds '^ebb: 0 faults and 1 leak in 1 checked program$' -L -x driver ./driver
}

atf_test_case lost_blocks
lost_blocks_body() {
	finds '^ebb: process [0-9]+ \(faults_helper\) and 1 more lost memory' \
	    -L -x sh sh -c "'$faults' leak; '$faults' leak quick_leaver; echo out"
	says '^96 bytes in 2 blocks of 48'
	blames allocated made
	atf_check -o inline:'out\n' cat output
	atf_check -s exit:7 "$ebb" check "$faults" leak
	atf_check -s exit:7 "$ebb" check -L "$faults" nothing
	atf_check -e match:'faults_helper was killed before the search' \
	    "$ebb" check -L -x sh sh -c "exec 2>&-; '$faults' killed; :"
	atf_check -s exit:1 -o inline:'out\n' -e match:'^48 bytes in 1 block lost' \
	    "$ebb" lost -x sh sh -c "'$faults' leak; echo out"
}

# The child of a fork has only the stacks of its parent's other threads.
atf_test_case fork_among_threads
fork_among_threads_body() {
	atf_check "$ebb" check -L "$faults" nothing holding_thread forked
}

# More letters come at once than the mailbox has room for.
atf_test_case many_at_once
many_at_once_body() {
	finds ' and 79 more lost memory' -L -x sh \
	    sh -c "for i in $(seq -s ' ' 80); do '$faults' leak & done; wait"
}

atf_test_case ebb_is_killed
ebb_is_killed_body() {
	mkfifo over
	mkdir temporary
	TMPDIR=$PWD/temporary "$ebb" check -L \
	    sh -c "kill -KILL \$PPID; '$faults' double_free; echo ended >over" 2>report &
	atf_check -o inline:'ended\n' cat over
	says 'chunk is already free'
}

atf_test_case nested
nested_body() {
	atf_check -e match:'stopped at a double free' "$ebb" check \
	    sh -c "'$ebb' check '$faults' double_free; [ \$? = 1 ]"
}

atf_init_test_cases() {
	for name in other_user_or_root daemon signal_reaches_daemon \
	    own_environment every_way_to_start names_what_it_cannot_see \
	    driver_left_out lost_blocks fork_among_threads many_at_once \
	    ebb_is_killed nested; do
		atf_add_test_case $name
	done
}
