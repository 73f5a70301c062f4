# Turn one table of "ebb compare -t" into records for the report, adding the
# name=value lines that each run printed.  $runs holds the runs' output.

function value(figure, number) {
	print "value", workload, $1, figure, number
}

BEGIN {
	FS = OFS = "\t"
}

NR > 1 {
	kept = ENVIRON["runs"] "/" $1 "." $2
	while ((getline line < (kept ".out")) > 0) {
		if (line ~ /^sample=[0-9. ]+$/)
			print "point", $1, substr(line, length("sample=") + 1)
		else if (line ~ /^[a-z_0-9.]+=[0-9.]+$/ && split(line, part, "="))
			value(part[1], part[2])
	}
	close(kept ".out")

	# The floor faults its memory in first, and that is not to count.
	seconds = $3
	while ($1 == "floor" && (getline line < (kept ".err")) > 0) {
		if (split(line, part, "=") == 2 && part[1] == "setup_us")
			seconds -= part[2] / 1e6
	}
	close(kept ".err")

	value("time", seconds)
	if ($1 != "floor" && $4 > 0)
		value("rss", $4 / 1024)
	value("faults", $5)
}
