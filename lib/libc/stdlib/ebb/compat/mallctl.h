/* SPDX-License-Identifier: BSD-2-Clause */

/* mallctl: the caller's buffers, and what can be set or done. */

#ifndef EBB_COMPAT_MALLCTL_H
#define EBB_COMPAT_MALLCTL_H

#include "ctl_read.h"
#include "prof.h"

struct ctl_request {
	void *old;
	size_t *old_length;
	void *new;
	size_t new_length;
};

union ctl_value {
	unsigned char flag;
	unsigned number;
	size_t size;
	ssize_t time;
	uint64_t wide;
	const char *string;
};

static size_t
ctl_type_size(enum ctl_type type)
{
	return (type == TYPE_BOOL     ? sizeof(bool) :
		type == TYPE_UNSIGNED ? sizeof(unsigned) :
		type == TYPE_U64      ? sizeof(uint64_t) :
					sizeof(size_t));
}

static void
ctl_answer(void *buffer, enum ctl_type type, uint64_t wide)
{
	union ctl_value value = { .wide = wide };

	if (type == TYPE_BOOL)
		value.flag = wide != 0;
	else if (type == TYPE_UNSIGNED)
		value.number = (unsigned)wide;
	else if (type != TYPE_U64)
		value.size = (size_t)wide;
	memcpy(buffer, &value, ctl_type_size(type));
}

static void
ctl_trim(void)
{
	(void)call_trim((struct call){ call_name, trace_caller });
}

static int
ctl_set_decay_time(size_t arena, ssize_t time)
{
	if (time < -1)
		return (EFAULT);
	if (!ctl_is_whole_heap(arena) || time == ctl_decay_time())
		return (0);
	/* That option has shaped the slabs and the bins. */
	if (OPTION(HINT) == HINT_AT_ONCE)
		return (EFAULT);
	if (time > 0)
		STORE(OPTION(DECAY_MS), (int)min_size((size_t)time, INT_MAX),
		    RELAXED);
	CACHE_SET(keep_all, time < 0);
	CACHE_SET(keep_none, time == 0);
	cache_wake(&cache.unsettled);
	if (time == 0)
		ctl_trim();
	if (LOAD(background.running, RELAXED))
		background_wake();
	return (0);
}

/* Where the program has no threads yet, it starts once there are. */
static int
ctl_set_background(bool wanted)
{
	STORE(OPTION(BACKGROUND), wanted, RELAXED);
	if (!wanted && LOAD(background.running, RELAXED))
		background_wake();
	if (wanted && LOAD(background.allowed, RELAXED) && !forking &&
	    os_can_start_thread() && !background_start()) {
		STORE(OPTION(BACKGROUND), false, RELAXED);
		return (EAGAIN);
	}
	return (0);
}

static int
ctl_write(const struct ctl_place *place, union ctl_value value)
{
	switch (place->ctl->kind) {
	case CTL_BACKGROUND:
		return (ctl_set_background(value.flag != 0));
	case CTL_DECAY_TIME:
		return (ctl_set_decay_time(place->arena, value.time));
	case CTL_ARENA_BREAK:
		return (!ctl_is_whole_heap(place->arena) ||
			    (value.string != NULL &&
				strcmp(value.string,
				    (const char *)(uintptr_t)ctl_read(place)) ==
				    0) ?
			0 :
			EFAULT);
	case CTL_THREAD_ARENA:
		if (value.number >= ctl_arena_count())
			return (EFAULT);
		ctl_thread_arena = value.number;
		break;
	case CTL_THREAD_BINS:
		if ((thread_wishes.no_bins = value.flag == 0))
			upkeep_flush();
		break;
	case CTL_PROF_ACTIVE:
		return (prof_set_active(&value, sizeof(bool)));
	}
	return (0);
}

static int
ctl_command(const struct ctl_place *place, const struct ctl_request *request)
{
	switch (place->ctl->kind) {
	case CTL_ARENA_DESTROY:
		return (ctl_is_whole_heap(place->arena) ? EFAULT : 0);
	case CTL_PURGE:
		ctl_trim();
		break;
	case CTL_DECAY:
		upkeep_tick();
		break;
	case CTL_FLUSH:
		upkeep_flush();
		break;
	case CTL_PROF_DUMP:
		return (prof_dump(request->new, request->new_length));
	case CTL_PROF_RESET:
		return (prof_reset(request->new, request->new_length));
	}
	return (0);
}

static int
ctl_serve(const struct ctl_place *place, const struct ctl_request *request)
{
	const struct ctl *ctl = place->ctl;
	union ctl_value value;
	enum ctl_type type;
	bool reads = request->old != NULL && request->old_length != NULL;

	if ((place->arena > ctl_arena_count() &&
		place->arena != CTL_ALL_ARENAS) ||
	    place->index >= ctl_index_count(ctl) ||
	    (!OS_HAS_TLS && ctl->kind != CTL_FLUSH &&
		strncmp(ctl->name, "thread", 6) == 0))
		return (ENOENT);
	if (request->new != NULL && ctl->kind < CTL_FIRST_WRITABLE)
		return (EPERM);
	if ((type = ctl_type(place)) == TYPE_NONE)
		return (ctl_command(place, request));
	if ((reads && *request->old_length != ctl_type_size(type)) ||
	    (request->new != NULL &&
		request->new_length != ctl_type_size(type)))
		return (EINVAL);
	/* The two buffers may be one. */
	if (request->new != NULL)
		memcpy(&value, request->new, request->new_length);
	if (request->new != NULL && ctl->kind == CTL_EPOCH) {
		ctl_gather();
		(void)FETCH_ADD(ctl_epoch, 1, RELAXED);
	} else if (LOAD(ctl_epoch, RELAXED) == 0 &&
	    strncmp(ctl->name, "stats", 5) == 0)
		ctl_gather(); /* LLVM never starts an epoch. */
	if (reads)
		ctl_answer(request->old, type, ctl_read(place));
	return (request->new != NULL ? ctl_write(place, value) : 0);
}

static int
ctl_call(struct call call, const size_t *path, size_t length,
    const struct ctl_request *request)
{
	struct ctl_place place;
	int error;

	if (!ctl_follow(path, length, &place))
		return (ENOENT);
	if (!call_enter(call))
		return (EDEADLK);
	error = ctl_serve(&place, request);
	call_leave();
	return (error);
}

int OS_EXTENSION(mallctl)(const char *, void *, size_t *, void *, size_t);
int OS_EXTENSION(mallctlnametomib)(const char *, size_t *, size_t *);
int OS_EXTENSION(mallctlbymib)(const size_t *, size_t, void *, size_t *, void *,
    size_t);

int
OS_EXTENSION(mallctl)(const char *name, void *old, size_t *old_length,
    void *new, size_t new_length)
{
	size_t path[CTL_DEPTH];

	return (ctl_call(CALL("mallctl"), path, ctl_find(name, path),
	    &(struct ctl_request){ old, old_length, new, new_length }));
}

int
OS_EXTENSION(mallctlnametomib)(const char *name, size_t *mib, size_t *length)
{
	size_t path[CTL_DEPTH], depth = ctl_find(name, path);

	if (depth == 0)
		return (ENOENT);
	*length = min_size(*length, depth);
	memcpy(mib, path, *length * sizeof(*mib));
	return (0);
}

int
OS_EXTENSION(mallctlbymib)(const size_t *mib, size_t length, void *old,
    size_t *old_length, void *new, size_t new_length)
{
	return (ctl_call(CALL("mallctlbymib"), mib, length,
	    &(struct ctl_request){ old, old_length, new, new_length }));
}

#endif /* !EBB_COMPAT_MALLCTL_H */
