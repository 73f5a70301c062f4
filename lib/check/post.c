/* SPDX-License-Identifier: BSD-2-Clause */

/* Putting a letter in the mailbox; see protocol.h. */

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#include "launch.h"

#define FIRST_PAUSE 100000L /* In nanoseconds.  It doubles up to the next. */
#define LONGEST_PAUSE 4000000L

/*
 * Copy as much of text as fits before end, where there must be room for the
 * NUL.  Returns the place of that NUL.
 */
char *
append_text(char *at, const char *end, const char *text)
{
	while (at < end && *text != '\0')
		*at++ = *text++;
	*at = '\0';
	return (at);
}

uint32_t
new_ticket(const struct tree_link *link)
{
	return (atomic_fetch_add(&link->mailbox->counter, 1) + 1);
}

/*
 * ebb holds a lock on the mailbox, which goes as soon as it is killed, while
 * its pid stays until it is collected.  The pid must do if the file is out of
 * reach.
 */
static bool
reader_lives(const struct tree_link *link)
{
	struct flock lock = { .l_type = F_WRLCK, .l_whence = SEEK_SET };
	int fd;

	if (atomic_load(&link->mailbox->closed) != 0)
		return (false);
	if ((fd = open(link->plan->mailbox, O_RDWR | O_CLOEXEC)) < 0)
		return (kill(link->plan->reader, 0) == 0 || errno == EPERM);
	(void)fcntl(fd, F_GETLK, &lock);
	close(fd);
	return (lock.l_type != F_UNLCK);
}

/*
 * Sleep for *pause nanoseconds, and lengthen the next pause.  Returns false if
 * ebb has gone.  The signal only saves time: ebb also looks by itself, since a
 * process that has changed its user may not signal it.
 */
static bool
await_reader(const struct tree_link *link, long *pause)
{
	if (*pause == FIRST_PAUSE)
		(void)kill(link->plan->reader, SIGCHLD);
	(void)nanosleep(&(struct timespec){ .tv_nsec = *pause }, NULL);
	if (*pause >= LONGEST_PAUSE)
		return (reader_lives(link));
	*pause *= 2;
	return (true);
}

/* Returns the letter's sequence, or 0 if the slot was not to be had. */
static uint32_t
fill_slot(const struct tree_link *link, int slot, struct letter_head head,
    const char *program, const char *text)
{
	struct mailbox *box = link->mailbox;
	struct letter *letter = &box->letters[slot];
	int32_t state = SLOT_IS_FREE;
	uint32_t sequence;

	if (!atomic_compare_exchange_strong(&box->slots[slot].state, &state,
		head.pid))
		return (0);
	letter->head = head;
	append_text(letter->program, letter->program + LETTER_PROGRAM_SIZE - 1,
	    program);
	if (head.kind == LETTER_REPORT)
		append_text(box->texts[slot],
		    box->texts[slot] + LETTER_TEXT_SIZE - 1, text);
	atomic_store(&box->slots[slot].sequence, sequence = new_ticket(link));
	/* ebb takes a slot back if it cannot find the writer's pid. */
	state = head.pid;
	if (!atomic_compare_exchange_strong(&box->slots[slot].state, &state,
		SLOT_IS_FULL))
		return (0);
	return (sequence);
}

static bool
deliver_letter(const struct tree_link *link, struct letter_head head,
    const char *program, const char *text)
{
	struct mailbox *box = link->mailbox;
	uint32_t sequence;
	long pause = FIRST_PAUSE;
	int slot = 0;

	if (atomic_load(&box->closed) != 0)
		return (false);
	while ((sequence = fill_slot(link, slot, head, program, text)) == 0) {
		slot = (slot + 1) % MAILBOX_SLOTS;
		if (slot == 0 && !await_reader(link, &pause)) {
			atomic_store(&box->dropped, true);
			return (false);
		}
	}
	if (head.kind != LETTER_REPORT && head.kind != LETTER_EXIT)
		return (true);
	pause = FIRST_PAUSE;
	while (atomic_load(&box->slots[slot].state) == SLOT_IS_FULL &&
	    atomic_load(&box->slots[slot].sequence) == sequence)
		if (!await_reader(link, &pause))
			return (false);
	return (true);
}

/* Returns false if ebb may never read it.  errno is kept. */
bool
post_letter(const struct tree_link *link, struct letter_head head,
    const char *program, const char *text)
{
	int saved_errno = errno;
	bool posted;

	head.pid = getpid();
	posted = deliver_letter(link, head, program, text);
	errno = saved_errno;
	return (posted);
}
