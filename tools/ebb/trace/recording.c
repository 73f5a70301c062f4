/* SPDX-License-Identifier: BSD-2-Clause */

/* The tables of a recording, in which each thing stands once. */

#include <stdlib.h>
#include <string.h>

#include "recording.h"

/* A copy that cannot command a terminal or break a line. */
char *
printable(const char *text)
{
	char *copy = xstrdup(text);

	for (unsigned char *p = (unsigned char *)copy; *p != '\0'; p++) {
		if (p[0] == 0xc2 && p[1] >= 0x80 && p[1] <= 0x9f)
			p[0] = p[1] = '?'; /* The C1 controls in UTF-8. */
		else if (*p < ' ' || *p == 0x7f)
			*p = '?';
	}
	return (copy);
}

static uint32_t
add_frame(struct recording *r, uint32_t parent, uint32_t location)
{
	uint32_t depth = location == 0 ? 0 : r->frames[parent].depth + 1;

	if (depth > ALL_FRAMES && !r->has_deep_stack) {
		warning("a stack is over %d frames deep; only its innermost %d "
			"are used",
		    ALL_FRAMES, ALL_FRAMES);
		r->has_deep_stack = true;
	}
	r->frames = grow_array(r->frames, r->frame_count, sizeof(*r->frames));
	r->frames[r->frame_count] = (struct frame){
		.parent = parent, .location = location, .depth = depth
	};
	return (r->frame_count++);
}

static uint32_t
add_location(struct recording *r, uint32_t object, uint64_t offset)
{
	r->locations = grow_array(r->locations, r->location_count,
	    sizeof(*r->locations));
	r->locations[r->location_count] = (struct location){ .offset = offset,
		.object = object };
	return (r->location_count++);
}

static uint32_t
add_object(struct recording *r, const char *path, const char *build_id,
    bool from_base)
{
	struct object *object;
	const char *slash = strrchr(path, '/');

	r->objects = grow_array(r->objects, r->object_count,
	    sizeof(*r->objects));
	object = &r->objects[r->object_count];
	*object = (struct object){
		.path = xstrdup(path),
		.name = printable(slash != NULL ? slash + 1 : path),
		.from_base = from_base,
	};
	snprintf(object->build_id, sizeof(object->build_id), "%s", build_id);
	return (r->object_count++);
}

uint32_t
add_process(struct recording *r, uint64_t pid, uint64_t start,
    const char *command)
{
	r->processes = grow_array(r->processes, r->process_count,
	    sizeof(*r->processes));
	r->processes[r->process_count] = (struct process){
		.pid = pid,
		.start = start,
		.command = printable(command),
		.root = add_frame(r, 0, 0),
	};
	return (r->process_count++);
}

uint32_t
intern_object(struct recording *r, const char *path, const char *build_id,
    bool from_base)
{
	struct entry *entry = table_enter(&r->object_index,
	    hash_text(hash_text(from_base, path), build_id));

	if (entry->index == 0)
		entry->index = add_object(r, path, build_id, from_base);
	return (entry->index);
}

/* In object 0, the offset is the address itself. */
uint32_t
intern_location(struct recording *r, uint32_t object, uint64_t offset)
{
	struct entry *entry = table_enter(&r->objects[object].locations,
	    offset);

	if (entry->index == 0)
		entry->index = add_location(r, object, offset);
	return (entry->index);
}

uint32_t
intern_frame(struct recording *r, uint32_t parent, uint32_t location)
{
	struct entry *entry = table_enter(&r->frame_index,
	    (uint64_t)parent << 32 | location);

	if (entry->index == 0)
		entry->index = add_frame(r, parent, location);
	return (entry->index);
}

void
deliver(struct recording *r, const struct event *event)
{
	if (r->only_pid != 0 && r->processes[event->process].pid != r->only_pid)
		return;
	r->pid_seen = true;
	r->observe(r->context, event);
}

void
recording_init(struct recording *r)
{
	*r = (struct recording){ .soundness = WHOLE };
	add_object(r, "", "", false);
	add_location(r, 0, 0);
	add_process(r, 0, 0, "");
}

void
recording_free(struct recording *r)
{
	struct location *location;

	for (uint32_t i = 0; i < r->object_count; i++) {
		free(r->objects[i].path);
		free(r->objects[i].name);
		table_clear(&r->objects[i].locations);
	}
	for (uint32_t i = 0; i < r->location_count; i++) {
		location = &r->locations[i];
		for (size_t j = 0; j < location->source_count; j++) {
			free(location->sources[j].function);
			free(location->sources[j].bare);
			free(location->sources[j].shown);
			free(location->sources[j].place);
		}
		free(location->sources);
		free(location->nearest);
	}
	for (uint32_t i = 0; i < r->process_count; i++)
		free(r->processes[i].command);
	table_clear(&r->object_index);
	table_clear(&r->frame_index);
	free(r->objects);
	free(r->locations);
	free(r->frames);
	free(r->processes);
	free(r->files);
	free(r->wrappers);
	free(r->symbolizer);
}
