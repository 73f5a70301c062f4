/* SPDX-License-Identifier: BSD-2-Clause */

/* Names as people read them, and which of them only pass a request on. */

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "../trace/recording.h"

#define NAME_WIDTH 60 /* A longer one loses its arguments. */
#define RUST_HASH "::h0123456789abcdef"

/* Patterns for a function, a library or a source file. */
static const char *const usual_wrappers[] = {
	/* xmalloc, g_realloc, PyMem_Calloc, CRYPTO_zalloc and the like. */
	"*[mMcCzZ]alloc", "*[rR]ealloc", "*[mc]alloc[0-9z_]", "*realloc[2_]",
	"*alloc_usable*", "*alloc_n", "*alloc0_n", "*reallocarray", "*memalign",
	"*aligned_alloc", "*[sS]tr[dD]up", "*strndup", "*memdup", "*asprintf",
	"l_alloc", "libc.so*", "libc-[0-9]*.so", "ld-musl-*",
	/* C++ */
	"operator new*", "std::*", "__gnu_cxx::*", "libstdc++.so*",
	"libc++.so*", "*/include/c++/*", "*/include/g++/*",
	/* Rust */
	"*__rust_*alloc*", "*__rdl_*", "alloc::*", "core::*", "hashbrown::*",
	"<alloc::*", "<core::*", "<hashbrown::*", "<std::*", "<T as alloc::*",
	"/rustc/*", "/rust/deps/*"
};

static bool
begins(const char *text, const char *prefix)
{
	return (strncmp(text, prefix, strlen(prefix)) == 0);
}

/* The character that "$LT$" or "$u20$" stands for, or 0. */
static char
rust_escape(const char *text)
{
	static const char names[][5] = { "$SP$", "$BP$", "$RF$", "$LT$", "$GT$",
		"$LP$", "$RP$", "$C$" };
	unsigned long code;
	char *end;

	for (size_t i = 0; i < COUNT_OF(names); i++)
		if (begins(text, names[i]))
			return ("@*&<>(),"[i]);
	if (!begins(text, "$u"))
		return (0);
	code = strtoul(text + 2, &end, 16);
	return (*end == '$' && code >= ' ' && code <= '~' ? (char)code : 0);
}

/* Rust's older mangling passes for C++, which leaves escapes and a hash. */
static void
finish_rust(char *name)
{
	char *from, *end = name + strlen(name), *to = name;

	if ((size_t)(end - name) <= strlen(RUST_HASH))
		return;
	end -= strlen(RUST_HASH);
	if (!begins(end, "::h") ||
	    end[3 + strspn(end + 3, "0123456789abcdef")] != '\0')
		return;
	*end = '\0';
	for (from = name; *from != '\0'; from++) {
		if (begins(from, "_$") && (to == name || to[-1] == ':'))
			continue;
		if (begins(from, "..")) {
			*to++ = ':';
			*to++ = ':';
			from++;
		} else if (rust_escape(from) != 0) {
			char letter = rust_escape(from);

			from = strchr(from + 1, '$');
			*to++ = letter;
		} else {
			*to++ = *from;
		}
	}
	*to = '\0';
}

/* The length of the text here whose brackets and blanks are part of a name. */
static size_t
literal_length(const char *name, const char *p)
{
	static const char anonymous[] = "(anonymous namespace)";
	size_t length = strlen("operator");

	if (begins(p, anonymous))
		return (strlen(anonymous));
	if (begins(p, "->"))
		return (2);
	if (!begins(p, "operator") ||
	    (p > name && (isalnum((unsigned char)p[-1]) || p[-1] == '_')))
		return (0);
	if (begins(p + length, "()"))
		return (length + 2);
	length += strspn(p + length, "<>=-");
	return (length + (p[length] == ' '));
}

/*
 * A name without its result type, and with "..." or nothing at all in place of
 * its arguments.  Rust's "<Type as Trait>" is no argument.
 */
static char *
without_arguments(const char *name, bool mark)
{
	char *text = xcalloc(strlen(name) + 1, 5), *to = text;
	size_t depth = 0, length;
	bool named = false; /* Too late for a result type. */

	for (const char *p = name; *p != '\0'; p += length) {
		if ((length = literal_length(name, p)) != 0) {
			if (depth == 0)
				to = (char *)memcpy(to, p, length) + length;
			continue;
		}
		length = 1;
		if (depth == 0 && *p == '<' &&
		    (p == name || begins(p, "<impl "))) {
			named = true;
			*to++ = *p;
		} else if (*p == '<' || *p == '(') {
			named = named || (depth == 0 && *p == '(');
			if (depth++ == 0 && mark)
				to = stpcpy(to,
				    *p == '<'	    ? "<...>" :
					p[1] == ')' ? "()" :
						      "(...)");
		} else if (depth > 0) {
			depth -= *p == '>' || *p == ')';
		} else if (*p == ' ' && !named) {
			to = text;
		} else if (!mark && strcmp(p, " const") == 0) {
			break;
		} else {
			*to++ = *p;
		}
	}
	*to = '\0';
	return (text);
}

/* A compiler's copies of a function go by its name. */
static void
drop_clone_suffix(char *name)
{
	static const char *const marks[] = { " (.", " [clone .", ".constprop.",
		".isra.", ".part.", ".cold", ".llvm.", ".lto_priv." };
	char *mark;

	for (size_t i = 0; i < COUNT_OF(marks); i++)
		if ((mark = strstr(name, marks[i])) != NULL && mark > name &&
		    mark[-1] != '.' && !begins(mark, " (.."))
			*mark = '\0';
}

void
name_source(struct source *source, const char *function, bool whole)
{
	char *name = printable(function);

	source->function = xstrdup(name);
	drop_clone_suffix(name);
	finish_rust(name);
	source->bare = without_arguments(name, false);
	source->shown = whole || strlen(name) <= NAME_WIDTH ?
	    xstrdup(name) :
	    without_arguments(name, true);
	free(name);
}

/* Take out each "directory/../", and the commit in the paths of Rust's library.
 */
void
shorten_path(char *path)
{
	char *start, *up = path;

	if (begins(path, "/rustc/") &&
	    (start = strstr(path, "/library/")) != NULL)
		memmove(path + strlen("/rustc"), start, strlen(start) + 1);
	while ((up = strstr(up, "/../")) != NULL) {
		for (start = up; start > path && start[-1] != '/'; start--)
			continue;
		if (start == up || *start == '.') {
			up++;
			continue;
		}
		memmove(start, up + 4, strlen(up + 4) + 1);
		up = start > path ? start - 1 : path;
	}
}

/* Does a shell pattern fit the function, its file, or its object? */
bool
source_matches(const char *object, const struct source *source,
    const char *const *patterns, size_t count)
{
	char *file = xstrdup(source->has_line ? source->place : "");
	const char *names[] = { object, file, source->bare, source->shown,
		source->function };
	bool found = false;

	if (source->has_line)
		*strrchr(file, ':') = '\0';
	for (size_t i = 0; i < COUNT_OF(names) && !found; i++)
		for (size_t j = 0; names[i] != NULL && j < count && !found; j++)
			found = fnmatch(patterns[j], names[i], 0) == 0;
	free(file);
	return (found);
}

bool
is_wrapper(const struct recording *r, const char *object,
    const struct source *source)
{
	struct source bare = *source;

	if (source_matches(object, source, r->wrappers, r->wrapper_count))
		return (true);
	/* A program, or the type of an argument, may be called anything. */
	bare.function = bare.shown = NULL;
	return (r->usual_wrappers &&
	    source_matches(strstr(object, ".so") != NULL ? object : "", &bare,
		usual_wrappers, COUNT_OF(usual_wrappers)));
}
