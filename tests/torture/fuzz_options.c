/*
 * The option parser under libFuzzer.  Whatever the text: it stays in bounds,
 * every value is one that the core knows, a warning is one printable line, and
 * the silent reading at start-up agrees with the one that warns.
 */

#include "subject.h" /* for the prototypes */

#define EBB_SHIM
#define OS_PUBLIC(name) ebb_##name
#define OS_EXTENSION(name) ebb_##name
#define os_utrace(record, size) ((void)(record), (void)(size))
#include "../../lib/libc/stdlib/malloc.c"

#include <assert.h>

int LLVMFuzzerTestOneInput(const uint8_t *, size_t);

static size_t warnings;

static void
hear(const char *program UNUSED, const char *call UNUSED, const char *severity,
    const char *text)
{
	assert(strcmp(severity, " warning: ") == 0);
	assert(strstr(text, "_malloc_options") != NULL);
	while (*text >= ' ' && *text <= '~')
		text++;
	assert(strcmp(text, "\n") == 0);
	warnings++;
}

static void
check_values(const struct options *set)
{
	size_t i;

	for (i = 0; i < OPT_COUNT; i++) {
		assert(set->value[i] >= settings[i].least);
		assert(set->value[i] <= settings[i].most);
	}
	assert(set->strings[STRINGS_MAX - 1] == '\0');
	assert(set->value[OPT_MMAP] || set->value[OPT_BREAK]);
}

int
LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct options silent = { .warn = false }, aloud = { .warn = true };
	char *text = strndup((const char *)bytes, size);

	assert(text != NULL);
	_malloc_options = text;
	_malloc_message = hear;
	warnings = 0;
	options_read(&silent);
	assert(warnings == 0);
	options_read(&aloud);
	assert(silent.bad == (warnings != 0));
	assert(memcmp(silent.value, aloud.value, sizeof(silent.value)) == 0);
	check_values(&silent);
	free(text);
	return (0);
}
