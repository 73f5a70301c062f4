# shellcheck shell=sh disable=SC2154,SC2016
# Part of bench.sh: what is run, what is shown of it, and the targets.
#
# A figure is time, rss, faults, or a name that the workload prints.  With
# /best or /system after it, ours is divided by the best peer's or the system
# malloc's.  A target may follow.

scenario=$work/scenario
programs=$here/programs

# The first of these programs that is installed.  On Debian it is simply the
# first, which will be installed.
either() {
	for choice; do
		if have dpkg-query || have "$choice"; then
			echo "$choice"
			return
		fi
	done
	echo "$1"
}

lua=$(either lua5.4 lua54 lua /usr/libexec/flua)
awk=$(either gawk awk)
cxx=$(either clang++ c++)

group real 5 'Real programs' 'time<=0.95' 'rss<=1.00'
figures_of_real='time/best<=1.05 rss/best<=1.10'
real() {
	needs=$1 title=$2
	shift 2
	workload -cf -p "$needs" "$title" "$figures_of_real" "$@"
}
real python3:python3 python \
    env PYTHONMALLOC=malloc PYTHONHASHSEED=0 python3 "$programs/index.py"
real perl:perl perl \
    env PERL_HASH_SEED=0 perl "$programs/sessions.pl" "$(input log 70000)"
real ruby:ruby ruby ruby --disable-gems "$programs/report.rb" \
    "$(input log 70000)"
real "$lua:lua5.4" lua "$lua" "$programs/expressions.lua"
real jq:jq jq jq -s -f "$programs/summary.jq" "$(input json 12000)"
real "$awk:gawk" "$awk" "$awk" -f "$programs/pairs.awk" "$(input log 70000)"
real sqlite3:sqlite3 sqlite sqlite3 -init /dev/null :memory: \
    ".read '$programs/orders.sql'"
real xmllint:libxml2-utils xmllint xmllint --xpath \
    'count(//request[@status = 404 or w = "w7"]/w)' "$(input xml 80000)"
real "$cxx:clang" "$cxx" "$cxx" -O1 -S -o - "$programs/inventory.cc"
real redis-server:redis-server redis \
    sh "$programs/redis.sh" "$(input redis 45000)"

group threads 5 'Threaded loads' 'time<=1.00'
workload producer time/best "$scenario" producer 1 7000000
workload turnover time/best "$scenario" turnover 4 14000000
workload independent time/best "$scenario" independent 2 20000000
workload sharing time/best "$scenario" sharing 2 1500000

group pools 3 'Pools of workers that sleep between jobs'
workload pool-4 'time/best rss/best' "$scenario" pool 4 1000 200
workload pool-64 'time/best rss/best' "$scenario" pool 64 60 100
workload pool-256 'time/best rss/best' "$scenario" pool 256 15 100

group loops 5 'Bare loops' 'time<=1.15'
workload pair-64 time/best "$scenario" pair 64 25000000
workload pair-4096 time/best "$scenario" pair 4096 15000000
workload lifetimes time/best "$scenario" lifetimes 10000 8000000
workload batches time/best "$scenario" batches 64 1000 20000000
workload -p "$cxx:clang" new-delete time/best "$(compiled objects)"

group buffers 3 'Buffers with random lifetimes' 'time<=1.15'
workload buffers-16k 'time/best<=1.5' "$scenario" buffers 1024 16000 4000000
workload buffers-64k 'time/best<=1.5' "$scenario" buffers 256 65536 3000000
workload buffers-256k 'time/best<=1.5' "$scenario" buffers 256 262144 2000000

group large 3 'Large blocks and realloc' 'time<=1.00' 'rss<=1.00'
workload large 'time/best rss/best' "$scenario" large 8 3000
workload frames 'time/best rss/best' "$scenario" frames 20 300
workload two-buffers 'time/best rss/best' "$scenario" two-buffers 64
workload vectors 'time/best rss/best' "$scenario" vectors 4 12000
workload doubling 'time/best rss/best' "$scenario" doubling 32 2048 8

group placement 3 'Equal buffers, filled row by row'
workload columns 'loop_ms/best<=1.5' "$scenario" columns 400 300000

group cold 3 'A heap of 150 MiB, grown just after another and after a pause'
workload -o l grow-warm loop_ms/best "$scenario" grow 1 150
workload -o l grow-cold loop_ms/best "$scenario" grow 4000 150

group build 3 'A parallel build of this project; rss is of its largest process'
workload -1c make 'time/system<=1.00 rss/system<=1.00' sh -c '
    rm -rf "$2" && make -s -C "$1" -j "$3" B="$2" all >&2 &&
    cat "$2/libebbmalloc.so" "$2/ebb" | cksum' sh "$here/../.." \
    "$work/project" "$(getconf _NPROCESSORS_ONLN 2>/dev/null || echo 2)"

group calloc 3 'calloc, and the four classic loops'
workload -n 1 -o Dm calloc-held 'added_mib<4' "$scenario" calloc-held 32768 256
workload malloc-untouched 'loop_ms/best<=1.00' "$scenario" malloc-untouched 200
workload malloc-written 'loop_ms/best<=1.00' "$scenario" malloc-written 5
workload calloc-untouched 'loop_ms/best<=1.00' "$scenario" calloc-untouched 5
workload calloc-written 'loop_ms/best<=1.00' "$scenario" calloc-written 2
workload -n 1 calloc-faults 'loop_faults<=128' "$scenario" calloc-untouched 1

group return 1 'Resident a second after a burst of 512 MiB was freed'
workload burst-16 'idle_mib<8' "$scenario" burst 16 512
workload burst-1024-shuffled 'idle_mib<8' "$scenario" burst-shuffled 1024 512
workload burst-100k-shuffled 'idle_mib<8' "$scenario" burst-shuffled 100000 512
workload burst-remote 'idle_mib<16' "$scenario" burst-remote 1024 512
workload burst-shared 'idle_mib<16' "$scenario" burst-shared 1024 512
workload burst-survivors 'idle_mib<48' "$scenario" burst-survivors 512 512
workload regrow 'loop_ms/best loop_faults idle_mib held_mib<=64' \
    "$scenario" regrow 4096 512

group kernel 1 'System calls, faults, superpages and limits'
tracer=strace:strace
! have ktrace || tracer=ktrace:
counted() {
	title=$1 shown=$2
	shift 2
	workload -p "$tracer" "$title" "$shown" \
	    sh "$here/syscalls.sh" "$scenario" "$@"
}
counted steady 'syscalls<=0' steady 4096 20000000
counted straddle 'syscalls<=0' straddle 16 4194304
counted first-malloc 'syscalls<=4 first_faults<=6 all_syscalls' first-malloc
workload thread-cost 'thread_kib<=16' "$scenario" thread-cost 500
workload dense-heap 'huge_mib>0 added_mib' "$scenario" superpages 256 256
workload small-heap 'huge_mib<=0 added_mib' "$scenario" superpages 256 1
workload sparse-heap 'huge_mib<=0 added_mib' "$scenario" superpages 1048576 256
limit_kib=262144
if [ "$(uname)" = NetBSD ]; then
	# It charges for the largest stack that there could be.
	# shellcheck disable=SC3045
	limit_kib=$((limit_kib + $(ulimit -H -s)))
fi
workload address-limit 'got_mib>=190 then_mib>=128' \
    sh -c 'ulimit -v "$0" && exec "$@"' $limit_kib "$scenario" address-limit 256
workload mappings 'mappings<10000' "$scenario" mappings 262144 140000

group startup 9 "Short processes; the system's malloc has an empty library preloaded"
for how in spawn fork-exec; do
	workload "$how" 'child_us/system<=1.03' \
	    sh -c 'export LD_PRELOAD="${LD_PRELOAD:-$0}" && exec "$@"' \
	    "$work/empty.so" "$scenario" "$how" 60
done

group churn 3 'The churn test'
for blocks in 1024 4096 16384; do
	workload "churn-$blocks" 'time/best<=1.00 pages/best<=1.00' \
	    "$scenario" churn "$blocks" $((4194304 / blocks))
done

group latency 1 'Tail latency while 400 MiB are allocated, then freed'
workload latency \
    'malloc_99.99_us malloc_longest_us free_99.99_us free_longest_us' \
    "$scenario" latency 1000000

group phases 1 'RSS during a load with phases'
workload phases 'mean_mib/best rss/best' "$scenario" phases 128
