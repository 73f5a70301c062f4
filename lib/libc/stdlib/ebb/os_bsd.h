/*
 * The rest of the os parts for FreeBSD and NetBSD.  Each defines map_over(),
 * which replaces pages with new ones or else fails and leaves them mapped, and
 * OS_THREAD_HOOK if the thread library calls _malloc_thread_cleanup().
 * OS_SHIM_HOOKS says that the system's hooks reach a preloaded library too.
 */

#if defined(EBB_SHIM) && !defined(OS_SHIM_HOOKS)
#define OWN_HOOKS
#endif

#define OS_REALLOC_FREES false

static void *
os_map(size_t size, size_t align)
{
	void *addr = NULL;

	if (align > page_size)
		addr = map_anonymous(NULL, size,
		    MAP_ALIGNED((int)lowest_bit(align)));
	return (addr != NULL ? addr : map_anonymous(NULL, size, 0));
}

/* The advice may pass over pages that are shared, wired or swapped out. */
static bool
os_hint(void *addr, size_t size)
{
	(void)os_offer(addr, size);
	return (false);
}

/* Only a new mapping is sure to be zero.  It fails near RLIMIT_AS. */
static bool
os_purge(void *addr, size_t size)
{
	return (map_over(addr, size) || os_hint(addr, size));
}

/* A kernel that has them makes one unasked, once all of it is in use. */
static bool
os_superpages(void *addr UNUSED, size_t size UNUSED, bool wanted UNUSED)
{
	return (true);
}

static bool
os_faults(size_t *count)
{
	*count = 0;
	return (false);
}

static bool
os_is_setid(void)
{
	return (issetugid() != 0);
}

static const char *
os_getenv(const char *name)
{
	return (find_variable(environ, name));
}

static const char *
os_program_name(void)
{
	return (getprogname());
}

#if defined(OS_THREAD_HOOK) && !defined(OWN_HOOKS)
static void
os_watch_thread(void)
{
}
#else
static void
os_watch_thread(void)
{
	exit_key_arm();
}

__attribute__((__constructor__)) static void
watch_threads(void)
{
	exit_key_create();
}
#endif

#ifdef OWN_HOOKS
static void
on_fork_parent(void)
{
	fork_finish(false);
}

static void
on_fork_child(void)
{
	fork_finish(true);
}

/* Elsewhere fork() calls hooks instead. */
__attribute__((__constructor__)) static void
watch_forks(void)
{
	(void)pthread_atfork(fork_prepare, on_fork_parent, on_fork_child);
}
#endif
