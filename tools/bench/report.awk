# Print the tables of "make bench" from its records.

# Keep each list of values sorted.
function insert(key, number,    i) {
	for (i = ++count[key]; i > 1 && sorted[key, i - 1] > number; i--)
		sorted[key, i] = sorted[key, i - 1]
	sorted[key, i] = number
}

function quantile(key, fraction,    below, place) {
	place = 1 + fraction * (count[key] - 1)
	below = int(place)
	return sorted[key, below] + \
	    (place - below) * (sorted[key, below + 1] - sorted[key, below])
}

# The next three are about the current workload and figure.
function has(allocator) {
	return (workload, allocator, figure) in count
}

function median(allocator) {
	return quantile(workload SUBSEP allocator SUBSEP figure, 0.5)
}

function spread(allocator,    key) {
	key = workload SUBSEP allocator SUBSEP figure
	if (count[key] < 2 || median(allocator) == 0)
		return ""
	return sprintf(" +-%.0f%%", 50 * \
	    (quantile(key, 0.75) - quantile(key, 0.25)) / median(allocator))
}

function plain(number) {
	return sprintf(number >= 100 || number == int(number) ? "%.0f" : \
	    number >= 10 ? "%.1f" : number >= 1 ? "%.2f" : "%.3f", number)
}

# Take apart figure[/reference][target].
function parse(text) {
	target = match(text, /[<>]/) ? substr(text, RSTART) : ""
	split(substr(text, 1, length(text) - length(target)), part, "/")
	figure = part[1]
	reference = part[2]
}

function verdict(number,    limit, met) {
	if (target == "")
		return ""
	limit = substr(target, target ~ /=/ ? 3 : 2) + 0
	if (number == limit)
		met = target ~ /=/
	else
		met = (target ~ /</) == (number < limit)
	targets++
	misses += !met
	return "  " target (met ? " met" : " MISSED")
}

function best_peer(    best, peer) {
	for (peer in peers) {
		if (has(peer) && (best == "" || median(peer) < median(best)))
			best = peer
	}
	return best
}

function label(allocator) {
	sub(/^ebbmalloc:/, "ebb:", allocator)
	return allocator == "system" ? system_name : allocator
}

function print_heading(group, first,    i) {
	columns = 0
	printf "%-" width "s", first
	for (i = 1; i <= allocators; i++) {
		if ((group, allocator_at[i]) in present &&
		    (allocator_at[i] != "floor" || first ~ /^time/)) {
			column[++columns] = allocator_at[i]
			printf " %11s", label(allocator_at[i])
		}
	}
	printf "\n"
}

function cell(allocator) {
	if (!has(allocator))
		return (workload, allocator) in ran || allocator == "floor" ||
		    allocator ~ /:/ ? "-" : "failed"
	if (reference == "" || allocator == "system" || median("system") == 0)
		return plain(median(allocator)) spread(allocator)
	return sprintf("%.2f", median(allocator) / median("system")) \
	    spread(allocator)
}

function print_row(first,    against, i, ratio) {
	printf "%-" width "s", first
	for (i = 1; i <= columns; i++)
		printf " %11s", cell(column[i])
	against = reference == "best" ? best_peer() : reference
	if (has("ebbmalloc") && against == "") {
		printf "%s", verdict(median("ebbmalloc"))
	} else if (has("ebbmalloc") && median(against) > 0) {
		ratio = median("ebbmalloc") / median(against)
		printf "  %.3f of %s%s", ratio, label(against), verdict(ratio)
	}
	printf "\n"
}

# Add the current row to the sums behind print_means().
function add_to_means(    best, i, name) {
	if (!has("system"))
		return
	best = median(best_peer())
	for (i = 1; i <= columns; i++) {
		name = column[i]
		if (!has(name) || median(name) <= 0)
			continue
		rows[name]++
		to_system[name] += log(median(name) / median("system"))
		to_best[name] += log(median(name) / best)
		if (has("floor")) {
			floor_rows[name]++
			to_floor[name] += log(median(name) / median("floor"))
		}
	}
}

# A mean over fewer workloads than the others' would mislead.
function print_mean(first, sums,    i, name) {
	printf "%-" width "s", first
	for (i = 1; i <= columns; i++) {
		name = column[i]
		printf " %11s", (rows[name] < rows["system"] ? "-" : \
		    sprintf("%.3f", exp(sums[name] / rows[name])))
	}
}

function print_floor(    distance, i, name) {
	distance = exp(to_floor["system"] / floor_rows["system"]) - 1
	printf "%-" width "s", "way to floor (" floor_rows["system"] " fit)"
	for (i = 1; i <= columns; i++) {
		name = column[i]
		printf " %11s", (distance <= 0 || !floor_rows[name] ? "-" : \
		    sprintf("%.0f%%", 100 - 100 / distance * \
		    (exp(to_floor[name] / floor_rows[name]) - 1)))
	}
	printf "\n"
}

function print_means() {
	print_mean("mean, to " system_name, to_system)
	printf "\n"
	print_mean("mean, to best peer", to_best)
	if (rows["ebbmalloc"] == rows["system"])
		printf "%s", verdict(exp(to_best["ebbmalloc"] / rows["system"]))
	printf "\n"
	if (floor_rows["system"])
		print_floor()
}

# One figure of every workload in the group, with its geometric means.
function print_figure_table(group, mean,    i, wanted) {
	parse(mean)
	wanted = figure
	print_heading(group, figure unit[figure])
	split("", rows); split("", to_system); split("", to_best)
	split("", floor_rows); split("", to_floor)
	for (i = 1; i <= shown[group]; i++) {
		workload = shown_workload[group, i]
		parse(shown_figure[group, i])
		if (figure == wanted) {
			print_row(workload)
			add_to_means()
		}
	}
	parse(mean)
	if (rows["system"])
		print_means()
}

function print_group(group,    i) {
	printf "\n== %s: %s\n%s", group, title[group], skipped[group]
	if (!shown[group])
		return
	for (i = 1; i <= means[group]; i++) {
		printf "%s", (i > 1 ? "\n" : "")
		print_figure_table(group, mean_of[group, i])
	}
	if (means[group])
		return
	print_heading(group, "")
	for (i = 1; i <= shown[group]; i++) {
		workload = shown_workload[group, i]
		parse(shown_figure[group, i])
		print_row(workload " " figure)
	}
}

function add_allocator(name) {
	if (!(name in known))
		allocator_at[known[name] = ++allocators] = name
}

BEGIN {
	FS = "\t"
	width = 28
	unit["time"] = " (s)"
	unit["rss"] = " (peak, MiB)"
	peers["system"]
	add_allocator("system")
	add_allocator("ebbmalloc")
}

$1 == "system"	{ system_name = $2 }
$1 == "peer"	{ peers[$2] }
$1 == "peer" || $1 == "extra" { add_allocator($2) }
$1 == "group"	{ title[group_at[++groups] = $2] = $3 }
$1 == "mean"	{ mean_of[$2, ++means[$2]] = $3 }
$1 == "skipped"	{ skipped[$2] = skipped[$2] $3 " was not run: " $4 "\n" }

$1 == "show" {
	shown_workload[$2, ++shown[$2]] = $3
	shown_figure[$2, shown[$2]] = $4
	group_of[$3] = $2
	present[$2, "system"] = present[$2, "ebbmalloc"] = 1
}

$1 == "value" {
	add_allocator($3)
	present[group_of[$2], $3] = ran[$2, $3] = 1
	insert($2 SUBSEP $3 SUBSEP $4, $5 + 0)
}

END {
	print "Medians +- half the interquartile range; means are geometric."
	print "A row that ends in \"N of\" an allocator gives " system_name \
	    "'s figure, then ratios to it."
	for (g = 1; g <= groups; g++) {
		if (shown[group_at[g]] || skipped[group_at[g]] != "")
			print_group(group_at[g])
	}
	printf "\n%d of %d targets met.\n", targets - misses, targets
}
