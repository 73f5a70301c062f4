/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Names for return addresses.  Those that will be shown are collected first,
 * so that the system's addr2line(1) runs once for each object.
 */

#include <sys/wait.h>

#include <errno.h>
#include <inttypes.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../trace/recording.h"

extern char **environ;

void
want_names(struct recording *r, uint32_t stack, uint32_t depth)
{
	struct location *location;
	struct object *object;
	/* There is no telling how many frames are wrappers. */
	bool all = depth == ALL_FRAMES || r->usual_wrappers ||
	    r->wrapper_count > 0;

	for (; r->frames[stack].location != 0 && !r->frames[stack].wanted &&
	     (all || depth-- > 0);
	     stack = r->frames[stack].parent) {
		r->frames[stack].wanted = all;
		location = &r->locations[r->frames[stack].location];
		if (location->wanted)
			continue;
		object = &r->objects[location->object];
		location->wanted = true;
		location->next_wanted = object->first_wanted;
		object->first_wanted = r->frames[stack].location;
	}
}

/* Either string may be NULL. */
static void
add_source(const struct recording *r, struct location *location,
    const char *function, const char *line)
{
	const char *object = r->objects[location->object].name;
	struct source source = { .has_line = line != NULL };

	if (function != NULL)
		name_source(&source, function, r->long_names);
	source.place = line != NULL ?
	    printable(line) :
	    xasprintf("%s%s0x%" PRIx64, object, object[0] != '\0' ? "+" : "",
		location->offset);
	shorten_path(source.place);
	source.identity = hash_text(hash_text(0, object), source.place);
	if (function != NULL)
		source.identity = hash_text(source.identity, source.function);
	location->sources = grow_array(location->sources,
	    location->source_count, sizeof(source));
	location->sources[location->source_count++] = source;
}

/* "file:line" without any remark after it, or NULL if there is no line. */
static char *
clean_line(char *text)
{
	char *p;

	if ((p = strstr(text, " (discriminator ")) != NULL)
		*p = '\0';
	p = strrchr(text, ':');
	return (p != NULL && p[1] >= '1' && p[1] <= '9' ? text : NULL);
}

static bool
next_line(FILE *stream, char **line, size_t *size)
{
	if (getline(line, size, stream) < 0)
		return (false);
	(*line)[strcspn(*line, "\n")] = '\0';
	return (true);
}

/* Each answer is its address, then a function and a line for each level. */
static void
read_answers(struct recording *r, const struct object *object, FILE *answers)
{
	char *function = NULL, *line = NULL;
	size_t function_size = 0, line_size = 0;
	uint32_t current = 0, next = object->first_wanted;

	while (next_line(answers, &function, &function_size)) {
		if (strncmp(function, "0x", 2) == 0) {
			current = next;
			next = r->locations[current].next_wanted;
		} else if (current != 0 &&
		    next_line(answers, &line, &line_size)) {
			add_source(r, &r->locations[current],
			    strcmp(function, "??") == 0 ? NULL : function,
			    clean_line(line));
		}
	}
	free(function);
	free(line);
}

/* Returns NULL, or what went wrong. */
static const char *
run_symbolizer(char *program, char *path, FILE *questions, FILE *answers)
{
	char flags[][3] = { "-a", "-f", "-i", "-C", "-e" };
	char *argv[] = { program, flags[0], flags[1], flags[2], flags[3],
		flags[4], path, NULL };
	posix_spawn_file_actions_t actions;
	pid_t pid;
	int error, status;

	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, fileno(questions),
	    STDIN_FILENO);
	posix_spawn_file_actions_adddup2(&actions, fileno(answers),
	    STDOUT_FILENO);
	error = posix_spawn(&pid, program, &actions, NULL, argv, environ);
	posix_spawn_file_actions_destroy(&actions);
	if (error != 0)
		return (strerror(error));
	if (waitpid(pid, &status, 0) == pid && status != 0)
		return ("it failed");
	return (NULL);
}

static void
ask_symbolizer(struct recording *r, const struct object *object, char *path,
    uint64_t base)
{
	FILE *answers = tmpfile(), *questions = tmpfile();
	const char *trouble;

	if (answers == NULL || questions == NULL)
		fatal_errno("cannot make a temporary file");
	/* The byte before a return address belongs to the call. */
	for (uint32_t i = object->first_wanted; i != 0;
	     i = r->locations[i].next_wanted)
		fprintf(questions, "0x%" PRIx64 "\n",
		    base + r->locations[i].offset - 1);
	if (fseek(questions, 0, SEEK_SET) != 0)
		fatal_errno("cannot write a temporary file");
	if ((trouble = run_symbolizer(r->symbolizer, path, questions,
		 answers)) != NULL)
		warning("no names for %s from %s: %s", object->name,
		    r->symbolizer, trouble);
	rewind(answers);
	read_answers(r, object, answers);
	fclose(questions);
	fclose(answers);
}

/* LLVM's is preferred: GNU's misnames the functions that strip removed. */
static bool
have_symbolizer(struct recording *r)
{
	const char *chosen = getenv("ADDR2LINE");
	char *path;

	if (r->symbolizer_sought)
		return (r->symbolizer != NULL);
	if (chosen != NULL && chosen[0] != '\0')
		path = find_program(chosen);
	else if ((path = find_program("llvm-addr2line")) == NULL)
		path = find_program(chosen = "addr2line");
	if (path == NULL)
		warning("%s is not on the PATH, so there are no names or lines",
		    chosen);
	r->symbolizer_sought = true;
	r->symbolizer = path;
	return (path != NULL);
}

/* Returns NULL, or why this file cannot name the object's addresses. */
static const char *
try_file(const struct object *object, const char *path, struct elf_facts *facts)
{
	const char *trouble = read_elf(path, facts);

	if (trouble == NULL && object->build_id[0] != '\0' &&
	    strcmp(object->build_id, facts->build_id) != 0)
		trouble = "it has changed since it was traced";
	return (trouble);
}

/*
 * Under a root, a file may lie at its own path or at the top.  Failing that,
 * this machine may have it.  Returns its path, or says what is wrong.
 */
static char *
object_file(const struct recording *r, const struct object *object,
    struct elf_facts *facts)
{
	const char *slash = strrchr(object->path, '/'), *trouble = NULL;
	char *found = NULL, *paths[3], *shown;
	size_t blamed = 0, count = 0;

	if (r->root != NULL)
		paths[count++] = xasprintf("%s/%s", r->root,
		    object->path + (object->path[0] == '/'));
	if (r->root != NULL && slash != NULL)
		paths[count++] = xasprintf("%s%s", r->root, slash);
	paths[count++] = xstrdup(object->path);
	for (size_t i = 0; i < count && found == NULL; i++) {
		if (try_file(object, paths[i], facts) == NULL)
			found = xstrdup(paths[blamed = i]);
		else if (access(paths[blamed], F_OK) != 0 &&
		    access(paths[i], F_OK) == 0)
			blamed = i;
	}
	shown = printable(paths[blamed]);
	if (found == NULL &&
	    (trouble = try_file(object, paths[blamed], facts)) != NULL)
		warning("no lines from %s: %s", shown, trouble);
	else if (blamed > 0 && blamed == count - 1 &&
	    object->build_id[0] == '\0')
		warning("%s is not under %s; this machine's may differ", shown,
		    r->root);
	free(shown);
	while (count > 0)
		free(paths[--count]);
	return (found);
}

static void
name_object(struct recording *r, struct object *object)
{
	struct elf_facts facts;
	char *path = object_file(r, object, &facts);

	if (path == NULL) {
		object->useless = true;
	} else if (have_symbolizer(r)) {
		progress("naming addresses in %s", object->name);
		ask_symbolizer(r, object, path,
		    object->from_base ? facts.base : 0);
	}
	free(path);
}

/* Give every wanted location at least one source. */
void
find_names(struct recording *r)
{
	struct location *location;
	struct object *object;
	char *guess;

	for (uint32_t i = 0; i < r->object_count; i++) {
		object = &r->objects[i];
		if (object->first_wanted != 0 && i != 0 && !object->useless)
			name_object(r, object);
		for (; object->first_wanted != 0;
		     object->first_wanted = location->next_wanted) {
			location = &r->locations[object->first_wanted];
			if (location->source_count > 0)
				continue;
			guess = location->nearest == NULL ?
			    NULL :
			    xasprintf("near %s", location->nearest);
			add_source(r, location, guess, NULL);
			free(guess);
		}
	}
	progress_done();
}
