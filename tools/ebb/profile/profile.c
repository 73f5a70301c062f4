/* SPDX-License-Identifier: BSD-2-Clause */

/* ebb profile: the arguments, and the file that either form leaves. */

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../../../include/ebb/trace_format.h"
#include "../trace/record.h"

#define DEFAULT_SHIFT 19 /* As lg_prof_sample's. */
#define MOST_SHIFT 30
#define FEW_SAMPLES 10
#define ENOUGH_SAMPLES 1000

/* The old file stays until the new one is whole. */
void
save_profile(const struct heap *heap, const char *path)
{
	char *temporary = xasprintf("%s.XXXXXX", path);
	FILE *out;
	int fd;

	if ((fd = mkstemp(temporary)) < 0 || (out = fdopen(fd, "w")) == NULL)
		fatal_errno("cannot create %s", temporary);
	if (!write_profile(heap, out) || fclose(out) != 0 ||
	    rename(temporary, path) != 0) {
		unlink(temporary);
		fatal_errno("cannot write %s", path);
	}
	free(temporary);
}

/*
 * Say what to change if a profile rests on too few samples.  They were taken
 * 2^shift bytes apart; joined means that ebb switched the sampling on late.
 */
void
remark_on_few_samples(const struct heap *heap, unsigned shift, bool joined)
{
	uint64_t bytes = heap->total.cost[BYTES], better = 1;

	while (2 * better * ENOUGH_SAMPLES <= bytes)
		better *= 2;
	if (bytes >> shift >= FEW_SAMPLES)
		return;
	if (shift > 0)
		warning(
		    "the profile has %s samples, since little was allocated "
		    "beside the interval of %" PRIu64 " bytes; try -i %" PRIu64
		    "%s",
		    bytes == 0 ? "no" : "few", UINT64_C(1) << shift, better,
		    joined ? ", or a longer time" : "");
	if (bytes == 0 && joined)
		warning(
		    "a thread may make some hundreds of calls before it "
		    "notices that sampling is on; to see a slower leak, use "
		    "ebb lost -p, or restart with prof:true,lg_prof_sample:0");
}

/* The nearest power of two to a number such as 4096, 64k or 1 MiB. */
static unsigned
interval_option(const char *text)
{
	static const char units[] = "kmg";
	const char *unit;
	char *end;
	double bytes = strtod(text, &end);

	end += strspn(end, " ");
	if (*end != '\0' &&
	    (unit = strchr(units, tolower((unsigned char)*end))) != NULL) {
		bytes = ldexp(bytes, 10 * (int)(unit - units + 1));
		end += 1 + (tolower((unsigned char)end[1]) == 'i');
	}
	end += tolower((unsigned char)*end) == 'b';
	if (end[strspn(end, " ")] != '\0' ||
	    !(bytes >= 1 && bytes <= ldexp(1, MOST_SHIFT)))
		usage_error(
		    "-i takes a number of bytes from 1 to 1g, not \"%s\"",
		    text);
	return ((unsigned)lround(log2(bytes)));
}

static int
profile_main(int argc, char **argv)
{
	struct profile_request request = { PROFILE_DEFAULT_NAME, DEFAULT_SHIFT,
		UINT64_MAX };
	struct selection selection = { 0 };
	int letter, status;
	bool has_options = false;

	while ((letter = next_option(argc, argv, "df:i:o:p:t:")) != -1) {
		switch (letter) {
		case 'd':
			selection.descendants = true;
			break;
		case 'f':
			request.path = optarg;
			break;
		case 'i':
			request.shift = interval_option(optarg);
			break;
		case 'o':
			options_option(optarg);
			has_options = true;
			break;
		case 'p':
			pids_option(&selection.named, optarg);
			break;
		default:
			if (*read_seconds(optarg, &request.duration) != '\0' ||
			    request.duration == UINT64_MAX)
				usage_error("-t takes seconds, not \"%s\"",
				    optarg);
		}
	}
	if ((selection.named.count != 0) == (optind < argc))
		usage_error("give either -p or a command");
	if (optind == argc && has_options)
		usage_error("the options of a running process cannot be set");
	status = optind == argc ? profile_processes(&request, &selection) :
				  profile_command_line(&request, argv + optind);
	pids_free(&selection.named);
	return (status);
}

const struct command profile_command = {
	.name = "profile",
	.synopsis = "[-f file] [-i bytes] [-t seconds]\n"
		    "           ([-d] -p pid ... | [-o options] command ...)",
	.summary = "Sample what a command or running processes allocate.",
	.help = DESCENDANTS_HELP
	"  -f file     write the profile here (" PROFILE_DEFAULT_NAME ")\n"
	"  -i bytes    the mean interval between samples (512k)\n" OPTIONS_HELP
	"  -p pid      switch sampling on in this process, until -t or ^C;\n"
	"              may be repeated, or be a list\n"
	"  -t seconds  stop after so long; a command is then sent SIGTERM\n",
	.main = profile_main,
};
