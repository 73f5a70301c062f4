/* SPDX-License-Identifier: BSD-2-Clause */

/* One thread that does little but call malloc and free. */

#include "scenario.h"

#define SMALL_DOUBLINGS 6 /* Up to 1 KiB. */

static void
pair(const size_t *argument)
{
	size_t size = argument[0], pairs = argument[1];

	for (size_t i = 0; i < pairs; i++)
		free(new_block(size));
}

/* Replace a block chosen at random, so that lifetimes are geometric. */
static void
lifetimes(const size_t *argument)
{
	size_t held = argument[0], pairs = argument[1], victim;
	void **blocks = outside_heap(held, sizeof(*blocks));
	uint64_t seed = 1;

	for (size_t i = 0; i < pairs; i++) {
		victim = random_below(&seed, held);
		free(blocks[victim]);
		blocks[victim] = new_block(random_size(&seed, SMALL_DOUBLINGS));
	}
}

/* The same with buffers, of any size up to a limit as likely as any other. */
static void
buffers(const size_t *argument)
{
	size_t held = argument[0], most = argument[1], pairs = argument[2];
	void **blocks = outside_heap(held, sizeof(*blocks));
	uint64_t seed = 1;

	for (size_t i = 0; i < pairs; i++) {
		size_t victim = random_below(&seed, held);

		free(blocks[victim]);
		blocks[victim] = new_block(1 + random_below(&seed, most));
	}
}

static void
batches(const size_t *argument)
{
	size_t size = argument[0], held = argument[1], pairs = argument[2];
	void **blocks = outside_heap(held, sizeof(*blocks));

	for (size_t done = 0; done < pairs; done += held) {
		for (size_t i = 0; i < held; i++)
			blocks[i] = new_block(size);
		for (size_t i = 0; i < held; i++)
			free(blocks[i]);
	}
}

/* The bug that make demo shows. */
static void
double_free(const size_t *argument)
{
	void *volatile first = new_block(argument[0]);
	void *second = new_block(argument[0]);

	free(first);
	free(second);
	free(first); /* NOLINT(clang-analyzer-unix.Malloc) */
}

const struct scenario loop_scenarios[] = {
	{ "pair", "bytes pairs", pair },
	{ "lifetimes", "blocks pairs", lifetimes },
	{ "buffers", "blocks largest pairs", buffers },
	{ "batches", "bytes blocks pairs", batches },
	{ "double-free", "bytes", double_free },
	{ NULL, NULL, NULL },
};
