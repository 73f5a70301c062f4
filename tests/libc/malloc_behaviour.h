/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Catching diagnostics, and telling from the allocator's behaviour which
 * options are in effect.
 */

#ifndef MALLOC_BEHAVIOUR_H
#define MALLOC_BEHAVIOUR_H

#include "malloc_scenario.h"

/* Inside a scenario, under option `a'. */
static char last_diagnostic[512];
static volatile sig_atomic_t diagnostics;

static inline void
keep_diagnostic(const char *a, const char *b, const char *c, const char *d)
{
	snprintf(last_diagnostic, sizeof(last_diagnostic), "%s%s%s%s", a, b, c,
	    d);
	diagnostics++;
}

static inline void
catch_diagnostics(void)
{
	_malloc_message = keep_diagnostic;
}

static inline bool
diagnosed(const char *text)
{
	return (strstr(last_diagnostic, text) != NULL);
}

enum {
	ABORTS = 0x01,	      /* A */
	JUNKS_NEW = 0x02,     /* J, junk:alloc */
	JUNKS_FREED = 0x04,   /* J, junk:free */
	ZEROES = 0x08,	      /* Z */
	MOVES = 0x10,	      /* R */
	NULL_FOR_ZERO = 0x20, /* V */
	NEVER_FAILS = 0x40,   /* X */
	JUNKS = JUNKS_NEW | JUNKS_FREED
};

static inline void
free_twice(void)
{
	char *block = get(64);

	free(hide(block));
	free(block);
}

static inline void
ask_too_much(void)
{
	CHECK(hide(malloc(hide_size(SIZE_MAX))) == NULL);
}

static inline bool
is_fatal(void (*action)(void))
{
	pid_t child = fork();
	int status;

	if (child == 0) {
		/* An emulator has its own words for an abort. */
		close(STDERR_FILENO);
		catch_diagnostics();
		action();
		_exit(EXIT_SUCCESS);
	}
	status = wait_for(child);
	CHECK(status == 0 || is_abort(status));
	return (status != 0);
}

static inline size_t
behaviour(void)
{
	char *blocks[256], *block;
	size_t found = ZEROES | JUNKS_NEW;

	/* Keep one block, so that the others stay mapped when they are free. */
	for (size_t i = 0; i < LENGTH(blocks); i++)
		blocks[i] = get_filled(64, 0x11);
	for (size_t i = 1; i < LENGTH(blocks); i++)
		free(hide(blocks[i]));
	if (holds(blocks[1], 64, JUNK_FREED))
		found |= JUNKS_FREED;
	/* Enough to use up the slab's new slots and reach the freed ones. */
	for (size_t i = 0; i < scaled(2 * LENGTH(blocks)); i++) {
		block = get(64);
		if (!holds(block, 64, 0))
			found &= ~(size_t)ZEROES;
		if (!holds(block, 64, JUNK_NEW))
			found &= ~(size_t)JUNKS_NEW;
	}
	if (resize(hide(blocks[0]), 64) != blocks[0])
		found |= MOVES;
	if (hide(malloc(0)) == NULL)
		found |= NULL_FOR_ZERO;
	if (is_fatal(free_twice))
		found |= ABORTS;
	if (is_fatal(ask_too_much))
		found |= NEVER_FAILS;
	return (found);
}

/*
 * The scenario must answer with this behaviour, and draw either no warning or
 * one that holds both texts.
 */
static inline void
behaves(const struct scenario *scenario, struct run *run, size_t expected,
    const char *cause, const char *source)
{
	size_t found = run_measure(scenario, run);

	say(STDOUT_FILENO, "\tfound %#zx, expected %#zx\n", found, expected);
	EXPECT(run, found == expected);
	if (cause == NULL) {
		EXPECT(run, run->messages[0] == '\0');
		return;
	}
	EXPECT(run, lines_said(run) == 1);
	EXPECT(run, said(run, " in malloc(): warning: "));
	EXPECT(run, said(run, cause) && said(run, source));
}

#endif /* !MALLOC_BEHAVIOUR_H */
