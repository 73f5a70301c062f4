/* SPDX-License-Identifier: BSD-2-Clause */

/* ebb profile -p: read the counts of each process's sites, again and again. */

#include <sys/param.h>
#include <sys/resource.h>

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "../tree/tree.h"
#include "process.h"

#define SECOND 1000000
#define SPAN_MOST (256 * 1024)
#define MOST_SITES (1 << 21) /* More than a process has room for. */

struct watched_site {
	uint64_t address, epoch;
	struct counts told, change; /* To the heap; and what to tell it next. */
	uint32_t stack;		    /* 0 until it has something to count. */
};

/* One process that is being sampled. */
struct watch {
	struct target target;
	struct heap *heap; /* Shared by all of them. */
	struct watched_site *sites;
	size_t site_count;
	struct range span; /* The part of the process that is in span_copy. */
	uint64_t newest;   /* The head of its list of sites, when last read. */
	uint64_t began;	   /* By the monotonic clock. */
	uint32_t process;  /* Its index in the recording. */
};

struct session {
	const struct profile_request *request;
	const struct selection *selection;
	struct heap heap;
	struct watch *watches;
	size_t count;
	struct pids tried; /* Each process is opened, or refused, only once. */
	bool joined;	   /* We switched the sampling on in some process. */
	bool failed;
};

static uint8_t span_copy[SPAN_MOST];
static volatile sig_atomic_t interrupted;

static void
on_signal(int number)
{
	(void)number;
	interrupted = true;
}

static uint64_t
age(const struct watch *w)
{
	return (microseconds(CLOCK_MONOTONIC) - w->began);
}

static int
compare_addresses(const void *one, const void *other)
{
	const struct watched_site *a = one, *b = other;

	return ((a->address > b->address) - (a->address < b->address));
}

/* Sites are only ever added, at the head of the list. */
static bool
find_new_sites(struct watch *w)
{
	struct target *t = &w->target;
	struct target_site site;
	uint64_t newest;

	if (!target_field(t, t->root[ROOT_SITES], ROOT_SITES_NEWEST, &newest))
		return (false);
	for (uint64_t at = newest; at != w->newest; at = site.older) {
		if (w->site_count == MOST_SITES || !read_site(t, at, &site))
			return (false);
		w->sites = grow_array(w->sites, w->site_count,
		    sizeof(*w->sites));
		w->sites[w->site_count++] = (struct watched_site){
			.address = at
		};
	}
	if (w->newest != newest)
		qsort(w->sites, w->site_count, sizeof(*w->sites),
		    compare_addresses);
	w->newest = newest;
	return (true);
}

/* Stack 0 is no process's own, so one with no frames takes the root. */
static uint32_t
stack_of(struct watch *w, uint64_t address)
{
	struct recording *r = &w->heap->recording;
	uint32_t stack = site_stack(&w->target, r, address);

	return (stack != 0 ? stack : r->processes[w->process].root);
}

/*
 * When the process starts its counts anew, what they held is as good as freed.
 * A reading in the midst of a change may lag, but never takes anything back.
 */
static void
find_change(struct watched_site *site, struct counts now, uint64_t epoch)
{
	struct counts *told = &site->told;

	site->change = (struct counts){ 0 };
	if (site->epoch != epoch) {
		site->change.frees = told->calls - told->frees;
		site->change.freed_bytes = live_bytes(told);
		site->epoch = epoch;
		*told = (struct counts){ 0 };
	}
	now.calls = MAX(now.calls, told->calls);
	now.bytes = MAX(now.bytes, told->bytes);
	now.frees = MIN(MAX(now.frees, told->frees), now.calls);
	now.freed_bytes = MIN(MAX(now.freed_bytes, told->freed_bytes),
	    now.bytes);
	site->change.calls = now.calls - told->calls;
	site->change.bytes = now.bytes - told->bytes;
	site->change.frees += now.frees - told->frees;
	site->change.freed_bytes += now.freed_bytes - told->freed_bytes;
	*told = now;
}

/* Sites lie side by side, and a BSD holds the process while it is read. */
static bool
read_span(struct watch *w, const struct watched_site *last)
{
	const struct watched_site *end = w->sites + w->site_count;
	size_t size = site_size(&w->target);

	w->span.start = last->address;
	while (last + 1 < end &&
	    last[1].address - last->address < SMALLEST_PAGE &&
	    last[1].address - w->span.start < SPAN_MOST - size)
		last++;
	w->span.end = last->address + size;
	return (target_read(&w->target, w->span.start, span_copy,
	    (size_t)(w->span.end - w->span.start)));
}

static bool
read_sites(struct watch *w)
{
	struct target *t = &w->target;
	struct target_site now;
	struct watched_site *site;
	uint64_t epoch;
	bool surveyed = false;

	if (!is_still_there(t) || !find_new_sites(w) ||
	    !target_field(t, t->root[ROOT_SITES], ROOT_SITES_EPOCH, &epoch))
		return (false);
	for (site = w->sites; site < w->sites + w->site_count; site++) {
		if ((site == w->sites ||
			site->address + site_size(t) > w->span.end) &&
		    !read_span(w, site))
			return (false);
		decode_site(t, span_copy + (site->address - w->span.start),
		    &now);
		find_change(site,
		    now.epoch == epoch ? now.counts : (struct counts){ 0 },
		    epoch);
		if (site->stack != 0 || site->change.calls == 0)
			continue;
		/* It may have loaded a library since. */
		if (!surveyed && !(surveyed = target_survey(t)))
			return (false);
		site->stack = stack_of(w, site->address);
	}
	return (is_still_there(t));
}

static struct event
event_now(const struct watch *w, enum event_kind kind)
{
	return ((struct event){ .kind = kind,
	    .process = w->process,
	    .time = w->heap->recording.processes[w->process].start + age(w) });
}

/* Those that shrank first, so that the total makes no peak that never was. */
static void
tell_changes(struct watch *w)
{
	struct event event = event_now(w, EVENT_COUNTS);
	const struct watched_site *site;

	for (int grew = false; grew <= true; grew++) {
		for (site = w->sites; site < w->sites + w->site_count; site++) {
			event.counts = site->change;
			event.stack = site->stack;
			if (site->stack != 0 &&
			    (site->change.bytes > site->change.freed_bytes) ==
				grew &&
			    memcmp(&site->change, &(struct counts){ 0 },
				sizeof(site->change)) != 0)
				deliver(&w->heap->recording, &event);
		}
	}
}

/* Readings take 1% of the time; up to 10% to have one each second. */
static uint64_t
rest_after(uint64_t reading)
{
	return (MAX(MAX(SECOND / 10, 10 * reading),
	    MIN(100 * reading, SECOND)));
}

/* Returns false, having said why, if the process cannot be sampled. */
static bool
start_watch(struct session *s, struct watch *w, pid_t pid)
{
	struct recording *r = &s->heap.recording;
	struct target *t = &w->target;
	struct event start;
	char *command;
	bool joined;

	if (!open_process(t, pid))
		return (false);
	if ((joined = !profiles_itself(t)) && s->request->duration == 0) {
		target_resume(t);
		warning("%s was not started with prof:true, so -t 0 would "
			"show nothing",
		    t->name);
		return (false);
	}
	if (joined && !start_counts_anew(t)) {
		target_resume(t);
		warning("cannot write to %s, to switch sampling on", t->name);
		return (false);
	}
	target_resume(t);
	tell_watchman(pid);
	command = read_command_line(pid);
	w->heap = &s->heap;
	w->began = microseconds(CLOCK_MONOTONIC);
	w->process = add_process(r, (uint64_t)pid, microseconds(CLOCK_REALTIME),
	    command[0] != '\0' ? command : t->name);
	free(command);
	t->root_frame = r->processes[w->process].root;
	s->joined |= r->processes[w->process].joined = joined;
	start = event_now(w, EVENT_START);
	deliver(r, &start);
	return (true);
}

/* Begin to sample the selected processes that have not been tried yet. */
static void
add_watches(struct session *s)
{
	struct pids pids = select_processes(s->selection);
	struct watch w;

	for (size_t i = 0; i < pids.count; i++) {
		if (!pids_add(&s->tried, pids.at[i]))
			continue;
		w = (struct watch){ .sites = NULL };
		if (start_watch(s, &w, pids.at[i])) {
			s->watches = xreallocarray(s->watches, s->count + 1,
			    sizeof(w));
			s->watches[s->count++] = w;
		} else {
			/* In a tree, some may be on another allocator. */
			s->failed |= !s->selection->descendants;
			target_close(&w.target);
		}
	}
	pids_free(&pids);
}

/* Switch sampling off in a process, and take it out of the session. */
static void
end_watch(struct session *s, struct watch *w)
{
	struct event end = event_now(w, EVENT_END);
	bool off = set_period(&w->target, 0);

	target_resume(&w->target);
	if (!off)
		warning("cannot switch sampling off in %s", w->target.name);
	s->failed |= !off;
	deliver(&s->heap.recording, &end);
	target_close(&w->target);
	free(w->sites);
	*w = s->watches[--s->count];
}

/* Read every process once.  Returns the live bytes of all of them. */
static uint64_t
read_watches(struct session *s)
{
	struct watch *w;
	uint64_t live = 0;
	bool good;

	for (size_t i = s->count; i-- > 0;) {
		w = &s->watches[i];
		/* Set it every time: another ebb may have switched it off. */
		good = set_period(&w->target,
			   UINT64_C(1) << s->request->shift) &&
		    read_sites(w);
		target_resume(&w->target);
		if (good) {
			tell_changes(w);
			live += s->heap.processes[w->process].live_bytes;
		} else {
			warning("%s has ended, or runs another program; the "
				"profile goes up to there",
			    w->target.name);
			end_watch(s, w);
		}
	}
	return (live);
}

/* Read the processes until the time is up, or all of them have ended. */
static void
follow(struct session *s)
{
	uint64_t began = microseconds(CLOCK_MONOTONIC);
	uint64_t before, live, now, rest, duration = s->request->duration;
	bool last;

	for (;;) {
		before = microseconds(CLOCK_MONOTONIC) - began;
		last = interrupted || before >= duration;
		if (!last)
			add_watches(s);
		live = read_watches(s);
		if (last || s->count == 0)
			return;
		now = microseconds(CLOCK_MONOTONIC) - began;
		progress("sampling %zu process%s: %" PRIu64 " s, %" PRIu64
			 " KiB live; ^C stops",
		    s->count, s->count == 1 ? "" : "es", now / SECOND,
		    live / 1024);
		rest = MIN(rest_after(now - before),
		    duration - MIN(now, duration));
		if (!interrupted)
			nanosleep(&(struct timespec){ (time_t)(rest / SECOND),
				      (long)(rest % SECOND * 1000) },
			    NULL);
	}
}

int
profile_processes(const struct profile_request *request,
    const struct selection *selection)
{
	static const int signals[] = { SIGHUP, SIGINT, SIGTERM };
	struct sigaction action = { .sa_handler = on_signal };
	struct session s = { .request = request, .selection = selection };
	struct rlimit files;
	bool sampling;

	check_replaceable(request->path);
	/* Each process takes two descriptors, and a server may have many. */
	if (getrlimit(RLIMIT_NOFILE, &files) == 0) {
		files.rlim_cur = files.rlim_max;
		(void)setrlimit(RLIMIT_NOFILE, &files);
	}
	post_watchman();
	for (size_t i = 0; i < COUNT_OF(signals); i++)
		sigaction(signals[i], &action, NULL);
	heap_init(&s.heap);
	s.heap.keeps_history = s.heap.recording.sampled = true;
	add_watches(&s);
	/* A mistyped number is better refused now than after the wait. */
	if ((sampling = s.count > 0 && !s.failed))
		follow(&s);
	while (s.count > 0)
		end_watch(&s, &s.watches[0]);
	dismiss_watchman();
	progress_done();
	if (sampling) {
		heap_settle(&s.heap);
		save_profile(&s.heap, request->path);
		remove_children(request
				    ->path); /* Of a trace that it replaced. */
		remark_on_few_samples(&s.heap, request->shift, s.joined);
	}
	heap_free(&s.heap);
	pids_free(&s.tried);
	free(s.watches);
	return (sampling && !s.failed ? 0 : EXIT_TROUBLE);
}
