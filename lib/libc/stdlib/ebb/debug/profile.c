/* SPDX-License-Identifier: BSD-2-Clause */

/* Writing the counts of the sites in the format of jemalloc's heap profiles. */

#include "../conf/options.h"
#include "file.h"
#include "profile.h"
#include "segment.h"
#include "site.h"

/* So many segments are remembered as written.  A repeat does no harm. */
#define DUMP_SEGMENTS 64

/* A buffer for a file, or for a path if the descriptor is negative. */
struct dump {
	int fd, error; /* The error is negated. */
	size_t length;
	char bytes[1024];
};

/* The serial numbers in the names of the files (atomic). */
static unsigned dumps_asked, dumps_timed, dumps_made;

/* Append a string.  If there is no file to flush to, it must fit. */
static void
dump_text(struct dump *dump, const char *text)
{
	for (; *text != '\0' && dump->error == 0; text++) {
		dump->bytes[dump->length++] = *text;
		if (dump->length < sizeof(dump->bytes))
			continue;
		dump->error = dump->fd < 0 ?
		    -ENAMETOOLONG :
		    file_write(dump->fd, dump->bytes, dump->length);
		dump->length = 0;
	}
}

/* Append the string "before", and then a number. */
static void
dump_number(struct dump *dump, const char *before, uint64_t n, unsigned radix)
{
	char digits[TEXT_DIGITS_MAX];

	dump_text(dump, before);
	dump_text(dump, text_digits(digits, n, radix));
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

/*
 * Store what a site has live, and under prof_accum what it has allocated in
 * all.  Return whether there is anything to report.
 */
static bool
profile_counts(const struct site *site, struct tally *live, struct tally *taken)
{
	*live = *taken = (struct tally){ 0 };
	lock_acquire_global(&site_lock);
	if (site->epoch == LOAD(sites.epoch, RELAXED)) {
		live->weight = site->taken.weight - site->freed.weight;
		live->bytes = site->taken.bytes - site->freed.bytes;
		if (OPTION(PROFILE_ACCUM))
			*taken = site->taken;
	}
	lock_release(&site_lock);
	return (live->weight != 0 || taken->weight != 0);
}

/* Add up the counts of all sites, and return how many had any. */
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

/*
 * List the segments that the stacks mention, as Linux's /proc/self/maps does.
 */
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
 * The rate of 0 in the first line tells jeprof that the figures are weighted
 * already.  It would weight them by each site's mean size, which is biased.
 */
PRIVATE COLD int
profile_write(const char *path, bool follow_link)
{
	struct dump dump = { .fd = -EPERM };
	struct site *site;
	struct tally live, taken;
	int closed, saved_errno = errno;

	if (options.setid || (dump.fd = file_create(path, follow_link)) < 0)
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
		dump.error = file_write(dump.fd, dump.bytes, dump.length);
	closed = file_close(dump.fd);
	errno = saved_errno;
	return (dump.error != 0 ? -dump.error : -closed);
}

/*
 * Write PREFIX.PID.SERIAL.KIND.heap, and return 0 or an error number.  Unless
 * serial is NULL, the kind is followed by the next number from there.
 */
static COLD int
profile_dump(const char *kind, unsigned *serial)
{
	struct dump path = { .fd = -1 };
	struct text text;
	const char *prefix = OPTION_STRING(PROFILE_PREFIX);
	int error;

	if (options.origin[OPT_PROFILE_PREFIX] == NULL)
		prefix = "jeprof";
	if (prefix[0] == '\0' || options.setid)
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
		report(current_call_name(), &text, false);
	}
	return (error);
}

PRIVATE COLD int
profile_dump_asked(void)
{
	return (profile_dump(".m", &dumps_asked));
}

PRIVATE COLD void
profile_dump_interval(void)
{
	(void)profile_dump(".i", &dumps_timed);
}

PRIVATE COLD void
profile_exit(void)
{
	struct tally live, taken;
	struct text text;
	size_t count = profile_sum(&live, &taken);

	if (OPTION(PROFILE_FINAL))
		(void)profile_dump(".f", NULL);
	if (!OPTION(PROFILE_LEAK) || live.weight == 0 || options.setid)
		return;
	text_start(&text, "Leak approximation summary: ~");
	text_add_number(&text, live.bytes, 10, 0);
	text_add(&text, " bytes, ~");
	text_add_number(&text, tally_blocks(live), 10, 0);
	text_add(&text, " objects, >= ");
	text_add_number(&text, count, 10, 0);
	text_add(&text, " contexts");
	report(current_call_name(), &text, false);
}
