# Merge lcov files, with fields split at colons and commas, and report on the
# core.  Fail if less than "least" percent of its lines were run.

$1 == "SF" {
	file = $2
	wanted = sub(/.*libc\/stdlib\//, "", file)
}
wanted && $1 == "DA" { lines[file ":" $2] += $3 }
wanted && $1 == "BRDA" { branches[file ":" $2 ": branch " $3 "." $4] += $5 }

function share(counts, what,    all, key, met) {
	for (key in counts) {
		all++
		if (counts[key] > 0)
			met++
		else
			print key | ("sort -V >" "'" missed "'")
	}
	printf "%d of %d %s (%.1f%%)\n", met, all, what, 100 * met / all
	return (100 * met / all)
}

END {
	enough = share(lines, "lines") >= least
	share(branches, "branches")
	exit !enough
}
