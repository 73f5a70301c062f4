/* SPDX-License-Identifier: BSD-2-Clause */

/* Reading a target's memory, whichever kind it is. */

#include <sys/param.h>

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "process.h"

void
target_init(struct target *t, pid_t pid)
{
	*t = (struct target){
		.name = xasprintf("process %ld", (long)pid),
		.pid = pid,
		.fd = -1,
		.big_endian = __BYTE_ORDER__ == __ORDER_BIG_ENDIAN__,
	};
}

/* Always false. */
bool
process_refused(const struct target *t, int error)
{
	if (error == ESRCH || error == ENOENT)
		warning("there is no %s", t->name);
	else if (error == EPERM || error == EACCES)
		warning("no right to look into %s: that takes the rights of a "
			"debugger",
		    t->name);
	else if (error == EBUSY)
		warning("%s is held by a debugger", t->name);
	else
		warning("cannot look into %s: %s", t->name, strerror(error));
	return (false);
}

/* Learn a process's mappings anew.  Do not use them across this. */
bool
target_survey(struct target *t)
{
	if (t->pid == 0)
		return (true);
	forget_mappings(t);
	if (!process_mappings(t))
		return (false);
	layout_sort(t);
	return (true);
}

/* After this and open_core(), call target_close() whatever they return. */
bool
open_process(struct target *t, pid_t pid)
{
	target_init(t, pid);
	return (process_open(t) && target_survey(t) && find_root(t));
}

bool
open_core(struct target *t, const char *path)
{
	*t = (struct target){ .name = printable(path), .fd = -1 };
	return (core_load(t, path) && find_root(t));
}

/* If the terminal suspended us, the process would wait for us too. */
static void
mask_suspension(int how)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGTSTP);
	sigaddset(&set, SIGTTOU);
	sigprocmask(how, &set, NULL);
}

bool
target_stop(struct target *t)
{
	if (t->pid == 0)
		return (true);
	mask_suspension(SIG_BLOCK);
	return (process_stop(t) && target_survey(t));
}

/*
 * Call this before any wait, output included, even without target_stop(): on a
 * BSD with no procfs, a process is stopped to be read.
 */
void
target_resume(struct target *t)
{
	if (t->link == NULL)
		return;
	process_resume(t);
	mask_suspension(SIG_UNBLOCK);
}

void
target_close(struct target *t)
{
	target_resume(t);
	if (t->link != NULL)
		process_close(t);
	if (t->fd >= 0)
		close(t->fd);
	forget_mappings(t);
	forget_threads(t);
	free(t->name);
}

static size_t
copy_some(struct target *t, uint64_t address, void *buffer, size_t size,
    bool write)
{
	size = MIN(size, TRANSFER_MAX);
	if (t->pid != 0)
		return (process_copy(t, address, buffer, size, write));
	return (write ? 0 : core_read(t, address, buffer, size));
}

static bool
copy_all(struct target *t, uint64_t address, uint8_t *buffer, size_t size,
    bool write)
{
	size_t count;

	if (size > UINT64_MAX - address)
		return (false);
	for (; size > 0; address += count, buffer += count, size -= count)
		if ((count = copy_some(t, address, buffer, size, write)) == 0)
			return (false);
	return (true);
}

/* This and the five below fail in silence; see target_damaged(). */
bool
target_read(struct target *t, uint64_t address, void *to, size_t size)
{
	return (copy_all(t, address, to, size, false));
}

bool
target_write(struct target *t, uint64_t address, const void *from, size_t size)
{
	return (copy_all(t, address, (void *)(uintptr_t)from, size, true));
}

bool
target_number(struct target *t, uint64_t address, size_t size, uint64_t *number)
{
	uint8_t bytes[sizeof(*number)];

	*number = 0;
	if (size > sizeof(bytes) || !target_read(t, address, bytes, size))
		return (false);
	*number = to_number(bytes, size, t->big_endian);
	return (true);
}

bool
target_word(struct target *t, uint64_t address, uint64_t *word)
{
	return (target_number(t, address, t->word_size, word));
}

/* A member of the structure at an address, as the root describes it. */
bool
target_field(struct target *t, uint64_t structure, enum root_word field,
    uint64_t *value)
{
	return (target_number(t, structure + t->root[field] / ROOT_WIDTHS,
	    t->root[field] % ROOT_WIDTHS, value));
}

/* As much of a string as can be read, not fit to print.  The caller frees it.
 */
char *
target_text(struct target *t, uint64_t address, size_t most)
{
	char *text = xcalloc(most + 1, 1);
	size_t count;

	for (size_t at = 0; at < most && strlen(text) == at; at += count) {
		count = MIN(most - at,
		    SMALLEST_PAGE - (address + at) % SMALLEST_PAGE);
		if (!target_read(t, address + at, text + at, count))
			break;
	}
	return (text);
}

uint64_t
decode_word(const struct target *t, const uint8_t *bytes)
{
	return (to_number(bytes, t->word_size, t->big_endian));
}

/* A member of a copy of a structure, or 0 if it would lie outside. */
uint64_t
decode_field(const struct target *t, const uint8_t *structure, size_t size,
    enum root_word field)
{
	uint64_t offset = t->root[field] / ROOT_WIDTHS;
	size_t width = t->root[field] % ROOT_WIDTHS;

	if (offset + width > size)
		return (0);
	return (to_number(structure + offset, width, t->big_endian));
}

/* Say why something could not be read or made no sense.  Always false. */
bool
target_damaged(struct target *t, const char *what, uint64_t address)
{
	uint64_t self;
	bool gone = t->pid != 0 &&
	    (!target_word(t, t->root[ROOT_SELF] + ROOT_MAGIC_SIZE, &self) ||
		self != t->root[ROOT_SELF]);

	target_resume(t);
	if (gone)
		warning("%s has ended, or runs another program", t->name);
	else if (t->cut_short)
		warning("%s is cut short, and lacks %s at 0x%" PRIx64, t->name,
		    what, address);
	else
		warning("%s is damaged: %s at 0x%" PRIx64 " makes no sense",
		    t->name, what, address);
	return (false);
}

static void
scan_mapped(struct target *t, struct range range, scanner *scan, void *context)
{
	static uint64_t buffer[TRANSFER_MAX / sizeof(uint64_t)];
	struct range part;
	size_t count;

	while (range.start < range.end) {
		part.start = range.start;
		part.end = part.start +
		    MIN(range.end - part.start, TRANSFER_MAX);
		if (t->pid != 0)
			part = process_touched(t, part);
		range.start = part.end;
		if (part.start == part.end)
			continue;
		count = copy_some(t, part.start, buffer,
		    (size_t)(part.end - part.start), false);
		if (count > 0)
			scan(context, part.start, (uint8_t *)buffer, count);
		else
			count = SMALLEST_PAGE - part.start % SMALLEST_PAGE;
		range.start = MIN(part.end, part.start + count);
	}
}

/*
 * Pass on, in order, the parts of a range that the program can have written.
 * What cannot be read is left out.  The scanner must not start another scan.
 */
void
target_scan(struct target *t, struct range range, scanner *scan, void *context)
{
	const struct mapping *m;
	struct range part;

	for (size_t i = first_ending_after(t->mappings, t->mapping_count,
		 sizeof(*m), range.start);
	     i < t->mapping_count && t->mappings[i].range.start < range.end;
	     i++) {
		m = &t->mappings[i];
		part.start = MAX(range.start, m->range.start);
		part.end = MIN(range.end,
		    t->pid != 0 ? m->range.end : m->range.start + m->stored);
		if (m->readable)
			scan_mapped(t, part, scan, context);
	}
}
