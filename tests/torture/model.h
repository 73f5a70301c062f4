/* The model test: random calls, checked against a table of live blocks. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MODEL_THREADS 6
#define MODEL_BLOCKS (MODEL_THREADS * 2048)

/* Where choices come from: a fuzzer's bytes, or else a generator. */
struct dice {
	uint64_t state;
	const uint8_t *bytes;
	size_t left;
};

struct plan {
	struct dice dice;
	unsigned rounds;	      /* with a check of the heap after each */
	unsigned steps;		      /* at most, for a thread in a round */
	bool grow;		      /* start with step_grow() */
	bool parallel;		      /* else threads take turns, repeatably */
	const char *options;	      /* NULL to draw them */
	size_t page_size;	      /* 0 to draw it */
	size_t fail_first, fail_last; /* see struct kernel_setup */
};

/* Runs in a new heap.  Returns the number of system calls in its rounds. */
size_t model_run(const struct plan *);

/* The rest is between model.c, which directs, and steps.c, which calls. */

struct model_block {
	char *p;
	size_t size; /* that may be used */
	size_t align;
	unsigned char byte; /* that it is filled with */
	bool claimed;	    /* by a thread, for one step */
};

struct model {
	struct model_block blocks[MODEL_BLOCKS];
	size_t page_size;
	bool parallel;
	/* The options that show: */
	bool junk, zero, sized, move, null_for_zero;
	/* Totals over all runs: */
	size_t calls, bad_calls, checks;
};

extern struct model model;

size_t roll(struct dice *, size_t limit);
void step_take(struct dice *, unsigned thread);
void step_grow(void);
void step_free_all(void);
void step_verify(const struct model_block *);
void step_hear(const char *, const char *, const char *, const char *);
