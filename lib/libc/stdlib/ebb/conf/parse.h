/* SPDX-License-Identifier: BSD-2-Clause */

/* Reading the options: their sources, the letters, and name:value. */

#ifndef EBB_CONF_PARSE_H
#define EBB_CONF_PARSE_H

#include "advice.h"
#include "options.h"

#define CONF_LINK "/etc/malloc.conf"
#define CONF_LINK_MAX 4096
#define QUOTE_MAX 48 /* how much of a bad option a warning repeats */

/* People leave blanks, commas, quotes and line ends between options. */
#define SEPARATORS " \t\r\n,;\"'"

extern const char *_malloc_options, *OS_EXTENSION(malloc_conf);
WEAK const char *_malloc_options;
WEAK const char *OS_EXTENSION(malloc_conf);

static void
option_set(struct options *set, size_t option, int value)
{
	if (option == OPT_DECAY_MS) {
		set->value[OPT_HINT] = value > 0 ? HINT_ADAPTIVE :
		    value == 0			 ? HINT_AT_ONCE :
						   HINT_NEVER;
		set->origin[OPT_HINT] = set->source;
		if (value <= 0)
			return;
	}
	if (option == OPT_QUARANTINE) {
		set->value[OPT_DELAY] = value != 0;
		set->origin[OPT_DELAY] = set->source;
		if (value == 0)
			return;
	}
	set->value[option] = value;
	set->origin[option] = set->source;
}

static void
option_remark(struct options *set, const char *fault, const char *quote,
    size_t length, const struct text *advice)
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
	text_add(&text, advice->bytes);
	report("malloc", &text, false);
}

/* The option that a character changes, or OPT_COUNT. */
static size_t
option_of_letter(char c)
{
	size_t i;

	if (c == '<' || c == '>')
		return (OPT_CACHE);
	for (i = 0; i < OPT_COUNT; i++)
		if (lower_case(c) == lower_case(settings[i].letter))
			break;
	return (i);
}

static void
options_apply_letter(struct options *set, char c)
{
	size_t option = option_of_letter(c);
	int value = option == OPT_JUNK ? JUNK_ALLOC | JUNK_FREE : 1;

	if (option == OPT_CACHE)
		value = set->value[OPT_CACHE] + (c == '<' ? -1 : 1);
	if (option != OPT_COUNT && abs(value) <= CACHE_SHIFT_MAX)
		option_set(set, option, c < 'a' ? value : 0);
}

/*
 * Most words hold an "a", which as a letter lets every bad free pass.  So
 * letters with a mistake among them turn nothing off, and what is plainly a
 * word is not read as letters at all.
 */
static void
options_parse_letters(struct options *set, const char *string)
{
	const struct setting *meant;
	const char *at, *word;
	struct text advice;
	size_t i, known, length;
	bool is_word, mistaken = false;
	int pass;

	for (pass = 0; pass < 2; pass++)
		for (at = string; *(word = at + strspn(at, SEPARATORS)) != '\0';
		     at = word + length) {
			length = strcspn(word, SEPARATORS);
			for (known = 0; known < length &&
			     option_of_letter(word[known]) != OPT_COUNT;
			     known++)
				continue;
			meant = setting_like(word, length, known < length);
			is_word = meant != NULL ||
			    word_is_in("all false full max true", word, length);
			for (i = 0; pass == 1 && !is_word && i < length; i++)
				if (!mistaken || word[i] < 'a')
					options_apply_letter(set, word[i]);
			if (mistaken || (!is_word && known == length))
				continue;
			set->wrong = mistaken = true;
			text_start(&advice, "");
			if (!is_word && length > 1 && length <= QUOTE_MAX) {
				text_add(&advice, " of '");
				text_add_part(&advice, word, length);
				text_add(&advice, "'");
			}
			text_add(&advice, ", so nothing is turned off");
			advice_setting(&advice, meant);
			i = is_word ? 0 : known;
			option_remark(set,
			    known < length ? "unknown char" :
					     "expected name:value",
			    word + i, is_word ? length : 1, &advice);
		}
}

/* Decimal or hexadecimal, with k, m or g for powers of 1024.  It saturates. */
static bool
parse_number(const char *word, const char *end, int *value)
{
	static const char digits[] = "0123456789abcdef", units[] = "kmg";
	const char *found, *start;
	uint64_t n = 0;
	unsigned radix = 10;
	bool negative = *word == '-';

	word += negative || *word == '+';
	if (end - word > 2 && word[0] == '0' && lower_case(word[1]) == 'x') {
		radix = 16;
		word += 2;
	}
	for (start = word; word < end &&
	     (found = memchr(digits, lower_case(*word), radix)) != NULL;
	     word++)
		if (n <= INT_MAX)
			n = n * radix + (uint64_t)(found - digits);
	if (word == start)
		return (false);
	if (word < end && (found = strchr(units, lower_case(*word))) != NULL) {
		if (n <= INT_MAX)
			n <<= 10 * (found - units + 1);
		word++;
	}
	*value = (negative ? -1 : 1) * (n > INT_MAX ? INT_MAX : (int)n);
	return (word == end);
}

/* A string may hold blanks, as a path does, up to the next name:value. */
static const char *
string_end(const char *end)
{
	const char *next;

	for (;;) {
		next = end + strspn(end, " \t");
		next += strcspn(next, ":=" SEPARATORS);
		if (*next == ':' || *next == '=' ||
		    next == end + strspn(end, " \t"))
			return (end);
		end = next;
	}
}

static bool
options_apply_value(struct options *set, size_t option, const char *word,
    size_t length)
{
	const struct setting *setting = &settings[option];
	int value = 0;

	if (setting->kind == SETTING_STRING) {
		if (length + 2 > STRINGS_MAX - set->strings_end)
			return (false);
		value = (int)set->strings_end + 1;
		memcpy(set->strings + value, word, length);
		set->strings_end += length + 1;
	} else if (setting->kind == SETTING_NUMBER) {
		if (!parse_number(word, word + length, &value))
			return (false);
	} else
		while (value <= setting->most &&
		    !word_is_in(setting->words[value], word, length))
			value++;
	if (value < setting->least || value > setting->most)
		return (false);
	option_set(set, option, value);
	return (true);
}

/* A name that is not ours.  False if it is not jemalloc's either. */
static bool
options_pass_foreign(struct options *set, const char *name, size_t name_length,
    const char *word, size_t length)
{
	struct text advice;
	size_t i;

	for (i = 0; i < COUNT_OF(foreign_diagnoses); i++) {
		if (!word_is_in(foreign_diagnoses[i].names, name, name_length))
			continue;
		text_start(&advice, "; use ");
		text_add(&advice, foreign_diagnoses[i].instead);
		if (!word_is_in("false 0 -1", word, length))
			option_remark(set, "unsupported option", name,
			    (size_t)(word + length - name), &advice);
		return (true);
	}
	/* A warning would come from every process on an upgraded machine. */
	return (word_is_in(foreign_tuning, name, name_length));
}

/* Apply one name:value, and return its end. */
static const char *
options_parse_pair(struct options *set, const char *name)
{
	size_t name_length = strcspn(name, ":=" SEPARATORS);
	const struct setting *setting = setting_like(name, name_length, true);
	const char *end = name + name_length, *fault = "expected name:value";
	const char *word = end + strspn(end, " \t");
	struct text advice;
	bool exact = setting != NULL &&
	    word_is_in(setting->name, name, name_length);

	text_start(&advice, "");
	if (setting != NULL)
		advice_setting(&advice, setting);
	if (*word == ':' || *word == '=') {
		word += 1 + strspn(word + 1, " \t\"'");
		end = word + strcspn(word, SEPARATORS);
		if (exact && setting->kind == SETTING_STRING)
			end = string_end(end);
		if (exact ?
			options_apply_value(set, (size_t)(setting - settings),
			    word, (size_t)(end - word)) :
			options_pass_foreign(set, name, name_length, word,
			    (size_t)(end - word)))
			return (end);
		fault = !exact	? "unknown option" :
		    end == word ? "missing value" :
				  "bad value";
		if (exact) {
			text_start(&advice, "; it takes ");
			advice_values(&advice, setting);
		}
	}
	set->wrong = true;
	option_remark(set, fault, name, (size_t)(end - name), &advice);
	return (end);
}

static void
options_parse(struct options *set, const char *source, const char *string)
{
	if (string == NULL)
		return;
	set->source = source;
	/* Read as letters, "junk=true" would turn junk off. */
	if (string[strcspn(string, ":=")] == '\0')
		options_parse_letters(set, string);
	else
		while (*(string += strspn(string, SEPARATORS)) != '\0')
			string = options_parse_pair(set, string);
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
	size_t i;
	int *value = set->value;
	bool setid = os_is_setid();

	for (i = 0; i < OPT_COUNT; i++)
		value[i] = settings[i].initial;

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
	set->guarded = value[OPT_GUARD] == GUARD_ALL ||
	    value[OPT_GUARD] == GUARD_SPARING ||
	    (value[OPT_GUARD] == GUARD_SAMPLE &&
		value[OPT_GUARD_INTERVAL] == 1);
	set->sized = value[OPT_CANARY] || value[OPT_ZERO] || set->guarded ||
	    value[OPT_MATCH];
	set->traced = value[OPT_TRACE] || value[OPT_SAMPLE_TRACE];
	set->slow = set->sized || value[OPT_DELAY] || value[OPT_JUNK] ||
	    value[OPT_MOVE] || value[OPT_TRACE] ||
	    (value[OPT_PROFILE] && value[OPT_SAMPLE_SHIFT] == 0) || !OS_HAS_TLS;
}

static void
options_start(void)
{
	options_read(&options);
	os_allow_superpages(OPTION(SUPERPAGES) != SUPERPAGES_NEVER,
	    OPTION(SUPERPAGES) == SUPERPAGES_ALWAYS || OPTION(TRUST_SECCOMP));
}

/* Read them again, aloud, once a _malloc_message that allocates is safe. */
static COLD void
options_warn(void)
{
	struct options again = { .warn = true };
	struct text text;

	options_read(&again);
	if (again.wrong && again.value[OPT_ABORT_CONF]) {
		text_start(&text, "bad options, and abort_conf is set");
		report("malloc", &text, true);
	}
}

#endif /* !EBB_CONF_PARSE_H */
