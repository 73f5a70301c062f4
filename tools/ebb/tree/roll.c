/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The roll of a tree: each program of which ebb still expects to hear. Whatever
 * is on it at the end is a gap in what ebb saw, and is named to the user.
 *
 * In an entry of the roll, the key is the ticket, the index is the program's
 * place in the names, the size is the pid, and the count is an enum cause: what
 * will be said of the program if nothing more is heard.
 */

#include <stdlib.h>

#include "tree.h"

#define FIRST_TICKET 1 /* It announces the command. */

/*
 * These go on from enum obstacle, where NO_OBSTACLE is for one that is silent.
 */
enum cause {
	HAS_OWN_MALLOC = OBSTACLES,
	DID_NOT_EXIT,
	WAS_NOT_SEARCHED,
	STILL_RUNS,
	LETTERS_DROPPED
};

static const char *
describe_cause(unsigned cause)
{
	switch (cause) {
	case NO_OBSTACLE:
		return (
		    "was killed as it started, or did not load ebb's library");
	case HAS_OWN_MALLOC:
		return ("has a malloc of its own");
	case DID_NOT_EXIT:
		return ("was killed before the search for lost blocks");
	case WAS_NOT_SEARCHED:
		return ("could not be searched for lost blocks");
	case STILL_RUNS:
		return ("is still running");
	case LETTERS_DROPPED:
		return ("has a descendant that lost touch with ebb");
	default:
		return (describe_obstacle((enum obstacle)cause));
	}
}

/* The place of a program in the names, where each is stored once. */
static uint32_t
intern_program(struct follower *f, const char *path)
{
	struct entry *entry = table_enter(&f->programs, hash_text(0, path));
	size_t place = f->programs.count - 1;

	if (entry->index == 0) {
		f->names = grow_array(f->names, place, sizeof(*f->names));
		f->names[place] = printable(path);
		entry->index = (uint32_t)place + 1;
	}
	return (entry->index - 1);
}

static void
add_gap(struct follower *f, uint32_t program, unsigned cause)
{
	table_enter(&f->gaps, (uint64_t)program << 32 | cause);
}

static void
enrol(struct follower *f, uint32_t ticket, const struct letter *letter,
    unsigned cause)
{
	uint32_t program = intern_program(f, letter->program);
	struct entry *entry = table_enter(&f->roll, ticket);

	entry->index = program;
	entry->size = (uint64_t)letter->head.pid;
	entry->count = cause;
}

/* Take a program off the roll.  Returns whether it was there. */
static bool
strike(struct follower *f, uint32_t ticket)
{
	struct entry *entry = table_find(&f->roll, ticket);

	if (entry != NULL)
		table_remove(&f->roll, entry);
	return (entry != NULL);
}

static void
read_announcement(struct follower *f, const struct letter *letter)
{
	const struct letter_head *head = &letter->head;
	const struct entry *previous = table_find(&f->roll, head->previous);

	/*
	 * NetBSD's execvp() calls execve(), and then both announce the program.
	 */
	if (previous != NULL && previous->count == NO_OBSTACLE &&
	    previous->size == (uint64_t)head->pid)
		strike(f, head->previous);
	/* What a program holds when exec replaces it is not lost. */
	strike(f, head->other);
	if (head->ticket != 0 && head->obstacle < OBSTACLES)
		enrol(f, head->ticket, letter, head->obstacle);
}

static void
read_start(struct follower *f, const struct letter *letter)
{
	const struct letter_head *head = &letter->head;
	const struct entry *announced = table_find(&f->roll, head->other);

	/* A static program hands its own ticket on to its children. */
	if (announced != NULL && announced->count == NO_OBSTACLE)
		strike(f, head->other);
	if (head->ticket == 0)
		return;
	if (head->own_malloc) {
		add_gap(f, intern_program(f, letter->program), HAS_OWN_MALLOC);
		return;
	}
	f->tree->programs += !head->forked;
	if (f->tree->on_exit != NULL)
		enrol(f, head->ticket, letter, DID_NOT_EXIT);
}

/* Stop a process that waits at its exit, and have it searched. */
static void
read_exit(struct follower *f, const struct letter *letter)
{
	const struct letter_head *head = &letter->head;
	uint32_t program = intern_program(f, letter->program);
	struct process_facts facts;
	struct identity identity;
	struct target t;
	bool searched;

	searched = open_process(&t, head->pid) &&
	    target_read(&t, head->identity, &identity, sizeof(identity)) &&
	    identity.secret == f->link.plan->secret &&
	    identity.ticket == head->ticket && target_stop(&t);
	t.forked = head->forked;
	searched = searched &&
	    f->tree->on_exit(f->tree->context, &t, f->names[program]);
	target_close(&t);
	/* It may have been killed while it waited. */
	if (!searched)
		add_gap(f, program,
		    read_process_facts(head->pid, &facts) ? WAS_NOT_SEARCHED :
							    DID_NOT_EXIT);
}

/*
 * Search a static command, which the allocator itself has stopped at its exit.
 */
void
search_stopped(struct follower *f, pid_t pid)
{
	const struct entry *entry;
	struct target t;

	(void)read_mail(f);
	if ((entry = table_find(&f->roll, FIRST_TICKET)) == NULL)
		return;
	if (open_process(&t, pid) && target_stop(&t) &&
	    f->tree->on_exit(f->tree->context, &t, f->names[entry->index]))
		strike(f, FIRST_TICKET);
	target_close(&t);
}

/* text is that of a report, and may be changed. */
void
read_letter(struct follower *f, const struct letter *letter, char *text)
{
	const struct letter_head *head = &letter->head;
	const struct tree *tree = f->tree;
	uint32_t program;

	switch (head->kind) {
	case LETTER_ANNOUNCE:
		read_announcement(f, letter);
		break;
	case LETTER_CANCEL:
		strike(f, head->ticket);
		break;
	case LETTER_START:
		read_start(f, letter);
		break;
	case LETTER_REPORT:
		program = intern_program(f, letter->program);
		if (tree->on_report != NULL &&
		    tree->on_report(tree->context, head->pid, f->names[program],
			text))
			strike(f, head->ticket);
		break;
	case LETTER_EXIT:
		strike(f, head->ticket);
		if (tree->on_exit != NULL)
			read_exit(f, letter);
		break;
	default:
		break;
	}
}

/* Note a process for which ebb waits no longer. */
static void
note_survivor(struct follower *f, pid_t pid)
{
	struct process_facts facts;

	if (read_process_facts(pid, &facts) &&
	    !is_left_out(f->link.plan, facts.name))
		add_gap(f, intern_program(f, facts.name), STILL_RUNS);
}

static int
compare_keys(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return ((a->key > b->key) - (a->key < b->key));
}

/* Report the gaps, in the order in which their programs were first met. */
static void
report_gaps(struct follower *f)
{
	const struct entry *entry = f->gaps.entries;
	unsigned cause;

	if (f->tree->on_gap == NULL || f->gaps.count == 0)
		return;
	qsort(f->gaps.entries, f->gaps.slots, sizeof(*entry), compare_keys);
	for (; entry < f->gaps.entries + f->gaps.slots; entry++) {
		cause = (uint32_t)entry->key;
		if (entry->used)
			f->tree->on_gap(f->tree->context,
			    &(struct gap){ f->names[entry->key >> 32],
				describe_cause(cause),
				cause != NO_OBSTACLE && cause != DID_NOT_EXIT,
				cause == STILL_RUNS });
	}
}

void
close_roll(struct follower *f)
{
	struct pids survivors = { 0 };
	const struct entry *entry;

	if (f->has_survivors)
		survivors = list_survivors();
	for (size_t i = 0; i < f->roll.slots; i++) {
		entry = &f->roll.entries[i];
		/* Of a process that still runs, it is too early to say. */
		if (entry->used &&
		    (entry->count == NO_OBSTACLE ?
			    !f->has_survivors :
			    entry->count != DID_NOT_EXIT ||
				table_find(&survivors.index, entry->size) ==
				    NULL))
			add_gap(f, entry->index, entry->count);
	}
	for (size_t i = 0; i < survivors.count; i++)
		note_survivor(f, survivors.at[i]);
	if (atomic_load(&f->link.mailbox->dropped) != 0)
		add_gap(f, intern_program(f, f->tree->command[0]),
		    LETTERS_DROPPED);
	report_gaps(f);
	for (size_t i = 0; i < f->programs.count; i++)
		free(f->names[i]);
	free(f->names);
	pids_free(&survivors);
	table_clear(&f->programs);
	table_clear(&f->roll);
	table_clear(&f->gaps);
}
