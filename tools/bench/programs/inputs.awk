# usage: awk -v format=log|json|xml|redis -v count=N -f inputs.awk
#
# Write the requests of an imaginary web server.  The generator is our own, so
# that every awk writes the same ones.

function below(limit) {
	seed = seed * 16807 % 2147483647
	return seed % limit
}

# Low numbers are the more common, as with real names.
function skewed(limit) {
	return below(below(limit) + 1)
}

function words(before, between, after,    left, text) {
	text = before "w" skewed(2000)
	for (left = 1 + below(8); left > 0; left--)
		text = text between "w" skewed(2000)
	return text after
}

function command(text,    count, i, word) {
	count = split(text, word, " ")
	printf "*%d\r\n", count
	for (i = 1; i <= count; i++)
		printf "$%d\r\n%s\r\n", length(word[i]), word[i]
}

BEGIN {
	seed = 1
	if (format == "xml")
		print "<log>"
	for (n = 0; n < count; n++) {
		user = "user" skewed(20000)
		path = "/section" skewed(40) "/page" skewed(5000) ".html"
		status = below(10) ? 200 : 404
		bytes = skewed(100000)
		if (format == "log")
			print user, path, status, bytes, words("", " ", "")
		if (format == "json")
			printf "{\"user\":\"%s\",\"path\":\"%s\",\"status\":%d," \
			    "\"bytes\":%d,\"words\":%s}\n", user, path, status,
			    bytes, words("[\"", "\",\"", "\"]")
		if (format == "xml")
			printf "<request user=\"%s\" status=\"%d\">" \
			    "<path>%s</path>%s</request>\n", user, status, path,
			    words("<w>", "</w><w>", "</w>")
		if (format == "redis") {
			command("SET " path " " words("", ",", ""))
			command("RPUSH trail:" user " " path)
			command("HSET " user " last " path " bytes " bytes)
			command("ZINCRBY hits 1 " path)
			if (status == 404)
				command("DEL trail:" user " " user)
		}
	}
	if (format == "xml")
		print "</log>"
}
