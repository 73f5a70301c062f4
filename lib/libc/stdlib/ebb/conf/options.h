/* SPDX-License-Identifier: BSD-2-Clause */

/* The options: what there are, and their values in this process. */

#ifndef EBB_CONF_OPTIONS_H
#define EBB_CONF_OPTIONS_H

#include "../os/os.h"
#include "report.h"
#include "text.h"

#define CACHE_SHIFT_MAX 12 /* how often < or > can count */
#define STRINGS_MAX 2048   /* for the values of all string options together */

/* Each has a row in settings[]. */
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
	OPT_ABORT_CONF,
	OPT_BACKGROUND,
	OPT_DECAY_MS, /* positive: 0 and -1 set OPT_HINT instead */
	OPT_STATS_OPTS,
	OPT_TRACE_STACKS,
	OPT_TRUST_SECCOMP,
	OPT_ZERO_REALLOC,
	OPT_PROFILE,
	OPT_PROFILE_ACTIVE,
	OPT_PROFILE_ACCUM,
	OPT_PROFILE_FINAL,
	OPT_PROFILE_INTERVAL,
	OPT_PROFILE_LEAK,
	OPT_PROFILE_PREFIX,
	OPT_SAMPLE_SHIFT,
	OPT_SAMPLE_TRACE,
	OPT_GUARD,
	OPT_GUARD_EXACT,
	OPT_GUARD_INTERVAL,
	OPT_MATCH,
	OPT_QUARANTINE, /* positive: it also sets OPT_DELAY */
	OPT_COUNT
};

enum {
	HINT_NEVER,
	HINT_AT_ONCE,
	HINT_ADAPTIVE
};
enum {
	GUARD_NONE,
	GUARD_ALL,
	GUARD_SPARING,
	GUARD_SAMPLE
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
enum {
	SUPERPAGES_NEVER,
	SUPERPAGES_DEFAULT,
	SUPERPAGES_ALWAYS
};
enum {
	ZERO_REALLOC_ALLOC,
	ZERO_REALLOC_FREE,
	ZERO_REALLOC_ABORT
};

enum setting_kind {
	SETTING_SWITCH,
	SETTING_WORD,
	SETTING_NUMBER,
	SETTING_STRING
};

/* What may follow a name.  A word stands for the number of its place. */
/* clang-format off */
#define SWITCH			SETTING_SWITCH, 0, 1, { "false", "true" }
#define WORDS(...)		SETTING_WORD, 0, 3, { __VA_ARGS__ }
#define NUMBER(least, most)	SETTING_NUMBER, least, most, { "" }
#define STRING			SETTING_STRING, 0, STRINGS_MAX, { "" }
/* clang-format on */

/* It holds no pointer, which every process would have to relocate. */
static const struct setting {
	char name[22]; /* for name:value and mallctl's opt.name; may be empty */
	char letter;   /* sets 1 in upper case and 0 in lower; may be 0 */
	int initial;
	enum setting_kind kind;
	int least, most;
	char words[4][10];
} settings[OPT_COUNT] = {
	[OPT_ABORT] = { "abort", 'A', true, SWITCH },
	[OPT_CANARY] = { "canary", 'C', false, SWITCH },
	[OPT_BREAK] = { "dss", 'D', BREAK_SECOND,
	    WORDS("disabled", "secondary", "primary") },
	[OPT_DELAY] = { "delay", 'F', false, SWITCH },
	[OPT_HINT] = { "", 'H', HINT_ADAPTIVE, NUMBER(0, HINT_ADAPTIVE) },
	[OPT_JUNK] = { "junk", 'J', false,
	    WORDS("false", "alloc", "free", "true") },
	[OPT_SUPERPAGES] = { "thp", 'L', SUPERPAGES_DEFAULT,
	    WORDS("never", "default", "always") },
	[OPT_STATS] = { "stats_print", 'P', false, SWITCH },
	[OPT_MOVE] = { "move", 'R', false, SWITCH },
	[OPT_TRACE] = { "utrace", 'U', false, SWITCH },
	[OPT_SYSV] = { "sysv", 'V', false, SWITCH },
	[OPT_XMALLOC] = { "xmalloc", 'X', false, SWITCH },
	[OPT_ZERO] = { "zero", 'Z', false, SETTING_SWITCH, 0, ZERO_ALONE,
	    { "false", [ZERO_ALONE] = "true" } },
	[OPT_MMAP] = { "mmap", 'M', true, SWITCH },
	[OPT_CACHE] = { "", 0, 0, NUMBER(-CACHE_SHIFT_MAX, CACHE_SHIFT_MAX) },
	[OPT_ABORT_CONF] = { "abort_conf", 0, false, SWITCH },
	[OPT_BACKGROUND] = { "background_thread", 0, false, SWITCH },
	[OPT_DECAY_MS] = { "dirty_decay_ms", 0, 2000, NUMBER(-1, INT_MAX) },
	[OPT_STATS_OPTS] = { "stats_print_opts", 0, 0, STRING },
	[OPT_TRACE_STACKS] = { "utrace_stacks", 0, true, SWITCH },
	[OPT_TRUST_SECCOMP] = { "trust_seccomp", 0, false, SWITCH },
	[OPT_ZERO_REALLOC] = { "zero_realloc", 0,
	    OS_REALLOC_FREES ? ZERO_REALLOC_FREE : ZERO_REALLOC_ALLOC,
	    WORDS("alloc", "free", "abort") },
	[OPT_PROFILE] = { "prof", 0, false, SWITCH },
	[OPT_PROFILE_ACTIVE] = { "prof_active", 0, true, SWITCH },
	[OPT_PROFILE_ACCUM] = { "prof_accum", 0, false, SWITCH },
	[OPT_PROFILE_FINAL] = { "prof_final", 0, false, SWITCH },
	[OPT_PROFILE_INTERVAL] = { "lg_prof_interval", 0, -1, NUMBER(-1, 63) },
	[OPT_PROFILE_LEAK] = { "prof_leak", 0, false, SWITCH },
	[OPT_PROFILE_PREFIX] = { "prof_prefix", 0, 0, STRING },
	[OPT_SAMPLE_TRACE] = { "prof_utrace", 0, false, SWITCH },
	[OPT_SAMPLE_SHIFT] = { "lg_prof_sample", 0, 19, NUMBER(0, 30) },
	[OPT_GUARD] = { "guard", 'G', GUARD_NONE,
	    WORDS("false", "true", "sparing", "sample") },
	[OPT_GUARD_EXACT] = { "guard_exact", 0, false, SWITCH },
	[OPT_GUARD_INTERVAL] = { "guard_interval", 0, 200000,
	    NUMBER(1, 1 << 30) },
	[OPT_MATCH] = { "match", 0, false, SWITCH },
	[OPT_QUARANTINE] = { "quarantine", 0, 8 << 20, NUMBER(0, 1 << 30) },
};

struct options {
	int value[OPT_COUNT];
	bool sized;		       /* the size asked for is recorded */
	bool guarded;		       /* any block may get guard pages */
	bool slow;		       /* no call takes a fast path */
	bool traced;		       /* every call, or the samples */
	bool warn;		       /* speak while reading */
	bool bad;		       /* there is something to say, */
	bool wrong;		       /* and it is a mistake */
	const char *origin[OPT_COUNT]; /* NULL for the default */
	const char *source;	       /* the one being read */
	/* A string's value is its offset here.  The first is empty. */
	size_t strings_end;
	char strings[STRINGS_MAX];
};

/* Written once, before the first heap is made. */
static struct options options;
#define OPTION(name) (options.value[OPT_##name])
#define OPTION_STRING(name) ((const char *)options.strings + OPTION(name))

static int
lower_case(int c)
{
	return (c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

/* Append an option's value, as it would follow the name. */
static void
option_add_value(struct text *text, size_t option)
{
	const struct setting *setting = &settings[option];
	int value = options.value[option];

	if (setting->kind == SETTING_STRING)
		text_add(text, options.strings + value);
	else if (setting->kind == SETTING_NUMBER) {
		text_add(text, value < 0 ? "-" : "");
		text_add_number(text, (size_t)abs(value), 10, 0);
	} else if (setting->kind == SETTING_SWITCH)
		text_add(text, value != 0 ? "true" : "false");
	else
		text_add(text, setting->words[value]);
}

/*
 * Append an option as it is typed, and who set it.  False for those that are
 * not worth a line: one with no letter that nobody set, and OPT_CACHE.
 */
static bool
option_describe(struct text *text, size_t option)
{
	const char *origin = options.origin[option];
	char letter = settings[option].letter;

	if (option == OPT_CACHE || (letter == 0 && origin == NULL))
		return (false);
	if (letter == 0) {
		text_add(text, settings[option].name);
		text_add(text, ":");
		option_add_value(text, option);
	} else {
		if (options.value[option] == 0)
			letter = (char)lower_case(letter);
		text_add_part(text, &letter, 1);
		if (option == OPT_HINT && OPTION(HINT) == HINT_ADAPTIVE)
			text_add(text, " adaptive");
	}
	text_add(text, " (");
	text_add(text, origin != NULL ? origin : "default");
	text_add(text, ")");
	return (true);
}

#endif /* !EBB_CONF_OPTIONS_H */
