/* SPDX-License-Identifier: BSD-2-Clause */

/* The sites' counts, written as jemalloc's heap profiles are, for jeprof(1). */

#ifndef EBB_DEBUG_PROFILE_H
#define EBB_DEBUG_PROFILE_H

#include "../os/file.h"
#include "segment.h"
#include "site.h"

#define DUMP_SEGMENTS 64 /* remembered; a line repeated does no harm */

struct dump {
	int fd, error; /* The error is negated. */
	size_t length;
	char bytes[1024];
};

/* Relaxed: they only make names differ.  One of each kind, and one of all. */
static unsigned dumps_asked, dumps_timed, dumps_made;

/* Without a file, the text must fit. */
static void
dump_text(struct dump *dump, const char *text)
{
	for (; *text != '\0' && dump->error == 0; text++) {
		dump->bytes[dump->length++] = *text;
		if (dump->length < sizeof(dump->bytes))
			continue;
		dump->error = dump->fd < 0 ?
		    -ENAMETOOLONG :
		    os_write_all(dump->fd, dump->bytes, dump->length);
		dump->length = 0;
	}
}

static void
dump_number(struct dump *dump, const char *before, uint64_t n, unsigned radix)
{
	char digits[24], *first = digits + sizeof(digits);

	*--first = '\0';
	do
		*--first = "0123456789abcdef"[n % radix];
	while ((n /= radix) != 0);
	dump_text(dump, before);
	dump_text(dump, first);
}

static void
dump_counts(struct dump *dump, struct tally live, struct tally taken)
{
	dump_number(dump, "\n  t*: ", tally_blocks(live), 10);
	dump_number(dump, ": ", live.bytes, 10);
	dump_number(dump, " [", tally_blocks(taken), 10);
	dump_number(dump, ": ", taken.bytes, 10);
	dump_text(dump, "]\n");
}

/* Whether a site has anything to report. */
static bool
profile_counts(const struct site *site, struct tally *live, struct tally *taken)
{
	*live = *taken = (struct tally){ 0 };
	lock_acquire_shared(&sample_lock);
	if (site->epoch == LOAD(sites.epoch, RELAXED)) {
		live->weight = site->taken.weight - site->freed.weight;
		live->bytes = site->taken.bytes - site->freed.bytes;
		if (OPTION(PROFILE_ACCUM))
			*taken = site->taken;
	}
	lock_release(&sample_lock);
	return (live->weight != 0 || taken->weight != 0);
}

/* Returns the number of sites in the sums. */
static size_t
profile_sum(struct tally *all_live, struct tally *all_taken)
{
	struct site *site;
	struct tally live, taken;
	size_t count = 0;

	*all_live = *all_taken = (struct tally){ 0 };
	SITE_FOREACH(site) {
		count += profile_counts(site, &live, &taken);
		tally_add(all_live, live);
		tally_add(all_taken, taken);
	}
	return (count);
}

/* In the form of Linux's /proc/self/maps. */
static void
dump_segments(struct dump *dump)
{
	struct {
		uintptr_t start, end;
	} done[DUMP_SEGMENTS];
	struct segment segment;
	struct site *site;
	size_t count = 0, i, j;

	dump_text(dump, "\nMAPPED_LIBRARIES:\n");
	SITE_FOREACH(site)
		for (i = 0; i < site->depth; i++) {
			for (j = min_size(count, DUMP_SEGMENTS); j > 0; j--)
				if (site->frames[i] > done[j - 1].start &&
				    site->frames[i] <= done[j - 1].end)
					break;
			if (j > 0 ||
			    !segment_find(site->frames[i] - 1, &segment))
				continue;
			done[count % DUMP_SEGMENTS].start = segment.start;
			done[count++ % DUMP_SEGMENTS].end = segment.end;
			dump_number(dump, "", segment.start, 16);
			dump_number(dump, "-", segment.end, 16);
			dump_number(dump, " r-xp ", segment.offset, 16);
			dump_text(dump, " 00:00 0 ");
			dump_text(dump, segment.path);
			dump_text(dump, "\n");
		}
}

/*
 * Returns 0 or an error number.  A rate of 0 tells jeprof that the figures are
 * weighted already: it would do that by a site's mean size, which is biased.
 */
static COLD int
profile_write(const char *path, bool follow_link)
{
	struct dump dump = { .fd = -EPERM };
	struct site *site;
	struct tally live, taken;
	int closed, saved_errno = errno;

	if (os_is_setid() || (dump.fd = os_create(path, follow_link)) < 0)
		return (-dump.fd);
	(void)profile_sum(&live, &taken);
	dump_text(&dump, "heap_v2/0");
	dump_counts(&dump, live, taken);
	SITE_FOREACH(site) {
		if (!profile_counts(site, &live, &taken))
			continue;
		/* jeprof steps back into the call for all but the first. */
		dump_number(&dump, "@ 0x",
		    site->depth == 0 ? 0 : site->frames[0] - 1, 16);
		for (size_t i = 1; i < site->depth; i++)
			dump_number(&dump, " 0x", site->frames[i], 16);
		dump_counts(&dump, live, taken);
	}
	dump_segments(&dump);
	if (dump.error == 0)
		dump.error = os_write_all(dump.fd, dump.bytes, dump.length);
	closed = os_close(dump.fd);
	errno = saved_errno;
	return (dump.error != 0 ? -dump.error : -closed);
}

/* To PREFIX.PID.SERIAL.KIND.heap, where the kind may have a serial too. */
static COLD int
profile_dump(const char *kind, unsigned *serial)
{
	struct dump path = { .fd = -1 };
	struct text text;
	const char *prefix = OPTION_STRING(PROFILE_PREFIX);
	int error;

	if (options.origin[OPT_PROFILE_PREFIX] == NULL)
		prefix = "jeprof";
	if (prefix[0] == '\0' || os_is_setid())
		return (EPERM);
	dump_text(&path, prefix);
	dump_number(&path, ".", (uint64_t)getpid(), 10);
	dump_number(&path, ".", FETCH_ADD(dumps_made, 1, RELAXED), 10);
	dump_text(&path, kind);
	if (serial != NULL)
		dump_number(&path, "", FETCH_ADD(*serial, 1, RELAXED), 10);
	dump_text(&path, ".heap");
	error = path.error != 0 ? -path.error :
				  profile_write(path.bytes, false);
	if (error != 0) {
		text_start(&text, "cannot write a heap profile (errno ");
		text_add_number(&text, (size_t)error, 10, 0);
		text_add(&text, "): ");
		text_add_part(&text, path.bytes, path.length);
		report(call_name, &text, false);
	}
	return (error);
}

static COLD void
profile_exit(void)
{
	struct tally live, taken;
	struct text text;
	size_t count = profile_sum(&live, &taken);

	if (OPTION(PROFILE_FINAL))
		(void)profile_dump(".f", NULL);
	if (!OPTION(PROFILE_LEAK) || live.weight == 0 || os_is_setid())
		return;
	text_start(&text, "Leak approximation summary: ~");
	text_add_number(&text, (size_t)live.bytes, 10, 0);
	text_add(&text, " bytes, ~");
	text_add_number(&text, (size_t)tally_blocks(live), 10, 0);
	text_add(&text, " objects, >= ");
	text_add_number(&text, count, 10, 0);
	text_add(&text, " contexts");
	report(call_name, &text, false);
}

#endif /* !EBB_DEBUG_PROFILE_H */
