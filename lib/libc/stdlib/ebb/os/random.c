/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * A random word is a counter, put through the rounds of SipHash-1-3 under a
 * secret key.  Unlike with a simpler generator, the words that have been seen
 * tell nothing of the key or of the words to come.
 */

#include "random.h"

/*
 * A thread's counter starts at a random place.  So it repeats neither another
 * thread's numbers nor the small ones from which keys are made.
 */
#define COUNTER_MIN (UINT64_C(1) << 63)

static uint64_t random_key[2];
static size_t streams_started; /* (atomic) */
static uint64_t forks_made;

static THREAD_LOCAL struct {
	uint64_t counter;
	uint64_t bits; /* what is left of the last word, for random_bits() */
} random_stream;

static ALWAYS_INLINE uint64_t
rotate_left(uint64_t word, unsigned bits)
{
	return (word << bits | word >> (64 - bits));
}

static ALWAYS_INLINE void
sip_round(uint64_t v[4])
{
	v[0] += v[1];
	v[2] += v[3];
	v[1] = rotate_left(v[1], 13) ^ v[0];
	v[3] = rotate_left(v[3], 16) ^ v[2];
	v[0] = rotate_left(v[0], 32) + v[3];
	v[2] += v[1];
	v[1] = rotate_left(v[1], 17) ^ v[2];
	v[3] = rotate_left(v[3], 21) ^ v[0];
	v[2] = rotate_left(v[2], 32);
}

/* Hash one word.  Its length is fixed, so no block is needed to hold that. */
static inline uint64_t
sip_hash(const uint64_t key[2], uint64_t message)
{
	uint64_t v[4] = { key[0] ^ UINT64_C(0x736f6d6570736575),
		key[1] ^ UINT64_C(0x646f72616e646f6d),
		key[0] ^ UINT64_C(0x6c7967656e657261),
		key[1] ^ UINT64_C(0x7465646279746573) };

	v[3] ^= message;
	sip_round(v);
	v[0] ^= message;
	v[2] ^= 0xff;
	sip_round(v);
	sip_round(v);
	sip_round(v);
	return (v[0] ^ v[1] ^ v[2] ^ v[3]);
}

/* Make the key from another, which cannot be worked out from the new one. */
static void
derive_key(const uint64_t from[2], uint64_t number)
{
	uint64_t first = sip_hash(from, 2 * number);

	random_key[1] = sip_hash(from, 2 * number + 1);
	random_key[0] = first;
	random_stream.bits = 0;
}

/* On Linux the kernel's bytes are also the stack protector's secret. */
PRIVATE bool
random_start(bool secret)
{
	uint64_t seed[2] = { (uintptr_t)&seed, 0 };

	secret = secret && os_get_random(seed);
	derive_key(seed, 0);
	return (secret);
}

PRIVATE void
random_after_fork(bool child)
{
	forks_made++;
	if (child)
		derive_key(random_key, forks_made);
}

/* The clock is read only here, since most programs never draw a number. */
PRIVATE NOINLINE uint64_t
random_word(void)
{
	if (UNLIKELY(random_stream.counter == 0))
		random_stream.counter = COUNTER_MIN |
		    sip_hash(random_key,
			COUNTER_MIN / 2 + ((uint64_t)os_milliseconds() << 30) +
			    FETCH_ADD(streams_started, 1, RELAXED));
	return (sip_hash(random_key, ++random_stream.counter));
}

/* The highest bit that is set in the stream's word marks how much is left. */
PRIVATE ALWAYS_INLINE size_t
random_bits(unsigned count)
{
	uint64_t bits = random_stream.bits;

	ASSERT(count <= 16);
	if (UNLIKELY(bits >> count == 0))
		bits = random_word() | UINT64_C(1) << 63;
	random_stream.bits = bits >> count;
	return ((size_t)bits & (((size_t)1 << count) - 1));
}
