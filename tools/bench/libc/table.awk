# Print the table of beside-stock, in Markdown.  Each line of input is one run:
# a title, "ours" or "stock", milliseconds and MiB, with tabs between them.

function median(title, libc, figure,    count, i, j, sorted, value) {
	count = runs[title, libc]
	for (i = 1; i <= count; i++) {
		value = values[title, libc, figure, i]
		for (j = i; j > 1 && sorted[j - 1] > value; j--)
			sorted[j] = sorted[j - 1]
		sorted[j] = value
	}
	return sorted[int((count + 1) / 2)]
}

# A loss is bold.  FreeBSD samples RSS, and has none for a very short process.
function cell(title, figure, format,    ours, stock, text) {
	ours = median(title, "ours", figure)
	stock = median(title, "stock", figure)
	if (ours == 0 || stock == 0)
		return ""
	logarithms[figure] += log(ours / stock)
	ratios[figure]++
	ours = sprintf(format, ours)
	stock = sprintf(format, stock)
	text = ours " / " stock
	return ours + 0 > stock + 0 ? "**" text "**" : text
}

function mean(figure) {
	if (ratios[figure] == 0)
		return ""
	return sprintf("%.2f", exp(logarithms[figure] / ratios[figure]))
}

BEGIN {
	FS = "\t"
}

{
	if (!(($1, "ours") in runs) && !(($1, "stock") in runs))
		titles[++rows] = $1
	run = ++runs[$1, $2]
	values[$1, $2, "time", run] = $3 + 0
	values[$1, $2, "rss", run] = $4 + 0
}

END {
	print "| ebbmalloc / stock | Milliseconds | Peak RSS, MiB |"
	print "|---|---|---|"
	for (row = 1; row <= rows; row++)
		printf "| %s | %s | %s |\n", titles[row],
		    cell(titles[row], "time", "%.1f"),
		    cell(titles[row], "rss", "%.2f")
	printf "| Geometric mean of the ratios | %s | %s |\n", mean("time"),
	    mean("rss")
}
