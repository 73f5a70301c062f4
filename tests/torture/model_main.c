/*
 * usage: model turns|parallel FIRST-SEED SEEDS [PAGE-KIB]
 *        model failing FIRST-SEED SEEDS
 *
 * A seed fixes the options, the kernel's habits and every call.  In turns a run
 * repeats exactly; in parallel only each thread's choices do.
 */

#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "kernel.h"
#include "model.h"
#include "torture.h"

/* Each system call of a run fails in turn: alone, and with all that follow. */
static size_t
fail_each_call(struct plan plan)
{
	static const char *const options[] = { "<<<<<", "Dm<<<<<", "dMC", "F" };
	size_t calls;

	plan.options = options[plan.dice.state % LENGTH(options)];
	plan.grow = plan.dice.state % LENGTH(options) != 3; /* F fills it */
	plan.rounds = 3;
	calls = model_run(&plan);
	for (plan.fail_first = 1; plan.fail_first <= calls; plan.fail_first++) {
		plan.fail_last = plan.fail_first;
		(void)model_run(&plan);
		EXPECT(kernel_failures() != 0);
		plan.fail_last = SIZE_MAX;
		(void)model_run(&plan);
	}
	return (calls);
}

static void
report_failures(size_t points, size_t seeds)
{
	static const char *const names[KERNEL_CALLS] = { "mmap", "munmap",
		"mremap", "madvise", "mprotect", "sbrk", "membarrier" };
	enum kernel_call call;

	printf("%zu points of failure; refused:", points);
	for (call = 0; call < KERNEL_CALLS; call++)
		printf(" %zu %s", kernel_failures_ever(call), names[call]);
	printf("\n");
	for (call = 0; call < KERNEL_CALLS; call++)
		if (seeds > 1 && kernel_failures_ever(call) == 0)
			errx(1, "these seeds never call %s", names[call]);
}

static size_t
number(const char *text)
{
	char *end;
	unsigned long value = strtoul(text, &end, 10);

	if (*text < '0' || *text > '9' || *end != '\0')
		errx(2, "'%s' is not a number", text);
	return (value);
}

int
main(int argc, char **argv)
{
	struct plan plan = { .rounds = 48, .steps = 128 };
	size_t i, seeds, points = 0;
	bool failing;

	if (argc != 4 && argc != 5)
		errx(2, "usage: model MODE FIRST-SEED SEEDS [PAGE-KIB]");
	failing = strcmp(argv[1], "failing") == 0;
	plan.parallel = strcmp(argv[1], "parallel") == 0;
	if (!failing && !plan.parallel && strcmp(argv[1], "turns") != 0)
		errx(2, "'%s' is not turns, parallel or failing", argv[1]);
	plan.dice.state = number(argv[2]);
	seeds = number(argv[3]);
	plan.page_size = argc == 5 ? number(argv[4]) * KIB : 0;
	if (plan.parallel) {
		plan.rounds = 6;
		plan.steps = 512;
	}
	for (i = 0; i < seeds; i++, plan.dice.state++)
		if (failing)
			points += fail_each_call(plan);
		else
			(void)model_run(&plan);
	printf("%s: %zu seeds, %zu calls, %zu bad calls caught, %zu checks\n",
	    argv[1], seeds, model.calls, model.bad_calls, model.checks);
	if (failing)
		report_failures(points, seeds);
	return (0);
}
