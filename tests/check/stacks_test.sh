#!/usr/bin/env atf-sh
# The stacks in the allocator's own messages, without ebb check.

# shellcheck source=tests/check/common.sh
. "$EBB_SRC/tests/check/common.sh"

# dies SIGNAL OPTIONS FAULT [SETTING]: the report, as addr2line reads it.
dies() {
	need_lines
	signal=$1 options=$2
	shift 2
	atf_check -s "signal:$signal" -e save:raw \
	    "$ebb" run -o "$options" "$faults" "$@"
	symbolizer=$(command -v addr2line || command -v llvm-addr2line)
	while IFS= read -r line; do
		case $line in
		'    '*/faults_helper+0x*)
			line=${line#    }
			"$symbolizer" -i -e "${line%+*}" "${line##*+}" |
			    sed 's/ (discr.*//; s/^/    /'
			;;
		*) printf '%s\n' "$line" ;;
		esac
	done <raw >report
}

atf_test_case guarded
guarded_body() {
	dies segv G read_after_free
	says "^faults_helper: error: read after free \($address, 48 bytes\) at offset 8\$"
	blames accessed read freed dropped allocated made
	dies abrt G double_free
	blames called 'dropped again' freed dropped allocated made
	dies segv G read_null
	atf_check test ! -s raw
}

atf_test_case sampled
sampled_body() {
	dies segv guard:sample,guard_interval:1 read_after_free
	says 'error: read after free'
	blames accessed read freed dropped allocated made
	dies segv guard:sample,guard_interval:1,prof:true,lg_prof_sample:0 \
	    write_past_end
	says 'error: write past the end'
	blames accessed written allocated made
}

atf_test_case profiled
profiled_body() {
	profile=prof:true,lg_prof_sample:0
	dies abrt $profile inner_free
	blames called 'dropped again' allocated made
	dies abrt $profile,canary:true write_past_end
	blames called dropped allocated made
	dies abrt $profile,delay:true double_free
	blames called 'dropped again' freed dropped allocated made
}

atf_test_case none_known
none_known_body() {
	dies abrt CF double_free
	says 'chunk is already free'
	atf_check_equal 1 "$(grep -c . raw)"
}

atf_init_test_cases() {
	for name in guarded sampled profiled none_known; do
		atf_add_test_case $name
	done
}
