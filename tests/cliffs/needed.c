/* See needed.h.  Each page has a count of live blocks and a touched bit. */

#include <err.h>
#include <pthread.h>
#include <stdint.h>
#include <unistd.h>

#include "../torture/torture.h"
#include "needed.h"

#define TOUCHED 0x8000
#define LEAF_PAGES 2048
#define LEAVES 16384
#define BUCKETS (2 * LEAVES)

enum change {
	ADD,
	REMOVE,
	TOUCH,
	DISCARD
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static uint16_t leaves[LEAVES][LEAF_PAGES] __attribute__((__aligned__(4096)));
static struct bucket {
	uintptr_t key;
	uint16_t *leaf;
} buckets[BUCKETS];
static size_t leaves_used, pages_needed, most_pages;

static struct bucket *
find_bucket(uintptr_t key)
{
	size_t at = key % BUCKETS;

	while (buckets[at].leaf != NULL && buckets[at].key != key)
		at = (at + 1) % BUCKETS;
	return (&buckets[at]);
}

static void
change_page(uint16_t *page, enum change change)
{
	pages_needed -= *page > TOUCHED;
	switch (change) {
	case ADD:
		++*page;
		break;
	case REMOVE:
		--*page;
		break;
	case TOUCH:
		*page |= TOUCHED;
		break;
	case DISCARD:
		*page &= ~TOUCHED;
		break;
	}
	pages_needed += *page > TOUCHED;
}

static void
change_range(const void *start, size_t size, enum change change)
{
	size_t page_size = (size_t)getpagesize();
	uintptr_t page = (uintptr_t)start / page_size;
	uintptr_t last = ((uintptr_t)start + size - 1) / page_size;

	pthread_mutex_lock(&lock);
	while (size > 0 && page <= last) {
		uintptr_t key = page / LEAF_PAGES;
		struct bucket *bucket = find_bucket(key);

		if (bucket->leaf == NULL && change == DISCARD) {
			page = (key + 1) * LEAF_PAGES;
			continue;
		}
		if (bucket->leaf == NULL) {
			if (leaves_used == LEAVES)
				errx(1, "the heap is too widespread to follow");
			*bucket = (struct bucket){ key, leaves[leaves_used++] };
		}
		for (; page <= last && page / LEAF_PAGES == key; page++)
			change_page(&bucket->leaf[page % LEAF_PAGES], change);
	}
	if (pages_needed > most_pages)
		most_pages = pages_needed;
	pthread_mutex_unlock(&lock);
}

void
needed_add_block(const void *block, size_t size)
{
	change_range(block, size, ADD);
}

void
needed_remove_block(const void *block, size_t size)
{
	change_range(block, size, REMOVE);
}

void
needed_touch(const void *start, size_t size)
{
	change_range(start, size, TOUCH);
}

void
needed_discard(const void *start, size_t size)
{
	change_range(start, size, DISCARD);
}

size_t
needed_now(void)
{
	return (pages_needed * (size_t)getpagesize());
}

size_t
needed_at_most(void)
{
	return (most_pages * (size_t)getpagesize());
}

size_t
needed_overhead(void)
{
	return (leaves_used * (sizeof(leaves[0]) + sizeof(buckets[0])));
}
