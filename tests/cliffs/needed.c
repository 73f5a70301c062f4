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
} buckets[2 * LEAVES];
static size_t leaves_used;
static long pages_needed, most_pages;

static struct bucket *
find_bucket(uintptr_t key)
{
	size_t at = key % LENGTH(buckets);

	while (__atomic_load_n(&buckets[at].leaf, __ATOMIC_ACQUIRE) != NULL &&
	    buckets[at].key != key)
		at = (at + 1) % LENGTH(buckets);
	return (&buckets[at]);
}

static uint16_t *
find_leaf(uintptr_t key, bool make)
{
	struct bucket *bucket = find_bucket(key);

	if (__atomic_load_n(&bucket->leaf, __ATOMIC_ACQUIRE) != NULL &&
	    bucket->key == key)
		return (bucket->leaf);
	if (!make)
		return (NULL);
	pthread_mutex_lock(&lock);
	if ((bucket = find_bucket(key))->leaf == NULL) {
		if (leaves_used == LEAVES)
			errx(1, "the heap is too widespread to follow");
		bucket->key = key;
		__atomic_store_n(&bucket->leaf, leaves[leaves_used++],
		    __ATOMIC_RELEASE);
	}
	pthread_mutex_unlock(&lock);
	return (bucket->leaf);
}

/* Returns by how much the count of needed pages changes. */
static int
change_page(uint16_t *page, enum change change)
{
	uint16_t old = PEEK(*page), new;

	do {
		if (change == ADD || change == REMOVE)
			new = change == ADD ? old + 1 : old - 1;
		else
			new = change == TOUCH ? old | TOUCHED : old & ~TOUCHED;
	} while (new != old &&
	    !__atomic_compare_exchange_n(page, &old, new, true,
		__ATOMIC_RELAXED, __ATOMIC_RELAXED));
	return ((new > TOUCHED) - (old > TOUCHED));
}

static void
count_pages(long more)
{
	long most, now;

	if (more == 0)
		return;
	now = BUMP(pages_needed, more);
	for (most = PEEK(most_pages); now > most;)
		if (__atomic_compare_exchange_n(&most_pages, &most, now, true,
			__ATOMIC_RELAXED, __ATOMIC_RELAXED))
			break;
}

static void
change_range(const void *start, size_t size, enum change change)
{
	int shift = __builtin_ctz((unsigned)getpagesize());
	uintptr_t page = (uintptr_t)start >> shift;
	uintptr_t last = ((uintptr_t)start + size - 1) >> shift;
	long more = 0;

	while (size > 0 && page <= last) {
		uintptr_t key = page / LEAF_PAGES;
		uint16_t *leaf = find_leaf(key, change != DISCARD);

		if (leaf == NULL)
			page = (key + 1) * LEAF_PAGES;
		for (; page <= last && page / LEAF_PAGES == key; page++)
			more += change_page(&leaf[page % LEAF_PAGES], change);
	}
	count_pages(more);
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

void
needed_set_aside(ssize_t bytes)
{
	count_pages(bytes / getpagesize());
}

size_t
needed_now(void)
{
	return ((size_t)pages_needed * (size_t)getpagesize());
}

size_t
needed_at_most(void)
{
	return ((size_t)most_pages * (size_t)getpagesize());
}

size_t
needed_islands(void)
{
	size_t islands = 0;

	for (size_t leaf = 0; leaf < leaves_used; leaf++)
		for (size_t i = 0; i < LEAF_PAGES; i++)
			islands += leaves[leaf][i] > TOUCHED &&
			    (i == 0 || leaves[leaf][i - 1] <= TOUCHED);
	return (islands);
}

size_t
needed_overhead(void)
{
	return (leaves_used * (sizeof(leaves[0]) + sizeof(buckets[0])));
}
