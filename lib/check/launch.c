/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * Announce a program to ebb, and start it with the plan's variables put back
 * into whatever environment its parent chose for it.
 */

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launch.h"

#define TICKET_DIGITS 10

/* Whether two strings of the form NAME or NAME=value have the same name. */
static bool
same_name(const char *one, const char *other)
{
	size_t length = strcspn(one, "=");

	return (strncmp(one, other, length) == 0 &&
	    (other[length] == '=' || other[length] == '\0'));
}

/* The string NAME=value with this name, or NULL.  The name may have a value. */
char *
find_variable(char *const *environment, const char *name)
{
	for (; environment != NULL && *environment != NULL; environment++)
		if (same_name(name, *environment) &&
		    strchr(*environment, '=') != NULL)
			return (*environment);
	return (NULL);
}

/* Whether a string of an environment, which may be NULL, needs no repair. */
static bool
satisfies(const char *present, const struct plan_variable *wanted)
{
	size_t length = strlen(wanted->text);

	return (present != NULL &&
	    strncmp(present, wanted->text, length) == 0 &&
	    (present[length] == '\0' ||
		(wanted->is_list && present[length] == ':')));
}

static bool
is_intact(const struct plan *plan, char *const *environment)
{
	const struct plan_variable *wanted = plan->variables;

	for (; wanted < plan->variables + PLAN_VARIABLES; wanted++)
		if (wanted->text[0] != '\0' &&
		    !satisfies(find_variable(environment, wanted->text),
			wanted))
			return (false);
	return (find_variable(environment, TREE_VARIABLE) != NULL);
}

/* Whether the plan decides the value of the variable in this string. */
static bool
is_planned(const struct plan *plan, const char *string)
{
	for (int i = 0; i < PLAN_VARIABLES; i++)
		if (plan->variables[i].text[0] != '\0' &&
		    same_name(plan->variables[i].text, string))
			return (true);
	return (same_name(TREE_VARIABLE, string));
}

/* Write one of the plan's variables at "at", and return the end of it. */
static char *
put_variable(char *at, const char *end, const struct plan_variable *wanted,
    const char *present)
{
	if (satisfies(present, wanted))
		return (append_text(at, end, present));
	at = append_text(at, end, wanted->text);
	if (wanted->is_list && present != NULL &&
	    (present = strchr(present, '=') + 1)[0] != '\0')
		at = append_text(append_text(at, end, ":"), end, present);
	return (at);
}

static void
put_ticket(char *at, const char *end, uint32_t ticket, const char *mailbox)
{
	at = append_text(at, end, TREE_VARIABLE "=");
	for (int i = TICKET_DIGITS; i-- > 0; ticket /= 10)
		at[i] = (char)('0' + ticket % 10);
	append_text(append_text(at + TICKET_DIGITS, end, ":"), end, mailbox);
}

/*
 * Start the program with a repaired copy of its environment, which has count
 * strings.  room is enough for the strings that are added.
 */
static bool
start_with_copy(const struct plan *plan, struct launch *launch, uint32_t ticket,
    bool left_out, size_t count, size_t room)
{
	char *copy[count + PLAN_VARIABLES + 2], strings[room];
	char **next = copy, *at = strings;
	const char *end = strings + room - 1;
	const struct plan_variable *wanted = plan->variables;

	for (size_t i = 0; i < count; i++)
		if (!is_planned(plan, launch->environment[i]))
			*next++ = launch->environment[i];
	for (; wanted < plan->variables + PLAN_VARIABLES; wanted++) {
		if (wanted->text[0] == '\0')
			continue;
		*next = at;
		at = put_variable(at, end, wanted,
			 find_variable(launch->environment, wanted->text)) +
		    1;
		if (left_out && same_name(OPTIONS_VARIABLE, *next))
			memcpy(*next, DORMANT_VARIABLE,
			    sizeof(DORMANT_VARIABLE) - 1);
		next++;
	}
	put_ticket(*next++ = at, end, ticket, plan->mailbox);
	*next = NULL;
	return (launch->start(launch, copy));
}

static bool
start_repaired(const struct plan *plan, struct launch *launch, uint32_t ticket,
    bool left_out)
{
	char *const *environment = launch->environment;
	size_t count = 0;
	size_t room = sizeof(TREE_VARIABLE "=:") + TICKET_DIGITS +
	    strlen(plan->mailbox);

	for (; environment != NULL && environment[count] != NULL; count++)
		if (is_planned(plan, environment[count]))
			room += strlen(environment[count]);
	for (int i = 0; i < PLAN_VARIABLES; i++)
		room += strlen(plan->variables[i].text) + sizeof(":");
	return (start_with_copy(plan, launch, ticket, left_out, count, room));
}

/* An ebb that runs inside the tree follows its own command. */
static bool
is_for_another_tree(const struct plan *plan, char *const *environment)
{
	const char *value = find_variable(environment, TREE_VARIABLE);

	return (value != NULL && (value = strchr(value, ':')) != NULL &&
	    strcmp(value + 1, plan->mailbox) != 0);
}

/*
 * Tell ebb of the program, and fill in the head of that letter.  Its ticket
 * stays 0 if ebb need not expect the program.  Returns whether the program is
 * to run without the plan's options.  It is not inlined, so that its buffers
 * are off the stack before the environment is copied.
 */
static __attribute__((__noinline__)) bool
announce(const struct tree_link *link, const struct launch *launch,
    struct letter_head *head)
{
	const struct plan *plan = link->plan;
	const char *previous;
	char interpreter[PATH_MAX], path[PATH_MAX];
	bool left_out;

	/*
	 * A caller may try one directory after another, with no need to tell.
	 */
	if (launch->on_path ? !find_on_path(launch->file, path) :
			      access(launch->file, X_OK) != 0)
		return (false);
	if (!launch->on_path)
		append_text(path, path + PATH_MAX - 1, launch->file);
	head->obstacle = examine_program(path, plan->machine, interpreter);
	if (head->obstacle == NO_OBSTACLE &&
	    (access(plan->library, R_OK) != 0 ||
		access(plan->mailbox, R_OK | W_OK) != 0))
		head->obstacle = IS_OUT_OF_REACH;
	left_out = is_left_out(plan, path) || is_left_out(plan, interpreter);
	if (!left_out && (!launch->is_shell || head->obstacle != NO_OBSTACLE))
		head->ticket = new_ticket(link);
	head->other = launch->replaces;
	if ((previous = find_variable(launch->environment, TREE_VARIABLE)) !=
	    NULL)
		head->previous = (uint32_t)strtoul(previous +
			sizeof(TREE_VARIABLE),
		    NULL, 10);
	if (head->ticket != 0 || head->other != 0)
		(void)post_letter(link, *head, path, "");
	/*
	 * Without the library, nothing would wake the options for its children.
	 */
	return (left_out && head->obstacle == NO_OBSTACLE);
}

/* The link has no plan in a process that is not being followed. */
void
launch_program(const struct tree_link *link, struct launch *launch)
{
	struct letter_head head = { .kind = LETTER_ANNOUNCE };
	const struct plan *plan = link->plan;
	bool left_out, started;

	if (plan == NULL || is_for_another_tree(plan, launch->environment)) {
		(void)launch->start(launch, launch->environment);
		return;
	}
	left_out = announce(link, launch, &head);
	if (head.obstacle == IS_OUT_OF_REACH ||
	    (launch->is_shell && is_intact(plan, launch->environment)))
		started = launch->start(launch, launch->environment);
	else
		started = start_repaired(plan, launch, head.ticket, left_out);
	head.kind = LETTER_CANCEL;
	if (!started && head.ticket != 0)
		(void)post_letter(link, head, "", "");
}
