/* The workload's calls to the allocator.  A block starts with its size. */

#include <sys/param.h>

#include <malloc.h>
#include <stdlib.h>

#include "cliff.h"
#include "needed.h"

#define LARGEST (64 * MIB)
#define SEAL ((uint64_t)0xeb5ea1ed << 32)

int mallctl(const char *, void *, size_t *, void *, size_t)
    __attribute__((__weak__));

static size_t
size_of(const void *block)
{
	uint64_t size = *(const uint64_t *)block ^ SEAL;

	EXPECT(size >= sizeof(size) && size <= LARGEST);
	return ((size_t)size);
}

static void *
use(char *block, size_t size, const struct phase *p)
{
	size_t used = MAX(size / p->touched_of, sizeof(uint64_t));

	EXPECT(block != NULL);
	if (auditing) {
		needed_add_block(block, malloc_usable_size(block));
		needed_touch(block, used);
	}
	for (size_t at = 4 * KIB; at < used; at += 4 * KIB)
		block[at] = 1;
	block[used - 1] = 1;
	*(uint64_t *)(void *)block = size ^ SEAL;
	return (block);
}

void *
block_new(const struct phase *p, uint64_t *state)
{
	size_t size = draw_between(state, p->least, p->most);
	void *block = NULL;

	audit_call_begin();
	if (draw_odds(state, p->aligned_odds)) {
		EXPECT(posix_memalign(&block, p->alignment, size) == 0);
		EXPECT((uintptr_t)block % p->alignment == 0);
		audit_call_end("posix_memalign", size);
	} else if (draw_odds(state, p->calloc_odds)) {
		block = calloc(1, size);
		EXPECT(block != NULL && *(uint64_t *)block == 0);
		audit_call_end("calloc", size);
	} else {
		block = malloc(size);
		audit_call_end("malloc", size);
	}
	return (use(block, size, p));
}

void
block_free(void *block)
{
	size_t size;

	if (block == NULL)
		return;
	size = size_of(block);
	if (auditing)
		needed_remove_block(block, malloc_usable_size(block));
	audit_call_begin();
	free(block);
	audit_call_end("free", size);
}

static void *
block_resize(void *block, size_t size, const struct phase *p)
{
	size_t old_size = size_of(block);
	size_t old_extent = auditing ? malloc_usable_size(block) : 0;
	const volatile uintptr_t old = (uintptr_t)block;

	audit_call_begin();
	block = realloc(block, size);
	audit_call_end("realloc", old_size + size);
	EXPECT(block != NULL && size_of(block) == old_size);
	use(block, size, p);
	if (auditing) {
		/* A move needs both blocks, and may write all that it keeps. */
		if ((uintptr_t)block != old)
			needed_touch(block, MIN(size, old_extent));
		needed_remove_block((void *)old, old_extent);
	}
	return (block);
}

void *
block_replace(void *block, const struct phase *p, uint64_t *state)
{
	if (block != NULL && draw_odds(state, p->realloc_odds)) {
		size_t size = p->grows ? size_of(block) / 2 * 3 :
					 draw_between(state, p->least, p->most);

		if (size <= p->most)
			return (block_resize(block, size, p));
	}
	block_free(block);
	return (block_new(p, state));
}

void
heap_trim(enum trim trim)
{
	if (trim == PURGE && mallctl != NULL)
		EXPECT(mallctl("arena.4096.purge", NULL, NULL, NULL, 0) == 0);
	else
		malloc_trim(0);
}

void
heap_refuse(size_t bits)
{
	audit_call_begin();
	EXPECT(malloc((size_t)MIN((uint64_t)1 << bits, SIZE_MAX)) == NULL);
	audit_refusal_end();
}
