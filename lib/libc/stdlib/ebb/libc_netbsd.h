/* What NetBSD's libc and libpthread need from the allocator besides. */

/*
 * This overrides the weak valloc() of gen/valloc.c, whose result points into
 * a block and cannot be freed.  namespace.h has renamed that one.
 */
#undef valloc
void *valloc(size_t);

void *
valloc(size_t size)
{
	return (allocate_aligned("valloc", size, os_page_size()));
}

void _malloc_prefork(void);
void _malloc_postfork(void);
void _malloc_postfork_child(void);

void
_malloc_prefork(void)
{
	fork_prepare();
}

void
_malloc_postfork(void)
{
	fork_finish(false);
}

void
_malloc_postfork_child(void)
{
	fork_finish(true);
}

#ifdef OS_THREAD_HOOK
void _malloc_thread_cleanup(void);

void
_malloc_thread_cleanup(void)
{
	thread_exit();
}
#endif
