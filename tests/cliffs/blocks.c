/* The workload's calls to the allocator.  A block starts with its label. */

#include <sys/param.h>

#include <malloc.h>
#include <stdlib.h>

#include "cliff.h"
#include "needed.h"

/* A label holds the size, then the logarithm of the alignment, then a seal. */
#define SIZE_BITS 27
#define SEAL ((uint64_t)0xeb5ea1ed << 32)

int mallctl(const char *, void *, size_t *, void *, size_t)
    __attribute__((__weak__));

static size_t
size_of(const void *block)
{
	uint64_t label = *(const uint64_t *)block ^ SEAL;

	EXPECT(label >= sizeof(label) && label <= UINT32_MAX);
	return ((size_t)label % ((size_t)1 << SIZE_BITS));
}

/* The addresses that a block takes, with the gap that its alignment may leave.
 */
static size_t
addresses_of(void *block)
{
	return (malloc_usable_size(block) +
	    ((size_t)1 << ((*(uint64_t *)block ^ SEAL) >> SIZE_BITS)) - 1);
}

static size_t
draw_size(const struct phase *p, double progress, uint64_t *state)
{
	size_t size = draw_between(state, p->least, p->most);
	double doublings = 4 * (p->drift == DRIFT_UP ? progress : 1 - progress);
	unsigned whole = (unsigned)doublings;

	if (p->drift == NO_DRIFT)
		return (size);
	return (MAX((size_t)((double)(size << whole) * (1 + doublings - whole) /
			16),
	    sizeof(uint64_t)));
}

/* The first "filled" bytes are those that the program has a use for. */
static void *
use(char *block, size_t size, size_t filled, size_t alignment,
    const struct phase *p)
{
	size_t used = MAX(filled / p->touched_of, sizeof(uint64_t));

	EXPECT(block != NULL);
	if (auditing) {
		needed_add_block(block, malloc_usable_size(block));
		needed_touch(block, used);
	}
	for (size_t at = 4 * KIB; at < used; at += 4 * KIB)
		block[at] = 1;
	block[used - 1] = 1;
	*(uint64_t *)(void *)block =
	    (size | (uint64_t)__builtin_ctzl(alignment) << SIZE_BITS) ^ SEAL;
	if (auditing)
		audit_allocated(addresses_of(block) - size);
	return (block);
}

static void *
block_allocate(size_t size, size_t filled, const struct phase *p,
    uint64_t *state)
{
	size_t alignment = 1;
	void *block = NULL;

	audit_allocated(size);
	audit_call_begin();
	if (draw_odds(state, p->aligned_odds)) {
		alignment = p->alignment;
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
	return (use(block, size, filled, alignment, p));
}

/* A block counts from before the call that makes it until the free returns. */
void
block_free(void *block)
{
	const volatile uintptr_t old = (uintptr_t)block;
	size_t addresses, extent, size;

	if (block == NULL)
		return;
	size = size_of(block);
	extent = auditing ? malloc_usable_size(block) : 0;
	addresses = auditing ? addresses_of(block) : 0;
	audit_call_begin();
	free(block);
	audit_call_end("free", size);
	if (auditing) {
		needed_remove_block((void *)old, extent);
		audit_freed(addresses);
	}
}

static void *
block_resize(void *block, size_t size, const struct phase *p)
{
	size_t old_size = size_of(block);
	size_t old_extent = auditing ? malloc_usable_size(block) : 0;
	size_t old_addresses = auditing ? addresses_of(block) : 0;
	const volatile uintptr_t old = (uintptr_t)block;

	/* Other threads may reach their peak while this one copies. */
	if (auditing)
		needed_set_aside((ssize_t)MIN(size, old_extent));
	audit_allocated(size);
	audit_call_begin();
	block = realloc(block, size);
	audit_call_end("realloc", old_size + size);
	if (auditing)
		needed_set_aside(-(ssize_t)MIN(size, old_extent));
	EXPECT(block != NULL && size_of(block) == old_size);
	use(block, size, size, 1, p);
	if (auditing) {
		/* A move needs both blocks, and may write all that it keeps. */
		if ((uintptr_t)block != old)
			needed_touch(block, MIN(size, old_extent));
		needed_remove_block((void *)old, old_extent);
		audit_freed(old_addresses);
	}
	return (block);
}

void *
block_new(const struct phase *p, double progress, uint64_t *state)
{
	size_t size = draw_size(p, progress, state);

	if (!draw_odds(state, p->shrink_odds))
		return (block_allocate(size, size, p, state));
	return (block_resize(block_allocate(size * p->shrink_factor, size, p,
				 state),
	    size, p));
}

void *
block_replace(void *block, const struct phase *p, double progress,
    uint64_t *state)
{
	if (block != NULL && draw_odds(state, p->realloc_odds)) {
		size_t size = p->grows ? size_of(block) / 2 * 3 :
					 draw_size(p, progress, state);

		if (size <= p->most)
			return (block_resize(block, size, p));
	}
	block_free(block);
	return (block_new(p, progress, state));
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
