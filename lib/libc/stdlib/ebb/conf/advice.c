/* SPDX-License-Identifier: BSD-2-Clause */

/* What to tell a user who has typed something that is not an option. */

#include "advice.h"

/* jemalloc's options that only tune its insides. */
static const char foreign_tuning[] =
    "bin_shards cache_oblivious calloc_* debug_double_free_max_scan "
    "decay_time disable_large_* experimental_* hpa hpa_* huge_arena_pac_thp "
    "lg_chunk lg_dirty_mult lg_extent_max_active_fit lg_tcache_* "
    "max_background_threads metadata_thp mutex_max_spin muzzy_decay_ms "
    "narenas narenas_ratio oversize_threshold percpu_arena "
    "process_madvise_max_batch prof_* purge retain slab_sizes "
    "stats_interval_opts tcache tcache_* trust_madvise";

/* jemalloc's options that ask for a diagnosis which we give in another way. */
static const struct foreign_diagnosis {
	char names[36], instead[20];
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

PRIVATE COLD bool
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

PRIVATE COLD const struct setting *
setting_like(const char *word, size_t length, bool misspelt)
{
	const struct setting *best = NULL, *setting;
	size_t best_score = 1, head, name_length, shorter, tail;

	for (setting = settings; setting < settings + OPTIONS_BUILT;
	     setting++) {
		/* Count the characters that agree at each end. */
		name_length = strlen(setting->name);
		shorter = min_size(name_length, length);
		for (head = 0; head < shorter &&
		     setting->name[head] == lower_case(word[head]);
		     head++)
			continue;
		if (head == name_length && head == length && head != 0)
			return (setting);
		for (tail = 0; head + tail < shorter &&
		     setting->name[name_length - tail - 1] ==
			 lower_case(word[length - tail - 1]);
		     tail++)
			continue;

		/* Up to four characters may well be meant as letters. */
		if (head + tail > best_score &&
		    ((head > 4 && (misspelt || head == length)) ||
			(misspelt && head > 0 &&
			    head + tail + 2 >=
				max_size(name_length, length)))) {
			best = setting;
			best_score = head + tail;
		}
	}
	return (best);
}

PRIVATE COLD void
advice_values(struct text *text, const struct setting *setting)
{
	const char *separator = "";
	size_t i;

	switch (setting->kind) {
	case SETTING_SWITCH:
	case SETTING_WORD:
		for (i = 0; i < COUNT_OF(setting->words); i++)
			if (setting->words[i][0] != '\0') {
				text_add(text, separator);
				text_add(text, setting->words[i]);
				separator = "|";
			}
		break;
	case SETTING_STRING:
		text_add(text,
		    setting - settings == OPT_LOG ? "syslog|/path" : "text");
		break;
	default:
		text_add_signed(text, setting->least);
		text_add(text, "..");
		text_add_signed(text, setting->most);
		if (setting->kind == SETTING_TIME)
			text_add(text, "[ms|s|m|h]");
	}
}

PRIVATE COLD void
advice_setting(struct text *text, const struct setting *setting)
{
	if (SMALL_BUILD)
		return;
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

PRIVATE COLD const char *
advice_for_jemalloc(const char *word, size_t length)
{
	size_t i;

	for (i = 0; i < COUNT_OF(foreign_diagnoses); i++)
		if (word_is_in(foreign_diagnoses[i].names, word, length))
			return (foreign_diagnoses[i].instead);
	return (word_is_in(foreign_tuning, word, length) ? "" : NULL);
}
