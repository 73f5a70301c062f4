# Draw the points among the benchmark's records as SVG: RSS over time.

function text_of(name) {
	gsub(/&/, "\\&amp;", name)
	gsub(/</, "\\&lt;", name)
	gsub(/>/, "\\&gt;", name)
	return name
}

function x(seconds) {
	return left + seconds / last_second * plot_width
}

function y(mib) {
	return bottom - mib / top_mib * plot_height
}

function text(across, down, anchor, words) {
	printf "<text x=\"%.1f\" y=\"%.1f\" text-anchor=\"%s\">%s</text>\n",
	    across, down, anchor, text_of(words)
}

# The least of 1, 2, 5, 10, 20... that parts the range in at most eight.
function step_for(range,    step) {
	for (step = 0.01; range / step > 40; step *= 10)
		continue
	return range / step <= 8 ? step : range / step <= 16 ? 2 * step : 5 * step
}

function draw_axes(    at, step) {
	step = step_for(top_mib)
	top_mib = (int(top_mib / step) + 1) * step
	for (at = 0; at <= top_mib; at += step) {
		printf "<path d=\"M%d %.1fh%d\" stroke=\"#ddd\"/>\n", left, y(at),
		    plot_width
		text(left - 6, y(at) + 4, "end", at)
	}
	step = step_for(last_second)
	for (at = 0; at <= last_second; at += step)
		text(x(at), bottom + 18, "middle", at)
	text(left + plot_width / 2, bottom + 38, "middle",
	    "seconds, by the load's schedule")
	text(left, 20, "start", "Resident MiB during a load with phases")
}

function draw(key, name, style, place,    i) {
	printf "<polyline %s points=\"%.1f,%.1f", style, x(0), y(0)
	for (i = 1; i <= points[key]; i++)
		printf " %.1f,%.1f", x(second[key, i]), y(mib_at[key, i])
	printf " %.1f,%.1f\"/>\n", x(last_second),
	    y(key == "" ? 0 : mib_at[key, points[key]])
	printf "<path %s d=\"M%d %dh24%s\"/>\n", style, left + plot_width + 14,
	    30 + 20 * place, (key == "" ? "v6h-24z" : "")
	text(left + plot_width + 44, 35 + 20 * place, "start", name)
}

function add_point(key, seconds, mib) {
	second[key, ++points[key]] = seconds
	mib_at[key, points[key]] = mib
	if (mib > top_mib)
		top_mib = mib
	last_second = seconds
}

BEGIN {
	FS = "\t"
	left = 50; plot_width = 560; plot_height = 300; bottom = 335
	colours = split("#555555 #d55e00 #0072b2 #009e73 #cc79a7 #e6b800 #56b4e9",
	    colour, " ")
}

$1 == "system" { system_name = $2 }

# Only the first round is drawn.  The live bytes are the same for all.
$1 == "point" && split($3, part, " ") && part[1] + 0 > second[$2, points[$2] + 0] {
	if (!points[$2])
		allocator[++allocators] = $2
	add_point($2, part[1] + 0, part[3] + 0)
	if (allocators == 1)
		add_point("", part[1] + 0, part[2] + 0)
}

END {
	print "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 780 385\"",
	    "font-family=\"sans-serif\" font-size=\"13\">"
	print "<rect width=\"780\" height=\"385\" fill=\"white\"/>"
	draw_axes()
	draw("", "live bytes", "fill=\"#e4e4e4\" stroke=\"#bbb\"", 1)
	for (n = 1; n <= allocators; n++) {
		name = allocator[n]
		draw(name, name == "system" ? system_name : name,
		    "fill=\"none\" stroke=\"" colour[(n - 1) % colours + 1] \
		    "\" stroke-width=\"" (name == "ebbmalloc" ? 3 : 1.5) "\"", n + 1)
	}
	print "</svg>"
}
