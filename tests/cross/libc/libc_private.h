/* Stands in for FreeBSD's private header: only what the allocator uses. */

enum {
	INTERPOS__pthread_mutex_init_calloc_cb
};

extern int (*__libc_interposing[])(void);
extern int __isthreaded;

void _malloc_first_thread(void);
void _malloc_postfork(void);
void _malloc_prefork(void);
void _malloc_thread_cleanup(void);
