/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * A signal handler may not allocate, but real ones do.  Such a call is served
 * or is refused as recursive; it does not hang, or harm the heap.
 */

#include <sys/time.h>

#include <time.h>

#include "malloc_tests.h"

#define INTERVAL 100 /* microseconds */
#define SIGNALS 20000
#define SECONDS 10 /* for slow machines, and timers that tick slowly */

static volatile sig_atomic_t signals, timer_set;
static size_t handler_size;
static char *kept[40];

/* Not from the handler: a slow machine would never get back to the program. */
static void
expect_signal(void)
{
	struct itimerval timer = { .it_value = { 0, INTERVAL } };

	if (timer_set)
		return;
	timer_set = true;
	CHECK(setitimer(ITIMER_REAL, &timer, NULL) == 0);
}

static void
use_the_heap(int number __attribute__((__unused__)))
{
	size_t count = 1 + (size_t)signals++ % LENGTH(kept);
	int saved_errno = errno;

	for (size_t i = 0; i < count; i++) {
		int before = diagnostics;

		if (kept[i] == NULL) {
			if ((kept[i] = malloc(handler_size)) != NULL)
				memset(kept[i], 0x77, handler_size);
			continue;
		}
		CHECK(holds(kept[i], handler_size, 0x77));
		free(hide(kept[i]));
		if (diagnostics == before)
			kept[i] = NULL;
		else
			CHECK_MSG(diagnosed("recursive call"), "%s",
			    last_diagnostic);
	}
	timer_set = false;
	errno = saved_errno;
}

SCENARIO(interrupt_bursts)
{
	static char *blocks[3000];
	struct sigaction action = { .sa_handler = use_the_heap };
	size_t before = resident();
	time_t end = time(NULL) + SECONDS;

	handler_size = parameter;
	catch_diagnostics();
	free(get(1));
	CHECK(sigaction(SIGALRM, &action, NULL) == 0);
	for (int round = 0; signals < SIGNALS && time(NULL) < end; round++) {
		size_t size = round % 8 == 0 ? 6000 : 48;

		for (size_t i = 0; i < LENGTH(blocks); i++) {
			expect_signal();
			*(size_t *)(void *)(blocks[i] = get(size)) = i;
		}
		for (size_t i = 0; i < LENGTH(blocks); i++) {
			expect_signal();
			CHECK(*(size_t *)(void *)blocks[i] == i);
			free(blocks[i]);
		}
	}
	CHECK(signal(SIGALRM, SIG_IGN) != SIG_ERR);
	CHECK(signals > (int)LENGTH(kept));
	purge_heap();
	AT_MOST(resident_since(before),
	    scaled(promised_after_trim(LENGTH(kept) * handler_size, 1)));
}

TEST(other_sizes, "A handler that uses other sizes does no harm")
{
	passes(&interrupt_bursts, "a", 300);
	passes(&interrupt_bursts, "a", 40000);
}

ATF_TP_ADD_TCS(tp)
{
	return (add_tests(tp));
}
