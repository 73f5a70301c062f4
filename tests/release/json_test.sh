#!/usr/bin/env atf-sh
# The statistics as JSON, read by a real parser.

# report LETTERS FILTER: run a program that keeps 5 MB.
report() {
	atf_require_prog jq
	case $EBB_LIB in
	*.so) ;;
	*) atf_skip "the allocator under test cannot be preloaded" ;;
	esac
	echo 'void *malloc(); int main(void) { return !malloc(5000000L); }' >keep.c
	# shellcheck disable=SC2086 # CC may hold flags
	atf_check $CC -w -fno-builtin -o keep keep.c
	atf_check -e save:json env LD_PRELOAD="$EBB_LIB" MALLOC_OPTIONS=P \
	    MALLOC_CONF="stats_print_opts:$1,prof:true,prof_prefix:$prefix" ./keep
	atf_check -o inline:'true\n' jq --arg prefix "$prefix" ".jemalloc | $2" json
}

prefix=$(printf 'a\\b c%0300d' 0)

atf_test_case whole
whole_body() {
	# shellcheck disable=SC2016 # jq's variable
	report J '.opt.prof_prefix == $prefix and .opt.stats_print and
	    .opt.lg_prof_interval == -1 and .opt.junk == "false" and
	    .stats.allocated >= 5000000 and .stats.allocated < 6000000 and
	    .["stats.arenas"].merged.large.allocated >= 5000000 and
	    .arenas.narenas == 1 and .arenas.bin[0].size == 16 and
	    (.["stats.arenas"].merged.bins | length) == .arenas.nbins'
}

atf_test_case parts
parts_body() {
	report Jgm 'keys == ["stats"]'
	report bJ '.["stats.arenas"].merged | has("pdirty") and (has("bins") | not)'
}

atf_init_test_cases() {
	atf_add_test_case whole
	atf_add_test_case parts
}
