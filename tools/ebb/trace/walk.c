/* SPDX-License-Identifier: BSD-2-Clause */

/* A stack that has been named, from the code that is to blame outwards. */

#include <stdlib.h>

#include "recording.h"

/* The next source, or NULL.  Those inlined in a frame count as one frame. */
const struct source *
walk_next(struct walk *walk)
{
	const struct recording *r = walk->recording;
	const struct location *location;

	for (; walk->depth > 0 && r->frames[walk->stack].location != 0;
	     walk->depth--, walk->stack = r->frames[walk->stack].parent) {
		location = &r->locations[r->frames[walk->stack].location];
		if (walk->next < location->source_count)
			return (&location->sources[walk->next++]);
		walk->next = 0;
	}
	return (NULL);
}

static bool
stands_at_wrapper(const struct walk *walk)
{
	const struct recording *r = walk->recording;
	const struct location *location =
	    &r->locations[r->frames[walk->stack].location];
	struct source *source = &location->sources[walk->next - 1];

	if (!source->judged)
		source->wraps = is_wrapper(r, r->objects[location->object].name,
		    source);
	source->judged = true;
	return (source->wraps);
}

/* Start past the wrappers, unless the stack has nothing else. */
struct walk
walk_start(const struct recording *r, uint32_t stack, uint32_t depth)
{
	struct walk ahead = { r, stack, ALL_FRAMES, 0 };

	if (r->usual_wrappers || r->wrapper_count > 0)
		while (walk_next(&ahead) != NULL)
			if (!stands_at_wrapper(&ahead))
				return ((struct walk){
				    r, ahead.stack, depth, ahead.next - 1 });
	return ((struct walk){ r, stack, depth, 0 });
}

/* The caller frees it. */
char *
describe_source(const struct source *source)
{
	if (source->function == NULL)
		return (xstrdup(source->place));
	return (xasprintf("%s %s %s", source->shown,
	    source->has_line ? "at" : "in", source->place));
}

/* A line for each source.  The first has a prefix of its own. */
void
write_stack(FILE *out, const struct recording *r, uint32_t stack,
    uint32_t depth, const char *first, const char *rest)
{
	struct walk walk = walk_start(r, stack, depth);
	const struct source *source;
	char *text;

	if (r->frames[stack].location == 0)
		fprintf(out, "%s(no stack was recorded)\n", first);
	for (; (source = walk_next(&walk)) != NULL; first = rest) {
		text = describe_source(source);
		fprintf(out, "%s%s\n", first, text);
		free(text);
	}
}
