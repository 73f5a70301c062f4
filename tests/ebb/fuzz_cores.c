/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * A libFuzzer target: each input is a list of wounds to the core $FUZZ_CORE,
 * which then goes through ebb stats, whatis and lost.  A core is mostly bulk,
 * so wounds fall where a run on the sound one found something.  See
 * ./fuzz-cores.
 */

#include <sys/mman.h>
#include <sys/param.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../../tools/ebb/trace/recording.h"

#define PLACES_MOST 65536
#define PLACES_IN_A_READ 96
#define WOUNDS_MOST 16

struct wound {
	uint16_t place, other;
	uint8_t kind, width;
	uint64_t value;
} __attribute__((__packed__));

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
ssize_t __real_pread64(int fd, void *to, size_t size, off64_t offset);
ssize_t __wrap_pread64(int fd, void *to, size_t size, off64_t offset);
const char *__wrap_read_elf(const char *name, struct elf_facts *facts);

static char path[64];
static uint8_t *core;
static size_t core_size, places[PLACES_MOST], place_count;
static struct table known;
static bool learning;

static void
add_place(size_t offset)
{
	if (offset + sizeof(uint64_t) <= core_size &&
	    place_count < PLACES_MOST &&
	    table_enter(&known, offset)->index++ == 0)
		places[place_count++] = offset;
}

/* Every small read, and of a large one the first words that are not zero. */
ssize_t
__wrap_pread64(int fd, void *to, size_t size, off64_t offset)
{
	size_t left = PLACES_IN_A_READ;

	for (size_t at = (size_t)offset; learning && left > 0 &&
	     at < (size_t)offset + size && at + 4 <= core_size;
	     at += 4) {
		if (size > 64 && memcmp(core + at, "\0\0\0", 4) == 0)
			continue;
		add_place(at);
		left -= offset > 4 * 4096; /* The notes come first. */
	}
	return (__real_pread64(fd, to, size, offset));
}

/* No path in a damaged core is to be opened. */
const char *
__wrap_read_elf(const char *name, struct elf_facts *facts)
{
	(void)name;
	(void)facts;
	return ("not opened");
}

static int
run(const struct command *command, char *flag)
{
	char *argv[] = { flag, flag, path, NULL };
	int status;

	optind = 1;
	status = command->main(3, argv);
	if (status < 0 || status > EXIT_TROUBLE)
		abort();
	return (status);
}

/* Whether all could do their work. */
static bool
run_all(void)
{
	static char json[] = "-j", whole[] = "-l";
	int stats = run(&stats_command, json);
	int whatis = run(&whatis_command, whole);
	int lost = run(&lost_command, whole);

	return (stats == 0 && whatis == 0 && lost == EXIT_FINDING);
}

int
LLVMFuzzerInitialize(int *argc, char ***argv)
{
	const char *name = getenv("FUZZ_CORE");
	int copy = memfd_create("core", 0);
	int sound = name != NULL ? open(name, O_RDONLY) : -1;
	ssize_t size = sendfile(copy, sound, NULL, INT32_MAX);

	(void)argc;
	(void)argv;
	/* ebb lost would run a file that it may, and that is no core. */
	if (size <= 0 || fchmod(copy, 0600) != 0)
		fatal_errno("cannot copy $FUZZ_CORE");
	core_size = (size_t)size;
	core = mmap(NULL, core_size, PROT_READ | PROT_WRITE, MAP_SHARED, copy,
	    0);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", copy);
	for (size_t at = 0; at < 4096; at += 4)
		add_place(at);
	learning = true;
	if (!run_all())
		fatal("the core must show a fault and a lost block");
	learning = false;
	return (0);
}

static void
inflict(const struct wound *wound, uint8_t *at)
{
	uint64_t word;

	memcpy(&word, at, sizeof(word));
	switch (wound->kind % 5) {
	case 0:
		word = wound->value;
		break;
	case 1:
		word += (uint64_t)(int16_t)wound->value;
		break;
	case 2:
		word ^= (uint64_t)1 << wound->value % 64;
		break;
	case 3:
		word = -(wound->value % 2);
		break;
	default:
		memcpy(&word, core + places[wound->other % place_count],
		    sizeof(word));
	}
	memcpy(at, &word, (size_t)1 << wound->width % 4);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const struct wound *wounds = (const void *)data;
	uint8_t sound[WOUNDS_MOST][sizeof(uint64_t)], *at[WOUNDS_MOST];
	size_t count = MIN(size / sizeof(*wounds), WOUNDS_MOST);

	for (size_t i = 0; i < count; i++) {
		at[i] = core + places[wounds[i].place % place_count];
		memcpy(sound[i], at[i], sizeof(sound[i]));
		inflict(&wounds[i], at[i]);
	}
	(void)run_all();
	while (count-- > 0)
		memcpy(at[count], sound[count], sizeof(sound[count]));
	return (0);
}
