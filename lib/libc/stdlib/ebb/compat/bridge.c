/* SPDX-License-Identifier: BSD-2-Clause */

/* The allocator's side of jemalloc's calls, which is a part of malloc.o. */

#include "../call/fast.h"
#include "../call/meter.h"
#include "../thread/background.h"
#include "bridge.h"

#ifndef EBB_SMALL
#include "../debug/profile.h"
#include "../debug/sample.h"
#include "../debug/stats.h"
#endif

BRIDGE_FAST void *
__ebb_allocate(const struct function *function, size_t size, size_t align)
{
	return (allocate_aligned(function, size, align));
}

BRIDGE_FAST void
__ebb_release(const struct function *function, void *p, size_t size)
{
	if (size == SIZE_UNKNOWN)
		release(function, p);
	else
		release_sized(function, p, size);
}

BRIDGE_FAST size_t
__ebb_usable_size(const struct function *function, const void *p)
{
	return (usable_size(function, p));
}

BRIDGE size_t
__ebb_usable_size_for(struct call call, size_t size, size_t align)
{
	return (call_usable_size_for(call, size, align));
}

BRIDGE void *
__ebb_reallocate(struct call call, void *p, size_t size, size_t align,
    bool zero)
{
	if (p == NULL)
		return (call_allocate(call, size, align, zero));
	return (call_reallocate(call, p, size, align, zero));
}

BRIDGE size_t
__ebb_resize(struct call call, void *p, size_t size, size_t most, bool zero)
{
	return (call_resize(call, p, size, most, zero));
}

BRIDGE COLD void
__ebb_print_stats(struct call call, void (*writer)(void *, const char *) UNUSED,
    void *arg UNUSED, const char *letters UNUSED)
{
	if (!call_enter(call))
		return;
#ifdef EBB_SMALL
	report_fault("no report; this program has the small build of malloc",
	    NULL, 0, false);
#else
	stats_print_as(writer, arg, letters);
#endif
	call_leave();
}

BRIDGE COLD bool
__ebb_enter(struct call call)
{
	return (call_enter(call));
}

BRIDGE void
__ebb_leave(void)
{
	call_leave();
}

static intptr_t
bridge_decay_ms(void)
{
	enum purge_mode mode = POLICY(mode);

	if (mode == PURGE_BY_RULE)
		return ((intptr_t)POLICY(decay_ms));
	return (mode == PURGE_NEVER ? -1 : 0);
}

static intptr_t
bridge_option(size_t option)
{
	const struct setting *setting = &settings[option];
	int value = options.value[option];

	if (option == OPT_BACKGROUND)
		return (background_is_wanted());
	if (option == OPT_BREAK && !OPTION(MMAP))
		value = BREAK_FIRST;
	if (setting->kind == SETTING_WORD)
		return ((intptr_t)setting->words[value]);
	if (setting->kind == SETTING_STRING)
		return ((intptr_t)(options.strings + value));
	return (value);
}

/*
 * jemalloc has one size of slab for each class, and its callers multiply by
 * that.  So we count our slabs in units of the smallest.
 */
static size_t
bridge_slab_slots(unsigned sclass)
{
	return (class_slab_size(sclass, 0) / class_size(sclass));
}

BRIDGE COLD intptr_t
__ebb_get(enum control control, size_t index)
{
	unsigned sclass = (unsigned)index + 1;

	switch (control) {
	case CONTROL_PAGE_SIZE:
		return ((intptr_t)page_size);
	case CONTROL_CACHE_FLOOR:
		return ((intptr_t)POLICY(floor));
	case CONTROL_CACHE_CAP:
		return ((intptr_t)POLICY(cap));
	case CONTROL_BACKGROUND_RUNNING:
		return (background_is_running());
	case CONTROL_LARGE_CLASSES:
		return ((intptr_t)(class_of(BLOCK_MAX) - BIN_COUNT));
	case CONTROL_LARGE_SIZE:
		return ((intptr_t)min_size(class_size(BIN_COUNT + sclass),
		    BLOCK_MAX & ~(page_size - 1)));
	case CONTROL_CLASS_SIZE:
		return ((intptr_t)class_size(sclass));
	case CONTROL_CLASS_SLOTS:
		return ((intptr_t)bridge_slab_slots(sclass));
	case CONTROL_CLASS_SLAB_SIZE:
		return ((intptr_t)class_slab_size(sclass, 0));
	case CONTROL_SETTING:
		return ((intptr_t)&settings[index]);
	case CONTROL_OPTION:
		return (bridge_option(index));
	case CONTROL_DECAY_MS:
		return (bridge_decay_ms());
	case CONTROL_BACKGROUND:
		return (background_is_wanted());
	case CONTROL_THREAD_CACHE:
		return (!tcache_disabled);
#ifndef EBB_SMALL
	case CONTROL_METER:
		return ((intptr_t)meter_counter(index != 0 ? METER_FREED :
							     METER_ALLOCATED));
	case CONTROL_PROFILE_ACTIVE:
		return (sample_is_active());
	case CONTROL_PROFILE_SHIFT:
		return ((intptr_t)sample_shift());
#endif
	default:
		return (0);
	}
}

/* -1 keeps every free page, and 0 keeps none. */
static int
bridge_set_decay_ms(intptr_t time)
{
	if (time == bridge_decay_ms())
		return (0);
	/* Option H has shaped the slabs and the caches, so it cannot end. */
	if (time < -1 || OPTION(HINT) == HINT_AT_ONCE)
		return (EFAULT);
	if (time > 0) {
		POLICY_SET(decay_ms, (uint32_t)min_size((size_t)time, INT_MAX));
		POLICY_SET(mode, PURGE_BY_RULE);
	} else
		POLICY_SET(mode, time < 0 ? PURGE_NEVER : PURGE_AT_ONCE);
	if (time == 0)
		(void)call_trim(current_call);
	background_wake();
	return (0);
}

BRIDGE COLD int
__ebb_set(enum control control, intptr_t value)
{
	switch (control) {
	case CONTROL_DECAY_MS:
		return (bridge_set_decay_ms(value));
	case CONTROL_THREAD_CACHE:
		if ((tcache_disabled = value == 0))
			heap_flush();
		return (0);
	case CONTROL_TRIM:
		(void)call_trim(current_call);
		return (0);
	case CONTROL_DECAY:
		(void)heap_tick();
		return (0);
	case CONTROL_FLUSH:
		heap_flush();
		return (0);
#ifndef EBB_SMALL
	case CONTROL_BACKGROUND:
		return (background_set(value != 0) ? 0 : EAGAIN);
	case CONTROL_PROFILE_ACTIVE:
		sample_set_active(value != 0);
		return (0);
	case CONTROL_PROFILE_SHIFT:
		sample_set_shift((unsigned)min_size((size_t)value,
		    (size_t)settings[OPT_SAMPLE_SHIFT].most));
		return (0);
	case CONTROL_PROFILE_DUMP:
		return (value != 0 ? profile_write((const char *)value, true) :
				     profile_dump_asked());
	case CONTROL_PROFILE_RESET:
		sample_reset();
		return (0);
#endif
	default:
		return (EFAULT);
	}
}

BRIDGE COLD void
__ebb_get_figures(struct figures *figures)
{
	struct heap_stats stats;
	size_t *total = figures->total, slots;
	unsigned bin;

	if (SMALL_BUILD)
		return;
	heap_get_stats(&stats);
	total[FIGURE_ALLOCATED] = stats.live;
	total[FIGURE_SMALL] = stats.live - stats.large;
	total[FIGURE_LARGE] = stats.large;
	total[FIGURE_ACTIVE] = stats.live + stats.slab_free;
	total[FIGURE_METADATA] = stats.metadata;
	total[FIGURE_RESIDENT] = stats.resident;
	total[FIGURE_RETAINED] = stats.purged;
	total[FIGURE_ACTIVE_PAGES] = total[FIGURE_ACTIVE] / page_size;
	total[FIGURE_DIRTY_PAGES] = stats.cached / page_size;
	for (bin = 0; bin < BIN_COUNT; bin++) {
		slots = bridge_slab_slots(bin + 1);
		figures->blocks[bin] = stats.classes[bin + 1].taken;
		figures->slabs[bin] = (stats.classes[bin + 1].slots + slots -
					  1) /
		    slots;
	}
}
