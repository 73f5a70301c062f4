/* The model's steps: each makes calls, and checks all that they promise. */

#include <sys/param.h>
#include <sys/wait.h>

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "kernel.h"
#include "model.h"
#include "subject.h"
#include "torture.h"

#define SHARE (MODEL_BLOCKS / MODEL_THREADS)
#define LIVE_MAX (96 * MIB)
#define STRIPE 64
#define JUNK_NEW 0xd0
#define MALLOCX_ZERO 0x40
#define ERRNO_BEFORE 12345

static size_t live_bytes;
static __thread unsigned heard, expected; /* diagnostics */
static __thread char *freed[16];

void
step_hear(const char *program, const char *call, const char *severity,
    const char *text)
{
	if (++heard > expected) {
		fprintf(stderr, "%s%s%s%s", program, call, severity, text);
		fail(__FILE__, __LINE__, "a good call draws no diagnostic");
	}
}

/* To save page faults, a long block is used in stripes, ever further apart. */
static size_t
stripe_step(size_t at)
{
	return (at < 32 * KIB  ? 32 * KIB :
		at < 256 * KIB ? 4 * KIB :
				 256 * KIB);
}

static size_t
stripe_length(size_t at, size_t size)
{
	return (MIN(at == 0 ? 32 * KIB : STRIPE, size - at));
}

static bool
stripes_hold(const char *p, size_t from, size_t size, int byte)
{
	size_t at, end, start;

	for (at = 0; at < size; at += stripe_step(at)) {
		start = MAX(at, from);
		end = at + stripe_length(at, size);
		if (start < end && !is_filled(p + start, end - start, byte))
			return (false);
	}
	return (true);
}

void
step_verify(const struct model_block *block)
{
	EXPECT(stripes_hold(block->p, 0, block->size, block->byte));
	EXPECT(block->size == 0 ||
	    is_filled(block->p + block->size - 1, 1, block->byte));
}

/* Enter a new block in the model, and use all that it is said to have. */
static void
record(struct model_block *block, char *p, size_t size, size_t align)
{
	size_t at, usable = ebb_malloc_usable_size(p);

	EXPECT((uintptr_t)p % MAX(align, 16) == 0);
	EXPECT(model.sized ? usable == size : usable >= size);
	block->p = p;
	block->size = usable;
	block->align = align;
	/* Mostly unlike its neighbours' and its predecessor's; never junk. */
	block->byte = 1 + (block->byte + (size_t)(block - model.blocks)) % 199;
	for (at = 0; at < usable; at += stripe_step(at))
		memset(p + at, block->byte, stripe_length(at, usable));
	if (usable != 0)
		p[usable - 1] = (char)block->byte;
	BUMP(live_bytes, usable);
	BUMP(model.calls, 1);
}

static void
forget(struct model_block *block)
{
	freed[(size_t)(block - model.blocks) % LENGTH(freed)] = block->p;
	BUMP(live_bytes, -block->size);
	block->p = NULL;
	block->size = 0;
}

/* Mostly small, and often next to a power of two. */
static size_t
draw_size(struct dice *dice)
{
	size_t kind = roll(dice, 256), bits;

	if (kind < 200)
		bits = 4 + kind % 11;
	else if (kind < 248 || PEEK(live_bytes) > LIVE_MAX)
		bits = 15 + kind % 4;
	else /* these two options write every byte */
		bits = 19 + kind % 8 % (model.junk || model.zero ? 4 : 7);
	if (roll(dice, 4) == 0)
		return (((size_t)1 << bits) - 16 + roll(dice, 33));
	return (roll(dice, (size_t)1 << bits));
}

static void
expect_refusal(size_t size, size_t failures_before, int error)
{
	if (size != 0 || !model.null_for_zero)
		EXPECT(error == ENOMEM && kernel_failures() > failures_before);
}

/* An earlier owner's stripes lay elsewhere, so look into every page. */
static void
expect_zero(const char *p, size_t size)
{
	EXPECT(is_filled(p, MIN(size, 256 * KIB), 0));
	for (size_t at = 256 * KIB; at < MIN(size, 4 * MIB); at += 4 * KIB)
		EXPECT(is_filled(p + at, MIN(size - at, 4 * KIB), 0));
	EXPECT(stripes_hold(p, 0, size, 0));
}

enum allocator {
	BY_MALLOC,
	BY_CALLOC,
	BY_REALLOC,
	BY_ALIGNED_ALLOC,
	BY_POSIX_MEMALIGN,
	BY_MEMALIGN,
	BY_VALLOC,
	BY_PVALLOC,
	BY_MALLOCX,
	BY_MALLOCX_ZERO,
	ALLOCATORS
};

static void
allocate(struct model_block *block, enum allocator how, size_t size,
    size_t align)
{
	void *p = NULL;
	size_t failures = kernel_failures();
	int flags = __builtin_ctzl(align);

	if (how < BY_ALIGNED_ALLOC)
		align = 1;
	errno = 0;
	switch (how) {
	case BY_CALLOC:
		p = size % 4 == 0 ? ebb_calloc(size / 4, 4) :
				    ebb_calloc(1, size);
		break;
	case BY_REALLOC:
		p = ebb_realloc(NULL, size);
		break;
	case BY_ALIGNED_ALLOC:
		p = ebb_aligned_alloc(align, size);
		break;
	case BY_POSIX_MEMALIGN:
		errno = ebb_posix_memalign(&p, MAX(align, sizeof(p)), size);
		break;
	case BY_MEMALIGN:
		p = ebb_memalign(align, size);
		break;
	case BY_VALLOC:
		align = model.page_size;
		p = ebb_valloc(size);
		break;
	case BY_PVALLOC:
		align = model.page_size;
		p = ebb_pvalloc(size);
		size = roundup(MAX(size, 1), align);
		break;
	case BY_MALLOCX:
	case BY_MALLOCX_ZERO:
		p = ebb_mallocx(size,
		    flags | (how == BY_MALLOCX ? 0 : MALLOCX_ZERO));
		size = ebb_nallocx(size, flags);
		EXPECT(p == NULL || ebb_sallocx(p, 0) == size);
		break;
	default:
		p = ebb_malloc(size);
	}
	if (p == NULL) {
		expect_refusal(size, failures, errno);
		return;
	}
	EXPECT(size != 0 || !model.null_for_zero);
	if (how == BY_CALLOC || how == BY_MALLOCX_ZERO || model.zero)
		expect_zero(p, ebb_malloc_usable_size(p));
	else if (model.junk)
		EXPECT(stripes_hold(p, 0, size, JUNK_NEW));
	record(block, p, size, align);
}

static void
release(struct model_block *block, size_t how)
{
	step_verify(block);
	errno = ERRNO_BEFORE;
	if (how == 0)
		ebb_free_sized(block->p, block->size);
	else if (how == 1)
		ebb_free_aligned_sized(block->p, block->align, block->size);
	else if (how == 3)
		ebb_dallocx(block->p, 0);
	else if (how == 4)
		ebb_sdallocx(block->p, block->size, 0);
	else
		ebb_free(block->p);
	EXPECT(errno == ERRNO_BEFORE);
	forget(block);
	BUMP(model.calls, 1);
}

static void
resize(struct model_block *block, size_t how, size_t size)
{
	char *p;
	size_t failures = kernel_failures();
	size_t align = how == 3 ? (size_t)1 << size % 15 : 1;
	bool zero = how == 3 || how == 4;

	step_verify(block);
	errno = 0;
	if (how == 0)
		p = ebb_reallocf(block->p, size);
	else if (how == 1)
		p = ebb_reallocarray(block->p, 1, size);
	else if (how == 3)
		p = ebb_rallocx(block->p, size,
		    MALLOCX_ZERO | __builtin_ctzl(align));
	else if (how == 4) {
		p = block->p;
		size = ebb_xallocx(p, size, size % 3 * KIB, MALLOCX_ZERO);
	} else
		p = ebb_realloc(block->p, size);
	if (p == NULL) {
		expect_refusal(size, failures, errno);
		if (how == 0)
			forget(block);
		else
			step_verify(block);
		return;
	}
	EXPECT(!model.move || how == 4 || p != block->p);
	EXPECT(stripes_hold(p, 0, MIN(size, block->size), block->byte));
	if (block->size != 0 && size >= block->size)
		EXPECT(is_filled(p + block->size - 1, 1, block->byte));
	if (zero || model.zero)
		EXPECT(stripes_hold(p, block->size, size, 0));
	forget(block);
	record(block, p, size, align);
}

/* Acquire and release, as in any program that hands a block to a thread. */
static struct model_block *
claim(size_t index)
{
	struct model_block *block = &model.blocks[index % MODEL_BLOCKS];

	return (__atomic_exchange_n(&block->claimed, true, __ATOMIC_ACQUIRE) ?
		NULL :
		block);
}

static void
unclaim(struct model_block *block)
{
	__atomic_store_n(&block->claimed, false, __ATOMIC_RELEASE);
}

static void
step_one_block(struct dice *dice, struct model_block *block)
{
	size_t align, how = roll(dice, 32), size = draw_size(dice);

	if (block->p == NULL) {
		align = (size_t)1 << roll(dice, how % 8 == 3 ? 23 : 14);
		allocate(block, how < ALLOCATORS ? how : how % 2, size, align);
	} else if (how < 16)
		release(block, how);
	else if (how < 24)
		resize(block, how % 8, size + 1);
	else if (how < 28)
		resize(block, 2, block->size + size % 8192 + 1);
	else if (how < 30 && PEEK(live_bytes) < LIVE_MAX)
		resize(block, 2, block->size + block->size / 2 + 1);
	else
		resize(block, 2, block->size / 2 + 1);
}

/* Fill a stretch of the table with blocks of one size. */
static void
step_burst(struct dice *dice, size_t first)
{
	struct model_block *block;
	size_t i, size = draw_size(dice), count = roll(dice, SHARE);
	enum allocator how = roll(dice, 2);

	count = MIN(count, (size > 256 * KIB ? 8 * MIB : 2 * MIB) / (size + 1));
	for (i = 0; i < count && PEEK(live_bytes) < LIVE_MAX; i++)
		if ((block = claim(first + i)) != NULL) {
			if (block->p != NULL)
				release(block, 2);
			allocate(block, how, size, 1);
			unclaim(block);
		}
}

/* Free a stretch, in order or not, and perhaps leave survivors. */
static void
step_sweep(struct dice *dice, size_t first)
{
	struct model_block *block;
	size_t i, count = roll(dice, SHARE), keep = 2 + roll(dice, 64);
	size_t stride = roll(dice, 2) == 0 ? 1 : 7919;

	for (i = 1; i <= count; i++)
		if ((keep > 48 || i % keep != 0) &&
		    (block = claim(first + i * stride % count)) != NULL) {
			if (block->p != NULL)
				release(block, 2);
			unclaim(block);
		}
}

static bool
is_live(const char *p)
{
	size_t i;

	for (i = 0; i < MODEL_BLOCKS; i++)
		if (model.blocks[i].p == p)
			return (true);
	return (false);
}

/* A pointer that is not a live block's, or NULL. */
static char *
draw_bad_pointer(struct dice *dice, const struct model_block *block)
{
	static char not_ours[64];
	char *p;
	size_t kind = roll(dice, 8);

	if (kind == 0)
		return (not_ours + roll(dice, sizeof(not_ours)));
	if (kind == 1)
		return ((char *)(UINTPTR_MAX - roll(dice, 256)));
	if (kind < 4)
		return (block->size < 2 ?
			NULL :
			block->p + 1 + roll(dice, block->size - 1));
	/* Another thread might be given these addresses at any moment. */
	if (model.parallel || (p = freed[roll(dice, LENGTH(freed))]) == NULL)
		return (NULL);
	if (kind == 4)
		p += 16 * roll(dice, 8192);
	return (is_live(p) ? NULL : p);
}

/* Each draws one diagnostic, and does nothing else. */
static void
step_bad_call(struct dice *dice, struct model_block *block)
{
	char *p = draw_bad_pointer(dice, block);
	size_t how = roll(dice, 6);

	if (p == NULL && block->p == NULL)
		return;
	expected++;
	if (p == NULL)
		ebb_free_sized(block->p, 2 * block->size + 64 * MIB);
	else if (how == 0)
		EXPECT(ebb_realloc(p, 1 + draw_size(dice)) == NULL);
	else if (how == 1)
		EXPECT(ebb_malloc_usable_size(p) == 0);
	else if (how == 2)
		ebb_free_sized(p, 1);
	else
		ebb_free(p);
	EXPECT(heard == expected);
	step_verify(block);
	BUMP(model.bad_calls, 1);
}

static void
step_impossible(struct dice *dice, const struct model_block *block)
{
	size_t size = SIZE_MAX - roll(dice, 65536);

	errno = 0;
	EXPECT(ebb_realloc(block->p, size) == NULL && errno == ENOMEM);
	EXPECT(ebb_calloc(size / 2, 3) == NULL);
	EXPECT(ebb_aligned_alloc(MIB, size / 2) == NULL);
	EXPECT(ebb_aligned_alloc(48, 48) == NULL && errno == EINVAL);
	step_verify(block);
}

static void
count_line(void *lines, const char *line)
{
	*(size_t *)lines += strchr(line, '\n') != NULL;
}

static void
step_inspect(const struct model_block *block)
{
	const char *fault;
	size_t lines = 0;

	ebb_malloc_stats_print(count_line, &lines, NULL);
	EXPECT(lines > 10);
	/* A loaded machine may leave the holder of a lock waiting. */
	if ((fault = ebb_verify()) != NULL &&
	    strstr(fault, "not verified") == NULL)
		fail(__FILE__, __LINE__, fault);
	if (block->size != 0 && !model.parallel)
		EXPECT(strstr(ebb_describe(block->p + block->size - 1),
			   "live block") != NULL);
}

/* The child can use and free every block that no lost thread had in hand. */
static void
step_fork(struct dice *dice, size_t first)
{
	const char *fault;
	pid_t pid;
	int status;

	EXPECT((pid = kernel_fork()) >= 0);
	if (pid == 0) {
		step_burst(dice, first);
		step_free_all();
		(void)ebb_malloc_trim(0);
		if ((fault = ebb_verify()) != NULL)
			fail(__FILE__, __LINE__, fault);
		_exit(0);
	}
	EXPECT(waitpid(pid, &status, 0) == pid && status == 0);
}

void
step_take(struct dice *dice, unsigned thread)
{
	struct model_block *block;
	size_t kind = roll(dice, 256), index;

	/* Mostly in this thread's share of the table, and near its start. */
	if (roll(dice, 4) == 0)
		thread = (unsigned)roll(dice, MODEL_THREADS);
	index = thread * SHARE + roll(dice, kind % 4 == 0 ? SHARE : 32);
	if ((block = claim(index)) == NULL)
		return;
	if (kind < 228)
		step_one_block(dice, block);
	else if (kind < 232)
		step_burst(dice, index + 1);
	else if (kind < 240)
		step_sweep(dice, index);
	else if (kind < 250)
		step_bad_call(dice, block);
	else if (kind == 250)
		step_impossible(dice, block);
	else if (kind < 254)
		kernel_pass_time((unsigned)roll(dice, 4000));
	else if ((kind = roll(dice, 32)) < 8)
		(void)ebb_malloc_trim(0);
	else if (kind < 12)
		step_inspect(block);
	else if (kind < 16)
		kernel_disturb_break(roll(dice, 8192));
	else if (kind == 16 && model.parallel)
		step_fork(dice, index);
	unclaim(block);
}

/* Whatever the seed: a block that is remapped, cut down and unmapped. */
void
step_grow(void)
{
	struct model_block *block = &model.blocks[0];
	size_t size = 3 * MIB;

	allocate(block, BY_MALLOC, size, 1);
	for (; block->p != NULL && size < 24 * MIB; size *= 2)
		resize(block, 2, 2 * size);
	if (block->p != NULL)
		resize(block, 2, MIB);
}

void
step_free_all(void)
{
	struct model_block *block;
	size_t i;

	for (i = 0; i < MODEL_BLOCKS; i++)
		if ((block = claim(i)) != NULL) {
			if (block->p != NULL)
				release(block, 2);
			unclaim(block);
		}
}
