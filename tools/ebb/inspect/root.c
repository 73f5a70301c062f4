/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Finding the allocator's root record with no symbols: it lies in initialised
 * data, begins with a known string, and holds its own address.
 */

#include <sys/param.h>

#include <string.h>

#include "target.h"

#define PAGE_MOST ((uint64_t)1 << 20)
#define CANDIDATES_MOST 8

struct search {
	struct target *target;
	struct candidate {
		uint64_t address;
		size_t word_size;
	} found[CANDIDATES_MOST];
	size_t count;
};

/* A record is aligned, so its string never spans two pieces. */
static void
look_for_root(void *context, uint64_t address, const uint8_t *bytes,
    size_t size)
{
	struct search *search = context;
	uint64_t self;

	for (size_t at = 0; at + ROOT_MAGIC_SIZE <= size;
	     at += ROOT_MAGIC_SIZE) {
		if (memcmp(bytes + at, ROOT_MAGIC, ROOT_MAGIC_SIZE) != 0)
			continue;
		for (size_t width = 8; width >= 4; width /= 2) {
			if (search->count == CANDIDATES_MOST ||
			    !target_number(search->target,
				address + at + ROOT_MAGIC_SIZE, width, &self) ||
			    self != address + at)
				continue;
			search->found[search->count++] = (struct candidate){
				self, width
			};
			break;
		}
	}
}

/* FreeBSD copies the last page of a program's data into anonymous memory. */
static struct range
data_within(const struct target *t, size_t i)
{
	const struct mapping *m = &t->mappings[i];
	struct range range = m->range;

	if (!m->writable || m->shared)
		range.end = range.start;
	else if (!m->from_file && (t->pid != 0 || t->file_count > 0))
		range.end = range.start +
		    (t->system != SYSTEM_FREEBSD ?
			    0 :
			    MIN(range.end - range.start, 16 * SMALLEST_PAGE));
	return (range);
}

static bool
read_root(struct target *t, struct candidate candidate, size_t words)
{
	uint8_t bytes[sizeof(t->root)];

	t->word_size = candidate.word_size;
	if (!target_read(t, candidate.address + ROOT_MAGIC_SIZE, bytes,
		words * t->word_size))
		return (false);
	for (size_t i = 0; i < words; i++)
		t->root[i] = decode_word(t, bytes + i * t->word_size);
	return (true);
}

static bool
is_our_version(const struct target *t)
{
	return (t->root[ROOT_VERSION] == ROOT_FORMAT &&
	    t->root[ROOT_LENGTH] == ROOT_WORDS);
}

static bool
has_heap(struct target *t)
{
	uint64_t highest;

	return (target_word(t, t->root[ROOT_HIGHEST_ADDRESS], &highest) &&
	    highest != 0);
}

static bool
no_root(struct target *t)
{
	bool has_shim = false;

	target_resume(t);
	/* A process that is ending loses its memory before it is a zombie. */
	if (!target_survey(t))
		return (false);
	for (size_t i = 0; i < t->file_count; i++)
		has_shim |= strstr(t->files[i].path, "/" SHIM_NAME) != NULL;
	if (t->pid != 0 && t->mapping_count == 0)
		warning("%s has ended, or is part of the kernel", t->name);
	else if (t->cut_short)
		warning("%s is cut short, and lacks the allocator's data",
		    t->name);
	else if (has_shim)
		warning("%s has a version of " SHIM_NAME
			" that is too old to be seen into",
		    t->name);
	else
		warning("%s is not %s ebbmalloc", t->name,
		    t->pid != 0 ? "running on" : "from a program on");
	return (false);
}

static bool
accept_root(struct target *t, struct candidate candidate)
{
	bool whole = read_root(t, candidate, ROOT_LENGTH + 1);
	uint64_t page;

	if (whole && !is_our_version(t)) {
		target_resume(t);
		warning("%s has another version of ebbmalloc (root record "
			"%" PRIu64 ".%" PRIu64 ", not %d.%d); use the ebb that "
			"came with it",
		    t->name, t->root[ROOT_VERSION], t->root[ROOT_LENGTH],
		    ROOT_FORMAT, ROOT_WORDS);
		return (false);
	}
	whole = whole && read_root(t, candidate, ROOT_WORDS);
	page = t->root[ROOT_PAGE_SIZE];
	if (!whole || page > PAGE_MOST || page % SMALLEST_PAGE != 0)
		return (target_damaged(t, "the root record",
		    candidate.address));
	return (true);
}

/* With the shim preloaded over such a libc there are two; one has the heap. */
bool
find_root(struct target *t)
{
	struct search search = { .target = t };
	size_t best = 0;

	for (size_t i = 0; i < t->mapping_count; i++)
		target_scan(t, data_within(t, i), look_for_root, &search);
	if (search.count == 0)
		return (no_root(t));
	for (size_t i = 0; i < search.count; i++) {
		if (!read_root(t, search.found[i], ROOT_WORDS) ||
		    !is_our_version(t))
			best = i;
		else if (has_heap(t))
			return (accept_root(t, search.found[i]));
	}
	return (accept_root(t, search.found[best]));
}
