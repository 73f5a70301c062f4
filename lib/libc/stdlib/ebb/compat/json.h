/* SPDX-License-Identifier: BSD-2-Clause */

/* The statistics as JSON: mallctl's names, nested as jemalloc nests them. */

#ifndef EBB_COMPAT_JSON_H
#define EBB_COMPAT_JSON_H

#include "ctl_read.h"

struct json {
	struct printer out;
	struct text text;
	bool needs_comma;
};

static void
json_flush(struct json *json)
{
	json->out.write(json->out.arg, json->text.bytes);
	text_start(&json->text, "");
}

static void
json_string(struct json *json, const char *string)
{
	text_add(&json->text, "\"");
	for (; *string != '\0'; string++) {
		if (json->text.length > TEXT_MAX / 2)
			json_flush(json);
		if (*string == '"' || *string == '\\')
			text_add(&json->text, "\\");
		text_add_part(&json->text, string, 1);
	}
	text_add(&json->text, "\"");
}

/* Begin a member, or with no key an element. */
static void
json_open(struct json *json, const char *key, const char *bracket)
{
	text_add(&json->text, json->needs_comma ? "," : "");
	if (key != NULL) {
		json_string(json, key);
		text_add(&json->text, ":");
	}
	text_add(&json->text, bracket);
	json->needs_comma = *bracket == '\0';
}

static void
json_close(struct json *json, const char *brackets)
{
	text_add(&json->text, brackets);
	json->needs_comma = true;
}

static void
json_member(struct json *json, const char *key, const struct ctl_place *place)
{
	enum ctl_type type = ctl_type(place);
	uint64_t value = ctl_read(place);

	json_open(json, key, "");
	if (type == TYPE_STRING)
		json_string(json, (const char *)(uintptr_t)value);
	else if (type == TYPE_BOOL)
		text_add(&json->text, value != 0 ? "true" : "false");
	else if (type == TYPE_SSIZE && (int64_t)value < 0) {
		text_add(&json->text, "-");
		text_add_number(&json->text, (size_t)-value, 10, 0);
	} else
		text_add_number(&json->text, (size_t)value, 10, 0);
}

/* Open an object with the names that are a prefix and one more part. */
static void
json_object(struct json *json, const char *key, const char *prefix,
    size_t index)
{
	struct ctl_place place = { ctls, 0, index };
	size_t length = strlen(prefix);

	json_open(json, key, "{");
	for (; place.ctl < ctls + COUNT_OF(ctls); place.ctl++) {
		if (strncmp(place.ctl->name, prefix, length) != 0 ||
		    strchr(place.ctl->name + length, '.') != NULL ||
		    (place.ctl->kind >= CTL_FIRST_EFFECT &&
			place.ctl->kind <= CTL_EPOCH))
			continue;
		if (place.ctl->kind != CTL_OPTION) {
			json_member(json, place.ctl->name + length, &place);
			continue;
		}
		for (place.index = 0; place.index < OPT_COUNT; place.index++)
			if (settings[place.index].name[0] != '\0' &&
			    place.index != OPT_DECAY_MS)
				json_member(json, settings[place.index].name,
				    &place);
	}
}

static void
json_classes(struct json *json, const char *key, const char *prefix)
{
	size_t index;

	json_open(json, key, "[");
	for (index = 0; index < SMALL_CLASSES - 1; index++) {
		json_object(json, NULL, prefix, index);
		json_close(json, "}");
	}
	json_close(json, "]");
}

/* The letters g, m and b leave out the general part, the arena and classes. */
static COLD void
json_print(struct printer out, const char *letters)
{
	struct json json = { .out = out };

	ctl_gather();
	json_open(&json, NULL, "{");
	if (strchr(letters, 'g') != NULL)
		json_open(&json, "jemalloc", "{");
	else {
		json_object(&json, "jemalloc", "", 0);
		json_object(&json, "config", "config.", 0);
		json_close(&json, "}");
		json_object(&json, "opt", "opt.", 0);
		json_close(&json, "}");
		json_object(&json, "arenas", "arenas.", 0);
		json_classes(&json, "bin", "arenas.bin.%.");
		json_close(&json, "}");
	}
	json_object(&json, "stats", "stats.", 0);
	json_close(&json, "}");
	if (strchr(letters, 'm') == NULL) {
		json_open(&json, "stats.arenas", "{");
		json_object(&json, "merged", "stats.arenas.#.", 0);
		json_object(&json, "small", "stats.arenas.#.small.", 0);
		json_close(&json, "}");
		json_object(&json, "large", "stats.arenas.#.large.", 0);
		json_close(&json, "}");
		if (strchr(letters, 'b') == NULL)
			json_classes(&json, "bins", "stats.arenas.#.bins.%.");
		json_close(&json, "}}");
	}
	json_close(&json, "}}");
	(void)text_line(&json.text);
	json_flush(&json);
}

/* In the form that the letters ask for, to the writer or its stand-ins. */
static COLD void
stats_print_as(void (*writer)(void *, const char *), void *arg,
    const char *letters)
{
	if (writer == NULL)
		writer = OS_EXTENSION(malloc_message);
	if (letters == NULL || strchr(letters, 'J') == NULL)
		stats_print(writer, arg);
	else
		json_print((struct printer){ writer != NULL ? writer :
							      print_to_stderr,
			       arg },
		    letters);
}

#endif /* !EBB_COMPAT_JSON_H */
