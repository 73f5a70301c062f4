/* SPDX-License-Identifier: BSD-2-Clause */

/* The table of options, and how to print them. */

#include "../os/os.h"
#include "options.h"

/* The members of a struct setting from its kind on. */
/* clang-format off */
#define SWITCH			SETTING_SWITCH, 0, 1, { "false", "true" }
#define WORDS(...)		SETTING_WORD, 0, 3, { __VA_ARGS__ }
#define NUMBER(least, most)	SETTING_NUMBER, least, most, { "" }
#define SIZE(least, most)	SETTING_SIZE, least, most, { "" }
#define TIME(least, most)	SETTING_TIME, least, most, { "" }
#define STRING			SETTING_STRING, 0, STRINGS_MAX, { "" }
/* clang-format on */

static const struct setting settings[OPTIONS_BUILT] = {
	[OPT_ABORT] = { "abort", 'A', true, SWITCH },
	[OPT_BREAK] = { "dss", 'D', BREAK_SECOND,
	    WORDS("disabled", "secondary", "primary") },
	[OPT_HINT] = { "", 'H', HINT_ADAPTIVE, NUMBER(0, HINT_ADAPTIVE) },
	[OPT_JUNK] = { "junk", 'J', false,
	    WORDS("false", "alloc", "free", "true") },
	[OPT_SUPERPAGES] = { "thp", 'L', SUPERPAGES_DEFAULT,
	    WORDS("never", "default", "always") },
	[OPT_MMAP] = { "mmap", 'M', true, SWITCH },
	[OPT_MOVE] = { "move", 'R', false, SWITCH },
	[OPT_TRACE] = { "utrace", 'U', false, SWITCH },
	[OPT_SYSV] = { "sysv", 'V', false, SWITCH },
	[OPT_XMALLOC] = { "xmalloc", 'X', false, SWITCH },
	[OPT_ZERO] = { "zero", 'Z', false, SETTING_SWITCH, 0, ZERO_ALONE,
	    { "false", [ZERO_ALONE] = "true" } },
	[OPT_CACHE] = { "", 0, 0, NUMBER(-CACHE_SHIFT_MAX, CACHE_SHIFT_MAX) },
	[OPT_CACHE_CAP] = { "cache_cap", 0, 0, SIZE(16 << 10, 1 << 30) },
	[OPT_ABORT_CONF] = { "abort_conf", 0, false, SWITCH },
	[OPT_DECAY_MS] = { "dirty_decay_ms", 0, 2000, TIME(-1, INT_MAX) },
	[OPT_TRUST_SECCOMP] = { "trust_seccomp", 0, false, SWITCH },
	[OPT_ZERO_REALLOC] = { "zero_realloc", 0,
	    OS_REALLOC_FREES ? ZERO_REALLOC_FREE : ZERO_REALLOC_ALLOC,
	    WORDS("alloc", "free", "abort") },

#ifndef EBB_SMALL
	[OPT_CANARY] = { "canary", 'C', false, SWITCH },
	[OPT_DELAY] = { "delay", 'F', false, SWITCH },
	[OPT_GUARD] = { "guard", 'G', GUARD_NONE,
	    WORDS("false", "true", "sparing", "sample") },
	[OPT_STATS] = { "stats_print", 'P', false, SWITCH },
	[OPT_HARDENED] = { "hardened", 'S', false, SWITCH },
	[OPT_BACKGROUND] = { "background_thread", 0, false, SWITCH },
	[OPT_LOG] = { "log_to", 0, 0, STRING },
	[OPT_GUARD_BEFORE] = { "guard_before", 0, false, SWITCH },
	[OPT_GUARD_EXACT] = { "guard_exact", 0, false, SWITCH },
	[OPT_GUARD_INTERVAL] = { "guard_interval", 0, 200000,
	    SIZE(1, 1 << 30) },
	[OPT_MATCH] = { "match", 0, false, SWITCH },
	[OPT_PROFILE] = { "prof", 0, false, SWITCH },
	[OPT_PROFILE_ACTIVE] = { "prof_active", 0, true, SWITCH },
	[OPT_PROFILE_ACCUM] = { "prof_accum", 0, false, SWITCH },
	[OPT_PROFILE_FINAL] = { "prof_final", 0, false, SWITCH },
	[OPT_PROFILE_INTERVAL] = { "lg_prof_interval", 0, -1, NUMBER(-1, 63) },
	[OPT_PROFILE_LEAK] = { "prof_leak", 0, false, SWITCH },
	[OPT_PROFILE_PREFIX] = { "prof_prefix", 0, 0, STRING },
	[OPT_SAMPLE_SHIFT] = { "lg_prof_sample", 0, 19, NUMBER(0, 30) },
	[OPT_SAMPLE_TRACE] = { "prof_utrace", 0, false, SWITCH },
	[OPT_QUARANTINE] = { "quarantine", 0, 8 << 20, SIZE(0, 1 << 30) },
	[OPT_STATS_OPTS] = { "stats_print_opts", 0, 0, STRING },
	[OPT_STOP_FOR] = { "stop_for", 0, 0, NUMBER(0, INT_MAX) },
	[OPT_TRACE_STACKS] = { "utrace_stacks", 0, true, SWITCH },
#endif
};

#undef SWITCH
#undef WORDS
#undef NUMBER
#undef SIZE
#undef TIME
#undef STRING

PRIVATE COLD void
option_spell(struct text *text, size_t option)
{
	const struct setting *setting = &settings[option];
	int value = options.value[option];
	char letter = (char)(value == 0 ? lower_case(setting->letter) :
					  setting->letter);

	if (letter != 0 &&
	    (value == 0 || value == option_letter_value(option))) {
		text_add_part(text, &letter, 1);
		return;
	}
	/* No letter or name stands for this value: it is had by default. */
	if (option == OPT_HINT) {
		text_add(text, "H adaptive");
		return;
	}
	text_add(text, setting->name);
	text_add(text, ":");
	if (setting->kind == SETTING_STRING)
		text_add(text, options.strings + value);
	else if (setting->kind == SETTING_SWITCH ||
	    setting->kind == SETTING_WORD)
		text_add(text, setting->words[value]);
	else
		text_add_signed(text, value);
}

PRIVATE COLD bool
option_describe(struct text *text, size_t option)
{
	const char *origin = options.origin[option];

	if (option == OPT_CACHE ||
	    (settings[option].letter == 0 && origin == NULL))
		return (false);
	option_spell(text, option);
	text_add(text, " (");
	text_add(text, origin != NULL ? origin : "default");
	text_add(text, ")");
	return (true);
}
