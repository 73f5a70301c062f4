/* Directs a run of the model: options, threads, and checks between rounds. */

#include <sys/param.h>

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "kernel.h"
#include "model.h"
#include "subject.h"
#include "torture.h"

#define PAUSE_ODDS 512

enum order {
	TAKE_STEPS,
	GROW,
	FREE_ALL,
	TRIM,
	LEAVE,
	LEAVE_LATE /* and take steps in the last destructor */
};

static struct worker {
	pthread_t thread;
	sem_t go;
	struct dice own, *dice;
	enum order order;
	unsigned steps, destructor_rounds;
	bool running;
} workers[MODEL_THREADS];

struct model model;

static struct plan plan;
static char options[64];
static unsigned round_now;
static sem_t done;
static pthread_key_t late_key;
static __thread uint64_t pause_state;

void
fail(const char *file, int line, const char *what)
{
	fprintf(stderr,
	    "%s:%d: failed: %s\n"
	    "    seed %llu, round %u, options %s, %zu KiB pages, %s",
	    file, line, what, (unsigned long long)plan.dice.state, round_now,
	    options, model.page_size / KIB,
	    plan.parallel ? "in parallel" : "in turns");
	if (plan.fail_first != 0)
		fprintf(stderr, ", system calls %zu to %zu fail",
		    plan.fail_first, plan.fail_last);
	fprintf(stderr, "\n");
	abort();
}

void
subject_pause(void)
{
	if (pause_state != 0 && random_below(&pause_state, PAUSE_ODDS) == 0)
		sched_yield();
}

size_t
roll(struct dice *dice, size_t limit)
{
	size_t range, value = 0;

	if (dice->bytes == NULL)
		return (random_below(&dice->state, limit));
	for (range = limit - 1; range != 0 && dice->left != 0; range >>= 8) {
		value = value << 8 | *dice->bytes++;
		dice->left--;
	}
	return (value % limit);
}

static bool
is_spent(const struct dice *dice)
{
	return (dice->bytes != NULL && dice->left == 0);
}

static void
take_steps(struct worker *worker)
{
	unsigned i;

	for (i = 0; i < worker->steps && !is_spent(worker->dice); i++)
		step_take(worker->dice, (unsigned)(worker - workers));
}

/* Its second round comes after the allocator's own destructor. */
static void
late_destructor(void *arg)
{
	struct worker *worker = arg;

	if (worker->destructor_rounds++ == 0)
		pthread_setspecific(late_key, worker);
	else
		take_steps(worker);
}

static void
await(sem_t *semaphore)
{
	while (sem_wait(semaphore) != 0)
		EXPECT(errno == EINTR);
}

/*
 * The search for the run behind a bad pointer reads descriptors without a lock,
 * and is content with a guess, since it only words a message.
 */
const char *__tsan_default_suppressions(void);

const char *
__tsan_default_suppressions(void)
{
	return ("race:map_find_run\n");
}

static void *
work(void *arg)
{
	struct worker *worker = arg;

	for (await(&worker->go); worker->order < LEAVE; await(&worker->go)) {
		pause_state = model.parallel ? worker->own.state : 0;
		if (worker->order == TAKE_STEPS)
			take_steps(worker);
		else if (worker->order == GROW)
			step_grow();
		else if (worker->order == FREE_ALL)
			step_free_all();
		else
			(void)ebb_malloc_trim(0);
		sem_post(&done);
	}
	worker->destructor_rounds = 0;
	if (worker->order == LEAVE_LATE)
		pthread_setspecific(late_key, worker);
	return (NULL);
}

static void
start(struct worker *worker, enum order order)
{
	if (!worker->running) {
		EXPECT(sem_init(&worker->go, 0, 0) == 0);
		EXPECT(pthread_create(&worker->thread, NULL, work, worker) ==
		    0);
		worker->running = true;
	}
	worker->order = order;
	sem_post(&worker->go);
}

static void
finish(struct worker *worker)
{
	if (worker->order < LEAVE)
		await(&done);
	else {
		EXPECT(pthread_join(worker->thread, NULL) == 0);
		worker->running = false;
	}
}

static void
command(struct worker *worker, enum order order)
{
	start(worker, order);
	finish(worker);
}

static void
start_drawn(struct worker *worker, struct dice *dice)
{
	size_t kind = roll(dice, 16);

	worker->steps = 1 + (unsigned)roll(dice, plan.steps);
	worker->dice = plan.parallel ? &worker->own : dice;
	if (plan.parallel)
		worker->own.state = roll(dice, UINT32_MAX);
	start(worker, kind < 14 ? TAKE_STEPS : kind == 14 ? LEAVE : LEAVE_LATE);
}

static int
by_address(const void *a, const void *b)
{
	uintptr_t p = (uintptr_t)((const struct model_block *)a)->p;
	uintptr_t q = (uintptr_t)((const struct model_block *)b)->p;

	return ((p > q) - (p < q));
}

/* The heap is whole and holds just the model's blocks. */
static void
check(bool contents)
{
	static struct model_block sorted[MODEL_BLOCKS];
	struct inventory inventory;
	const char *fault;
	size_t i, live = 0;

	if ((fault = subject_verify()) != NULL)
		fail(__FILE__, __LINE__, fault);
	for (i = 0; i < MODEL_BLOCKS; i++)
		if (model.blocks[i].p != NULL)
			sorted[live++] = model.blocks[i];
	inventory = subject_inventory();
	EXPECT(inventory.blocks == live);
	EXPECT(inventory.falsely_zero == 0);
	model.checks++;
	if (!contents)
		return;
	qsort(sorted, live, sizeof(sorted[0]), by_address);
	for (i = 0; i < live; i++) {
		step_verify(&sorted[i]);
		EXPECT(i + 1 == live ||
		    sorted[i].p + MAX(sorted[i].size, 1) <= sorted[i + 1].p);
	}
}

static void
play_round(struct dice *dice, size_t threads)
{
	size_t i;

	if (plan.parallel) {
		for (i = 0; i < threads; i++)
			start_drawn(&workers[i], dice);
		for (i = 0; i < threads; i++)
			finish(&workers[i]);
	} else {
		i = roll(dice, threads);
		start_drawn(&workers[i], dice);
		finish(&workers[i]);
	}
	check(round_now % 16 == 15);
}

/* Half of all runs take the fast paths, which the debugging options do not. */
static void
draw_options(struct dice *dice)
{
	static const char *const policies[] = { "", "", "", "Dm", "dM", "H",
		"h", "DmH", "Dmh", "l", "V" };
	static const char *const caches[] = { "", "<<", "<<<<", "<<<<<<",
		"<<<<<<<<<<<<", ">" };
	static const char *const aids[] = { "J", "Z", "R", "C", "F", "CF", "JR",
		"CFJRZ" };
	const char *policy = policies[roll(dice, LENGTH(policies))];
	const char *cache = caches[roll(dice, LENGTH(caches))];
	size_t aid = roll(dice, 3 * LENGTH(aids));

	snprintf(options, sizeof(options), "a%s%s%s", policy, cache,
	    aid < LENGTH(aids) ? aids[aid] : "");
}

static void
boot(struct dice *dice)
{
	static const size_t page_sizes[] = { 4, 4, 4, 4, 8, 16, 64 };
	struct kernel_setup setup = { .fail_first = plan.fail_first,
		.fail_last = plan.fail_last };

	draw_options(dice);
	if (plan.options != NULL)
		snprintf(options, sizeof(options), "a%s", plan.options);
	setup.page_size = page_sizes[roll(dice, LENGTH(page_sizes))] * KIB;
	if (plan.page_size != 0)
		setup.page_size = plan.page_size;
	/* Guards are real, so no page can be smaller than the machine's. */
	setup.page_size = MAX(setup.page_size, (size_t)getpagesize());
	setup.placement = roll(dice, PLACE_ONWARD + 1);
	setup.ignore_hints = roll(dice, 4) == 3;
	setup.crowded = roll(dice, 3) == 2;
	setup.lacks_barrier = roll(dice, 4) == 3 && !plan.grow;
	setup.ignore_advice = roll(dice, 4) == 3;
	setup.sparse = roll(dice, 4) == 3;
	kernel_boot(&setup);
	ebb__malloc_options = options;
	ebb__malloc_message = step_hear;

	memset(model.blocks, 0, sizeof(model.blocks));
	model.page_size = setup.page_size;
	model.parallel = plan.parallel;
	model.junk = strchr(options, 'J') != NULL;
	model.zero = strchr(options, 'Z') != NULL;
	model.sized = strpbrk(options, "CZ") != NULL;
	model.move = strchr(options, 'R') != NULL;
	model.null_for_zero = strchr(options, 'V') != NULL;
}

/* With every block freed, nothing is left over and nothing has been lost. */
static void
wind_up(void)
{
	struct inventory inventory;
	size_t i, held;

	check(true);
	command(&workers[0], FREE_ALL);
	for (i = 0; i < MODEL_THREADS; i++)
		if (workers[i].running)
			command(&workers[i], LEAVE);
	if (strchr(options, 'F') == NULL)
		EXPECT(subject_inventory().runs == 0);
	command(&workers[0], TRIM);
	command(&workers[0], LEAVE);
	check(false);
	inventory = subject_inventory();
	EXPECT(inventory.runs == 0);
	held = kernel_mapped();
	EXPECT(held >= inventory.mapped &&
	    held - inventory.mapped <= kernel_refused());
}

size_t
model_run(const struct plan *wanted)
{
	static bool ready;
	struct dice dice = wanted->dice;
	size_t calls, threads;

	if (!ready) {
		EXPECT(sem_init(&done, 0, 0) == 0);
		EXPECT(pthread_key_create(&late_key, late_destructor) == 0);
		ready = true;
	}
	plan = *wanted;
	boot(&dice);
	threads = plan.parallel ? 2 + roll(&dice, MODEL_THREADS - 1) :
				  1 + roll(&dice, MODEL_THREADS);
	if (plan.grow)
		command(&workers[0], GROW);
	for (round_now = 0; round_now < plan.rounds && !is_spent(&dice);
	     round_now++)
		play_round(&dice, threads);
	calls = kernel_calls();
	if (plan.fail_first != 0) {
		/* From here on no call has an excuse to fail. */
		kernel_stop_failing();
		play_round(&dice, threads);
	}
	wind_up();
	return (calls);
}
