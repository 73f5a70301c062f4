# Count the pairs of words in a log, and keep each user's trail.
{
	for (i = 5; i < NF; i++)
		pairs[$i " " $(i + 1)]++
	split($2, part, "/")
	trail[$1] = substr(part[2] "/" part[3] " " trail[$1], 1, 200)
}

END {
	for (pair in pairs)
		distinct++
	for (user in trail)
		total += length(trail[user])
	print distinct, total
}
