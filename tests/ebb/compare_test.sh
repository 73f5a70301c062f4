#!/usr/bin/env atf-sh
# ebb compare.  The commands under test tell the allocators apart by their
# environment, and act the part.
# shellcheck disable=SC2016

ebb=$EBB_BUILD/ebb
unset LD_PRELOAD
exec </dev/null

# A command that logs where it runs.
log='echo "${LD_PRELOAD##*/}:$MALLOC_OPTIONS" >>log'

atf_test_case interleaved
interleaved_body() {
	atf_check -o ignore "$ebb" compare -n 3 -o J sh -c "$log"
	s=: e=libebbmalloc.so: j=libebbmalloc.so:J
	# A trial and a warm-up come before the rounds.
	printf '%s\n' $e $s $s $e $j $e $j $s $j $s $e >expected
	atf_check -o file:expected cat log
}

atf_test_case system_means_system
system_means_system_body() {
	atf_check -o ignore env LD_PRELOAD="$EBB_LIB" MALLOC_OPTIONS=J \
	    "$ebb" compare -n 1 sh -c "$log"
	atf_check -o inline:':\nlibebbmalloc.so:\n' cat log
}

atf_test_case figures
figures_body() {
	atf_check -o save:table "$ebb" compare -t -n 2 -o J sh -c '
	    [ "$MALLOC_OPTIONS" = J ] || exit 0
	    sleep 0.3
	    dd if=/dev/zero of=/dev/null bs=32768k count=1'
	atf_check -o inline:'allocator\tround\tseconds\tpeak_kib\tfaults\tcpu_seconds\n' \
	    head -n 1 table
	atf_check -o inline:'system 1 0\nsystem 2 0\nebbmalloc 1 0\nebbmalloc 2 0\nebbmalloc:J 1 1\nebbmalloc:J 2 1\n' \
	    awk 'NR > 1 { print $1, $2, ($3 >= 0.3 && $4 >= 32768 && $5 > 0) }' table
}

# The shim warns of the quote, which is no option, but "<" still applies.
atf_test_case advice_is_quoted
advice_is_quoted_body() {
	atf_check -o save:report -e ignore "$ebb" compare -n 7 -o "<'" \
	    sh -c '[ -n "$MALLOC_OPTIONS" ] || sleep 0.4'
	atf_check -o match:"^Fastest: ebbmalloc:<'\$" \
	    -o match:'^system .* \+- *[0-9]+% 1\.00x' cat report
	atf_check -o inline:"<'\n" sh -c "$(grep '^ *export ' report)
	    unset LD_PRELOAD; printenv MALLOC_OPTIONS"
	atf_check -o inline:"[-sf][--][<'][/etc/malloc.conf]" \
	    sh -c "printf '[%s]' $(sed -n 's/^ *ln //p' report)"
}

# Each allocator wins half of the rounds.
atf_test_case noise
noise_body() {
	atf_check -o match:'is only noise' -o not-match:'Fastest|export' \
	    "$ebb" compare -n 4 sh -c 'echo >>runs
	    [ $(($(wc -l <runs) % 2)) -eq 0 ] || sleep 0.2'
	atf_check -o match:'It takes 3 rounds' -o not-match:Fastest \
	    "$ebb" compare -n 2 true
}

atf_test_case same_output
same_output_body() {
	atf_check -o ignore "$ebb" compare -c -n 2 -o J echo same
	atf_check -s exit:1 -o match:'^ebbmalloc:J  *failed' \
	    -o match:'^ebbmalloc  *[0-9]' \
	    -e match:'on ebbmalloc:J, the output differs .* line 2$' \
	    "$ebb" compare -c -n 2 -o J sh -c 'echo; printf "$MALLOC_OPTIONS"'
	atf_check -s exit:2 -e match:'varies on the system' \
	    "$ebb" compare -c -n 2 sh -c 'echo $$'
	atf_check -o ignore "$ebb" compare -n 2 sh -c 'echo $$'
}

atf_test_case failures
failures_body() {
	atf_check -s exit:1 -o match:'^system' -o not-match:'^ebbmalloc' \
	    -e match:'^last words$' -e match:'on ebbmalloc, sh was killed' \
	    "$ebb" compare -t -n 2 sh -c \
	    '[ -z "$LD_PRELOAD" ] || { echo last words >&2; kill $$; }'
	atf_check -s exit:2 -e match:'exited with status 1' "$ebb" compare false
	atf_check -s exit:2 -e match:'cannot run no-such-program' \
	    "$ebb" compare no-such-program
}

atf_test_case other_allocator
other_allocator_body() {
	cp "$EBB_LIB" copy.so
	atf_check -o match:'^twin' \
	    "$ebb" compare -n 1 -a twin=copy.so sh -c "$log"
	atf_check -o match:'^copy.so:$' cat log

	echo 'int nothing;' >empty.c
	atf_check -o ignore -e ignore sh -c '$CC -shared -fPIC -o empty.so empty.c'
	for library in empty.so empty.c; do
		atf_check -s exit:2 -e match:'does not replace malloc' \
		    "$ebb" compare -a "fake=$library" true
	done
}

atf_test_case input_and_kept_output
input_and_kept_output_body() {
	echo text >input
	atf_check -o ignore "$ebb" compare -n 2 -k kept \
	    sh -c 'cat; echo error >&2' <input
	for run in system.1 system.2 ebbmalloc.1 ebbmalloc.2; do
		atf_check -o inline:'text\nerror\n' \
		    cat "kept/$run.out" "kept/$run.err"
	done
	atf_check -o ignore -e match:'a pipe cannot be read twice' \
	    sh -c ': | "$0" compare -n 1 cat' "$ebb"
}

atf_test_case mistakes
mistakes_body() {
	for rounds in 0 -1 3x '' 99999999999999999999; do
		atf_check -s exit:2 -e match:'-n takes a number' \
		    "$ebb" compare -n "$rounds" true
	done
	atf_check -s exit:2 -e match:'name=library' "$ebb" compare -a x.so true
	atf_check -s exit:2 -e match:'x.so: No such' "$ebb" compare -a x=x.so true
	atf_check -s exit:2 -e match:'named twice' "$ebb" compare -o J -o J true
	atf_check -s exit:2 -e match:'no command to run' "$ebb" compare -c
	atf_check -o ignore -e match:'MALLOC_OPTIONS' \
	    "$ebb" compare -n 1 -o '?' true
}

atf_test_case own_malloc
own_malloc_body() {
	echo 'static _Alignas(16) char heap[1 << 20]; static unsigned long used;
	    void *malloc(unsigned long n) { used += (n | 15) + 1;
	        return heap + sizeof(heap) - used; }
	    void free(void *p) { (void)p; }
	    int main(void) { return 0; }' >own.c
	${CC:-cc} -w own.c -o own || atf_skip "no compiler"
	atf_check -s exit:2 -e match:'own has a malloc of its own' \
	    "$ebb" compare -n 3 ./own
	atf_check -o match:'no verdict' -e match:'own has a malloc of its own' \
	    "$ebb" compare -n 3 sh -c './own; :'
}

atf_init_test_cases() {
	atf_add_test_case own_malloc
	for name in interleaved system_means_system figures advice_is_quoted \
	    noise same_output failures other_allocator input_and_kept_output \
	    mistakes; do
		atf_add_test_case "$name"
	done
}
