/* SPDX-License-Identifier: BSD-2-Clause */

/* Reading the options: their sources, the letters, and name:value. */

#include "advice.h"
#include "log.h"
#include "parse.h"
#include "report.h"

#define CONF_LINK "/etc/malloc.conf"
#define CONF_LINK_MAX 4096
#define QUOTE_MAX 48 /* how much of a bad option a warning repeats */

/* People leave blanks, commas, quotes and line ends between options. */
#define SEPARATORS " \t\r\n,;\"'"

#define SMALL_BUILD_ADVICE "; this program has the small build of malloc"

WEAK const char *_malloc_options;
WEAK const char *OS_EXTENSION(malloc_conf);

/* One pass over all the sources. */
struct parser {
	struct options *result;
	const char *source;  /* the name of the source that is being read */
	size_t strings_used; /* the offset of the last NUL in result->strings */
	bool aloud;	     /* print the warnings, and do not only note them */
	bool mistaken;	     /* there was a mistake, for abort_conf */
};

/*
 * Warn of "fault" in the present source.  The warning repeats the "length"
 * bytes at "quote", and ends with "advice".
 */
static COLD void
parser_warn(struct parser *parser, const char *fault, const char *quote,
    size_t length, const char *advice)
{
	struct text text;

	parser->result->bad = true;
	if (!parser->aloud)
		return;
	text_start(&text, fault);
	text_add(&text, " in ");
	text_add(&text, parser->source);
	text_add(&text, ": '");
	text_add_part(&text, quote, min_size(length, QUOTE_MAX));
	text_add(&text, length > QUOTE_MAX ? "...'" : "'");
	text_add(&text, advice);
	report("malloc", &text, false);
}

static void
parser_store(struct parser *parser, size_t option, int value)
{
	parser->result->value[option] = value;
	parser->result->origin[option] = parser->source;
}

/* Set an option, along with those that it stands for. */
static void
parser_set(struct parser *parser, size_t option, int value)
{
	switch (option) {
	case OPT_DECAY_MS:
		if (value <= 0) {
			parser_store(parser, OPT_HINT,
			    value == 0 ? HINT_AT_ONCE : HINT_NEVER);
			return;
		}
		parser_store(parser, OPT_HINT, HINT_ADAPTIVE);
		break;
	case OPT_QUARANTINE:
		parser_store(parser, OPT_DELAY, value != 0);
		if (value == 0)
			return;
		break;
	case OPT_CACHE_CAP:
		/* The last setting wins, so undo any earlier < and >. */
		parser_store(parser, OPT_CACHE, 0);
		break;
	}
	parser_store(parser, option, value);
}

/* The option that a character changes, or OPT_COUNT. */
static size_t
option_of_letter(char c)
{
	size_t i;

	if (c == '<' || c == '>')
		return (OPT_CACHE);
	for (i = 0; i < OPTIONS_BUILT; i++)
		if (lower_case(c) == lower_case(settings[i].letter))
			return (i);
	return (OPT_COUNT);
}

/* Whether a character would turn on or off an option that this build lacks. */
static bool
is_lacked_letter(char c)
{
	const char *lacked = LETTERS_LACKED;

	while (*lacked != '\0' && lower_case(*lacked) != lower_case(c))
		lacked++;
	return (*lacked != '\0');
}

/* How many characters at the start of a word are option letters. */
static size_t
count_letters(const char *word, size_t length)
{
	size_t i = 0;

	while (i < length &&
	    (option_of_letter(word[i]) != OPT_COUNT ||
		is_lacked_letter(word[i])))
		i++;
	return (i);
}

/* Whether a word was plainly typed as a word, and not as option letters. */
static bool
is_plain_word(const char *word, size_t length)
{
	bool misspelt = count_letters(word, length) < length;

	return (setting_like(word, length, misspelt) != NULL ||
	    word_is_in("all false full guard max true", word, length));
}

/*
 * Move *word to the start of the next word, and return its length, which is 0
 * at the end of the string.
 */
static size_t
next_word(const char **word)
{
	*word += strspn(*word, SEPARATORS);
	return (strcspn(*word, SEPARATORS));
}

/* Warn of a word that is not made of option letters, and return true for it. */
static bool
parser_reject_word(struct parser *parser, const char *word, size_t length)
{
	struct text advice;
	size_t good = count_letters(word, length);
	const char *fault = good < length ? "unknown char" :
					    "expected name:value";
	bool plain = is_plain_word(word, length);

	if (!plain && good == length)
		return (false);
	text_start(&advice, "");
	if (!plain && length > 1 && length <= QUOTE_MAX) {
		text_add(&advice, " of '");
		text_add_part(&advice, word, length);
		text_add(&advice, "'");
	}
	text_add(&advice, ", so nothing is turned off");
	advice_setting(&advice, setting_like(word, length, good < length));
	parser->mistaken = true;
	parser_warn(parser, fault, plain ? word : word + good,
	    plain ? length : 1, advice.bytes);
	return (true);
}

/* Apply one character.  One that is not an option does nothing. */
static void
parser_apply_letter(struct parser *parser, char c)
{
	size_t option = option_of_letter(c);
	int shift = parser->result->value[OPT_CACHE] + (c == '<' ? -1 : 1);

	if (option == OPT_CACHE) {
		if (abs(shift) <= CACHE_SHIFT_MAX)
			parser_set(parser, option, shift);
	} else if (option != OPT_COUNT)
		parser_set(parser, option,
		    c == lower_case(c) ? 0 : option_letter_value(option));
	else if (is_lacked_letter(c) && c != lower_case(c))
		parser_warn(parser, "unsupported option", &c, 1,
		    SMALL_BUILD_ADVICE);
}

/*
 * Most English words hold an "a", which as a letter lets every bad free pass.
 * So if there is a mistake anywhere in the string, no letter in it turns an
 * option off, and what is plainly a word is not read as letters at all.
 */
static void
parser_read_letters(struct parser *parser, const char *string)
{
	const char *word;
	size_t i, length;
	bool mistaken = false;

	for (word = string; !mistaken && (length = next_word(&word)) != 0;
	     word += length)
		mistaken = parser_reject_word(parser, word, length);
	for (word = string; (length = next_word(&word)) != 0; word += length) {
		if (is_plain_word(word, length))
			continue;
		for (i = 0; i < length; i++)
			if (!mistaken || word[i] < 'a')
				parser_apply_letter(parser, word[i]);
	}
}

/*
 * What a number is multiplied by for the "length" bytes at "unit" that follow
 * it, or 0 if a setting of this kind has no such unit.
 */
static uint32_t
unit_factor(enum setting_kind kind, const char *unit, size_t length)
{
	static const struct {
		enum setting_kind kind;
		char spellings[12];
		uint32_t factor;
	} units[] = {
		{ SETTING_SIZE, "k kb kib", 1 << 10 },
		{ SETTING_SIZE, "m mb mib", 1 << 20 },
		{ SETTING_SIZE, "g gb gib", 1 << 30 },
		{ SETTING_TIME, "ms", 1 },
		{ SETTING_TIME, "s sec", 1000 },
		{ SETTING_TIME, "m min", 60 * 1000 },
		{ SETTING_TIME, "h", 60 * 60 * 1000 },
	};
	size_t i;

	if (length == 0)
		return (1);
	for (i = 0; i < COUNT_OF(units); i++)
		if (units[i].kind == kind &&
		    word_is_in(units[i].spellings, unit, length))
			return (units[i].factor);
	return (0);
}

/*
 * Read the bytes from "word" up to "end" as a decimal or hexadecimal number
 * and a unit of the given kind.  A number that is too large becomes INT_MAX.
 * Returns false if the text is not a number.
 */
static bool
parse_number(enum setting_kind kind, const char *word, const char *end,
    int *value)
{
	static const char digits[] = "0123456789abcdef";
	const char *digit, *start;
	uint64_t n = 0;
	uint32_t factor;
	unsigned radix = 10;
	bool negative = *word == '-';

	word += negative || *word == '+';
	if (end - word > 2 && word[0] == '0' && lower_case(word[1]) == 'x') {
		radix = 16;
		word += 2;
	}
	for (start = word; word < end &&
	     (digit = memchr(digits, lower_case(*word), radix)) != NULL;
	     word++)
		if (n <= INT_MAX)
			n = n * radix + (uint64_t)(digit - digits);
	factor = unit_factor(kind, word, (size_t)(end - word));
	if (n <= INT_MAX)
		n *= factor;
	*value = (negative ? -1 : 1) * (n > INT_MAX ? INT_MAX : (int)n);
	return (word != start && factor != 0);
}

/* The small build has no option whose value is a string. */
static bool
is_string(const struct setting *setting)
{
	return (!SMALL_BUILD && setting->kind == SETTING_STRING);
}

/*
 * A string may hold blanks, as a path does.  Given the end of its first word,
 * return the end of its last one, which comes before the next name:value.
 */
static const char *
string_end(const char *end)
{
	const char *next, *word;

	for (;;) {
		word = end + strspn(end, " \t");
		next = word + strcspn(word, ":=" SEPARATORS);
		if (next == word || *next == ':' || *next == '=')
			return (end);
		end = next;
	}
}

/*
 * Set an option to the value that the "length" bytes at "word" spell.  Returns
 * false if they are not one of its values.
 */
static bool
parser_apply_value(struct parser *parser, size_t option, const char *word,
    size_t length)
{
	const struct setting *setting = &settings[option];
	int value = 0;

	if (is_string(setting)) {
		if (length + 2 > STRINGS_MAX - parser->strings_used)
			return (false);
		/* A relative path would leave logs in every directory. */
		if (option == OPT_LOG && length != 0 && word[0] != '/' &&
		    !word_is_in(LOG_TO_SYSLOG, word, length))
			return (false);
		value = (int)parser->strings_used + 1;
		memcpy(parser->result->strings + value, word, length);
		parser->strings_used += length + 1;
	} else if (setting->kind == SETTING_SWITCH ||
	    setting->kind == SETTING_WORD) {
		while (value <= setting->most &&
		    !word_is_in(setting->words[value], word, length))
			value++;
	} else if (!parse_number(setting->kind, word, word + length, &value))
		return (false);
	if (value < setting->least || value > setting->most)
		return (false);
	parser_set(parser, option, value);
	return (true);
}

/*
 * Deal with the "length" bytes at "pair", a name:value whose name is not ours.
 * "name_length" and "value" tell its parts.  Returns false if it is a mistake.
 */
static bool
parser_pass_foreign(struct parser *parser, const char *pair, size_t length,
    size_t name_length, const char *value)
{
	struct text advice;
	const char *instead;

	/* The small build has no room for the names that it might be given. */
	text_start(&advice, SMALL_BUILD ? SMALL_BUILD_ADVICE : "; use ");
	if (!SMALL_BUILD) {
		if ((instead = advice_for_jemalloc(pair, name_length)) == NULL)
			return (false);
		/* Or else every process on an upgraded machine would warn. */
		if (instead[0] == '\0')
			return (true);
		text_add(&advice, instead);
	}
	if (!word_is_in("false 0 -1", value, (size_t)(pair + length - value)))
		parser_warn(parser, "unsupported option", pair, length,
		    advice.bytes);
	return (true);
}

/* Apply the name:value that starts at "name", and return its end. */
static const char *
parser_read_pair(struct parser *parser, const char *name)
{
	size_t name_length = strcspn(name, ":=" SEPARATORS);
	const struct setting *setting = setting_like(name, name_length, true);
	const char *end = name + name_length, *fault = "expected name:value";
	const char *word = end + strspn(end, " \t");
	struct text advice;

	text_start(&advice, "");
	if (setting != NULL)
		advice_setting(&advice, setting);
	if (*word == ':' || *word == '=') {
		word += 1 + strspn(word + 1, " \t\"'");
		end = word + strcspn(word, SEPARATORS);
		fault = "unknown option";
		if (setting != NULL &&
		    word_is_in(setting->name, name, name_length)) {
			if (is_string(setting))
				end = string_end(end);
			if (parser_apply_value(parser,
				(size_t)(setting - settings), word,
				(size_t)(end - word)))
				return (end);
			fault = end == word ? "missing value" : "bad value";
			if (!SMALL_BUILD) {
				text_start(&advice, "; it takes ");
				advice_values(&advice, setting);
			}
		} else if (parser_pass_foreign(parser, name,
			       (size_t)(end - name), name_length, word))
			return (end);
	}
	parser->mistaken = true;
	parser_warn(parser, fault, name, (size_t)(end - name), advice.bytes);
	return (end);
}

/* Apply "string", which is NULL if the source of that name is not set. */
static NOINLINE void
parser_read_source(struct parser *parser, const char *source,
    const char *string)
{
	if (string == NULL)
		return;
	parser->source = source;
	/* Accept "=" too: read as letters, "junk=true" would turn junk off. */
	if (string[strcspn(string, ":=")] == '\0')
		parser_read_letters(parser, string);
	else
		while (next_word(&string) != 0)
			string = parser_read_pair(parser, string);
}

/* Not inlined, so that the buffer takes up the stack only for this long. */
static NOINLINE void
parser_read_link(struct parser *parser)
{
	char text[CONF_LINK_MAX + 1];
	ssize_t length;

	length = os_read_link(CONF_LINK, text, CONF_LINK_MAX);
	if (length >= 0) {
		text[length] = '\0';
		parser_read_source(parser, CONF_LINK, text);
	} else if (length == -EINVAL) {
		parser->result->bad = true;
		if (parser->aloud)
			report_warning(CONF_LINK
			    " is not a symbolic link, and is ignored");
	}
}

/*
 * What must be added for an option to have any effect, or NULL if nothing.  If
 * a user has turned that other option off on purpose, nothing is missing.
 */
static const char *
option_missing_for(const struct options *set, size_t option)
{
	size_t needed = OPT_PROFILE;
	const char *spelling = "prof:true";

	switch (option) {
	case OPT_GUARD_INTERVAL:
		if (set->value[OPT_GUARD] == GUARD_ALL ||
		    set->value[OPT_GUARD] == GUARD_SPARING)
			return ("guard:sample");
		needed = OPT_GUARD;
		spelling = "guard:sample";
		break;
	case OPT_MATCH: /* It covers the guarded and the sampled blocks. */
		if (set->origin[OPT_PROFILE] != NULL)
			return (NULL);
		/* FALLTHROUGH */
	case OPT_GUARD_BEFORE:
	case OPT_GUARD_EXACT:
		needed = OPT_GUARD;
		spelling = "guard:true";
		break;
	case OPT_STATS_OPTS:
		needed = OPT_STATS;
		spelling = "stats_print:true";
		break;
	case OPT_TRACE_STACKS:
		if (set->origin[OPT_SAMPLE_TRACE] != NULL)
			return (NULL);
		needed = OPT_TRACE;
		spelling = "utrace:true";
		break;
	default:
		if (option < OPT_PROFILE_ACTIVE || option > OPT_SAMPLE_TRACE)
			return (NULL);
	}
	return (set->origin[needed] == NULL ? spelling : NULL);
}

/* Warn of each option that was turned on, and that will have no effect. */
static void
parser_review(struct parser *parser)
{
	struct options *set = parser->result;
	struct text advice;
	const char *missing, *name;
	size_t i;
	bool on;

	for (i = 0; i < OPTIONS_BUILT; i++) {
		if ((parser->source = set->origin[i]) == NULL)
			continue;
		name = settings[i].name;
		on = set->value[i] !=
		    (settings[i].kind == SETTING_SWITCH ? false :
							  settings[i].initial);
		if (on && (missing = option_missing_for(set, i)) != NULL) {
			text_start(&advice, "; add ");
			text_add(&advice, missing);
			parser_warn(parser, "option does nothing alone", name,
			    strlen(name), advice.bytes);
		}
	}
}

/* Add to the summaries what the options that the small build lacks imply. */
static void
options_derive_debugging(struct options *set)
{
	const int *value = set->value;

	set->guarded = value[OPT_GUARD] == GUARD_ALL ||
	    value[OPT_GUARD] == GUARD_SPARING ||
	    (value[OPT_GUARD] == GUARD_SAMPLE &&
		value[OPT_GUARD_INTERVAL] == 1);
	set->sized |= value[OPT_CANARY] || set->guarded || value[OPT_MATCH] ||
	    value[OPT_HARDENED];
	set->fills |= (set->sized ? FILL_SIZED : 0) |
	    (value[OPT_CANARY] ? FILL_CANARY : 0) |
	    (value[OPT_DELAY] ? FILL_DELAY | FILL_JUNK_FREED : 0) |
	    (value[OPT_HARDENED] ? FILL_HARDENED : 0);
	set->traced |= value[OPT_SAMPLE_TRACE] != 0;
	set->slow |= set->sized || value[OPT_DELAY] ||
	    (value[OPT_PROFILE] && value[OPT_SAMPLE_SHIFT] == 0);
}

/* Apply what some options imply for others, and fill in the summaries. */
static void
options_derive(struct options *set)
{
	int *value = set->value;

	if (set->setid && !value[OPT_ABORT]) {
		value[OPT_ABORT] = true;
		set->origin[OPT_ABORT] = "set-id";
	}
	if (value[OPT_ZERO] == ZERO_AND_JUNK) {
		value[OPT_JUNK] = JUNK_ALLOC | JUNK_FREE;
		set->origin[OPT_JUNK] = set->origin[OPT_ZERO];
	}
	if (!OS_HAS_BREAK)
		value[OPT_BREAK] = false;
	if (!value[OPT_BREAK])
		value[OPT_MMAP] = true;

	set->sized = value[OPT_ZERO];
	set->fills = (value[OPT_JUNK] & JUNK_ALLOC ? FILL_JUNK_NEW : 0) |
	    (value[OPT_JUNK] & JUNK_FREE ? FILL_JUNK_FREED : 0) |
	    (value[OPT_ZERO] ? FILL_ZERO | FILL_SIZED : 0);
	set->traced = value[OPT_TRACE];
	set->slow = set->fills != 0 || value[OPT_MOVE] || value[OPT_TRACE] ||
	    !OS_HAS_TLS;
	if (!SMALL_BUILD)
		options_derive_debugging(set);
}

/*
 * Fill in "set", which must be all zero, from every source in turn.  Warnings
 * are printed if "aloud" is set.  Returns true if there was a mistake.
 */
static bool
options_read(struct options *set, bool aloud)
{
	struct parser parser = { .result = set, .aloud = aloud };
	size_t i;

	for (i = 0; i < OPTIONS_BUILT; i++)
		set->value[i] = settings[i].initial;
	/* On a BSD the answer changes when a daemon gives up root. */
	set->setid = os_is_setid();

	parser_read_source(&parser, "malloc_conf", OS_EXTENSION(malloc_conf));
	parser_read_link(&parser);
	if (!set->setid) {
		parser_read_source(&parser, "MALLOC_CONF",
		    os_getenv("MALLOC_CONF"));
		parser_read_source(&parser, "MALLOC_OPTIONS",
		    os_getenv("MALLOC_OPTIONS"));
	}
	parser_read_source(&parser, "_malloc_options", _malloc_options);
	/* ebb(1) sets this, and no setting of the program's may undo it. */
	if (!SMALL_BUILD && !set->setid)
		parser_read_source(&parser, "EBB_OPTIONS",
		    os_getenv("EBB_OPTIONS"));
	if (!SMALL_BUILD)
		parser_review(&parser);
	options_derive(set);
	return (parser.mistaken);
}

PRIVATE void
options_start(void)
{
	(void)options_read(&options, false);
}

/* Reading the sources again saves storing the warnings. */
PRIVATE COLD void
options_warn(void)
{
	struct options again = { .bad = false };
	struct text text;

	if (options_read(&again, true) && again.value[OPT_ABORT_CONF]) {
		text_start(&text, "bad options, and abort_conf is set");
		report("malloc", &text, true);
	}
}
