/* SPDX-License-Identifier: BSD-2-Clause */

/* The options: their sources, the letters, and jemalloc's name:value. */

#ifndef EBB_CONF_OPTIONS_H
#define EBB_CONF_OPTIONS_H

#include "../os/os.h"
#include "report.h"
#include "text.h"

#define CONF_LINK "/etc/malloc.conf"
#define CONF_LINK_MAX 4096
#define CACHE_SHIFT_MAX 12 /* how often < or > can count */
#define QUOTE_MAX 48	   /* how much of a bad option a warning repeats */

/* Those up to OPT_MMAP are in the order of OPTION_LETTERS. */
enum option {
	OPT_ABORT,
	OPT_CANARY,
	OPT_BREAK,
	OPT_DELAY,
	OPT_HINT,
	OPT_JUNK,
	OPT_SUPERPAGES,
	OPT_STATS,
	OPT_MOVE,
	OPT_TRACE,
	OPT_SYSV,
	OPT_XMALLOC,
	OPT_ZERO,
	OPT_MMAP,
	OPT_CACHE,
	OPT_COUNT
};
#define OPTION_LETTERS "ACDFHJLPRUVXZM"

enum {
	HINT_NEVER,
	HINT_AT_ONCE,
	HINT_ADAPTIVE
};
enum {
	JUNK_ALLOC = 1,
	JUNK_FREE = 2
};
enum {
	ZERO_AND_JUNK = 1,
	ZERO_ALONE
};
enum {
	BREAK_SECOND = 1,
	BREAK_FIRST
};

struct options {
	int value[OPT_COUNT];
	const char *origin[OPT_COUNT]; /* NULL for the default */
	const char *source;	       /* the one being read */
	bool warn;		       /* report bad options */
	bool bad;		       /* there was one */
	bool sized;		       /* the size asked for is recorded */
	bool slow;		       /* no call takes a fast path */
};

/* Written once, before the first heap is made. */
static struct options options;
#define OPTION(name) (options.value[OPT_##name])

extern const char *_malloc_options, *OS_EXTENSION(malloc_conf);
WEAK const char *_malloc_options;
WEAK const char *OS_EXTENSION(malloc_conf);

/* Each word of a setting's list stands for the number of its place. */
static const struct setting {
	char name[15];
	unsigned char option;
	char words[32];
} settings[] = {
	{ "abort", OPT_ABORT, "false true" },
	{ "junk", OPT_JUNK, "false alloc free true" },
	{ "zero", OPT_ZERO, "false - true" },
	{ "dirty_decay_ms", OPT_HINT, "-1 0" },
	{ "xmalloc", OPT_XMALLOC, "false true" },
	{ "utrace", OPT_TRACE, "false true" },
	{ "dss", OPT_BREAK, "disabled secondary primary" },
	{ "thp", OPT_SUPERPAGES, "never default always" },
	{ "stats_print", OPT_STATS, "false true" },
};

/*
 * jemalloc's other names, which draw no warning: it would come from every
 * process on an upgraded machine.  A star stands for any ending.
 */
static const char foreign_names[] =
    "abort_conf background_thread bin_shards cache_oblivious calloc_* "
    "confirm_conf debug_double_free_max_scan decay_time disable_large_* "
    "experimental_* hpa hpa_* huge_arena_pac_thp lg_chunk lg_dirty_mult "
    "lg_extent_max_active_fit lg_prof_* lg_san_uaf_align lg_tcache_* "
    "max_background_threads metadata_thp mutex_max_spin muzzy_decay_ms "
    "narenas narenas_ratio oversize_threshold percpu_arena "
    "process_madvise_max_batch prof prof_* purge quarantine redzone retain "
    "san_guard_* slab_sizes stats_interval stats_interval_opts "
    "stats_print_opts tcache tcache_* trust_madvise valgrind zero_realloc";

/* People leave blanks, commas, quotes and line ends between options. */
static const char separators[] = " \t\r\n,;\"'";

static int
lower_case(int c)
{
	return (c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

/* The place of a word, in any case, in a list of words; or -1. */
static int
word_place(const char *list, const char *word, size_t length)
{
	size_t i;
	int place;

	for (place = 0; *list != '\0'; place++) {
		for (i = 0; i < length && list[i] == lower_case(word[i]); i++)
			continue;
		if (list[i] == '*' ||
		    (i == length && (list[i] == ' ' || list[i] == '\0')))
			return (place);
		list += strcspn(list, " ");
		list += *list == ' ';
	}
	return (-1);
}

static void
option_set(struct options *set, size_t option, int value)
{
	set->value[option] = value;
	set->origin[option] = set->source;
}

static void
option_reject(struct options *set, const char *fault, const char *quote,
    size_t length)
{
	struct text text;

	set->bad = true;
	if (!set->warn)
		return;
	text_start(&text, fault);
	text_add(&text, " in ");
	text_add(&text, set->source);
	text_add(&text, ": '");
	text_add_part(&text, quote, min_size(length, QUOTE_MAX));
	text_add(&text, length > QUOTE_MAX ? "...'" : "'");
	report("malloc", &text, false);
}

static void
options_parse_letters(struct options *set, const char *string)
{
	char unknown[QUOTE_MAX + 1];
	size_t i, count = 0;
	int on, shift;

	for (; *string != '\0'; string++) {
		for (i = 0; i < OPT_CACHE; i++)
			if (lower_case(*string) ==
			    lower_case(OPTION_LETTERS[i]))
				break;
		if (i < OPT_CACHE) {
			on = i == OPT_JUNK ? JUNK_ALLOC | JUNK_FREE : 1;
			option_set(set, i, *string < 'a' ? on : 0);
		} else if (*string == '<' || *string == '>') {
			shift = set->value[OPT_CACHE] +
			    (*string == '<' ? -1 : 1);
			if (shift >= -CACHE_SHIFT_MAX &&
			    shift <= CACHE_SHIFT_MAX)
				option_set(set, OPT_CACHE, shift);
		} else if (strchr(separators, *string) == NULL &&
		    count < sizeof(unknown))
			unknown[count++] = *string;
	}
	if (count != 0)
		option_reject(set, "unknown char", unknown, count);
}

/* Apply one name:value, or return what is wrong with it. */
static const char *
options_apply_pair(struct options *set, const char *name, size_t name_length,
    const char *word, size_t length)
{
	const struct setting *setting;
	int value;

	for (setting = settings; setting < settings + COUNT_OF(settings);
	     setting++) {
		if (word_place(setting->name, name, name_length) < 0)
			continue;
		value = word_place(setting->words, word, length);
		if (value < 0 && setting->option == OPT_HINT && length != 0 &&
		    strspn(word, "0123456789") == length)
			value = HINT_ADAPTIVE;
		if (value < 0 || (length == 1 && *word == '-'))
			return (length == 0 ? "missing value" : "bad value");
		option_set(set, setting->option, value);
		return (NULL);
	}
	if (word_place(foreign_names, name, name_length) < 0)
		return ("unknown option");
	return (NULL);
}

static void
options_parse_pairs(struct options *set, const char *string)
{
	const char *fault, *name, *word;
	size_t name_length;

	while (*(name = string + strspn(string, separators)) != '\0') {
		name_length = strcspn(name, ":= \t\r\n,;\"'");
		word = name + name_length + strspn(name + name_length, " \t");
		if (*word == ':' || *word == '=') {
			word += 1 + strspn(word + 1, " \t\"'");
			string = word + strcspn(word, separators);
			fault = options_apply_pair(set, name, name_length, word,
			    (size_t)(string - word));
		} else {
			string = name + name_length;
			fault = "expected name:value";
		}
		if (fault != NULL)
			option_reject(set, fault, name,
			    (size_t)(string - name));
	}
}

static void
options_parse(struct options *set, const char *source, const char *string)
{
	if (string == NULL)
		return;
	set->source = source;
	/* Read as letters, "junk=true" would turn junk off. */
	if (string[strcspn(string, ":=")] != '\0')
		options_parse_pairs(set, string);
	else
		options_parse_letters(set, string);
}

static NOINLINE void
options_parse_link(struct options *set)
{
	char text[CONF_LINK_MAX + 1];
	ssize_t length;

	length = os_read_link(CONF_LINK, text, CONF_LINK_MAX);
	if (length >= 0) {
		text[length] = '\0';
		options_parse(set, CONF_LINK, text);
	} else if (length == -EINVAL) {
		set->bad = true;
		if (set->warn)
			report_warning(CONF_LINK
			    " is not a symbolic link, and is ignored");
	}
}

/* Fill a zeroed set from every source; the last one wins. */
static void
options_read(struct options *set)
{
	int *value = set->value;
	bool setid = os_is_setid();

	value[OPT_ABORT] = value[OPT_MMAP] = value[OPT_SUPERPAGES] = true;
	value[OPT_BREAK] = BREAK_SECOND;
	value[OPT_HINT] = HINT_ADAPTIVE;

	options_parse(set, "malloc_conf", OS_EXTENSION(malloc_conf));
	options_parse_link(set);
	if (!setid) {
		options_parse(set, "MALLOC_CONF", os_getenv("MALLOC_CONF"));
		options_parse(set, "MALLOC_OPTIONS",
		    os_getenv("MALLOC_OPTIONS"));
	}
	options_parse(set, "_malloc_options", _malloc_options);

	if (setid && !value[OPT_ABORT]) {
		set->source = "set-id";
		option_set(set, OPT_ABORT, true);
	}
	if (value[OPT_ZERO] == ZERO_AND_JUNK) {
		set->source = set->origin[OPT_ZERO];
		option_set(set, OPT_JUNK, JUNK_ALLOC | JUNK_FREE);
	}
	if (!OS_HAS_BREAK)
		value[OPT_BREAK] = false;
	if (!value[OPT_BREAK])
		value[OPT_MMAP] = true;
	set->sized = value[OPT_CANARY] || value[OPT_ZERO];
	set->slow = set->sized || value[OPT_DELAY] || value[OPT_JUNK] ||
	    value[OPT_MOVE] || value[OPT_TRACE] || !OS_HAS_TLS;
}

/* Read them again, aloud, once a _malloc_message that allocates is safe. */
static COLD void
options_warn(void)
{
	struct options again = { .warn = true };

	options_read(&again);
}

#endif /* !EBB_CONF_OPTIONS_H */
