/* SPDX-License-Identifier: BSD-2-Clause */

/* What to tell a user who has typed something that is not an option. */

#ifndef EBB_CONF_ADVICE_H
#define EBB_CONF_ADVICE_H

#include "options.h"

/* jemalloc's names that only tune its insides.  A star is any ending. */
static const char foreign_tuning[] =
    "bin_shards cache_oblivious calloc_* debug_double_free_max_scan "
    "decay_time disable_large_* experimental_* hpa hpa_* huge_arena_pac_thp "
    "lg_chunk lg_dirty_mult lg_extent_max_active_fit lg_tcache_* "
    "max_background_threads metadata_thp mutex_max_spin muzzy_decay_ms "
    "narenas narenas_ratio oversize_threshold percpu_arena "
    "process_madvise_max_batch prof_* purge retain slab_sizes "
    "stats_interval_opts tcache tcache_* trust_madvise";

/* Those that ask for a diagnosis that is had in another way here. */
static const struct foreign_diagnosis {
	char names[72], instead[24];
} foreign_diagnoses[] = {
	{ "confirm_conf", "stats_print:true" },
	{ "experimental_infallible_new", "xmalloc:true" },
	{ "lg_san_uaf_align", "delay:true" },
	{ "prof_gdump prof_leak_error prof_log", "ebb profile" },
	{ "redzone", "canary:true" },
	{ "san_guard_*", "guard:sample" },
	{ "stats_interval", "ebb stats -w" },
	{ "valgrind", "ebb check" },
};

/* Whether a word, in any case, is in a list of words. */
static bool
word_is_in(const char *list, const char *word, size_t length)
{
	size_t i;

	while (*list != '\0') {
		for (i = 0; i < length && list[i] == lower_case(word[i]); i++)
			continue;
		if (list[i] == '*' ||
		    (i == length && (list[i] == ' ' || list[i] == '\0')))
			return (true);
		list += strcspn(list, " ");
		list += *list == ' ';
	}
	return (false);
}

/*
 * The setting whose name a word was meant to be, or NULL: one that it begins,
 * or, if it may be misspelt, one that differs only in its tail or in two
 * neighbouring characters.
 */
static const struct setting *
setting_like(const char *word, size_t length, bool misspelt)
{
	const struct setting *best = NULL, *setting;
	size_t head, most = 1, shorter, tail, whole;

	for (setting = settings; setting < settings + OPT_COUNT; setting++) {
		whole = strlen(setting->name);
		shorter = min_size(whole, length);
		for (head = 0; head < shorter &&
		     setting->name[head] == lower_case(word[head]);
		     head++)
			continue;
		if (head == whole && head == length && head != 0)
			return (setting);
		for (tail = 0; head + tail < shorter &&
		     setting->name[whole - tail - 1] ==
			 lower_case(word[length - tail - 1]);
		     tail++)
			continue;
		if (head + tail > most &&
		    ((head > 4 && (misspelt || head == length)) ||
			(misspelt && head > 0 &&
			    head + tail + 2 >= max_size(whole, length)))) {
			best = setting;
			most = head + tail;
		}
	}
	return (best);
}

/* Append what may follow a setting's name. */
static void
advice_values(struct text *text, const struct setting *setting)
{
	const char *before = "";
	size_t i;

	if (setting->kind == SETTING_STRING)
		text_add(text, "text");
	else if (setting->kind == SETTING_NUMBER) {
		text_add(text, setting->least < 0 ? "-" : "");
		text_add_number(text, (size_t)abs(setting->least), 10, 0);
		text_add(text, "..");
		text_add_number(text, (size_t)setting->most, 10, 0);
	}
	for (i = 0; i < COUNT_OF(setting->words); i++)
		if (setting->words[i][0] != '\0') {
			text_add(text, before);
			text_add(text, setting->words[i]);
			before = "|";
		}
}

/* Append the way to write a setting; with none, the way to write any. */
static void
advice_setting(struct text *text, const struct setting *setting)
{
	if (setting == NULL) {
		text_add(text,
		    "; did you mean letters, as in CFJ, or name:value?");
		return;
	}
	text_add(text, "; did you mean ");
	text_add(text, setting->name);
	text_add(text, ":");
	if (setting->kind == SETTING_SWITCH)
		text_add(text, "true");
	else
		advice_values(text, setting);
	if (setting->kind == SETTING_SWITCH && setting->letter != 0) {
		text_add(text, ", or ");
		text_add_part(text, &setting->letter, 1);
	}
	text_add(text, "?");
}

#endif /* !EBB_CONF_ADVICE_H */
