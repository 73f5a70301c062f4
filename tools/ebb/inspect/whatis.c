/* SPDX-License-Identifier: BSD-2-Clause */

/* ebb whatis: what lies at an address, and what a core died of. */

#include <sys/param.h>

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../trace/heap.h"
#include "runs.h"
#include "samples.h"

#define MESSAGE_MOST 256
#define OFFSET " at offset " /* In the message of a fault on a guard page. */
#define DELAYED_MOST ((uint64_t)1 << 25)
#define DELAYED_SIZE_MOST 128
#define DELAYED_AT_ONCE 256

struct answer {
	uint64_t address;
	bool in_run, in_block;
	struct run run;
	uint64_t base, size; /* Of the block; as asked for, if that is known. */
	uint32_t block;
	enum block_state state;
	uint64_t allocated_site, freed_site;
	uint32_t allocated, freed; /* Stacks, or 0. */
};

static void
consider_run(void *context, const struct run *run, const uint8_t *states)
{
	struct answer *a = context;
	uint64_t block = 0;

	if (!range_holds(run->range, a->address) || a->in_block)
		return;
	a->in_run = true;
	a->run = *run;
	if (run->kind == RUN_SLAB)
		block = (a->address - run->first) / run->block_size;
	if (block >= run->blocks)
		return;
	a->in_block = true;
	a->block = (uint32_t)block;
	a->base = run->first + block * run->block_size;
	a->size = run->block_size;
	a->state = states[block];
}

static void
consider_sample(void *context, const struct sampled_block *block)
{
	struct answer *a = context;

	if (block->address == a->base) {
		a->size = block->size;
		a->allocated_site = block->site;
	}
}

/*
 * Find the history of a block in the quarantine.  The ring keeps old entries
 * too, and the one before "next" is the newest.
 */
static void
find_delayed(struct target *t, struct answer *a)
{
	uint8_t bytes[DELAYED_AT_ONCE * DELAYED_SIZE_MOST], *p;
	uint64_t age, next, places, ring, youngest = UINT64_MAX;
	uint64_t queue = t->root[ROOT_QUARANTINE];
	size_t size = (size_t)MIN(t->root[ROOT_HELD_SIZE], DELAYED_SIZE_MOST);

	if (!target_field(t, queue, ROOT_QUARANTINE_RING, &ring) ||
	    !target_field(t, queue, ROOT_QUARANTINE_NEXT, &next) ||
	    !target_field(t, queue, ROOT_QUARANTINE_PLACES, &places) ||
	    places > DELAYED_MOST || size == 0)
		return;
	for (uint64_t i = 0; i < places; i++) {
		p = bytes + i % DELAYED_AT_ONCE * size;
		if (p == bytes &&
		    !target_read(t, ring + i * size, bytes,
			(size_t)MIN(places - i, DELAYED_AT_ONCE) * size))
			return;
		age = (next + places - 1 - i) % places;
		if (decode_field(t, p, size, ROOT_HELD_BASE) != a->base ||
		    age > youngest)
			continue;
		youngest = age;
		a->allocated_site = decode_field(t, p, size,
		    ROOT_HELD_ALLOCATED);
		a->freed_site = decode_field(t, p, size, ROOT_HELD_FREED);
	}
}

static bool
find_answer(struct target *t, struct recording *r, struct answer *a)
{
	if (!walk_runs(t, consider_run, a))
		return (false);
	if (!a->in_block)
		return (true);
	if (a->run.kind == RUN_GUARDED) {
		a->allocated = guard_stack(t, r, &a->run, ROOT_GUARD_ALLOCATED);
		if (a->state != BLOCK_LIVE)
			a->freed = guard_stack(t, r, &a->run, ROOT_GUARD_FREED);
		return (true);
	}
	if (a->state == BLOCK_LIVE || a->state == BLOCK_DELAYED)
		a->size = size_asked(t, &a->run, a->block);
	if (a->state == BLOCK_DELAYED)
		find_delayed(t, a);
	else if (a->state == BLOCK_LIVE &&
	    !visit_samples(t, consider_sample, a))
		return (false);
	if (a->allocated_site != 0)
		a->allocated = site_stack(t, r, a->allocated_site);
	if (a->freed_site != 0)
		a->freed = site_stack(t, r, a->freed_site);
	return (true);
}

static void
print_block(const struct answer *a)
{
	static const char *const remarks[BLOCK_STATES] = {
		[BLOCK_FREE] = "",
		[BLOCK_LIVE] = "",
		[BLOCK_HELD] = ", which a thread keeps for reuse",
		[BLOCK_DELAYED] = ", which option F holds back",
	};
	uint64_t distance;

	if (a->address < a->base) {
		distance = a->base - a->address;
		printf("%" PRIu64 " byte%s before", distance, plural(distance));
	} else if ((distance = a->address - a->base) >= MAX(a->size, 1))
		printf("offset %" PRIu64 ", past the end of", distance);
	else
		printf("offset %" PRIu64 " in", distance);
	printf(" the %s%s block 0x%" PRIx64 " of %" PRIu64 " byte%s%s\n",
	    a->state == BLOCK_LIVE ? "live" : "free",
	    a->run.kind == RUN_GUARDED ? ", guarded" : "", a->base, a->size,
	    plural(a->size), remarks[a->state]);
}

static void
print_outside(const struct target *t, uint64_t address)
{
	const struct mapped_file *file = file_at(t, address);
	char *path;

	printf("not in the heap");
	if (file != NULL) {
		printf(", but in %s", path = printable(file->path));
		free(path);
	} else if (mapping_at(t, address) == NULL)
		printf(t->pid != 0 ? ", and not mapped" : ", nor in the core");
	printf("\n");
}

static void
print_site(struct recording *r, const char *what, uint32_t stack)
{
	if (stack == 0)
		return;
	want_names(r, stack, ALL_FRAMES);
	find_names(r);
	printf("  %s at:\n", what);
	print_stack(r, stack, ALL_FRAMES, "    ", "    ");
}

/* Returns the exit status. */
static int
explain_address(struct target *t, struct recording *r, uint64_t address)
{
	struct answer a = { .address = address };

	if (!find_answer(t, r, &a))
		return (EXIT_TROUBLE);
	target_resume(t);
	printf("0x%" PRIx64 " is ", address);
	if (a.in_block)
		print_block(&a);
	else if (!a.in_run)
		print_outside(t, address);
	else if (a.run.kind == RUN_SLAB)
		printf("in the slack at the end of a slab\n");
	else
		printf("in free pages%s\n",
		    a.run.kind == RUN_GIVEN_BACK ? " that the kernel has" : "");
	want_names(r, a.allocated, ALL_FRAMES);
	print_site(r, "freed", a.freed);
	print_site(r, "allocated", a.allocated);
	return (a.in_run ? 0 : EXIT_FINDING);
}

/* The signals that dump core have one number everywhere, but for two. */
static const char *
signal_name(const struct target *t)
{
	static const char *const names[] = { [3] = "SIGQUIT",
		[4] = "SIGILL",
		[5] = "SIGTRAP",
		[6] = "SIGABRT",
		[8] = "SIGFPE",
		[11] = "SIGSEGV" };

	if (t->signal == (t->system == SYSTEM_LINUX ? 7 : 10))
		return ("SIGBUS");
	return ((size_t)t->signal < COUNT_OF(names) ? names[t->signal] : NULL);
}

/* Returns the address of the fault, or else that in the message, or 0. */
static uint64_t
print_death(struct target *t)
{
	char *text = target_text(t, t->root[ROOT_LAST_MESSAGE], MESSAGE_MOST);
	char *shown, *found = strstr(text, " (0x");
	uint64_t address = found != NULL ? strtoull(found + 2, NULL, 16) : 0;

	if (found != NULL && (found = strstr(found, OFFSET)) != NULL)
		address += (uint64_t)strtoll(found + strlen(OFFSET), NULL, 10);
	text[strcspn(text, "\n")] = '\0';
	if (text[0] != '\0') {
		printf("last message: %s\n", shown = printable(text));
		free(shown);
	}
	free(text);
	if (signal_name(t) == NULL)
		return (address);
	printf("it died of %s", signal_name(t));
	if (t->fault_address != 0)
		printf(" at 0x%" PRIx64, address = t->fault_address);
	printf("\n");
	return (address);
}

/* It may come from a message or a debugger, with what stood around it. */
static uint64_t
parse_address(const char *text)
{
	const char *start = text + strspn(text, " \t(\"'");
	uint64_t address;
	char *end;

	errno = 0;
	address = strtoull(start, &end, 16);
	if (!isxdigit((unsigned char)*start) || errno != 0 ||
	    end[strspn(end, " \t\r\n),:\"'")] != '\0')
		usage_error("\"%s\" is not a hexadecimal address", text);
	return (address);
}

static int
explain_all(struct target *t, struct recording *r, char **addresses)
{
	uint64_t address = t->pid == 0 ? print_death(t) : 0;
	int status = 0, one;

	if (*addresses == NULL && address != 0)
		return (explain_address(t, r, address));
	if (*addresses == NULL) {
		warning("%s names no address, so give one", t->name);
		return (EXIT_TROUBLE);
	}
	for (; *addresses != NULL && status != EXIT_TROUBLE; addresses++) {
		one = explain_address(t, r, parse_address(*addresses));
		status = MAX(status, one);
	}
	return (status);
}

static int
whatis_main(int argc, char **argv)
{
	struct recording recording;
	struct target t;
	const char *core = NULL;
	pid_t pid = 0;
	int letter, status = EXIT_TROUBLE;

	recording_init(&recording);
	while ((letter = next_option(argc, argv, "lp:r:")) != -1) {
		if (letter == 'l')
			recording.long_names = true;
		else if (letter == 'p')
			pid = pid_option(optarg);
		else
			recording.root = optarg;
	}
	if (pid == 0 && optind < argc)
		core = argv[optind++];
	if (pid != 0 && optind == argc)
		usage_error("no address given");
	for (int i = optind; i < argc; i++)
		(void)parse_address(argv[i]);
	if (open_operand(&t, pid, core))
		status = explain_all(&t, &recording, argv + optind);
	target_close(&t);
	recording_free(&recording);
	return (status);
}

const struct command whatis_command = {
	.name = "whatis",
	.synopsis = "[-l] [-r root] -p pid | core [address ...]",
	.summary = "Tell which block an address is in, and who made it.",
	.help = LONG_HELP TARGET_HELP ROOT_HELP,
	.main = whatis_main,
};
