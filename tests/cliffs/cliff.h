/*
 * A workload drawn from a seed.  plan.c draws and describes it, play.c runs its
 * phases on the threads of crew.c, blocks.c calls the allocator, and audit.c
 * holds the allocator to its promises.
 */

#include "../torture/torture.h"

#define THREADS_MAX 1000
#define PHASES_MAX 4
#define SURVIVORS_MAX ((size_t)1 << 17)

/* A steady phase repeats this often, and is judged by the second half. */
#define STEADY_LAPS 16

enum freer {
	BY_OWNER,
	BY_NEIGHBOUR,
	BY_ANYONE,
	BY_MAIN
};
enum order {
	OLDEST_FIRST,
	NEWEST_FIRST,
	SHUFFLED
};
enum trim {
	NO_TRIM,
	TRIM,
	PURGE
};

/*
 * In each round, threads allocate their shares of blocks, replace blocks at
 * random, and then free them.  Odds are "one in", and 0 is never.
 */
struct phase {
	size_t first, threads; /* which of them work; the others sleep */
	bool in_turn;	       /* a round is one thread's, not all at once */
	bool steady;	       /* each lap of the threads is like the last */
	size_t rounds, share, replacements;
	enum freer freer;
	enum order order;

	size_t least, most; /* sizes, each doubling as likely as the next */
	size_t alignment, aligned_odds, calloc_odds, realloc_odds;
	bool grows;	   /* realloc adds a half, rather than drawing a size */
	size_t touched_of; /* the first 1/n of a block is written */
	size_t survivor_odds;

	/* What follows the rounds, in this order. */
	size_t refused_bits; /* 2^n bytes are asked for, unless n is 0 */
	bool frees_survivors, ends_threads, forks;
	enum trim trim;
};

struct plan {
	uint64_t seed;
	size_t threads, phases; /* the main thread counts, as number 0 */
	struct phase phase[PHASES_MAX];
};

/* plan.c */
void plan_draw(struct plan *, uint64_t seed);
void plan_describe(const struct plan *);
size_t draw_between(uint64_t *state, size_t least, size_t most);
bool draw_odds(uint64_t *state, size_t odds);

/* play.c */
void play_prepare(const struct plan *);
void play(const struct plan *);

/* crew.c: crew_run() returns when each has called the function. */
void crew_start(size_t threads);
void crew_run(size_t first, size_t count, void (*)(size_t nth));
void crew_end(void);
size_t crew_size(void);

/* blocks.c */
void *block_new(const struct phase *, uint64_t *state);
void *block_replace(void *, const struct phase *, uint64_t *state);
void block_free(void *);
void heap_trim(enum trim);
void heap_refuse(size_t bits);

/* audit.c: until audit_start() the others do nothing. */
extern bool auditing;
void audit_start(void);
void audit_thread(size_t number);
void audit_call_begin(void);
void audit_call_end(const char *name, size_t size);
void audit_refusal_end(void);
void audit_lap_end(size_t lap);
void audit_phase_end(size_t number, size_t threads);
bool audit_trimmed(const char *when);
void audit_threads_gone(void);
bool audit_passed(void);
