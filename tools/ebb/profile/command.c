/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * ebb profile with a command.  It writes a trace of its samples alone, which
 * takes in its descendants and outlasts any death.  That is then condensed.
 */

#include <sys/wait.h>

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "../trace/record.h"

static uint64_t
find_survivor(const struct recording *r)
{
	for (uint32_t i = 1; i < r->process_count; i++)
		if (r->processes[i].pid != 0 &&
		    (kill((pid_t)r->processes[i].pid, 0) == 0 ||
			errno == EPERM))
			return (r->processes[i].pid);
	return (0);
}

/*
 * Where it would lose something, the trace is left: it reads the same.  So is
 * the file of a descendant that begins only now.
 */
static void
condense(const char *path, const struct profile_request *request,
    bool time_is_up)
{
	struct heap heap;
	uint64_t survivor;
	char **children = list_children(path);

	heap_init(&heap);
	heap.keeps_history = true;
	if (time_is_up)
		heap.until = request->duration;
	read_file(&heap.recording, path);
	for (char **name = children; *name != NULL; name++)
		read_file(&heap.recording, *name);
	heap_settle(&heap);
	if (!time_is_up && (survivor = find_survivor(&heap.recording)) != 0) {
		warning("process %" PRIu64 " is still running, and goes on "
			"adding to %s",
		    survivor, request->path);
	} else if (heap.recording.soundness == WHOLE) {
		save_profile(&heap, path);
		for (char **name = children; *name != NULL; name++)
			unlink(*name);
		remark_on_few_samples(&heap, request->shift, false);
	}
	heap_free(&heap);
	free_list(children);
}

int
profile_command_line(const struct profile_request *request, char **argv)
{
	struct tree tree;
	char *options, *path;

	if (request->duration == 0)
		usage_error("-t 0 leaves a command no time to run");
	tree_init(&tree);
	tree.command = argv;
	tree.duration = request->duration;
	tree.options = options = xasprintf(
	    "prof:true,prof_active:true,prof_utrace:true,lg_prof_sample:%u",
	    request->shift);
	path = record_tree(&tree, request->path);
	if (access(path, F_OK) == 0)
		condense(path, request, tree.time_was_up);
	else
		warning(
		    "the command left no profile: it never called ebbmalloc");
	free(options);
	free(path);
	if (tree.time_was_up && WIFSIGNALED(tree.status) &&
	    WTERMSIG(tree.status) == SIGTERM)
		return (0);
	return (end_like_command(&tree));
}
