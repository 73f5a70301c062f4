/*
 * Hold the allocator to the promises of malloc.conf(5), by counts alone. Prints
 * a line for each figure, which starts with "broken" if it is out of bounds.
 */

#include <sys/resource.h>

#include <stdio.h>

#include "../linux/clock.h"
#include "../linux/fresh_addresses.h"
#include "../libc/malloc_promises.h"
#include "../torture/process.h"
#include "cliff.h"
#include "needed.h"

#define MAPPINGS_LEFT_MAX 256
#define PAGE_TABLES_LEFT_MAX (2 * MIB)
#define NOISY_LAPS_MAX 2
#define LIMIT_BLOCKS_MAX 65536
/* needed.c follows 128 GiB of addresses. */
#define FRESH_ADDRESSES_SPAN ((uint64_t)64 << 30)

/* What a thread's present call to the allocator has asked of the kernel. */
struct account {
	pid_t thread;
	size_t system_calls, given_back;
};

/* The call that went furthest beyond, or came nearest to, its limit. */
struct worst {
	const char *name;
	size_t value, limit;
};

/* How the promises differ between systems. */
static const struct system {
	const char *name;
	size_t calls_to_purge;
	bool reclaims_caches; /* a thread can empty the cache of another */
	bool cuts_holes;      /* It unmaps free runs from inside a mapping. */
} systems[] = {
	{ "linux", 1, true, true },
	{ "freebsd", 5, true, false },
	{ "netbsd", 3, false, true },
}, *host = systems;

bool auditing;

static struct account accounts[THREADS_MAX];
static __thread struct account *my_account;
static pthread_mutex_t worst_lock = PTHREAD_MUTEX_INITIALIZER;
static struct worst worst_bytes, worst_calls;
static size_t lap_calls, noisy_laps;
static size_t allocated, most_allocated, first_mapped;
static bool fresh_addresses;
static size_t first_resident, first_anonymous, first_mappings, first_tables;
static bool broken;

static bool
judge(const char *promise, const char *what, const char *when, size_t value,
    size_t limit)
{
	printf("%s %s: %s %s: %zu, at most %zu\n",
	    value > limit ? "broken" : "  kept", promise, what, when, value,
	    limit);
	broken |= value > limit;
	return (value <= limit);
}

static void
account_for(const struct system_call *call)
{
	/* Reclaiming another thread's cache needs this, even in a steady state.
	 */
	if (call->number == SYS_membarrier)
		return;
	for (struct account *a = accounts; a < accounts + THREADS_MAX; a++) {
		if (PEEK(a->thread) != call->thread)
			continue;
		BUMP(a->system_calls, 1);
		BUMP(a->given_back, bytes_given_back(call));
		if (discards_pages(call))
			needed_discard((void *)(uintptr_t)call->argument[0],
			    (size_t)call->argument[1]);
		return;
	}
}

static void
observe(const struct system_call *call)
{
	account_for(call);
	if (fresh_addresses)
		place_afresh(call);
}

static size_t
above(size_t value, size_t base)
{
	return (value > base ? value - base : 0);
}

void
audit_start(const struct plan *plan, const char *system)
{
	while (strcmp(host->name, system) != 0)
		if (++host == systems + LENGTH(systems))
			errx(2, "\"%s\" is not linux, freebsd or netbsd",
			    system);
	auditing = true;
	fresh_addresses = plan->fresh_addresses;
	fresh_addresses_span = FRESH_ADDRESSES_SPAN;
	audit_thread(0);
	if (!watch_calls(observe))
		err(1, "cannot watch system calls through seccomp");
	first_resident = memory_figure("Rss:");
	first_anonymous = memory_figure("Anonymous:");
	first_mappings = count_mappings();
	first_tables = status_figure("VmPTE:");
	first_mapped = status_figure("VmSize:") +
	    crew_stack_bytes(plan->threads);
}

void
audit_decline(void)
{
	clock_delegate = dlsym(RTLD_NEXT, "clock_gettime");
}

void
audit_time_passes(unsigned milliseconds)
{
	clock_advance(milliseconds);
}

void
audit_allocated(size_t bytes)
{
	size_t most = PEEK(most_allocated), now;

	if (!auditing)
		return;
	now = BUMP(allocated, bytes);
	while (now > most &&
	    !__atomic_compare_exchange_n(&most_allocated, &most, now, true,
		__ATOMIC_RELAXED, __ATOMIC_RELAXED))
		continue;
}

void
audit_freed(size_t bytes)
{
	BUMP(allocated, -bytes);
}

void
audit_thread(size_t number)
{
	my_account = &accounts[number];
	if (auditing)
		my_account->thread = gettid();
}

void
audit_call_begin(void)
{
	if (auditing)
		my_account->system_calls = my_account->given_back = 0;
}

static void
keep_worst(struct worst *worst, struct worst call)
{
	if (worst->name == NULL ||
	    (uint64_t)call.value * worst->limit >
		(uint64_t)worst->value * call.limit)
		*worst = call;
}

/* A call may also work in proportion to the block that it is about. */
void
audit_call_end(const char *name, size_t size)
{
	if (!auditing || my_account->system_calls == 0)
		return;
	pthread_mutex_lock(&worst_lock);
	lap_calls += my_account->system_calls;
	keep_worst(&worst_bytes,
	    (struct worst){ name, my_account->given_back / KIB,
		(MOST_BYTES_A_CALL + 2 * size) / KIB });
	keep_worst(&worst_calls,
	    (struct worst){ name, my_account->system_calls,
		(MOST_PURGES_A_CALL + size / (16 * KIB)) *
		    host->calls_to_purge });
	pthread_mutex_unlock(&worst_lock);
}

void
audit_refusal_end(void)
{
	if (auditing)
		judge("refusal", "system calls", "in a hopeless malloc",
		    my_account->system_calls, MOST_SYSTEM_CALLS_TO_REFUSE);
}

/*
 * In the first half of the laps, the allocator learns what to keep.  Blocks lie
 * differently in each lap, so even a late one may reach a new peak.
 */
void
audit_lap_end(size_t lap)
{
	if (!auditing)
		return;
	printf("  lap %zu: %zu system calls\n", lap + 1, lap_calls);
	noisy_laps = lap < STEADY_LAPS / 2 ? 0 : noisy_laps + (lap_calls != 0);
	lap_calls = 0;
	if (lap == STEADY_LAPS - 1)
		judge("steady", "laps with a system call", "in the second half",
		    noisy_laps, NOISY_LAPS_MAX);
}

void
audit_phase_end(size_t number, size_t threads)
{
	if (!auditing)
		return;
	printf("phase %zu: %zu KiB needed, and %zu at most; %zu resident\n",
	    number, needed_now() / KIB, needed_at_most() / KIB,
	    above(memory_figure("Rss:"), first_resident) / KIB);
	judge("peak", "KiB resident", "at the most",
	    above(status_figure("VmHWM:"), first_resident + needed_overhead()) /
		KIB,
	    (promised_at_any_time(needed_at_most(), threads) +
		(host->reclaims_caches || threads == 1 ?
			0 :
			UNRECLAIMED_ALLOWANCE)) /
		KIB);
	judge("mapped", "KiB mapped", "at the most",
	    above(status_figure("VmPeak:"), first_mapped) / KIB,
	    promised_mapped(host->cuts_holes ? most_allocated :
					       2 * most_allocated,
		threads) /
		KIB);
	judge("mappings", "mappings", "now", count_mappings(), MOST_MAPPINGS);
	if (worst_calls.name != NULL) {
		judge("pause", "KiB given back by one", worst_bytes.name,
		    worst_bytes.value, worst_bytes.limit);
		judge("pause", "system calls in one", worst_calls.name,
		    worst_calls.value, worst_calls.limit);
	}
	worst_bytes.name = worst_calls.name = NULL;
}

/* No thread cache holds so large a block, so this takes a slow path. */
static void
make_a_call(size_t nth __attribute__((__unused__)))
{
	free(malloc(2 * MIB));
}

/*
 * Where no thread can empty the cache of another, each empties its own at its
 * first calls after a trim.  Then the same is promised as elsewhere.
 */
void
audit_let_threads_flush(void)
{
	if (!auditing || host->reclaims_caches || crew_size() == 1)
		return;
	heap_trim(TRIM);
	for (size_t thread = 0; thread < crew_size(); thread++)
		crew_run(thread, 1, make_a_call);
}

static size_t
heap_resident(void)
{
	return (above(memory_figure("Anonymous:"),
	    first_anonymous + needed_overhead()));
}

void
audit_idle(void)
{
	if (auditing)
		judge("idle", "KiB resident", "with nothing live",
		    heap_resident() / KIB,
		    promised_when_idle(DEFAULT_CAP, crew_size()) / KIB);
}

/*
 * With nothing live, set a limit that leaves the heap so much room beside its
 * threads' caches.  Whatever it has kept, it must give nearly all of that.
 */
void
audit_limit(size_t room, size_t block_size)
{
	static void *blocks[LIMIT_BLOCKS_MAX];
	struct rlimit old, limit;
	size_t count = 0;

	if (!auditing)
		return;
	audit_let_threads_flush();
	EXPECT(getrlimit(RLIMIT_AS, &old) == 0);
	limit = old;
	limit.rlim_cur = first_mapped + room + crew_size() * THREAD_ADDRESSES;
	EXPECT(setrlimit(RLIMIT_AS, &limit) == 0);
	while (count < LENGTH(blocks) &&
	    (blocks[count] = malloc(block_size)) != NULL)
		count++;
	EXPECT(setrlimit(RLIMIT_AS, &old) == 0);
	/*
	 * A large block may have one more page, which is at most a sixteenth.
	 */
	judge("limit", "KiB not to be had", "under a limit",
	    above(room, count * block_size) / KIB,
	    (room / 16 + block_size + 4 * MIB) / KIB);
	audit_allocated(count * block_size);
	audit_freed(count * block_size);
	while (count > 0)
		free(blocks[--count]);
}

bool
audit_trimmed(const char *when)
{
	size_t limit;

	if (!auditing)
		return (true);
	limit = promised_after_trim(needed_now(), crew_size()) +
	    promised_bookkeeping(needed_now(), needed_islands());
	return (judge("trim", "KiB resident", when, heap_resident() / KIB,
	    limit / KIB));
}

/* A fork costs what the mappings and their page tables cost to copy. */
void
audit_threads_gone(void)
{
	const char *when = "with no thread or block left";

	if (!auditing)
		return;
	heap_trim(TRIM);
	audit_trimmed(when);
	judge("exit", "mappings added", when,
	    above(count_mappings(), first_mappings), MAPPINGS_LEFT_MAX);
	judge("exit", "KiB of page tables", when,
	    above(status_figure("VmPTE:"), first_tables) / KIB,
	    PAGE_TABLES_LEFT_MAX / KIB);
}

bool
audit_passed(void)
{
	return (!broken);
}
