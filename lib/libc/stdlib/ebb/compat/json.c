/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * The statistics as JSON, with mallctl's names nested as jemalloc nests them.
 * This file is a part of malloc.o, because option P can ask for this form in a
 * program that uses none of jemalloc's calls.
 */

#include "../debug/stats.h"
#include "bridge.h"

#ifdef EBB_DEBUG
#define JSON_DEBUG "true"
#else
#define JSON_DEBUG "false"
#endif

/* The output is gathered in "text", and passed to the writer in pieces. */
struct json {
	void (*writer)(void *, const char *);
	void *arg;
	struct text text;
};

static void
json_flush(struct json *json)
{
	if (json->writer != NULL)
		json->writer(json->arg, json->text.bytes);
	else
		os_write_error(json->text.bytes, strlen(json->text.bytes));
	text_start(&json->text, "");
}

/* Append JSON in which each apostrophe stands for a double quote. */
static NOINLINE void
json_add(struct json *json, const char *syntax)
{
	for (; *syntax != '\0'; syntax++) {
		text_add_part(&json->text, *syntax == '\'' ? "\"" : syntax, 1);
		if (json->text.length > TEXT_MAX / 2)
			json_flush(json);
	}
}

/* Append some syntax, as json_add() does, and then a number. */
static NOINLINE void
json_number(struct json *json, const char *syntax, size_t number)
{
	json_add(json, syntax);
	text_add_number(&json->text, number, 10, 0);
}

/* The same for the value of a control, which may be negative. */
static NOINLINE void
json_control(struct json *json, const char *syntax, enum control control,
    size_t index)
{
	json_add(json, syntax);
	text_add_signed(&json->text, __ebb_get(control, index));
}

static void
json_string(struct json *json, const char *string)
{
	json_add(json, "'");
	for (; *string != '\0'; string++) {
		if (*string == '"' || *string == '\\')
			text_add(&json->text, "\\");
		text_add_part(&json->text, string, 1);
		if (json->text.length > TEXT_MAX / 2)
			json_flush(json);
	}
	json_add(json, "'");
}

/* Append a comma and the member for an option, if it has a name. */
static void
json_option(struct json *json, size_t option)
{
	const struct setting *setting = &settings[option];
	intptr_t value = __ebb_get(CONTROL_OPTION, option);

	/* The last two are given as they are in effect, and not as set. */
	if (setting->name[0] == '\0' || option == OPT_CACHE_CAP ||
	    option == OPT_DECAY_MS)
		return;
	json_add(json, ",");
	json_string(json, setting->name);
	json_add(json, ":");
	if (setting->kind == SETTING_SWITCH)
		json_add(json, value != 0 ? "true" : "false");
	else if (setting->kind == SETTING_WORD ||
	    setting->kind == SETTING_STRING)
		json_string(json, (const char *)value);
	else
		text_add_signed(&json->text, value);
}

/* Append the members that are not statistics, and a comma. */
static void
json_general(struct json *json)
{
	size_t i;

	json_add(json, "'version':'" BRIDGE_VERSION "','background_thread':");
	json_add(json, __ebb_get(CONTROL_BACKGROUND, 0) ? "true" : "false");
	json_add(json,
	    ",'config':{'debug':" JSON_DEBUG ",'fill':true,'prof':true,"
	    "'stats':true,'utrace':true,'xmalloc':true}");

	json_control(json, ",'opt':{'cache_floor':", CONTROL_CACHE_FLOOR, 0);
	json_control(json, ",'cache_cap':", CONTROL_CACHE_CAP, 0);
	json_control(json, ",'dirty_decay_ms':", CONTROL_DECAY_MS, 0);
	json_add(json,
	    ",'muzzy_decay_ms':0,'narenas':1,'percpu_arena':'disabled',"
	    "'tcache':true");
	for (i = 0; i < OPT_COUNT; i++)
		json_option(json, i);

	json_control(json,
	    "},'arenas':{'narenas':1,'dirty_decay_ms':", CONTROL_DECAY_MS, 0);
	json_number(json, ",'muzzy_decay_ms':0,'page':", page_size);
	json_number(json, ",'quantum':", MIN_ALIGN);
	json_number(json, ",'tcache_max':", CLASS_MAX);
	json_number(json, ",'nbins':", BIN_COUNT);
	json_control(json, ",'nlextents':", CONTROL_LARGE_CLASSES, 0);
	for (i = 0; i < BIN_COUNT; i++) {
		json_add(json, i == 0 ? ",'bin':[{" : "},{");
		json_control(json, "'size':", CONTROL_CLASS_SIZE, i);
		json_control(json, ",'nregs':", CONTROL_CLASS_SLOTS, i);
		json_control(json, ",'slab_size':", CONTROL_CLASS_SLAB_SIZE, i);
	}
	json_add(json, "}]},");
}

/* Append the three members that the whole heap and its one arena share. */
static void
json_memory(struct json *json, const size_t *total)
{
	json_number(json, "'resident':", total[FIGURE_RESIDENT]);
	json_number(json, ",'mapped':", total[FIGURE_RESIDENT]);
	json_number(json, ",'retained':", total[FIGURE_RETAINED]);
}

/* Append a comma and the arena, with its size classes if "bins" is set. */
static void
json_arena(struct json *json, const struct figures *figures, bool bins)
{
	const size_t *total = figures->total;
	size_t i;

	json_add(json, ",'stats.arenas':{'merged':{");
	json_memory(json, total);
	json_number(json, ",'pactive':", total[FIGURE_ACTIVE_PAGES]);
	json_number(json, ",'pdirty':", total[FIGURE_DIRTY_PAGES]);
	json_number(json,
	    ",'pmuzzy':0,'small':{'allocated':", total[FIGURE_SMALL]);
	json_number(json, "},'large':{'allocated':", total[FIGURE_LARGE]);
	for (i = 0; bins && i < BIN_COUNT; i++) {
		json_add(json, i == 0 ? "},'bins':[{" : "},{");
		json_number(json, "'curregs':", figures->blocks[i]);
		json_number(json, ",'curslabs':", figures->slabs[i]);
	}
	json_add(json, bins ? "}]}}" : "}}}");
}

/* The letters g, m and b leave out the general part, the arena and the bins. */
static COLD void
json_print(struct json *json, const char *letters)
{
	struct figures figures;

	__ebb_get_figures(&figures);
	json_add(json, "{'jemalloc':{");
	if (strchr(letters, 'g') == NULL)
		json_general(json);
	json_number(json,
	    "'stats':{'allocated':", figures.total[FIGURE_ALLOCATED]);
	json_number(json, ",'active':", figures.total[FIGURE_ACTIVE]);
	json_number(json, ",'metadata':", figures.total[FIGURE_METADATA]);
	json_add(json, ",");
	json_memory(json, figures.total);
	json_add(json, "}");
	if (strchr(letters, 'm') == NULL)
		json_arena(json, &figures, strchr(letters, 'b') == NULL);
	json_add(json, "}}");
	(void)text_line(&json->text);
	json_flush(json);
}

PRIVATE COLD void
stats_print_as(void (*writer)(void *, const char *), void *arg,
    const char *letters)
{
	if (writer == NULL)
		writer = report_line_hook();
	if (letters != NULL && strchr(letters, 'J') != NULL)
		json_print(&(struct json){ .writer = writer, .arg = arg },
		    letters);
	else
		stats_print(writer, arg);
}
