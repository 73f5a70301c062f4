/* SPDX-License-Identifier: BSD-2-Clause */

/* ebb profile: the arguments, and the file that either form leaves. */

#include <ctype.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../../../include/ebb/trace_format.h"
#include "../trace/record.h"

#define DEFAULT_SHIFT 19 /* As lg_prof_sample's. */
#define MOST_SHIFT 30
#define FEW_SAMPLES 10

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

void
remark_on_few_samples(const struct heap *heap, unsigned shift)
{
	if (shift > 0 && heap->total.cost[BYTES] >> shift < FEW_SAMPLES)
		warning("little was allocated, so the profile has few samples; "
			"-i 1 takes every block");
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
	pid_t pid = 0;
	int letter;
	bool has_options = false;

	while ((letter = next_option(argc, argv, "f:i:o:p:t:")) != -1) {
		switch (letter) {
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
			pid = (pid_t)number_option(letter, optarg, 1, INT_MAX);
			break;
		default:
			if (*read_seconds(optarg, &request.duration) != '\0' ||
			    request.duration == UINT64_MAX)
				usage_error("-t takes seconds, not \"%s\"",
				    optarg);
		}
	}
	if ((pid != 0) == (optind < argc))
		usage_error("give either -p or a command");
	if (pid != 0 && has_options)
		usage_error("the options of a running process cannot be set");
	if (pid != 0)
		return (profile_process(&request, pid));
	return (profile_command_line(&request, argc - optind, argv + optind));
}

const struct command profile_command = {
	.name = "profile",
	.synopsis = "[-f file] [-i bytes] [-t seconds]\n"
		    "           (-p pid | [-o options] command ...)",
	.summary = "Sample what a command or a running process allocates.",
	.help =
	    "  -f file     write the profile here (" PROFILE_DEFAULT_NAME ")\n"
	    "  -i bytes    the mean interval between samples (512k)\n" OPTIONS_HELP
	    "  -p pid      switch sampling on in this process, until -t or ^C\n"
	    "  -t seconds  stop after so long; a command is then sent SIGTERM\n",
	.main = profile_main,
};
