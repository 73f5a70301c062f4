/* SPDX-License-Identifier: BSD-2-Clause */

/* From the text of the allocator's message to a finding, with named stacks. */

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "check.h"

/* The allocator keeps phkmalloc's words, which not everyone knows. */
static const struct meaning {
	const char *words;
	enum finding_kind kind;
	const char *name;
} meanings[] = {
	{ "size(): ", BAD_CALL, "a bad pointer" },
	{ "is already free", DOUBLE_FREE, "a double free" },
	{ "freed by two threads", DOUBLE_FREE, "a double free" },
	{ "modified (", INVALID_FREE,
	    "an invalid free, of a pointer into a block" },
	{ "wrong page", INVALID_FREE, "an invalid free" },
	{ "junk pointer", INVALID_FREE, "an invalid free" },
	{ "after free", USE_AFTER_FREE, "a use after free" },
	{ "from a freed block", USE_AFTER_FREE, "a use after free" },
	{ "past the end", OVERRUN, "an overrun" },
	{ "before the start", UNDERRUN, "an underrun" },
	{ "mismatch: ", MISMATCH, "a mismatched free" },
	{ "does not match", MISMATCH, "a mismatched free" },
	{ "recursive call", BAD_CALL, "a bad call" },
	{ "(): error: ", BAD_CALL, "a bad call" },
	{ ": error: ", CRASH, "a crash" },
};

/*
 * The meaning of a message's first line, or NULL for a mere warning.  The line
 * begins with the name of the program, which could be any words.
 */
static const struct meaning *
find_meaning(const char *line, bool *fatal)
{
	const char *start = strstr(line, ": error: ");

	if (!(*fatal = start != NULL) &&
	    (start = strstr(line, ": warning: ")) == NULL)
		return (NULL);
	/* Take in the name of the call, if there is one. */
	if (start > line && start[-1] == ')')
		while (start > line && *start != ' ')
			start--;
	for (size_t i = 0; i < COUNT_OF(meanings); i++)
		if (strstr(start, meanings[i].words) != NULL)
			return (&meanings[i]);
	return (NULL);
}

/* The location that a line gives as "path+0xaddress".  The line is changed. */
static uint32_t
read_location(struct recording *r, char *line, const char *program)
{
	struct elf_facts facts;
	char *plus = strrchr(line, '+');
	const char *path = line;
	uint64_t address;

	if (plus == NULL)
		return (intern_location(r, 0, 0));
	*plus = '\0';
	/* A recording has return addresses, which lie one byte further. */
	address = strtoull(plus + 1, NULL, 16) + 1;
	if (path[0] == '\0')
		return (intern_location(r, 0, address));
	/* After chroot(2) a process no longer knows where its program is. */
	if (strcmp(last_part(path), last_part(program)) == 0 &&
	    access(path, F_OK) != 0)
		path = program;
	/* A test may build one program after another under the same name. */
	if (read_elf(path, &facts) != NULL)
		facts.build_id[0] = '\0';
	return (intern_location(r,
	    intern_object(r, path, facts.build_id, false), address));
}

/* Read the frames at the start of *text, and leave it at what follows them. */
static uint32_t
read_stack(struct recording *r, char **text, const char *program)
{
	uint32_t locations[ALL_FRAMES], stack = 0;
	size_t count = 0, indent = strlen(FRAME_INDENT);
	char *line;

	while (*text != NULL && strncmp(*text, FRAME_INDENT, indent) == 0) {
		line = strsep(text, "\n") + indent;
		if (count < ALL_FRAMES)
			locations[count++] = read_location(r, line, program);
	}
	while (count > 0)
		stack = intern_frame(r, stack, locations[--count]);
	want_names(r, stack, ALL_FRAMES);
	return (stack);
}

/* The text is used up.  Each stack in it follows a line "  TITLE at:". */
struct finding
read_message(struct recording *r, pid_t pid, const char *program, char *text)
{
	struct finding f = { .kind = REMARK, .program = program, .pid = pid };
	const struct meaning *meaning;
	char *line, *title;

	f.message = printable(strsep(&text, "\n"));
	meaning = find_meaning(f.message, &f.fatal);
	while (f.stack_count < MOST_STACKS &&
	    (line = strsep(&text, "\n")) != NULL && line[0] != '\0') {
		title = line + strspn(line, " ");
		snprintf(f.stacks[f.stack_count].title,
		    sizeof(f.stacks[0].title), "%.*s",
		    (int)strspn(title, "abcdefghijklmnopqrstuvwxyz"), title);
		f.stacks[f.stack_count++].stack = read_stack(r, &text, program);
	}
	find_names(r);
	/* Only a fault comes with a stack, whatever its words are. */
	if (meaning != NULL || f.stack_count > 0) {
		f.kind = meaning != NULL ? meaning->kind : BAD_CALL;
		f.headline = xasprintf("process %ld %s %s", (long)pid,
		    f.fatal ? "stopped at" : "goes on after",
		    meaning != NULL ? meaning->name : "a bad call");
	}
	return (f);
}

/*
 * The lines of a stack that are worth showing: the callers of main(), or of
 * Rust's like, are not.  The caller frees the array.
 */
struct shown_frame *
list_frames(const struct recording *r, uint32_t stack, size_t *count)
{
	struct walk walk = walk_start(r, stack, ALL_FRAMES);
	struct shown_frame *frames = NULL;
	const struct source *source;
	const char *function = "";

	for (*count = 0; strcmp(function, "main") != 0 &&
	     (source = walk_next(&walk)) != NULL;) {
		function = source->function != NULL ? source->function : "";
		if (strstr(function, "__rust_begin_short_backtrace") != NULL)
			break;
		frames = grow_array(frames, *count, sizeof(*frames));
		frames[(*count)++] = (struct shown_frame){ source,
			&r->objects[r->locations[r->frames[walk.stack].location]
					.object] };
	}
	return (frames);
}
