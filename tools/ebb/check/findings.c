/* SPDX-License-Identifier: BSD-2-Clause */

/* Each distinct finding is counted and printed once, as text or as JSON. */

#include <stdlib.h>
#include <string.h>

#include "../trace/heap.h"
#include "check.h"

/* Faults are the same if they share so many frames outside the libraries. */
#define TELLING_FRAMES 2

const char *const kind_names[FINDING_KINDS] = {
	[DOUBLE_FREE] = "double-free",
	[INVALID_FREE] = "invalid-free",
	[USE_AFTER_FREE] = "use-after-free",
	[OVERRUN] = "overrun",
	[UNDERRUN] = "underrun",
	[MISMATCH] = "mismatch",
	[BAD_CALL] = "bad-call",
	[CRASH] = "crash",
	[LOST] = "lost",
	[UNCHECKED] = "unchecked",
	[REMARK] = "remark",
};

/*
 * The stack that tells one finding from another, and that rules are about.  It
 * is where the fault happened.  A bad write that is noticed only later has no
 * such stack, and goes by the allocation of its block, which is printed last.
 */
uint32_t
telling_stack(const struct finding *f)
{
	bool noticed_later;

	if (f->stack_count == 0)
		return (0);
	noticed_later = strcmp(f->stacks[0].title, "accessed") != 0 &&
	    (f->kind == USE_AFTER_FREE || f->kind == OVERRUN ||
		f->kind == UNDERRUN);
	return (f->stacks[noticed_later ? f->stack_count - 1 : 0].stack);
}

/* Findings with the same hash are told only once. */
static uint64_t
identify(const struct recording *r, const struct finding *f)
{
	struct recording view = *r;
	uint64_t hash = hash_number(0, f->kind);
	const char *words;

	/* Every process of a build would make the same remark. */
	if (f->kind == REMARK && f->message != NULL)
		return (hash_text(hash,
		    (words = strstr(f->message, ": warning: ")) != NULL ?
			words :
			f->message));
	if (f->message == NULL)
		return (hash_text(hash, f->headline));
	if (f->stack_count == 0)
		return (hash_text(hash, f->program));
	view.usual_wrappers = true;
	return (hash_number(hash,
	    stack_identity(&view, telling_stack(f), TELLING_FRAMES)));
}

static void
print_text(const struct checker *c, const struct finding *f)
{
	struct shown_frame *frames;
	size_t count;
	char *text;

	if (f->headline != NULL)
		fprintf(c->out, "ebb: %s\n", f->headline);
	if (f->message != NULL)
		fprintf(c->out, "%s\n", f->message);
	for (size_t i = 0; i < f->stack_count; i++) {
		fprintf(c->out, "  %s at:\n", f->stacks[i].title);
		frames = list_frames(&c->recording, f->stacks[i].stack, &count);
		for (size_t j = 0; j < count; j++) {
			text = describe_source(frames[j].source);
			fprintf(c->out, FRAME_INDENT "%s\n", text);
			free(text);
		}
		free(frames);
	}
}

static void
print_json_frame(FILE *out, struct shown_frame frame)
{
	const struct source *source = frame.source;
	char *colon, *file;

	fputs("{\"object\":", out);
	put_json_string(out, frame.object->path);
	if (source->function != NULL) {
		fputs(",\"function\":", out);
		put_json_string(out, source->function);
	}
	if (source->has_line) {
		file = xstrdup(source->place);
		*(colon = strrchr(file, ':')) = '\0';
		fputs(",\"file\":", out);
		put_json_string(out, file);
		fprintf(out, ",\"line\":%lu", strtoul(colon + 1, NULL, 10));
		free(file);
	} else {
		fputs(",\"place\":", out);
		put_json_string(out, source->place);
	}
	putc('}', out);
}

static void
print_json(const struct checker *c, const struct finding *f)
{
	struct shown_frame *frames;
	size_t count;

	fprintf(c->out, "{\"kind\":\"%s\",\"program\":", kind_names[f->kind]);
	put_json_string(c->out, f->program);
	if (f->pid != 0)
		fprintf(c->out, ",\"pid\":%ld", (long)f->pid);
	fputs(",\"message\":", c->out);
	put_json_string(c->out, f->message != NULL ? f->message : f->headline);
	if (f->loss != NULL)
		fprintf(c->out,
		    ",\"bytes\":%" PRIu64 ",\"blocks\":%" PRIu64
		    ",\"processes\":%zu",
		    f->loss->amount.bytes, f->loss->amount.blocks,
		    f->loss->processes);
	fputs(",\"stacks\":{", c->out);
	for (size_t i = 0; i < f->stack_count; i++) {
		fprintf(c->out, "%s\"%s\":[", i == 0 ? "" : ",",
		    f->stacks[i].title);
		frames = list_frames(&c->recording, f->stacks[i].stack, &count);
		for (size_t j = 0; j < count; j++) {
			fputs(j == 0 ? "" : ",", c->out);
			print_json_frame(c->out, frames[j]);
		}
		putc(']', c->out);
		free(frames);
	}
	fputs("}}\n", c->out);
}

/*
 * The finding's headline and message are freed.  A suppressed fault must not
 * hide a later one that differs only in its outer frames, so the two are kept
 * apart.
 */
void
add_finding(struct checker *c, struct finding *f)
{
	bool suppressed = is_suppressed(&c->suppressions, &c->recording, f);
	uint64_t hash = hash_number(identify(&c->recording, f), suppressed);

	if (f->loss == NULL && table_enter(&c->seen, hash)->index++ != 0) {
		/* It has been told. */
	} else if (suppressed) {
		c->suppressed++;
	} else {
		c->counts[f->kind]++;
		progress_done();
		(c->json ? print_json : print_text)(c, f);
		fflush(c->out);
	}
	/* A rule tells more findings apart than a report does. */
	if (!suppressed)
		write_suppression(&c->suppressions, &c->recording, f);
	free(f->headline);
	free(f->message);
}

/* Misuses of the heap and crashes. */
size_t
count_faults(const struct checker *c)
{
	size_t count = 0;

	for (enum finding_kind kind = 0; kind <= CRASH; kind++)
		count += c->counts[kind];
	return (count);
}

/* The last line of a report.  So many programs were checked. */
void
print_totals_of_check(const struct checker *c, FILE *out, bool json,
    size_t programs)
{
	size_t faults = count_faults(c);

	if (json) {
		fprintf(out,
		    "{\"kind\":\"summary\",\"checked\":%zu,\"searched\":%zu,"
		    "\"faults\":%zu,\"leaks\":%zu,\"unchecked\":%zu,"
		    "\"suppressed\":%zu}\n",
		    programs, c->losses.targets, faults, c->counts[LOST],
		    c->counts[UNCHECKED], c->suppressed);
		return;
	}
	fprintf(out, "ebb: %zu fault%s", faults, plural(faults));
	if (c->losses.targets > 0)
		fprintf(out, " and %zu leak%s", c->counts[LOST],
		    plural(c->counts[LOST]));
	fprintf(out, " in %zu checked program%s", programs, plural(programs));
	if (c->counts[UNCHECKED] > 0)
		fprintf(out, "; %zu not checked", c->counts[UNCHECKED]);
	if (c->suppressed > 0)
		fprintf(out, "; %zu suppressed", c->suppressed);
	putc('\n', out);
}
