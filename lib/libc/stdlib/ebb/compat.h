/* The calls that programs written for jemalloc use. */

#ifdef __linux__ /* as <malloc.h> has it */
size_t OS_EXTENSION(malloc_usable_size)(void *);

size_t
OS_EXTENSION(malloc_usable_size)(void *p)
#else
size_t OS_EXTENSION(malloc_usable_size)(const void *);

size_t
OS_EXTENSION(malloc_usable_size)(const void *p)
#endif
{
	return (call_usable_size(CALL("malloc_usable_size"), p));
}

void OS_EXTENSION(malloc_stats_print)(void (*)(void *, const char *), void *,
    const char *);

void
OS_EXTENSION(malloc_stats_print)(void (*write)(void *, const char *), void *arg,
    const char *flags UNUSED)
{
	if (!call_enter(CALL("malloc_stats_print")))
		return;
	stats_print(write, arg);
	call_leave();
}
