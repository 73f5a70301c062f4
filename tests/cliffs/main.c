/*
 * usage: cliff describe|measure SEED
 *        cliff audit SEED [linux|freebsd|netbsd]
 *
 * Say what a seed's workload is, or run it on whatever malloc the process has.
 * "measure" prints the peak RSS in KiB and the CPU time in microseconds.
 * "audit" is slower, and fails if a promise is broken.  Its last argument says
 * for which system the allocator was configured.
 */

#include <sys/resource.h>

#include <ctype.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>

#include "../torture/process.h"
#include "cliff.h"

void
fail(const char *file, int line, const char *what)
{
	errx(1, "%s:%d: failed: %s", file, line, what);
}

static _Noreturn void
usage(void)
{
	errx(2, "usage: cliff describe|measure|audit SEED [SYSTEM]");
}

static uint64_t
parse_seed(const char *text)
{
	uint64_t seed;
	char *end;

	errno = 0;
	seed = strtoull(text, &end, 10);
	if (!isdigit((unsigned char)*text) || *end != '\0' || errno != 0)
		errx(2, "the seed \"%s\" is not a number", text);
	return (seed);
}

/* The loader goes on without a library that it cannot preload. */
static void
confirm_preload(void)
{
	const char *library = getenv("LD_PRELOAD");
	Dl_info server;

	EXPECT(dladdr(dlsym(RTLD_DEFAULT, "malloc"), &server) != 0);
	if (library != NULL && *library != '\0' &&
	    strcmp(library, server.dli_fname) != 0)
		errx(1, "malloc is served by %s, not by %s", server.dli_fname,
		    library);
}

static void
print_usage_figures(void)
{
	struct rusage used;

	EXPECT(getrusage(RUSAGE_SELF, &used) == 0);
	printf("%zu %ld\n", status_figure("VmHWM:") / KIB,
	    (long)((used.ru_utime.tv_sec + used.ru_stime.tv_sec) * 1000000 +
		used.ru_utime.tv_usec + used.ru_stime.tv_usec));
}

int
main(int argc, char **argv)
{
	static char output[BUFSIZ];
	struct plan plan;

	if (argc != 3 && argc != 4)
		usage();
	setvbuf(stdout, output, _IOLBF, sizeof(output));
	plan_draw(&plan, parse_seed(argv[2]));
	if (strcmp(argv[1], "describe") == 0) {
		plan_describe(&plan);
		return (0);
	}
	confirm_preload();
	play_prepare(&plan);
	if (strcmp(argv[1], "audit") == 0)
		audit_start(&plan, argc == 4 ? argv[3] : "linux");
	else if (strcmp(argv[1], "measure") == 0)
		audit_decline();
	else
		usage();
	play(&plan);
	if (!auditing)
		print_usage_figures();
	return (audit_passed() ? 0 : 1);
}
