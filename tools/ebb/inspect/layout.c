/* SPDX-License-Identifier: BSD-2-Clause */

/* A target's lists: mappings, mapped files and threads. */

#include <sys/param.h>

#include <stdlib.h>
#include <string.h>

#include "target.h"

#define PATH_MOST 4096
#define DELETED " (deleted)"

void
add_mapping(struct target *t, struct mapping mapping)
{
	t->mappings = grow_array(t->mappings, t->mapping_count,
	    sizeof(mapping));
	t->mappings[t->mapping_count++] = mapping;
}

/* The path ends at a NUL, or after so many bytes. */
void
add_file(struct target *t, struct range range, uint64_t offset,
    const char *path, size_t most)
{
	size_t length = strnlen(path, MIN(most, PATH_MOST));
	size_t mark = strlen(DELETED);

	/* The file now at that path may be the same build, and is checked. */
	if (length > mark && memcmp(path + length - mark, DELETED, mark) == 0)
		length -= mark;
	if (length == 0 || range.start >= range.end)
		return;
	t->files = grow_array(t->files, t->file_count, sizeof(*t->files));
	t->files[t->file_count++] = (struct mapped_file){ range, offset,
		xasprintf("%.*s", (int)length, path), 0 };
}

void
add_thread(struct target *t, const void *general, size_t size)
{
	t->threads = grow_array(t->threads, t->thread_count,
	    sizeof(*t->threads));
	t->threads[t->thread_count++] = (struct registers){
		.general = memcpy(xcalloc(size, 1), general, size),
		.general_size = size,
	};
}

/* They are those of the last thread, and replace any it had. */
void
add_vector_registers(struct target *t, const void *vector, size_t size)
{
	struct registers *thread;

	if (t->thread_count == 0)
		return;
	thread = &t->threads[t->thread_count - 1];
	free(thread->vector);
	thread->vector = memcpy(xcalloc(size, 1), vector, size);
	thread->vector_size = size;
}

/* This and the next take any structure that begins with a range. */
int
compare_ranges(const void *left, const void *right)
{
	const struct range *a = left, *b = right;

	return ((a->start > b->start) - (a->start < b->start));
}

/* An index into a sorted array, or the count. */
size_t
first_ending_after(const void *array, size_t count, size_t size,
    uint64_t address)
{
	const struct range *range;
	size_t low = 0, middle;

	while (low < count) {
		middle = low + (count - low) / 2;
		range = (const void *)((const char *)array + middle * size);
		if (range->end > address)
			count = middle;
		else
			low = middle + 1;
	}
	return (low);
}

const struct mapping *
mapping_at(const struct target *t, uint64_t address)
{
	size_t i = first_ending_after(t->mappings, t->mapping_count,
	    sizeof(*t->mappings), address);

	return (i < t->mapping_count && t->mappings[i].range.start <= address ?
		&t->mappings[i] :
		NULL);
}

struct mapped_file *
file_at(const struct target *t, uint64_t address)
{
	size_t i = first_ending_after(t->files, t->file_count,
	    sizeof(*t->files), address);

	return (i < t->file_count && t->files[i].range.start <= address ?
		&t->files[i] :
		NULL);
}

void
layout_sort(struct target *t)
{
	if (t->mapping_count > 0)
		qsort(t->mappings, t->mapping_count, sizeof(*t->mappings),
		    compare_ranges);
	if (t->file_count > 0)
		qsort(t->files, t->file_count, sizeof(*t->files),
		    compare_ranges);
	for (size_t i = 0; i < t->mapping_count; i++)
		if (file_at(t, t->mappings[i].range.start) != NULL)
			t->mappings[i].from_file = true;
}

void
forget_mappings(struct target *t)
{
	while (t->file_count > 0)
		free(t->files[--t->file_count].path);
	free(t->files);
	free(t->mappings);
	t->files = NULL;
	t->mappings = NULL;
	t->mapping_count = 0;
}

void
forget_threads(struct target *t)
{
	while (t->thread_count > 0) {
		free(t->threads[--t->thread_count].general);
		free(t->threads[t->thread_count].vector);
	}
	free(t->threads);
	t->threads = NULL;
}
