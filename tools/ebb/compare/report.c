/* SPDX-License-Identifier: BSD-2-Clause */

/* ebb compare: the figures, and what they allow us to say. */

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "compare.h"
#include "../ebb.h"

#define FEWEST_ROUNDS 3 /* To tell a difference from noise. */

/* Text as one word of sh(1).  The caller frees it. */
static char *
shell_quote(const char *text)
{
	char *end, *word;

	end = word = xcalloc(strlen(text) + 1, sizeof("'\\''"));
	*end++ = '\'';
	for (; *text != '\0'; text++) {
		if (*text == '\'')
			end = stpcpy(end, "'\\'");
		*end++ = *text;
	}
	*end = '\'';
	return (word);
}

static int
by_value(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return ((a > b) - (a < b));
}

static double
quantile(const double *samples, size_t count, double fraction)
{
	double place = fraction * (double)(count - 1), *sorted, value;
	size_t below = (size_t)place;

	sorted = xcalloc(count + 1, sizeof(double));
	memcpy(sorted, samples, count * sizeof(double));
	qsort(sorted, count, sizeof(double), by_value);
	value = sorted[below] +
	    (place - (double)below) * (sorted[below + 1] - sorted[below]);
	free(sorted);
	return (value);
}

static double
median(const struct comparison *comparison, const struct allocator *allocator,
    enum measure kind)
{
	return (quantile(allocator->samples[kind], comparison->rounds, 0.5));
}

/* Student's t at 99%, two-sided, rounded to the cautious side. */
static double
critical_t(size_t freedom)
{
	static const double table[] = { 63.66, 9.93, 5.85, 4.61, 4.04, 3.71,
		3.50, 3.36, 3.25, 3.17, 3.11, 3.06, 3.02, 2.98, 2.95, 2.93,
		2.90, 2.88, 2.87, 2.85 };

	if (freedom > COUNT_OF(table))
		freedom = COUNT_OF(table);
	return (table[freedom - 1]);
}

/* A t-test on the logarithms of the times, paired by round to cancel drift. */
static bool
surely_faster(const struct comparison *comparison, const struct allocator *one,
    const struct allocator *other)
{
	double gain, mean, variance, squares = 0, sum = 0;
	double rounds = (double)comparison->rounds;

	for (size_t i = 0; i < comparison->rounds; i++) {
		gain = log(other->samples[SECONDS][i] /
		    one->samples[SECONDS][i]);
		sum += gain;
		squares += gain * gain;
	}
	mean = sum / rounds;
	variance = fmax(squares - sum * mean, 0) / (rounds - 1);
	return (mean >
	    critical_t(comparison->rounds - 1) * sqrt(variance / rounds));
}

static void
print_cell(const struct comparison *comparison,
    const struct allocator *allocator, enum measure kind, double unit,
    int decimals)
{
	const double *samples = allocator->samples[kind];
	double base, middle, spread;

	base = median(comparison, &comparison->allocators[SYSTEM], kind);
	middle = median(comparison, allocator, kind);
	/* Not every kernel keeps every figure. */
	if (base == 0 || middle == 0) {
		printf(" %21s", "-");
		return;
	}
	spread = (quantile(samples, comparison->rounds, 0.75) -
		     quantile(samples, comparison->rounds, 0.25)) /
	    2;
	printf(" %9.*f +-%2.0f%% %4.2fx", decimals, middle / unit,
	    100 * spread / middle, middle / base);
}

static void
print_table(const struct comparison *comparison)
{
	const struct allocator *allocator;
	int width = 0;

	for (size_t i = 0; i < comparison->count; i++) {
		if ((int)strlen(comparison->allocators[i].name) > width)
			width = (int)strlen(comparison->allocators[i].name);
	}
	printf("%*s %21s %21s %21s\n", width, "", "time (ms)", "peak RSS (MiB)",
	    "page faults");
	for (size_t i = 0; i < comparison->count; i++) {
		allocator = &comparison->allocators[i];
		printf("%-*s", width, allocator->name);
		if (allocator->failed) {
			printf(" %21s\n", "failed");
			continue;
		}
		print_cell(comparison, allocator, SECONDS, 1e-3, 1);
		print_cell(comparison, allocator, PEAK_KIB, 1024, 1);
		print_cell(comparison, allocator, FAULTS, 1, 0);
		printf("\n");
	}
	printf("Median of %zu, half the interquartile range, and the ratio to "
	       "the first row.\n\n",
	    comparison->rounds);
}

static void
print_adoption(const struct allocator *best)
{
	char *library = shell_quote(best->library), *options;

	printf("To make it the default in this shell:\n"
	       "    export LD_PRELOAD=%s",
	    library);
	if (best->options != NULL) {
		options = shell_quote(best->options);
		printf(" MALLOC_OPTIONS=%s\n"
		       "To give these options to every program that runs on "
		       "ebbmalloc, as root:\n"
		       "    ln -sf -- %s /etc/malloc.conf",
		    options, options);
		free(options);
	}
	printf("\n");
	free(library);
}

static void
print_verdict(const struct comparison *comparison)
{
	const struct allocator *all = comparison->allocators;
	const struct allocator *best = &all[SYSTEM];
	size_t beaten = 0, tied = 0;

	for (size_t i = DEFAULTS; i < comparison->count; i++) {
		if (!all[i].failed &&
		    median(comparison, &all[i], SECONDS) <
			median(comparison, best, SECONDS))
			best = &all[i];
	}
	for (size_t i = 0; i < comparison->count; i++) {
		if (&all[i] == best || all[i].failed)
			continue;
		if (surely_faster(comparison, best, &all[i])) {
			beaten++;
			continue;
		}
		printf("The difference in time between %s and %s is only "
		       "noise.\n",
		    best->name, all[i].name);
		tied++;
	}
	if (beaten == 0)
		return;
	/* Do not ask for a change that gains nothing. */
	if (!surely_faster(comparison, best, &all[SYSTEM]))
		best = &all[SYSTEM];
	else if (!all[DEFAULTS].failed &&
	    !surely_faster(comparison, best, &all[DEFAULTS]))
		best = &all[DEFAULTS];
	printf("%s: %s\n", tied == 0 ? "Fastest" : "As fast as any",
	    best->name);
	if (best->library != NULL)
		print_adoption(best);
}

void
print_summary(const struct comparison *comparison)
{
	print_table(comparison);
	if (comparison->coverage != ALL_SERVED)
		printf("There is no verdict, since a part of the command did "
		       "not run on ebbmalloc.\n");
	else if (comparison->rounds >= FEWEST_ROUNDS)
		print_verdict(comparison);
	else
		printf("It takes %d rounds to tell a difference from noise.\n",
		    FEWEST_ROUNDS);
}

void
print_samples(const struct comparison *comparison)
{
	const struct allocator *allocator;

	printf("allocator\tround\tseconds\tpeak_kib\tfaults\tcpu_seconds\n");
	for (size_t i = 0; i < comparison->count; i++) {
		allocator = &comparison->allocators[i];
		if (allocator->failed)
			continue;
		for (size_t round = 0; round < comparison->rounds; round++)
			printf("%s\t%zu\t%.6f\t%.0f\t%.0f\t%.6f\n",
			    allocator->name, round + 1,
			    allocator->samples[SECONDS][round],
			    allocator->samples[PEAK_KIB][round],
			    allocator->samples[FAULTS][round],
			    allocator->samples[CPU_SECONDS][round]);
	}
}
