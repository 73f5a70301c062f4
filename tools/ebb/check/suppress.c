/* SPDX-License-Identifier: BSD-2-Clause */

/* Reading, applying and writing suppressions; ebb(1) gives the format. */

#include <sys/stat.h>

#include <ctype.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "check.h"

#define HEADING "ebb suppressions"
#define VERSION "1"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define NO_BREAK_SPACE "\xc2\xa0" /* It comes with text pasted from a page. */
#define ANY_FRAMES "..."
#define WRITTEN_FRAMES 5
#define LINE_MOST 8192

struct parser {
	struct suppressions *suppressions;
	const char *path;
	FILE *in;
	size_t line_number;
	bool has_heading, in_rule;
};

static _Noreturn void
refuse(const struct parser *p, const char *cause, const char *text)
{
	fatal("%s:%zu: %s, not \"%.60s\"", p->path, p->line_number, cause,
	    printable(text));
}

/* A line may end as on any system.  Returns false at the end of the file. */
static bool
read_line(struct parser *p, char line[LINE_MOST + 1])
{
	size_t length = 0;
	int byte;

	p->line_number++;
	while ((byte = getc(p->in)) != EOF && byte != '\n' && byte != '\r') {
		if (byte == '\0')
			fatal("%s is not text in UTF-8 or ASCII", p->path);
		if (length == LINE_MOST)
			fatal("%s:%zu: a line may have at most %d bytes",
			    p->path, p->line_number, LINE_MOST);
		line[length++] = (char)byte;
	}
	if (byte == '\r' && (byte = getc(p->in)) != '\n')
		ungetc(byte, p->in);
	if (ferror(p->in))
		fatal_errno("cannot read %s", p->path);
	line[length] = '\0';
	return (byte != EOF || length > 0);
}

/*
 * Drop the blanks at each end of a line, and make each run of them one space.
 */
static void
tidy(char *line)
{
	char *to = line;
	bool blank;

	for (const char *from = line; *from != '\0'; from++) {
		blank = isspace((unsigned char)*from);
		if (strncmp(from, NO_BREAK_SPACE, 2) == 0) {
			blank = true;
			from += 1;
		} else if (strncmp(from, BYTE_ORDER_MARK, 3) == 0) {
			blank = true;
			from += 2;
		}
		if (!blank)
			*to++ = *from;
		else if (to > line && to[-1] != ' ')
			*to++ = ' ';
	}
	to[to > line && to[-1] == ' ' ? -1 : 0] = '\0';
}

/* If text begins with this word, what follows it.  Otherwise NULL. */
static const char *
after_word(const char *text, const char *word)
{
	size_t length = strlen(word);

	if (strncasecmp(text, word, length) != 0 ||
	    (text[length] != ' ' && text[length] != '\0'))
		return (NULL);
	return (text + length + (text[length] == ' '));
}

/* A rule begins with "KIND" or "KIND in PROGRAM". */
static void
read_rule(struct parser *p, const char *line)
{
	struct suppressions *s = p->suppressions;
	struct rule rule = { .kind = FINDING_KINDS };
	const char *program, *rest = after_word(line, "*");

	for (enum finding_kind kind = 0; rest == NULL && kind < REMARK; kind++)
		if ((rest = after_word(line, kind_names[kind])) != NULL)
			rule.kind = kind;
	if (rest == NULL)
		refuse(p,
		    "expected \"at\" and a frame, or a kind such as lost, "
		    "overrun or use-after-free",
		    line);
	if (*rest != '\0') {
		if ((program = after_word(rest, "in")) == NULL ||
		    *program == '\0')
			refuse(p, "expected \"in\" and a program", rest);
		rule.program = xstrdup(program);
	}
	s->rules = grow_array(s->rules, s->count, sizeof(rule));
	s->rules[s->count++] = rule;
	p->in_rule = true;
}

static void
parse_line(struct parser *p, const char *line)
{
	struct suppressions *s = p->suppressions;
	struct rule *rule;
	const char *rest;

	/* Files that are joined with cat(1) have a heading each. */
	if ((rest = after_word(line, HEADING)) != NULL) {
		if (strcmp(rest, VERSION) != 0)
			refuse(p, "this ebb reads only version " VERSION, rest);
		p->has_heading = true;
		p->in_rule = false;
	} else if (!p->has_heading) {
		refuse(p, "expected \"" HEADING " " VERSION "\"", line);
	} else if ((rest = after_word(line, "at")) == NULL) {
		read_rule(p, line);
	} else if (!p->in_rule || *rest == '\0') {
		refuse(p,
		    p->in_rule ? "expected a frame after \"at\"" :
				 "expected a kind before the first frame",
		    line);
	} else {
		rule = &s->rules[s->count - 1];
		rule->frames = grow_array(rule->frames, rule->frame_count,
		    sizeof(*rule->frames));
		rule->frames[rule->frame_count++] = xstrdup(rest);
	}
}

/* Add the rules in a file.  Returns whether it has a heading. */
bool
read_suppressions(struct suppressions *s, const char *path)
{
	struct parser p = { .suppressions = s, .path = path };
	char line[LINE_MOST + 1] = "";

	if ((p.in = fopen(path, "r")) == NULL)
		fatal_errno("cannot open %s", path);
	while (read_line(&p, line)) {
		tidy(line);
		if (line[0] != '\0' && line[0] != '#')
			parse_line(&p, line);
	}
	fclose(p.in);
	return (p.has_heading);
}

/* The rules that the file has already are used, and new ones follow them. */
void
append_suppressions_to(struct suppressions *s, const char *path)
{
	struct stat status;
	bool has_heading, has_text;

	if (s->out != NULL)
		usage_error("give only one -S");
	has_text = stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
	    status.st_size > 0;
	has_heading = has_text && read_suppressions(s, path);
	if ((s->out = fopen(s->path = path, "ae")) == NULL)
		fatal_errno("cannot write %s", path);
	if (!has_heading)
		fprintf(s->out, "%s" HEADING " " VERSION "\n",
		    has_text ? "\n" : "");
	fflush(s->out);
}

/*
 * Whether the rule's frames match the innermost frames of a stack.  After a
 * failure only the last ANY_FRAMES need take one more frame, as in matching
 * "*".
 */
static bool
frames_match(const struct rule *rule, const struct shown_frame *frames,
    size_t count)
{
	size_t at = 0, next = 0, retry_at = 0, retry_next = 0;

	while (next < rule->frame_count) {
		if (strcmp(rule->frames[next], ANY_FRAMES) == 0) {
			retry_next = ++next;
			retry_at = at;
		} else if (at < count &&
		    source_matches(frames[at].object->name, frames[at].source,
			(const char *const *)&rule->frames[next], 1)) {
			at++;
			next++;
		} else if (retry_next != 0 && retry_at < count) {
			at = ++retry_at;
			next = retry_next;
		} else {
			return (false);
		}
	}
	return (true);
}

bool
is_suppressed(const struct suppressions *s, const struct recording *r,
    const struct finding *f)
{
	const struct rule *rule;
	size_t count;
	struct shown_frame *frames = list_frames(r, telling_stack(f), &count);
	bool found = false;

	for (size_t i = 0; i < s->count && !found; i++) {
		rule = &s->rules[i];
		found = (rule->kind == f->kind ||
			    rule->kind == FINDING_KINDS) &&
		    (rule->program == NULL ||
			fnmatch(rule->program,
			    strchr(rule->program, '/') != NULL ?
				f->program :
				last_part(f->program),
			    0) == 0) &&
		    frames_match(rule, frames, count);
	}
	free(frames);
	return (found);
}

/* Write a pattern that matches this text, even after tidy() has seen it. */
static void
put_pattern(FILE *out, const char *text)
{
	if (text[0] == '\0')
		putc('*', out);
	for (const char *p = text; *p != '\0'; p++) {
		if (*p == ' ' && (p == text || p[1] == ' ' || p[1] == '\0'))
			putc('?', out);
		else if (strchr("*?[\\", *p) != NULL)
			fprintf(out, "\\%c", *p);
		else
			putc(*p, out);
	}
	putc('\n', out);
}

/*
 * A rule should outlast a new build and another version of libc.  So it has no
 * lines or addresses, and names a frame in libc only by the library.  Without a
 * line, the name of a function may be no more than the symbolizer's guess.
 */
static void
put_rule(FILE *out, const struct recording *r, const struct finding *f)
{
	size_t count;
	struct shown_frame *frames = list_frames(r, telling_stack(f), &count);
	const struct shown_frame *frame;

	fprintf(out, "%s in ", kind_names[f->kind]);
	put_pattern(out, last_part(f->program));
	for (size_t i = 0; i < count && i < WRITTEN_FRAMES; i++) {
		frame = &frames[i];
		fputs("    at ", out);
		put_pattern(out,
		    frame->source->function != NULL &&
			    frame->source->has_line &&
			    strncmp(frame->object->name, "libc.", 5) != 0 ?
			frame->source->bare :
			frame->object->name);
	}
	free(frames);
}

/* Add a rule for the finding to the file of -S, unless this run already has. */
void
write_suppression(struct suppressions *s, const struct recording *r,
    const struct finding *f)
{
	FILE *rule;
	char *text;
	size_t length;

	if (s->out == NULL || f->kind == REMARK)
		return;
	if ((rule = open_memstream(&text, &length)) == NULL)
		fatal("out of memory");
	put_rule(rule, r, f);
	if (fclose(rule) != 0)
		fatal("out of memory");
	/* The newline comes first, since the file may have lacked its last. */
	if (table_enter(&s->written, hash_text(0, text))->index++ == 0)
		fprintf(s->out, "\n%s", text);
	fflush(s->out);
	free(text);
}

void
close_suppressions(struct suppressions *s)
{
	if (s->out != NULL)
		close_report(s->out, s->path);
	for (size_t i = 0; i < s->count; i++) {
		for (size_t j = 0; j < s->rules[i].frame_count; j++)
			free(s->rules[i].frames[j]);
		free(s->rules[i].frames);
		free(s->rules[i].program);
	}
	free(s->rules);
	table_clear(&s->written);
}
