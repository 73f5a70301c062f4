/*
 * A workload drawn from a seed.  plan.c draws and describes it, play.c runs its
 * phases on the threads of crew.c, blocks.c calls the allocator, and audit.c
 * holds the allocator to its promises.
 */

#include "../torture/torture.h"

#define THREADS_MAX 1000
#define PHASES_MAX 4
#define LARGEST_BLOCK (64 * MIB)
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
enum drift {
	NO_DRIFT,
	DRIFT_UP,
	DRIFT_DOWN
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
	/* A new block may start so many times as large, and be cut down. */
	size_t shrink_odds, shrink_factor;
	enum drift
	    drift; /* between a sixteenth of the drawn size and all of it */
	unsigned round_time; /* milliseconds that a round takes, in an audit */

	/* What follows the rounds, in this order. */
	size_t refused_bits; /* 2^n bytes are asked for, unless n is 0 */
	bool frees_survivors;
	size_t limit_room,
	    limit_block; /* an audit then fills a limit, unless 0 */
	bool ends_threads, forks;
	enum trim trim;
};

struct plan {
	uint64_t seed;
	size_t threads, phases; /* the main thread counts, as number 0 */
	bool fresh_addresses;	/* in an audit, the kernel reuses no address */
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
size_t crew_stack_bytes(size_t threads);

/* blocks.c: progress says how much of the phase is over, from 0 to 1. */
void *block_new(const struct phase *, double progress, uint64_t *state);
void *block_replace(void *, const struct phase *, double progress,
    uint64_t *state);
void block_free(void *);
void heap_trim(enum trim);
void heap_refuse(size_t bits);

/* audit.c: until audit_start() the others do nothing. */
extern bool auditing;
void audit_start(const struct plan *, const char *system);
void audit_decline(void); /* the allocator is to have the real clock */
void audit_allocated(size_t bytes);
void audit_freed(size_t bytes);
void audit_time_passes(unsigned milliseconds);
void audit_thread(size_t number);
void audit_call_begin(void);
void audit_call_end(const char *name, size_t size);
void audit_refusal_end(void);
void audit_lap_end(size_t lap);
void audit_phase_end(size_t number, size_t threads);
void audit_let_threads_flush(void);
void audit_idle(void);
void audit_limit(size_t room, size_t block_size);
bool audit_trimmed(const char *when);
void audit_threads_gone(void);
bool audit_passed(void);
