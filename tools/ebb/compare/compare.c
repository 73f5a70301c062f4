/* SPDX-License-Identifier: BSD-2-Clause */

/* ebb compare: the arguments, and the list of allocators that they make. */

#include <dlfcn.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "compare.h"
#include "../ebb.h"

#define DEFAULT_ROUNDS 9
#define MOST_ROUNDS 100000

static void
add_allocator(struct comparison *comparison, const char *name,
    const char *library, const char *options)
{
	for (size_t i = 0; i < comparison->count; i++) {
		if (strcmp(comparison->allocators[i].name, name) == 0)
			usage_error("%s is named twice", name);
	}
	comparison->allocators = xreallocarray(comparison->allocators,
	    comparison->count + 1, sizeof(struct allocator));
	comparison->allocators[comparison->count++] = (struct allocator){
		.name = name, .library = library, .options = options
	};
}

static void
add_options(struct comparison *comparison, const char *options)
{
	/* The defaults are always there. */
	if (*options == '\0')
		return;
	add_allocator(comparison, xasprintf("ebbmalloc:%s", options), NULL,
	    options);
}

/* Where libraries are kept, separated by colons.  The caller frees it. */
static char *
library_directories(void)
{
	const char *chosen = getenv("LD_LIBRARY_PATH"), *slash = NULL;
	Dl_info libc = { .dli_fname = "" };

	if (dladdr(dlsym(RTLD_NEXT, "getenv"), &libc) != 0)
		slash = strrchr(libc.dli_fname, '/');
	return (xasprintf("%s:%.*s:/usr/local/lib:/usr/pkg/lib:/usr/lib",
	    chosen != NULL ? chosen : "",
	    slash != NULL ? (int)(slash - libc.dli_fname) : 0, libc.dli_fname));
}

/* The absolute path of the first library that fits, or NULL. */
static char *
library_in(const char *directory, const char *name)
{
	static const char *const shapes[][2] = { { "", "" }, { "", ".so*" },
		{ "", ".[0-9]*" }, { "lib", ".so*" },
		{ "lib", "_minimal.so*" } };
	glob_t found;
	char *path = NULL, *pattern;

	for (size_t i = 0; i < COUNT_OF(shapes) && path == NULL; i++) {
		pattern = xasprintf("%s/%s%s%s", directory, shapes[i][0], name,
		    shapes[i][1]);
		if (glob(pattern, GLOB_MARK, NULL, &found) == 0 &&
		    strchr(found.gl_pathv[0], '\0')[-1] != '/')
			path = realpath(found.gl_pathv[0], NULL);
		globfree(&found);
		free(pattern);
	}
	return (path);
}

/* A path, the name of a library's file, or a name such as "jemalloc". */
static char *
find_library(const char *name)
{
	char *directories, *directory, *path = NULL, *rest;

	if (strchr(name, '/') != NULL ||
	    (strchr(name, '.') != NULL && access(name, F_OK) == 0)) {
		if ((path = realpath(name, NULL)) == NULL)
			fatal_errno("%s", name);
		return (path);
	}
	rest = directories = library_directories();
	while (path == NULL && (directory = strsep(&rest, ":")) != NULL)
		if (*directory != '\0')
			path = library_in(directory, name);
	if (path == NULL && (path = realpath(name, NULL)) == NULL)
		usage_error(
		    "%s: No such file, or installed library; -a takes library or name=library",
		    name);
	free(directories);
	return (path);
}

/* Without a name of its own, libjemalloc.so.2 is called jemalloc. */
static void
add_library(struct comparison *comparison, char *argument)
{
	char *library = strchr(argument, '='), *name = argument;

	if (library != NULL) {
		*library++ = '\0';
	} else {
		library = argument;
		if (strchr(name, '/') != NULL)
			name = strrchr(name, '/') + 1;
		if (strncmp(name, "lib", 3) == 0)
			name += 3;
		name = xasprintf("%.*s", (int)strcspn(name, "."), name);
	}
	if (*name == '\0' || *library == '\0')
		usage_error("-a takes a library or name=library");
	add_allocator(comparison, name, find_library(library), NULL);
}

static int
compare_main(int argc, char **argv)
{
	static struct comparison comparison = { .rounds = DEFAULT_ROUNDS };
	const char *obstacle, *probed = getenv(PROBE_VARIABLE);
	char *shim;
	bool agreed;
	int letter;

	if (probed != NULL)
		return (answer_probe(probed));
	add_allocator(&comparison, "system", NULL, NULL);
	add_allocator(&comparison, "ebbmalloc", NULL, NULL);
	while ((letter = next_option(argc, argv, "a:ck:n:o:t")) != -1) {
		switch (letter) {
		case 'a':
			add_library(&comparison, optarg);
			break;
		case 'c':
			comparison.same_output = true;
			break;
		case 'k':
			comparison.keep_in = optarg;
			break;
		case 'n':
			comparison.rounds = number_option(letter, optarg, 1,
			    MOST_ROUNDS);
			break;
		case 'o':
			add_options(&comparison, optarg);
			break;
		default:
			comparison.tabular = true;
		}
	}
	if (optind == argc)
		usage_error("no command to run");
	comparison.command = argv + optind;

	shim = find_shim();
	for (size_t i = DEFAULTS; i < comparison.count; i++) {
		if (comparison.allocators[i].library == NULL)
			comparison.allocators[i].library = shim;
	}
	if ((obstacle = preload_obstacle(argv[optind], shim)) != NULL)
		fatal("%s %s, so it cannot be preloaded and there is nothing "
		      "to compare",
		    argv[optind], obstacle);

	agreed = run_rounds(&comparison);
	if (comparison.tabular)
		print_samples(&comparison);
	else
		print_summary(&comparison);
	return (agreed ? 0 : EXIT_FINDING);
}

const struct command compare_command = {
	.name = "compare",
	.synopsis = "[-ct] [-a [name=]library] [-k directory] [-n rounds]\n"
		    "           [-o options] command ...",
	.summary = "Time a command on the system's malloc and on ebbmalloc.",
	.help =
	    "  -a library       try this allocator too, such as jemalloc or\n"
	    "                   name=path; may be repeated\n"
	    "  -c               check that every run prints the same output\n"
	    "  -k directory     keep the output of every run there\n"
	    "  -n rounds        run this often on each allocator (default 9)\n"
	    "  -o options       try these options too; may be repeated\n"
	    "  -t               print every run's figures, separated by tabs\n",
	.main = compare_main,
};
