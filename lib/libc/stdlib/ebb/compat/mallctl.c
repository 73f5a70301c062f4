/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * mallctl.  To its callers the whole heap is arena 0.  BIND and redis stop if
 * they cannot make arenas and thread caches of their own, so we give them
 * numbers for those, which hold nothing.
 */

#include "compat.h"
#include "ctl_names.h"

#define CTL_NEW_ARENAS 4094 /* as many as the flags of mallocx can name */

/* The last four parameters of mallctl. */
struct ctl_request {
	void *old;
	size_t *old_length;
	void *new;
	size_t new_length;
};

/* A value as it lies in a caller's buffer. */
union ctl_value {
	unsigned char flag;
	unsigned number;
	intptr_t word;
	uint64_t wide;
};

/* Threads may race for these, and then get figures of mixed ages. */
static size_t ctl_epoch, ctl_arenas_made;
static SET_APART struct figures ctl_figures;

static THREAD_LOCAL unsigned ctl_thread_arena;

/* Bring ctl_figures up to date. */
static COLD void
ctl_gather(void)
{
	struct figures now;
	size_t i;

	if (SMALL_BUILD)
		return;
	__ebb_get_figures(&now);
	for (i = 0; i < FIGURE_COUNT; i++)
		STORE(ctl_figures.total[i], now.total[i], RELAXED);
	for (i = 0; i < BIN_COUNT; i++) {
		STORE(ctl_figures.blocks[i], now.blocks[i], RELAXED);
		STORE(ctl_figures.slabs[i], now.slabs[i], RELAXED);
	}
}

static size_t
ctl_arena_count(void)
{
	return (1 + min_size(LOAD(ctl_arenas_made, RELAXED), CTL_NEW_ARENAS));
}

/* Before jemalloc 5, the number of arenas was the way to say "all of them". */
static bool
ctl_is_whole_heap(const struct ctl_place *place)
{
	return (place->arena == 0 || place->arena == CTL_ALL_ARENAS ||
	    place->arena == ctl_arena_count());
}

/* Return whether the numbers in a path are in range. */
static bool
ctl_exists(const struct ctl_place *place)
{
	const struct ctl *ctl = place->ctl;
	size_t indices = BIN_COUNT;

	if (ctl->kind == CTL_OPTION)
		indices = OPTIONS_BUILT;
	else if (ctl->kind == CTL_CORE_VALUE &&
	    ctl->which == CONTROL_LARGE_SIZE)
		indices = (size_t)__ebb_get(CONTROL_LARGE_CLASSES, 0);
	return (place->index < indices &&
	    (place->arena <= ctl_arena_count() ||
		place->arena == CTL_ALL_ARENAS));
}

static enum ctl_type
ctl_type(const struct ctl_place *place)
{
	if (place->ctl->kind != CTL_OPTION)
		return ((enum ctl_type)place->ctl->type);
	switch (ctl_setting(place->index)->kind) {
	case SETTING_SWITCH:
		return (TYPE_BOOL);
	case SETTING_WORD:
	case SETTING_STRING:
		return (TYPE_POINTER);
	default:
		return (TYPE_SSIZE);
	}
}

static size_t
ctl_type_size(enum ctl_type type)
{
	switch (type) {
	case TYPE_BOOL:
		return (sizeof(bool));
	case TYPE_UNSIGNED:
		return (sizeof(unsigned));
	case TYPE_U64:
		return (sizeof(uint64_t));
	default:
		return (sizeof(intptr_t));
	}
}

/* Store a value of the given type in a caller's buffer. */
static void
ctl_store(void *buffer, enum ctl_type type, uint64_t wide)
{
	union ctl_value value = { .wide = wide };

	if (type == TYPE_BOOL)
		value.flag = wide != 0;
	else if (type == TYPE_UNSIGNED)
		value.number = (unsigned)wide;
	else if (type != TYPE_U64)
		value.word = (intptr_t)wide;
	memcpy(buffer, &value, ctl_type_size(type));
}

/* Return the value of the given type that is in a caller's buffer. */
static intptr_t
ctl_load(const void *buffer, enum ctl_type type)
{
	union ctl_value value = { .wide = 0 };

	memcpy(&value, buffer, ctl_type_size(type));
	if (type == TYPE_BOOL)
		return (value.flag);
	return (type == TYPE_UNSIGNED ? (intptr_t)value.number : value.word);
}

/* Return a statistic.  An arena that the program has created has none. */
static size_t
ctl_read_figure(const struct ctl_place *place, const size_t *figure)
{
	/* LLVM reads the statistics without ever starting an epoch. */
	if (LOAD(ctl_epoch, RELAXED) == 0)
		ctl_gather();
	return (ctl_is_whole_heap(place) ? LOAD(*figure, RELAXED) : 0);
}

/* Return the value of a name, whatever its type. */
static uint64_t
ctl_read(const struct ctl_place *place)
{
	const struct ctl *ctl = place->ctl;
	size_t index = place->index;

	switch (ctl->kind) {
	case CTL_CONSTANT:
		return (ctl->which);
	case CTL_VERSION:
		return ((uintptr_t)(BRIDGE_VERSION));
	case CTL_DISABLED:
		return ((uintptr_t)("disabled"));
	case CTL_CACHED_MAX:
		return (CLASS_MAX);
	case CTL_CORE_VALUE:
	case CTL_CORE_SETTING:
		return ((uint64_t)__ebb_get((enum control)ctl->which, index));
	case CTL_OPTION:
		return ((uint64_t)__ebb_get(CONTROL_OPTION, index));
	case CTL_ARENA_BREAK:
		return ((uint64_t)__ebb_get(CONTROL_OPTION, OPT_BREAK));
	case CTL_FIGURE:
		return (ctl_read_figure(place, &ctl_figures.total[ctl->which]));
	case CTL_BIN_BLOCKS:
		return (ctl_read_figure(place, &ctl_figures.blocks[index]));
	case CTL_BIN_SLABS:
		return (ctl_read_figure(place, &ctl_figures.slabs[index]));
	case CTL_METER:
		return (*(uint64_t *)__ebb_get(CONTROL_METER, ctl->which));
	case CTL_METER_ADDRESS:
		return ((uint64_t)__ebb_get(CONTROL_METER, ctl->which));
	case CTL_ARENA_COUNT:
		return (ctl_arena_count());
	case CTL_ARENA_CREATE:
		return (1 +
		    FETCH_ADD(ctl_arenas_made, 1, RELAXED) % CTL_NEW_ARENAS);
	case CTL_EPOCH:
		return (LOAD(ctl_epoch, RELAXED));
	case CTL_THREAD_ARENA:
		return (ctl_thread_arena);
	default:
		return (0);
	}
}

/* Like the functions below it, this returns 0 or an error number. */
static int
ctl_write(const struct ctl_place *place, intptr_t value)
{
	const struct ctl *ctl = place->ctl;
	const char *present;

	switch (ctl->kind) {
	case CTL_CORE_SETTING:
		if (ctl_is_whole_heap(place))
			return (__ebb_set((enum control)ctl->which, value));
		/* Only the decay time belongs to an arena. */
		return (value < -1 ? EFAULT : 0);
	case CTL_ARENA_BREAK:
		present = (const char *)(uintptr_t)ctl_read(place);
		if (ctl_is_whole_heap(place) &&
		    (value == 0 || strcmp((const char *)value, present) != 0))
			return (EFAULT);
		return (0);
	case CTL_THREAD_ARENA:
		if ((size_t)value >= ctl_arena_count())
			return (EFAULT);
		ctl_thread_arena = (unsigned)value;
		return (0);
	default:
		return (0);
	}
}

/* Carry out a command.  The two for profiles may be given a new value. */
static int
ctl_command(const struct ctl_place *place, const struct ctl_request *request)
{
	intptr_t value = 0;

	if (request->new != NULL) {
		if (request->new_length != sizeof(value))
			return (EINVAL);
		value = ctl_load(request->new, TYPE_SIZE);
	}
	switch (place->ctl->kind) {
	case CTL_ARENA_DESTROY:
		return (ctl_is_whole_heap(place) ? EFAULT : 0);
	case CTL_PROFILE_DUMP:
		return (__ebb_set(CONTROL_PROFILE_DUMP, value));
	case CTL_PROFILE_RESET:
		if (request->new != NULL)
			(void)__ebb_set(CONTROL_PROFILE_SHIFT, value);
		return (__ebb_set(CONTROL_PROFILE_RESET, 0));
	default:
		return (__ebb_set((enum control)place->ctl->which, 0));
	}
}

/* Check a request, read the old value and then write the new one. */
static int
ctl_serve(const struct ctl_place *place, const struct ctl_request *request)
{
	enum ctl_type type;
	intptr_t value = 0;
	bool reads = request->old != NULL && request->old_length != NULL;
	bool writes = request->new != NULL;

	if (!ctl_exists(place))
		return (ENOENT);
	if (writes && place->ctl->kind < CTL_CORE_SETTING)
		return (EPERM);
	if ((type = ctl_type(place)) == TYPE_NONE)
		return (ctl_command(place, request));
	if ((reads && *request->old_length != ctl_type_size(type)) ||
	    (writes && request->new_length != ctl_type_size(type)))
		return (EINVAL);

	/* Take the new value first, because the two buffers may be one. */
	if (writes)
		value = ctl_load(request->new, type);
	if (writes && place->ctl->kind == CTL_EPOCH) {
		ctl_gather();
		(void)FETCH_ADD(ctl_epoch, 1, RELAXED);
	}
	if (reads)
		ctl_store(request->old, type, ctl_read(place));
	return (writes ? ctl_write(place, value) : 0);
}

/* Serve a request for the name whose path has "length" elements. */
static int
ctl_call(struct call call, const size_t *path, size_t length,
    const struct ctl_request *request)
{
	struct ctl_place place;
	int error;

	if (!ctl_follow(path, length, &place))
		return (ENOENT);
	if (!__ebb_enter(call))
		return (EDEADLK);
	error = ctl_serve(&place, request);
	__ebb_leave();
	return (error);
}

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
