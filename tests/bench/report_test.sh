#!/usr/bin/env atf-sh
# The benchmark's arithmetic, on records whose answers are known.

bench=$EBB_SRC/tools/bench

# Records are written here with commas for tabs.
report() {
	tr , '\t' | awk -f "$bench/report.awk" | tr -s ' ' >report
}

# values WORKLOAD ALLOCATOR FIGURE NUMBER...
values() {
	prefix="value,$1,$2,$3"
	shift 3
	for number; do
		echo "$prefix,$number"
	done
}

expect() {
	grep -qxF "$1" report || atf_fail "no line \"$1\" in: $(cat report)"
}

# The best peer differs by workload, and an extra allocator is never one.
atf_test_case means
means_body() {
	report <<-END
	system,glibc
	peer,other
	extra,quick
	group,g,Title
	mean,g,time<=0.95
	show,g,a,time/best<=1.05
	show,g,b,time/best<=1.05
	$(values a system time 12 8 10 100 9)
	$(values a ebbmalloc time 4; values a other time 8)
	$(values a quick time 1; values a floor time 2)
	$(values b system time 2; values b ebbmalloc time 4)
	$(values b other time 5; values b quick time 1)
	END
	expect 'a 10 +-15% 0.40 0.80 0.10 0.20 0.500 of other <=1.05 met'
	expect 'b 2 2.00 2.50 0.50 - 2.000 of glibc <=1.05 MISSED'
	expect 'mean, to glibc 1.000 0.894 1.414 0.224 -'
	expect 'mean, to best peer 1.118 1.000 1.581 0.250 - <=0.95 MISSED'
	expect 'way to floor (1 fit) 0% 75% 25% 112% 100%'
	expect '1 of 3 targets met.'
}

atf_test_case limits
limits_body() {
	report <<-END
	system,glibc
	group,g,Title
	show,g,a,x<8
	show,g,a,x<=8
	show,g,a,x>=9
	show,g,a,x>0
	show,g,b,x<8
	$(values a system x 0; values a ebbmalloc x 8; values b system x 1)
	END
	expect 'a x 0 8 <8 MISSED'
	expect 'a x 0 8 <=8 met'
	expect 'a x 0 8 >=9 MISSED'
	expect 'a x 0 8 >0 met'
	expect 'b x 1 failed'
}

atf_test_case floor_setup_is_subtracted
floor_setup_is_subtracted_body() {
	printf 'setup_us=100000\nsetup_us=150000\n' >floor.1.err
	echo pages=7 >floor.1.out
	printf 'heading\nfloor\t1\t1.0\t2048\t5\t1.0\n' >table
	atf_check -o match:'floor.time.0.75$' -o match:'floor.pages.7$' \
	    -o not-match:rss \
	    env runs=. awk -v workload=w -f "$bench/collect.awk" table
}

atf_test_case names_in_the_plot_stay_text
names_in_the_plot_stay_text_body() {
	printf 'point\tebbmalloc:<&>\t%s\n' '1 5 6' '2 0 1' >records
	atf_check -o match:'>ebbmalloc:&lt;&amp;&gt;<' \
	    awk -f "$bench/plot.awk" records
}

atf_init_test_cases() {
	for name in means limits floor_setup_is_subtracted \
	    names_in_the_plot_stay_text; do
		atf_add_test_case "$name"
	done
}
