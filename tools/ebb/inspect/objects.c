/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * From a target's return addresses to programs and libraries, for their names.
 */

#include <sys/param.h>

#include <stdlib.h>
#include <string.h>

#include "../elf/elf_file.h"
#include "target.h"

#define PATH_MOST 1024
#define OBJECTS_MOST 4096
#define SEGMENTS_MOST 16 /* Mappings of one object. */
#define TAGS_MOST 256

/* Where the program keeps the run-time linker's struct r_debug, or 0. */
static uint64_t
find_debug(struct target *t, const char *path, uint64_t base)
{
	struct elf_facts facts;
	uint64_t at, tag, value;

	if (read_elf(path, &facts) != NULL || facts.dynamic == 0)
		return (0);
	at = base - facts.base + facts.dynamic;
	for (int i = 0; i < TAGS_MOST && target_word(t, at, &tag) &&
	     tag != DT_NULL && target_word(t, at + t->word_size, &value);
	     i++, at += 2 * t->word_size)
		if (tag == DT_DEBUG)
			return (value);
	return (0);
}

/* An object's code ends with the first executable mapping from its base on. */
static void
add_object_at(struct target *t, uint64_t base, const char *path)
{
	size_t i = first_ending_after(t->mappings, t->mapping_count,
	    sizeof(*t->mappings), base);

	for (int tries = SEGMENTS_MOST; i < t->mapping_count && tries > 0;
	     i++, tries--) {
		if (t->mappings[i].executable) {
			add_file(t,
			    (struct range){ base, t->mappings[i].range.end }, 0,
			    path, PATH_MOST);
			return;
		}
	}
}

/* A NetBSD core names no files, so ask the run-time linker's list. */
static void
read_link_map(struct target *t, const struct recording *r)
{
	uint64_t base, entry, name, word = t->word_size;
	char *path = target_text(t, t->program_path, PATH_MOST);
	char *file = xasprintf("%s%s", r->root != NULL ? r->root : "", path);

	t->program_path = 0;
	base = t->program_headers - t->program_headers % SMALLEST_PAGE;
	add_object_at(t, base, path);
	free(path);
	(void)target_word(t, find_debug(t, file, base) + word, &entry);
	free(file);
	/* The first is the program. */
	for (int i = 0;
	     i < OBJECTS_MOST && target_word(t, entry + 3 * word, &entry) &&
	     target_word(t, entry, &base) &&
	     target_word(t, entry + word, &name);
	     i++) {
		path = target_text(t, name, PATH_MOST);
		add_object_at(t, base, path);
		free(path);
	}
	layout_sort(t);
}

/* The mapping of the same file's start, which lies shortly before. */
static struct mapped_file *
first_mapping(const struct target *t, struct mapped_file *file)
{
	struct mapped_file *first = NULL;

	for (size_t back = 0;
	     back <= MIN((size_t)(file - t->files), SEGMENTS_MOST) &&
	     strcmp((file - back)->path, file->path) == 0;
	     back++)
		if ((file - back)->offset == 0)
			first = file - back;
	return (first);
}

/* The build id, if the headers can be read, tells that the file is the same. */
static uint32_t
object_of(struct target *t, struct recording *r, const struct mapped_file *file)
{
	uint64_t head[SMALLEST_PAGE / sizeof(uint64_t)];
	struct elf_facts facts;

	if (!target_read(t, file->range.start, head, sizeof(head)) ||
	    !read_elf_head(head, sizeof(head), &facts))
		facts.build_id[0] = '\0';
	return (intern_object(r, file->path, facts.build_id, true));
}

/* The addresses are innermost first.  Use one recording for a target. */
uint32_t
target_stack(struct target *t, struct recording *r, const uint64_t *addresses,
    size_t count)
{
	struct mapped_file *file;
	uint64_t address;
	uint32_t stack = t->root_frame;

	if (t->program_path != 0)
		read_link_map(t, r);
	while (count > 0) {
		address = addresses[--count];
		if ((file = file_at(t, address - 1)) != NULL)
			file = first_mapping(t, file);
		if (file != NULL && file->object == 0)
			file->object = object_of(t, r, file);
		stack = intern_frame(r, stack,
		    file == NULL ? intern_location(r, 0, address) :
				   intern_location(r, file->object,
				       address - file->range.start));
	}
	return (stack);
}
