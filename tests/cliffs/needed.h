/*
 * Count the pages that a program needs: those that hold a live block and that
 * it has touched.  The program reports its blocks, from any thread.
 */

#include <sys/types.h>

void needed_add_block(const void *, size_t);
void needed_remove_block(const void *, size_t);
void needed_touch(const void *, size_t);
/* The pages went back to the kernel, so they are untouched again. */
void needed_discard(const void *, size_t);
/* So many bytes are needed at addresses not yet known, or no longer are. */
void needed_set_aside(ssize_t bytes);

size_t needed_now(void);
size_t needed_at_most(void);
/* The stretches of needed pages.  No thread may be reporting meanwhile. */
size_t needed_islands(void);
/* The memory that this counting itself keeps resident. */
size_t needed_overhead(void);
