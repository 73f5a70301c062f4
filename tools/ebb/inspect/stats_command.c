/* SPDX-License-Identifier: BSD-2-Clause */

/* ebb stats: the arguments, and which processes are read and how often. */

#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "stats.h"

#define WAIT_LEAST 0.01
#define WAIT_MOST 86400

enum process_state {
	NEW,
	READ,	 /* It has been read at least once. */
	GIVEN_UP /* It could not be read, and the user has been told. */
};

struct survey {
	struct selection selection;
	bool json, several;
	bool failed;	     /* A process that was named could not be read. */
	struct table states; /* By process: an enum process_state. */

	/* The sums of the present round. */
	struct stats total;
	uint64_t rss;
	size_t processes;
};

/* Print the figures of a target.  For a core, facts is NULL. */
static bool
report_target(struct survey *survey, struct target *t,
    const struct process_facts *facts)
{
	struct stats stats;
	bool good = stats_gather(&stats, t);

	target_resume(t);
	if (good && survey->json) {
		printf("{");
		if (facts != NULL) {
			printf("\"pid\":%ld,\"name\":", (long)facts->pid);
			put_json_string(stdout, facts->name);
			printf(",\"time\":%lld,\"rss\":%" PRIu64 ",",
			    (long long)time(NULL), facts->rss);
		}
		print_stats_json(&stats);
	} else if (good && survey->several) {
		print_stats_row(&stats, facts, survey->processes == 0);
	} else if (good) {
		printf("ebbmalloc in %s\n", t->name);
		print_stats_text(&stats);
	}
	if (good && facts != NULL) {
		stats_add(&survey->total, &stats);
		survey->rss += facts->rss;
		survey->processes++;
	}
	stats_free(&stats);
	return (good);
}

/*
 * A process is opened anew in each round, so that any number can be watched
 * with a few descriptors.
 */
static void
report_process(struct survey *survey, pid_t pid)
{
	struct process_facts facts = { .pid = pid };
	struct entry *state = table_enter(&survey->states, (uint64_t)pid);
	struct target t;
	bool exists = read_process_facts(pid, &facts), good = false;

	if (state->index == GIVEN_UP)
		return;
	if (!exists && state->index == READ) {
		warning("process %ld has ended", (long)pid);
	} else {
		good = open_process(&t, pid) &&
		    report_target(survey, &t, &facts);
		target_close(&t);
	}
	/* The root of a tree may well be a shell on another allocator. */
	if (!good && state->index == NEW &&
	    (!exists || !survey->selection.descendants) &&
	    table_find(&survey->selection.named.index, (uint64_t)pid) != NULL)
		survey->failed = true;
	state->index = good ? READ : GIVEN_UP;
}

static void
report_total(struct survey *survey)
{
	if (survey->json) {
		printf("{\"total\":true,\"processes\":%zu,\"time\":%lld,"
		       "\"rss\":%" PRIu64 ",",
		    survey->processes, (long long)time(NULL), survey->rss);
		print_stats_json(&survey->total);
		return;
	}
	printf("%7s %12" PRIu64 " %12" PRIu64 " %12" PRIu64 " %7" PRIu64
	       "\n\nebbmalloc in %zu process%s together\n",
	    "total", survey->rss, survey->total.bytes[RESIDENT],
	    survey->total.bytes[LIVE], survey->total.threads, survey->processes,
	    survey->processes == 1 ? "" : "es");
	print_stats_text(&survey->total);
}

/* Read every process once.  Returns whether there was any. */
static bool
report_round(struct survey *survey)
{
	struct pids pids = select_processes(&survey->selection);

	survey->total = (struct stats){ 0 };
	survey->rss = survey->processes = 0;
	for (size_t i = 0; i < pids.count; i++)
		report_process(survey, pids.at[i]);
	if (survey->several && survey->processes > 0)
		report_total(survey);
	stats_free(&survey->total);
	pids_free(&pids);
	return (survey->processes > 0);
}

static struct timespec
seconds_option(const char *text)
{
	char *end;
	double seconds = strtod(text, &end);

	if (*end != '\0' || !(seconds >= WAIT_LEAST && seconds <= WAIT_MOST))
		usage_error("-w takes seconds from %g to %d, not \"%s\"",
		    WAIT_LEAST, WAIT_MOST, text);
	return ((struct timespec){ (time_t)seconds,
	    (long)((seconds - (double)(time_t)seconds) * 1e9) });
}

static int
stats_main(int argc, char **argv)
{
	struct survey survey = { 0 };
	struct pids *named = &survey.selection.named;
	struct target t;
	struct timespec wait = { 0, 0 };
	int letter;
	bool good, repeat = false;

	while ((letter = next_option(argc, argv, "djp:w:")) != -1) {
		if (letter == 'd')
			survey.selection.descendants = true;
		else if (letter == 'j')
			survey.json = true;
		else if (letter == 'p')
			pids_option(named, optarg);
		else {
			wait = seconds_option(optarg);
			repeat = true;
		}
	}
	if (argc - optind > (named->count == 0))
		usage_error("give each process with -p, or one core, after the "
			    "options");
	if (named->count == 0 && (repeat || survey.selection.descendants))
		usage_error("%s",
		    repeat ? "-w needs -p: a core does not change" :
			     "-d needs -p: a core has no descendants");
	survey.several = named->count > 1 || survey.selection.descendants;
	if (named->count == 0) {
		good = open_operand(&t, 0, argv[optind]) &&
		    report_target(&survey, &t, NULL);
		target_close(&t);
	} else {
		good = report_round(&survey);
	}
	/* The end of the last process ends the watch, and is no failure. */
	while (good && repeat && (survey.json || putchar('\n') != EOF) &&
	    fflush(stdout) == 0 && nanosleep(&wait, NULL) == 0 &&
	    report_round(&survey))
		continue;
	table_clear(&survey.states);
	pids_free(named);
	return (good && !survey.failed ? 0 : EXIT_TROUBLE);
}

const struct command stats_command = {
	.name = "stats",
	.synopsis = "[-dj] [-w seconds] -p pid ... | core",
	.summary = "Show where the memory of processes or of a core is.",
	.help = DESCENDANTS_HELP
	"  -j          print a line of JSON for each process, and for the total\n"
	"  -p pid      look into this process; may be repeated, or be a list\n"
	"  -w seconds  repeat until the processes end\n",
	.main = stats_main,
};
