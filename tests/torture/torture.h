/* What the programs in this directory share. */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)
#define LENGTH(array) (sizeof(array) / sizeof((array)[0]))

/* Counters are relaxed, so that they order nothing and hide no race. */
#define PEEK(counter) __atomic_load_n(&(counter), __ATOMIC_RELAXED)
#define BUMP(counter, n) __atomic_add_fetch(&(counter), (n), __ATOMIC_RELAXED)

#define EXPECT(condition) \
	((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))

/* Each program defines this: say how to repeat the run, and abort. */
void fail(const char *, int, const char *) __attribute__((__noreturn__));

static inline bool
is_filled(const void *start, size_t size, int byte)
{
	const unsigned char *p = start;

	return (size == 0 || (*p == byte && memcmp(p, p + 1, size - 1) == 0));
}

/* A number below the limit.  The generator is splitmix64. */
static inline size_t
random_below(uint64_t *state, size_t limit)
{
	uint64_t z = *state += 0x9e3779b97f4a7c15;

	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
	z = (z ^ z >> 27) * 0x94d049bb133111eb;
	return ((size_t)((z ^ z >> 31) % limit));
}
