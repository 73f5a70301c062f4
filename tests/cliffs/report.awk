# List the seeds on which ebbmalloc compares worst with its peers, from lines of
# seed, allocator, KiB and microseconds.  Of several runs the least figure counts.
# With -v slow=RATIO, only tell by the status whether a seed is that slow.

function least(a, b) {
	return a == "" || (b != "" && b < a) ? b : a
}

function peer(figure, seed) {
	return least(figure[seed, "glibc"], figure[seed, "jemalloc"])
}

function cell(number, unit) {
	return number == "" ? "failed" : sprintf("%.0f", number / unit)
}

function print_worst(title, ratio, limit, figure, unit,    count, logs, over,
    row, seed, shown, worst) {
	for (seed in ratio) {
		count++
		logs += log(ratio[seed])
		over += ratio[seed] > limit
	}
	printf "\n%s\n%8s %8s %10s %10s %10s\n", title, "seed", "ratio",
	    "ebbmalloc", "glibc", "jemalloc"
	for (row = 0; row < ROWS && row < count; row++) {
		worst = ""
		for (seed in ratio) {
			if (!(seed in shown) &&
			    (worst == "" || ratio[seed] > ratio[worst]))
				worst = seed
		}
		shown[worst]
		printf "%8s %8.2f %10s %10s %10s\n", worst, ratio[worst],
		    cell(figure[worst, "ebbmalloc"], unit),
		    cell(figure[worst, "glibc"], unit),
		    cell(figure[worst, "jemalloc"], unit)
	}
	if (count)
		printf "%d of %d seeds are above %s; the geometric mean is %.2f\n",
		    over, count, limit, exp(logs / count)
}

BEGIN {
	ROWS = 10
}

$3 == "failed" && $2 == "ebbmalloc" {
	failed = failed " " $1
}

$3 != "failed" {
	seeds[$1]
	kib[$1, $2] = least(kib[$1, $2], $3 + 0)
	cpu[$1, $2] = least(cpu[$1, $2], $4 + 0)
}

END {
	for (seed in seeds) {
		if (kib[seed, "ebbmalloc"] == "" || peer(kib, seed) == "")
			continue
		size[seed] = kib[seed, "ebbmalloc"] / \
		    (1.25 * peer(kib, seed) + 32 * 1024)
		time[seed] = cpu[seed, "ebbmalloc"] / peer(cpu, seed)
		is_slow += time[seed] > slow
	}
	if (slow)
		exit !is_slow
	print_worst("Peak RSS in MiB; the ratio is to 1.25 times the smaller " \
	    "peer's plus 32 MiB", size, 1, kib, 1024)
	print_worst("CPU time in ms; the ratio is to the faster peer's", time, 2,
	    cpu, 1000)
	if (failed != "") {
		print "\nebbmalloc failed on seeds:" failed
		exit 1
	}
}
