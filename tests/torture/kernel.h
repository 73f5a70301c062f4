/* A stand-in kernel for the subject: strict, repeatable, and able to fail. */

#include <sys/types.h>

#include <stdbool.h>
#include <stddef.h>

enum kernel_call {
	CALL_MMAP,
	CALL_MUNMAP,
	CALL_MREMAP,
	CALL_MADVISE,
	CALL_MPROTECT,
	CALL_SBRK,
	CALL_MEMBARRIER,
	KERNEL_CALLS
};

/* Where a mapping goes when the kernel chooses. */
enum placement {
	PLACE_HIGHEST,
	PLACE_SCATTERED,
	PLACE_ONWARD /* below the last one, so that addresses are seldom reused
		      */
};

struct kernel_setup {
	size_t page_size;
	enum placement placement;
	bool ignore_hints;
	bool crowded;	    /* the program maps pages into gaps as they open */
	bool lacks_barrier; /* there is no membarrier(2) */
	bool ignore_advice; /* report success and do nothing */
	bool sparse;	    /* make the heap look sparse */
	/* Calls are numbered from 1.  Those in this range fail. */
	size_t fail_first, fail_last;
};

/* Start again as a new process.  The subject's threads must be gone. */
void kernel_boot(const struct kernel_setup *);
void kernel_stop_failing(void);
void kernel_pass_time(unsigned milliseconds);
pid_t kernel_fork(void);
/* Move the break as a program might, and leave dirt beyond it. */
void kernel_disturb_break(size_t);

/* Whether a range reads as zero.  This faults no page in. */
bool kernel_is_zero(char *start, size_t size);

size_t kernel_calls(void);
size_t kernel_failures(void);
size_t kernel_failures_ever(enum kernel_call);
/* Bytes that the subject holds. */
size_t kernel_mapped(void);
/* Bytes that it tried to return, and could not. */
size_t kernel_refused(void);
