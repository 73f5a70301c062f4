/* The BSD's answers to os.h, which malloc.c leaves out under EBB_OS_PART. */

/* NOLINTBEGIN(bugprone-suspicious-include) */
#include "../../lib/libc/stdlib/ebb/os/bsd.c"
#ifdef AS_FREEBSD
#include "../../lib/libc/stdlib/ebb/os/freebsd.c"
#else
#include "../../lib/libc/stdlib/ebb/os/netbsd.c"
#endif
/* NOLINTEND(bugprone-suspicious-include) */
