/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * A libFuzzer target: each input goes through the ELF reader and through each
 * of the commands that read a recording.  Built and run by ./fuzz.
 */

#include <sys/mman.h>

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "../../tools/ebb/trace/recording.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void
run(const struct command *command, const char *option, char *path)
{
	char flag[32], root[] = "-r/dev/null/none";
	char *argv[] = { flag, flag, root, path, NULL };
	int status;

	snprintf(flag, sizeof(flag), "%s", option);
	optind = 1;
	status = command->main(4, argv);
	if (status < 0 || status > EXIT_TROUBLE)
		abort();
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct {
		const struct command *command;
		const char *option;
	} lines[] = {
		{ &dump_command, "-r." },
		{ &dump_command, "-a1000" },
		{ &leaks_command, "-xlibc*" },
		{ &top_command, "-d3" },
		{ &top_command, "-F" },
		{ &top_command, "-o/dev/null" },
		{ &top_command, "-t0.001-1" },
		{ &plot_command, "-t0.001-1" },
		{ &plot_command, "-o/dev/null" },
	};
	struct elf_facts facts;
	char path[64];
	int fd = memfd_create("input", 0);

	if (fd < 0 || write(fd, data, size) != (ssize_t)size)
		abort();
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	setenv("ADDR2LINE", "none", 1);
	read_elf(path, &facts);
	for (size_t i = 0; i < COUNT_OF(lines); i++)
		run(lines[i].command, lines[i].option, path);
	close(fd);
	return (0);
}
