/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The options: which there are, and their values in this process.  To add one,
 * give it a name here, a row in options.c and a paragraph in malloc.conf(5).
 */

#ifndef EBB_CONF_OPTIONS_H
#define EBB_CONF_OPTIONS_H

#include "text.h"

#define CACHE_SHIFT_MAX 12 /* how many times < or > can count */
#define STRINGS_MAX 2048   /* for the values of all string options together */

enum option {
	OPT_ABORT,
	OPT_BREAK,
	OPT_HINT,
	OPT_JUNK,
	OPT_SUPERPAGES,
	OPT_MMAP,
	OPT_MOVE,
	OPT_TRACE,
	OPT_SYSV,
	OPT_XMALLOC,
	OPT_ZERO,
	OPT_CACHE,     /* the number of > less the number of < */
	OPT_CACHE_CAP, /* in bytes, before OPT_CACHE scales it; 0 if not set */
	OPT_ABORT_CONF,
	OPT_DECAY_MS, /* always positive: 0 and -1 set OPT_HINT instead */
	OPT_TRUST_SECCOMP,
	OPT_ZERO_REALLOC,

	/* The small build lacks those from here on. */
	OPT_CANARY,
	OPT_DELAY,
	OPT_GUARD,
	OPT_STATS,
	OPT_HARDENED,
	OPT_BACKGROUND,
	OPT_LOG,
	OPT_GUARD_BEFORE,
	OPT_GUARD_EXACT,
	OPT_GUARD_INTERVAL,
	OPT_MATCH,
	OPT_PROFILE,
	OPT_PROFILE_ACTIVE,
	OPT_PROFILE_ACCUM,
	OPT_PROFILE_FINAL,
	OPT_PROFILE_INTERVAL,
	OPT_PROFILE_LEAK,
	OPT_PROFILE_PREFIX,
	OPT_SAMPLE_SHIFT,
	OPT_SAMPLE_TRACE,
	OPT_QUARANTINE, /* always positive: 0 clears OPT_DELAY instead */
	OPT_STATS_OPTS,
	OPT_STOP_FOR, /* the pid of the "ebb lost" that waits for the exit */
	OPT_TRACE_STACKS,
	OPT_COUNT
};

/* How many options this build has, and the letters of those that it lacks. */
#ifdef EBB_SMALL
#define OPTIONS_BUILT OPT_CANARY
#define LETTERS_LACKED "CFGPS"
#else
#define OPTIONS_BUILT OPT_COUNT
#define LETTERS_LACKED ""
#endif
#define OPTION_IS_BUILT(option) ((option) < OPTIONS_BUILT)

/* The values of OPT_HINT: when free pages go back to the kernel. */
enum {
	HINT_NEVER,
	HINT_AT_ONCE,
	HINT_ADAPTIVE
};

/* The values of OPT_GUARD: which blocks get guard pages. */
enum {
	GUARD_NONE,
	GUARD_ALL,
	GUARD_SPARING,
	GUARD_SAMPLE
};

/* The bits of OPT_JUNK: when a block is filled. */
enum {
	JUNK_ALLOC = 1,
	JUNK_FREE = 2
};

/* The values of OPT_ZERO, which the letter Z and zero:true set. */
enum {
	ZERO_AND_JUNK = 1,
	ZERO_ALONE
};

/* The values of OPT_BREAK: whether sbrk(2) is tried after mmap(2) or before. */
enum {
	BREAK_SECOND = 1,
	BREAK_FIRST
};

/* The values of OPT_SUPERPAGES. */
enum {
	SUPERPAGES_NEVER,
	SUPERPAGES_DEFAULT,
	SUPERPAGES_ALWAYS
};

/* The values of OPT_ZERO_REALLOC: what realloc(p, 0) does. */
enum {
	ZERO_REALLOC_ALLOC,
	ZERO_REALLOC_FREE,
	ZERO_REALLOC_ABORT
};

/* The bits of options.fills: what is done to a block as it comes and goes. */
enum {
	FILL_JUNK_NEW = 1 << 0,
	FILL_JUNK_FREED = 1 << 1, /* for J or for F */
	FILL_ZERO = 1 << 2,
	FILL_SIZED = 1 << 3, /* the same as options.sized */

	/* In the small build these are 0, which leaves their code out. */
	FILL_CANARY = SMALL_BUILD ? 0 : 1 << 4,
	FILL_DELAY = SMALL_BUILD ? 0 : 1 << 5,
	FILL_HARDENED = SMALL_BUILD ? 0 : 1 << 6
};

/* What may follow an option's name. */
enum setting_kind {
	SETTING_SWITCH, /* false or true */
	SETTING_WORD,	/* one of its words */
	SETTING_NUMBER, /* a number with no unit */
	SETTING_SIZE,	/* a number that may end in k, m or g */
	SETTING_TIME,	/* milliseconds, or a number and a unit of time */
	SETTING_STRING
};

/*
 * How an option is written.  This holds arrays and not pointers, which every
 * process would have to relocate as it starts.
 */
struct setting {
	/* For name:value and mallctl's opt.name.  It may be empty. */
	char name[SMALL_BUILD ? 15 : 22];
	char letter; /* 0 if it has none */
	int initial;
	enum setting_kind kind;
	int least, most;
	char words[4][10]; /* each stands for the value that is its index */
};

/* Option S makes the options read-only, so they have pages to themselves. */
#if defined(EBB_SMALL)
#define OPTIONS_PAGE sizeof(uint64_t)
#elif defined(__x86_64__) || defined(__i386__)
#define OPTIONS_PAGE (4 * KIB)
#else
#define OPTIONS_PAGE (16 * KIB)
#endif

/*
 * The union pads the structure to whole pages.  Besides the values, it holds
 * what else is set only at the start and must not be overwritten under option
 * S.
 */
struct options {
	__extension__ union {
		char whole_pages[OPTIONS_PAGE];
		struct {
			int value[OPT_COUNT];
			/* The source that set each, or NULL if none did. */
			const char *origin[OPT_COUNT];

			/* These follow from the values. */
			unsigned fills;
			bool sized;   /* the size asked for is recorded */
			bool guarded; /* any block may get guard pages */
			bool slow;    /* no call takes a fast path */
			bool traced;  /* calls or samples are recorded */

			bool setid; /* the process started as set-id */
			bool bad;   /* options_warn() has something to say */

			uint64_t canary_key[2];
			/* debug/ sets this to print a block's stacks. */
			void (*report_stacks)(const void *p);
			/* Option S copies the program's message hooks here. */
			void (*fixed_parts_hook)(const char *, const char *,
			    const char *, const char *);
			void (*fixed_line_hook)(void *, const char *);

			/* A string's value is its offset here, and 0 is "". */
			char strings[STRINGS_MAX];
		};
	};
};

/* options.c gives this its rows. */
static const struct setting settings[OPTIONS_BUILT];

/* options_start() fills this in at the first call, and it never changes. */
#ifdef EBB_SMALL
static struct options options UNUSED;
#else
static _Alignas(OPTIONS_PAGE) struct options options UNUSED SET_APART;
#endif

/*
 * An option that this build lacks is the constant 0, so the compiler leaves out
 * the code that serves it.
 */
#define OPTION(name) \
	(OPTION_IS_BUILT(OPT_##name) ? options.value[OPT_##name] : 0)
#define OPTION_STRING(name) (options.strings + OPTION(name))

/* Not tolower(3), which depends on the locale. */
static inline int
lower_case(int c)
{
	return (c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c);
}

/* The value that an option's letter gives it in upper case. */
static inline int
option_letter_value(size_t option)
{
	return (option == OPT_JUNK ? JUNK_ALLOC | JUNK_FREE : 1);
}

/*
 * Append an option with its value in this process, as a user would type it:
 * as a letter if that says all, and otherwise as name:value.
 */
PRIVATE void option_spell(struct text *text, size_t option);

/*
 * Append an option and who set it, for option P.  Returns false, and appends
 * nothing, for an option with no letter that nobody has set, and for OPT_CACHE.
 */
PRIVATE bool option_describe(struct text *text, size_t option);

#endif /* !EBB_CONF_OPTIONS_H */
