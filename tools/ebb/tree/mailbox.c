/* SPDX-License-Identifier: BSD-2-Clause */

/* ebb's end of the plan and the mailbox; see lib/check/protocol.h. */

#include <sys/mman.h>
#include <sys/stat.h>

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tree.h"

static struct plan plan;
static char *directory, *plan_path;
static pid_t creator; /* Its children leave the files alone. */

static void
remove_files(void)
{
	if (getpid() != creator)
		return;
	unlink(plan.mailbox);
	if (plan_path != NULL)
		unlink(plan_path);
	rmdir(directory);
	creator = 0;
}

/* Copy text into a member of the plan, which has so much room. */
static void
copy_into_plan(char *member, size_t room, const char *text)
{
	if (strlen(text) >= room)
		fatal("\"%.40s...\" is longer than %zu bytes", text, room - 1);
	memcpy(member, text, strlen(text) + 1);
}

/* Add a string NAME=value to the plan, and free it. */
static void
plan_variable(char *text, bool is_list)
{
	struct plan_variable *variable = plan.variables;

	while (variable->text[0] != '\0')
		variable++;
	copy_into_plan(variable->text, sizeof(variable->text), text);
	variable->is_list = is_list;
	free(text);
}

/* Our library comes first, since it stands in front of the shim as well. */
static void
plan_libraries(const struct tree *tree)
{
	char *shim = find_shim(), *search;
	char *library = xasprintf("%.*s%s",
	    (int)(strrchr(shim, '/') + 1 - shim), shim,
	    tree->on_report != NULL ? CHECK_LIBRARY : FOLLOW_LIBRARY);
	const char *names[2];

	if (access(library, R_OK) != 0)
		fatal_errno("cannot read %s", library);
	copy_into_plan(plan.library, sizeof(plan.library), library);
	plan.machine = machine_of(library);
	names[1] = preload_name(shim, &search);
	free(search);
	names[0] = preload_name(library, &search);
	plan_variable(tree->without_shim ?
		xasprintf("LD_PRELOAD=%s", names[0]) :
		xasprintf("LD_PRELOAD=%s:%s", names[0], names[1]),
	    true);
	if (search != NULL)
		plan_variable(xasprintf("LD_LIBRARY_PATH=%s", search), true);
	free(search);
	free(library);
	free(shim);
}

static void
make_plan(const struct tree *tree)
{
	size_t used = 0;

	plan.reader = getpid();
	plan.searches = tree->on_exit != NULL;
	plan.probes_malloc = !tree->records;
	plan.goes_on = tree->goes_on;
	plan_libraries(tree);
	plan_variable(xasprintf(OPTIONS_VARIABLE "=%s", tree->options), false);
	if (tree->variable != NULL)
		plan_variable(xstrdup(tree->variable), false);
	for (size_t i = 0; i < tree->left_out_count; i++) {
		if (used + strlen(tree->left_out[i]) + 2 >
		    sizeof(plan.patterns))
			usage_error("the patterns of -x take over %zu bytes",
			    sizeof(plan.patterns));
		used = (size_t)(stpcpy(plan.patterns + used,
				    tree->left_out[i]) +
		    1 - plan.patterns);
	}
}

/* Every byte is written, so that no process meets a full disk in a mapping. */
static void
fill_file(int fd, const char *path, const void *bytes, size_t size, mode_t mode)
{
	void (*on_limit)(int) = signal(SIGXFSZ, SIG_IGN);
	ssize_t done = 0;

	if (fd < 0 || fchmod(fd, mode) != 0)
		fatal_errno("cannot create %s", path);
	for (size_t at = 0; at < size; at += (size_t)done)
		if ((done = write(fd, (const char *)bytes + at, size - at)) < 0)
			fatal_errno("cannot write %s", path);
	signal(SIGXFSZ, on_limit);
}

/*
 * A process that has changed its user must be able to open both files.  Other
 * users cannot: the names are random, and only we can list the directory.
 */
struct tree_link
open_mailbox(const struct tree *tree)
{
	struct flock lock = { .l_type = F_WRLCK, .l_whence = SEEK_SET };
	const char *parent = getenv("TMPDIR");
	size_t size = tree->on_report != NULL ? sizeof(struct mailbox) :
						offsetof(struct mailbox, texts);
	char *path;
	void *box;
	int fd;

	make_plan(tree);
	directory = xasprintf("%s/ebb.XXXXXX",
	    parent != NULL && parent[0] == '/' ? parent : "/tmp");
	if (mkdtemp(directory) == NULL || chmod(directory, 0711) != 0)
		fatal_errno("cannot create %s", directory);
	creator = getpid();
	atexit(remove_files);

	path = xasprintf("%s/XXXXXX", directory);
	copy_into_plan(plan.mailbox, PATH_MAX - strlen(PLAN_SUFFIX), path);
	free(path);
	box = xcalloc(1, size);
	fd = mkostemp(plan.mailbox, O_CLOEXEC);
	fill_file(fd, plan.mailbox, box, size, 0666);
	free(box);
	/* The descriptor stays open, since the lock shows that we are alive. */
	if (fcntl(fd, F_SETLK, &lock) != 0 ||
	    (box = mmap(NULL, sizeof(struct mailbox), PROT_READ | PROT_WRITE,
		 MAP_SHARED, fd, 0)) == MAP_FAILED)
		fatal_errno("cannot lock and map %s", plan.mailbox);

	plan.secret = (uint32_t)hash_text(0, plan.mailbox);
	plan_path = xasprintf("%s" PLAN_SUFFIX, plan.mailbox);
	fd = open(plan_path, O_WRONLY | O_CREAT | O_EXCL, 0600);
	fill_file(fd, plan_path, &plan, sizeof(plan), 0444);
	close(fd);
	return ((struct tree_link){ &plan, box });
}

/*
 * The slot of the earliest letter whose sequence is at most newest, or -1.  Any
 * letter that had to come before such a one was complete when newest was read.
 */
static int
earliest_slot(struct mailbox *box, uint32_t newest)
{
	int32_t age, oldest = -1, state;
	int found = -1;

	for (int i = 0; i < MAILBOX_SLOTS; i++) {
		state = atomic_load(&box->slots[i].state);
		age = (int32_t)(newest - atomic_load(&box->slots[i].sequence));
		if (state == SLOT_IS_FULL && age > oldest) {
			oldest = age;
			found = i;
		}
		/* A writer may have been killed. */
		if (state > 0 && kill(state, 0) != 0 && errno == ESRCH)
			atomic_compare_exchange_strong(&box->slots[i].state,
			    &state, SLOT_IS_FREE);
	}
	return (found);
}

/* Deal with the letters that have come.  Returns whether there were any. */
bool
read_mail(struct follower *f)
{
	static struct letter letter;
	static char text[LETTER_TEXT_SIZE];
	struct mailbox *box = f->link.mailbox;
	const struct letter *shared;
	uint32_t newest = atomic_load(&box->counter);
	int count, slot;

	for (count = 0;
	     count < MAILBOX_SLOTS && (slot = earliest_slot(box, newest)) >= 0;
	     count++) {
		/* A faulty program may write anything here, at any time. */
		shared = &box->letters[slot];
		letter.head = shared->head;
		append_text(letter.program,
		    letter.program + LETTER_PROGRAM_SIZE - 1, shared->program);
		if (letter.head.kind == LETTER_REPORT &&
		    f->tree->on_report != NULL)
			append_text(text, text + sizeof(text) - 1,
			    box->texts[slot]);
		read_letter(f, &letter, text);
		atomic_store(&box->slots[slot].state, SLOT_IS_FREE);
	}
	return (count > 0);
}

void
close_mailbox(struct tree_link *link)
{
	atomic_store(&link->mailbox->closed, true);
	remove_files();
}
