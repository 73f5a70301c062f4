/* SPDX-License-Identifier: BSD-2-Clause */

#include "../conf/options.h"
#include "../os/random.h"
#include "slab.h"

/* The states are scanned a word at a time. */
typedef unsigned long state_word __attribute__((__may_alias__));
#define STATE_BITS ((unsigned)sizeof(slot_state) * CHAR_BIT)
#define STATES_PER_WORD (WORD_BITS / STATE_BITS)
#define FREE_BITS (ULONG_MAX / (slot_state)-1 * SLOT_FREE)

/* Return the inverse of an odd number, modulo the range of size_t. */
static size_t
odd_inverse(size_t odd)
{
	size_t inverse = odd;

	/* Each round of Newton's method doubles the number of correct bits. */
	while (odd * inverse != 1)
		inverse *= 2 - odd * inverse;
	return (inverse);
}

PRIVATE struct run *
slab_create(unsigned sclass, unsigned doublings, bool *is_dirty)
{
	struct page_request request = { .kind = RUN_SLAB,
		.size = class_slab_size(sclass, doublings),
		.align = page_size };
	struct run *slab;
	state_word *word;
	size_t size = class_size(sclass), slot;
	slot_state state;

	request.slots = (uint32_t)request.size / (uint32_t)size;
	if ((slab = page_alloc(&request)) == NULL)
		return (NULL);
	slab->first = slab->base;
	slab->slot_size = size;
	slab->shift = (uint8_t)lowest_bit(size);
	slab->inverse = odd_inverse(size >> slab->shift);
	slab->fast_slots = slab->slots = (uint16_t)request.slots;
	slab->sclass = (uint8_t)sclass;
	slab->purged = slab->dirty = slab->taken = 0;
	*is_dirty = request.nonzero != 0;
	state = *is_dirty ? SLOT_FREE : SLOT_FREE_ZERO;
	/* The last word may have spare states, which a scan never reaches. */
	word = (state_word *)(void *)slab->state;
	for (slot = 0; slot < request.slots; slot += STATES_PER_WORD)
		*word++ = ULONG_MAX / (slot_state)-1 * state;
	return (slab);
}

/* Return the SLOT_FREE bits of a word of states, the first state's lowest. */
static ALWAYS_INLINE unsigned long
free_bits(const slot_state *states)
{
	unsigned long bits = LOAD(*(const state_word *)(const void *)states,
				 RELAXED) &
	    FREE_BITS;

#if __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__
	bits = sizeof(bits) > 4 ? (unsigned long)__builtin_bswap64(bits) :
				  __builtin_bswap32((uint32_t)bits);
#endif
	return (bits);
}

PRIVATE unsigned
slab_count_taken(const struct run *slab)
{
	unsigned long bits;
	unsigned slot, taken = 0;

	/* Most words are wholly free or wholly taken. */
	for (slot = 0; slot < slab->slots; slot += STATES_PER_WORD)
		if ((bits = free_bits(slab->state + slot)) == 0)
			taken += STATES_PER_WORD;
		else if (bits != FREE_BITS)
			taken += count_bits(bits ^ FREE_BITS);
	return (taken);
}

/*
 * Return a bit for each page that lies below an offset in a slab, or holds it.
 */
static uint32_t
pages_up_to(size_t offset)
{
	return ((2U << (offset >> lowest_bit(page_size))) - 1);
}

/*
 * Option S shuffles slots in groups of so many.  Larger groups slow a program
 * down more, since its blocks are then too scattered to be prefetched.
 */
#define SHUFFLE_GROUP 16

/*
 * Take slots as option S wants them: the free ones that follow a random place,
 * going round at the end of the slab, in a random order.
 */
static NOINLINE size_t
slab_take_at_random(struct run *slab, struct entry *entries, size_t count)
{
	size_t offset, other, purged = slab_purged_bytes(slab), taken = 0;
	size_t slot = random_bits(16) * slab->slots >> 16;
	slot_state state;

	for (; taken < count; slot = slot + 1 < slab->slots ? slot + 1 : 0) {
		if (((state = LOAD(slab->state[slot], RELAXED)) & SLOT_FREE) ==
		    0)
			continue;
		STORE(slab->state[slot], state ^ (SLOT_FREE ^ SLOT_CACHED),
		    RELAXED);
		offset = slot * slab->slot_size;
		other = taken -
		    (random_bits(7) * (taken % SHUFFLE_GROUP + 1) >> 7);
		entries[taken++] = entries[other];
		entries[other] = (struct entry){ slab->first + offset,
			&slab->state[slot] };
		if (UNLIKELY(slab->purged != 0))
			slab->purged &= ~pages_up_to(offset + slab->slot_size -
					    1) |
			    pages_up_to(offset) >> 1;
	}
	slab->taken += (uint16_t)count;
	return (purged - slab_purged_bytes(slab));
}

PRIVATE size_t
slab_take(struct run *slab, struct entry *entries, size_t count)
{
	struct entry *entry = entries + count;
	slot_state *state, *states = slab->state;
	char *first = slab->first;
	size_t purged, size = slab->slot_size, slot;
	unsigned long bits;

	ASSERT(count != 0 && slab->taken + count <= slab->slots);
	if (OPTION(HARDENED))
		return (slab_take_at_random(slab, entries, count));
	for (bits = free_bits(states); entry != entries; bits &= bits - 1) {
		while (bits == 0) {
			first += STATES_PER_WORD * size;
			bits = free_bits(states += STATES_PER_WORD);
		}
		slot = lowest_bit(bits) / STATE_BITS;
		state = states + slot;
		*--entry = (struct entry){ first + slot * size, state };
		STORE(*state, LOAD(*state, RELAXED) ^ (SLOT_FREE ^ SLOT_CACHED),
		    RELAXED);
	}
	ASSERT(entries->state < slab->state + slab->slots);
	slab->taken += (uint16_t)count;
	if (LIKELY(slab->purged == 0))
		return (0);
	purged = slab_purged_bytes(slab);
	slab->purged &= ~pages_up_to((size_t)(entries->block - slab->first) +
	    size - 1);
	return (purged - slab_purged_bytes(slab));
}

/*
 * Once a taken slot is found, the other slots that end in its page are skipped.
 */
PRIVATE uint32_t
slab_free_pages(const struct run *slab)
{
	uint32_t end, pages = pages_up_to(slab->size - 1);
	uint32_t size = (uint32_t)slab->slot_size, slot = 0;

	while (slot < slab->slots) {
		if ((LOAD(slab->state[slot], RELAXED) & SLOT_FREE) != 0) {
			slot++;
			continue;
		}
		end = (slot + 1) * size;
		pages &= ~pages_up_to(end - 1) | pages_up_to(slot * size) >> 1;
		slot = (uint32_t)round_up(end, page_size) / size;
	}
	return (pages);
}

/* Mark the slots that lie wholly between two offsets as zero. */
static void
note_zero(struct run *slab, size_t start, size_t end)
{
	size_t slot = (start + slab->slot_size - 1) / slab->slot_size;

	for (; (slot + 1) * slab->slot_size <= end; slot++)
		STORE(slab->state[slot], SLOT_FREE_ZERO, RELAXED);
}

/* Each stretch of neighbouring pages takes one system call. */
PRIVATE void
slab_purge(struct run *slab, uint32_t pages, struct purge_quota *quota)
{
	uint32_t stretch;
	size_t end, start;

	for (; pages != 0; pages ^= stretch) {
		stretch = pages & ~(pages + (pages & -pages));
		if ((stretch & ~slab->purged) == 0)
			continue;
		start = lowest_bit(stretch) * page_size;
		end = (highest_bit(stretch) + 1) * page_size;
		if (page_purge_range(slab->base + start, end - start))
			note_zero(slab, start, end);
		quota_spend(quota, end - start, SYSCALL_WORK);
	}
}
