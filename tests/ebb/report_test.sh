#!/usr/bin/env atf-sh
# What ebb dump, leaks, top and plot make of a recording.

# shellcheck source=tests/ebb/common.sh
. "$EBB_SRC/tests/ebb/common.sh"

atf_test_case usage
usage_body() {
	for command in trace dump leaks top plot; do
		atf_check -o match:"^usage: ebb $command " "$ebb" "$command" -h
		atf_check -s exit:2 -e match:'unknown option -Q' \
		    "$ebb" "$command" -Q
	done
	atf_check -s exit:2 -e match:'cannot open ebb.trace' "$ebb" leaks
	atf_check -s exit:2 -e match:'hexadecimal, not "0xg"' "$ebb" dump -a 0xg
	atf_check -s exit:2 -e match:'calls, bytes or peak' "$ebb" top -s size
	atf_check -s exit:2 -e match:'process 1 is not in' \
	    "$ebb" top "$data/version1.trace" -p 1
}

atf_test_case leaks
leaks_body() {
	need_lines
	record "$leaker"
	atf_check -s exit:1 -o save:out "$ebb" leaks
	atf_check -o inline:'4321 bytes in 1 block\n' sed -n 1p out
	atf_check -o match:"^    leak_buffer at .*$(line leak_helper.c BUFFER)" \
	    sed -n 2p out
	atf_check -o match:'^21 bytes in 3 blocks$' \
	    -o match:'^4342 bytes in 4 blocks never freed' cat out
	need_stacks
	atf_check -o match:"^    main at .*$(line leak_helper.c MAIN)" sed -n 3p out
	atf_check -o match:"leak_names at .*$(line leak_helper.c NAMES)" cat out
}

atf_test_case leaks_status
leaks_status_body() {
	need_lines
	record "$leaker"
	atf_check -s exit:1 -o ignore "$ebb" leaks -m 4341
	atf_check -o ignore "$ebb" leaks -m 4342
	atf_check -s exit:1 -o match:'^4321 bytes in 1 block left out' \
	    "$ebb" leaks -x 'leak_b*'
	atf_check -o match:'^0 bytes in 0 blocks never' \
	    "$ebb" leaks -x leak_buffer -x 'libc.so*'
	atf_check -s exit:1 -o match:'1 shown' -o not-match:'^21 bytes' \
	    "$ebb" leaks -n 1
	record "$subject" peak
	atf_check -o match:'^0 bytes in 0 blocks never' "$ebb" leaks
}

atf_test_case either_symbolizer
either_symbolizer_body() {
	need_lines
	record "$leaker"
	for program in addr2line llvm-addr2line; do
		command -v $program >/dev/null || continue
		atf_check -s exit:1 -e ignore \
		    -o match:"leak_buffer at .*$(line leak_helper.c BUFFER)" \
		    env ADDR2LINE=$program "$ebb" leaks
	done
	atf_check -s exit:1 -o match:'leak_helper\+0x' \
	    -e match:'addr2line is not on the PATH' env PATH=/none "$ebb" leaks
	atf_check -s exit:1 -o match:'leak_helper\+0x' \
	    -e match:'no names for leak_helper .*failed' \
	    env ADDR2LINE=false "$ebb" leaks
}

atf_test_case moved_or_changed_program
moved_or_changed_program_body() {
	need_lines
	cp "$leaker" program
	record ./program
	mkdir root
	mv program root
	atf_check -s exit:1 -o match:'program\+0x' \
	    -e match:'no lines from .*/program: No such file' "$ebb" leaks
	atf_check -s exit:1 -o match:'leak_buffer at' -e ignore "$ebb" leaks -r root
	need_linux
	grep -q build-id "$leaker" || atf_skip "the linker leaves no build ID"
	cp "$subject" program
	atf_check -s exit:1 -o not-match:subject_helper.c \
	    -e match:'program: it has changed since' "$ebb" leaks
}

atf_test_case top
top_body() {
	need_lines
	record "$subject" peak
	atf_check -o match:'^5 allocations of 11000000 bytes, 5 frees, 7000000 ' \
	    -o match:'^ +4 +8000000 +4000000  late at ' \
	    -o match:'^ +1 +3000000 +3000000  early at ' "$ebb" top
	record "$leaker"
	atf_check -o match:"^ +10 +200000 +20000  churn at " \
	    -o not-match:'leak_|Most calls.*Most' -x \
	    "'$ebb' top -s bytes -n 1 | sed 's/leak_helper//'"
	atf_check -o match:'(^|;)leak_buffer 4321$' "$ebb" top -F -s bytes
	need_stacks
	atf_check -o match:"^ {40}main at .*$(line leak_helper.c MAIN)" \
	    "$ebb" top -d 2
}

atf_test_case who_freed_it_first
who_freed_it_first_body() {
	need_lines
	atf_check -s signal:6 -e save:message "$ebb" trace "$subject" twice
	address=$(head -n 1 message)
	atf_check -o save:out "$ebb" dump -a "$address"
	cat >expected <<-END
	$address = malloc(1001)
	free($address)
	free($address)  <- already free
	END
	atf_check -o file:expected sed -n 's/^.*[0-9]\.[0-9]\{6\}  //p' out
	atf_check -o match:"first_owner at .*$(line subject_helper.c FIRST)" \
	    -o match:"twice at .*$(line subject_helper.c SECOND)" cat out
	atf_check -o file:out "$ebb" dump ebb.trace \
	    -a "$(printf %x $((address + 1000)))"
	atf_check -s exit:1 -e match:'no recorded block holds' \
	    "$ebb" dump -a "$(printf %x $((address + 1001)))"
}

atf_test_case plot
plot_body() {
	need_lines
	record "$subject" peak
	atf_check -o save:page "$ebb" plot
	atf_check -o match:'Live at the peak<dd>6.68 MiB' -o match:'<path ' \
	    -o match:'<td>2 MiB<td>4<' -o match:'<summary>late at ' \
	    -o not-match:'<script|src=|href=|url\(|nan|inf' cat page
	atf_check "$ebb" plot -o other
	atf_check cmp page other
	atf_check -s exit:2 -e match:'is a recording' "$ebb" plot -o ebb.trace
}

atf_test_case no_table_twice
no_table_twice_body() {
	need_lines
	record "$sampled" phases
	atf_check -o save:page "$ebb" plot
	atf_check_equal 1 "$(grep -c '<summary>third' page)"
}

# craft PROGRAM: a trace whose records an awk program puts out, with byte(N)
# and number(N).
craft() {
	LC_ALL=C awk 'function byte(n) { printf "%c", n }
	    function number(n) {
		for (; n > 127; n = int(n / 128))
			byte(n % 128 + 128)
		byte(n)
	    }
	    BEGIN { '"$1"' }' >records
	size=$(($(wc -c <records) + 48))
	printf '\177ebbmall\1' >ebb.trace
	head -c 39 /dev/zero >>ebb.trace
	poke ebb.trace 16 "$(printf '\\%o' $((size & 255)) $((size >> 8 & 255)) \
	    $((size >> 16)))"
	cat records >>ebb.trace
}

# Each process starts, waits a second, and allocates one block.
atf_test_case many_processes
many_processes_body() {
	craft 'for (i = 1; i <= 200000; i++) {
		byte(1); number(i); number(1); byte(120)
		byte(6); number(1000000)
		byte(7); number(0); number(16); number(32)
	}'
	atf_check -o match:'not drawn: 199994' \
	    -x "ulimit -v 262144 && '$ebb' plot"
}

# Each frame is called by the one before, and allocates one block.
atf_test_case deep_stack
deep_stack_body() {
	craft 'byte(1); number(1); number(1); byte(120)
	for (i = 1; i <= 30000; i++) {
		byte(3); number(i - 1); number(0); number(i)
		byte(7); number(i); number(16); number(32)
	}'
	atf_check -s exit:1 -o save:out -e match:'only its innermost 128' \
	    "$ebb" leaks
	atf_check -o match:'^480000 bytes .* 30000 stacks \(1000 shown\)' tail -n 1 out
	atf_check test "$(wc -l <out)" -le 130002
}

atf_test_case names_stay_text
names_stay_text_body() {
	# shellcheck disable=SC2016
	name=$(printf '<i x="y">&;$(touch z)\033[2J\nq')
	cp "$leaker" "./$name"
	strip "./$name" || atf_skip "no strip"
	record "./$name"
	atf_check -o not-match:'<i |"y"' -o match:'&#60;i x=' "$ebb" plot
	for command in leaks top 'top -F'; do
		atf_check -s ignore -o not-match:"$(printf '\033')|^q" \
		    -o match:'\?\[2J\?q\+0x' -x "'$ebb' $command"
	done
	atf_check -o not-match:'&;' "$ebb" top -F
	atf_check test ! -e z
}

# Memory follows the live blocks: ten times the events need no more of it.
atf_test_case streams
streams_body() {
	need_linux
	record "$subject" many 2000000
	atf_check -o match:'^2000001 allocations' \
	    -x "ulimit -v 20000 && cat ebb.trace | ADDR2LINE=true '$ebb' top -"
}

atf_test_case wrong_files
wrong_files_body() {
	: >empty
	dd if=/dev/zero of=zeroes bs=1k count=4 2>/dev/null
	for command in dump leaks top plot; do
		atf_check -s exit:2 -e match:'empty: offset 0: the file is empty' \
		    "$ebb" $command empty
		atf_check -s exit:2 -e match:'offset 0: (cannot read|neither|the)' \
		    "$ebb" $command .
		for file in zeroes "$ebb" "$EBB_SRC/LICENSE"; do
			atf_check -s exit:2 -e match:'offset 0: neither an ebb' \
			    "$ebb" $command "$file"
		done
	done
}

# check_damage OFFSET BYTES MESSAGE
check_damage() {
	cp "$data/version1.trace" damaged
	chmod u+w damaged
	poke damaged "$1" "$2"
	atf_check -s exit:2 -e match:"^ebb: damaged: $3" "$ebb" top damaged
}

atf_test_case damaged_files
damaged_files_body() {
	check_damage 8 '\002' 'offset 8: format version 2'
	check_damage 16 '\001\000' 'offset 16: damaged: a length'
	check_damage 16 '\062\000' 'offset 48: damaged: a record that runs past'
	check_damage 48 '\007' 'offset 48: damaged: no start record'
	check_damage 49 '\377\377\377\377\377\377\377\377\377\377' \
	    'offset 48: damaged: a number'
	check_damage 57 '\377\177' 'offset 48: damaged: a string'
	start='\001\000\000'
	check_damage 48 "$start\\077" 'offset 51: damaged: an unknown kind'
	check_damage 48 "$start\\010\\005" 'offset 51: damaged: a frame'
	check_damage 48 "$start\\003\\000\\005" 'offset 51: damaged: an object'
}

atf_test_case cut_short
cut_short_body() {
	size=$(wc -c <"$data/version1.trace")
	dd if="$data/version1.trace" of=cut bs=$((size - 1)) count=1 2>/dev/null
	atf_check -s exit:1 -o match:'^4335 bytes in 3 blocks never' \
	    -e match:'cut: offset [0-9]+: cut short, .*results are incomplete' \
	    "$ebb" leaks -r /none cut
	atf_check -o match:'The recording is incomplete' -e ignore \
	    "$ebb" plot -r /none cut
	dd if="$data/version1.trace" of=cut bs=20 count=1 2>/dev/null
	atf_check -s exit:2 -e match:'offset 20: cut short in the header' \
	    "$ebb" dump cut
}

atf_test_case version1
version1_body() {
	atf_check -o file:"$data/version1.txt" "$ebb" dump "$data/version1.trace"
	atf_check -s exit:1 -o match:'^4342 bytes in 4 blocks never' \
	    -o match:'^    leak_helper\+0x' -e ignore \
	    "$ebb" leaks -r /none "$data/version1.trace"
}

# Written out from docs/trace-format.md, with a record from a later release.
atf_test_case documented_example
documented_example_body() {
	{
		printf '\177ebbmall\1\0\0\0\0\0\0\0\112\0\0\0\0\0\0\0\11\0\0\0\0\0\0\0'
		printf '\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0'
		printf '\1\0\1x' # START
		printf '\100\2ab' # An optional record.
		printf '\5\12\6\3' # THREAD 10, TIME 3
		printf '\7\0\5\200\100' # MALLOC 5 at +4096
		printf '\11\0\0\6\37' # REALLOC +0 to 6 at -16
		printf '\4\10\0\0' # FORGET, FREE +0
		printf 'slack'
	} >example
	cat >expected <<-END
	     9      9   0.000000  malloc_init()
	     9     10   0.000003  0x1000 = malloc(5)
	     9     10   0.000003  0xff0 = realloc(0x1000, 6)
	     9     10   0.000003  free(0xff0)
	END
	atf_check -o file:expected "$ebb" dump example
}

atf_test_case ktrace_layouts
ktrace_layouts_body() {
	cat >expected <<-END
	   100      7   0.000000  malloc_init()
	   100      7   0.000250  0x1000 = malloc(100)
	   100      7   0.000500  0x2000 = realloc(0x1000, 200)
	   100      7   0.000750  0x3000 = malloc(4321)
	   100      7   0.001000  free(0x2000)
	   101      7   0.001250  0x3000 = malloc(4321)
	END
	for layout in $("$helpers/utrace_helper"); do
		atf_check -o save:"$layout" "$helpers/utrace_helper" "$layout"
		atf_check -o file:expected "$ebb" dump "$layout"
	done
	WITHOUT_STACKS=1 "$helpers/utrace_helper" netbsd-amd64 >bare
	atf_check -o file:expected "$ebb" dump bare
	atf_check -s exit:1 grep -q ebbmalloc bare
	need_stacks
	for layout in freebsd-amd64 netbsd-powerpc; do
		atf_check -s exit:1 -o match:'^4321 bytes in 1 block, in process 100' \
		    -o match:"leaky at .*$(line utrace_helper.c LEAK)" \
		    -o match:"main at .*$(line utrace_helper.c MAIN)" \
		    "$ebb" leaks -p 100 "$layout"
		atf_check -s exit:1 \
		    -o match:"leaky at .*$(line utrace_helper.c LEAK)" \
		    "$ebb" leaks -p 101 "$layout"
	done
}

# Each .txt holds the calls as that system's own kdump printed them.
atf_test_case real_ktrace
real_ktrace_body() {
	for system in freebsd15-amd64 netbsd11-amd64 freebsd15-jemalloc; do
		atf_check -o save:calls "$ebb" dump "$data/$system.out"
		atf_check -o file:"$data/$system.txt" \
		    sed 's/^.*[0-9]\.[0-9]\{6\}  //' calls
		atf_check -s exit:1 -o save:"$system" -e ignore \
		    "$ebb" leaks -r /none "$data/$system.out"
		atf_check -o match:'^4342 bytes in 4 blocks never' cat "$system"
	done
	for system in freebsd15-amd64 netbsd11-amd64; do
		atf_check -o match:'^4321 bytes' -o match:' leak_buffer in ' \
		    head -n 2 "$system"
	done
}

atf_test_case ktrace_faults
ktrace_faults_body() {
	"$helpers/utrace_helper" freebsd-amd64 drop >dropped
	atf_check -o match:'free\(0x2000' -e match:'the kernel dropped records' \
	    "$ebb" dump dropped
	"$helpers/utrace_helper" freebsd-amd64 >whole
	dd if=whole of=cut bs=50000 count=1 2>/dev/null
	atf_check -o match:'malloc\(100' -e match:'offset [0-9]+: cut short' \
	    "$ebb" dump cut
	dd if=whole of=cut bs=80 count=1 2>/dev/null
	atf_check -s exit:2 -e match:'was the U option on' "$ebb" leaks cut
	poke whole 172 '\377\377'
	atf_check -s exit:2 -e match:'offset 168: damaged' "$ebb" top whole
}

atf_init_test_cases() {
	atf_add_test_case usage
	atf_add_test_case leaks
	atf_add_test_case leaks_status
	atf_add_test_case either_symbolizer
	atf_add_test_case moved_or_changed_program
	atf_add_test_case top
	atf_add_test_case who_freed_it_first
	atf_add_test_case plot
	atf_add_test_case no_table_twice
	atf_add_test_case many_processes
	atf_add_test_case deep_stack
	atf_add_test_case names_stay_text
	atf_add_test_case streams
	atf_add_test_case wrong_files
	atf_add_test_case damaged_files
	atf_add_test_case cut_short
	atf_add_test_case version1
	atf_add_test_case documented_example
	atf_add_test_case ktrace_layouts
	atf_add_test_case real_ktrace
	atf_add_test_case ktrace_faults
}
