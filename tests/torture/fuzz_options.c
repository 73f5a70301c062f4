/*
 * The option parser under libFuzzer.  Whatever the text: it stays in bounds,
 * every value is one that the core knows, a warning is one printable line, and
 * the silent reading at start-up agrees with the one that warns.
 */

/* The parser alone is under test, so the allocator must not replace ASan's. */
#define EBB_STATIC
#define EBB_UNIT
#include "../../lib/shim/config.h"

/* NOLINTBEGIN(bugprone-suspicious-include) */
#include "../../lib/libc/stdlib/ebb/conf/advice.c"
#include "../../lib/libc/stdlib/ebb/conf/log.c"
#include "../../lib/libc/stdlib/ebb/conf/options.c"
#include "../../lib/libc/stdlib/ebb/conf/parse.c"
#include "../../lib/libc/stdlib/ebb/conf/report.c"
#include "../../lib/libc/stdlib/ebb/conf/text.c"
#include "../../lib/libc/stdlib/ebb/os/lock.c"
#include "../../lib/libc/stdlib/ebb/os/os.c"
#include "../../lib/shim/linux/os.c"
#include "../../lib/shim/linux/seccomp.c"
/* NOLINTEND(bugprone-suspicious-include) */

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
		/* A default may lie out of range, to mean "not set". */
		if (set->value[i] == settings[i].initial)
			continue;
		assert(set->value[i] >= settings[i].least);
		assert(set->value[i] <= settings[i].most);
	}
	assert(set->strings[STRINGS_MAX - 1] == '\0');
	assert(set->value[OPT_MMAP] || set->value[OPT_BREAK]);
}

int
LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct options silent = { .bad = false }, aloud = { .bad = false };
	char *text = strndup((const char *)bytes, size);

	assert(text != NULL);
	_malloc_options = text;
	_malloc_message = hear;
	warnings = 0;
	(void)options_read(&silent, false);
	assert(warnings == 0);
	(void)options_read(&aloud, true);
	assert(silent.bad == (warnings != 0));
	assert(memcmp(silent.value, aloud.value, sizeof(silent.value)) == 0);
	check_values(&silent);
	free(text);
	return (0);
}
