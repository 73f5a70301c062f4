/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * A random word is the SipHash-1-3 of a counter, under a secret key.  Unlike
 * with a simpler generator, the words that have been seen tell nothing of the
 * key or of the words to come.
 */

#include "random.h"

/* A thread's counter starts at a multiple of this. */
#define STREAM_LENGTH (UINT64_C(1) << 40)

static uint64_t random_key[2];
static size_t streams_started; /* (atomic) */
static uint64_t forks_made;

static THREAD_LOCAL uint64_t random_counter;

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

/* Hash the seven low bytes of a word.  The eighth holds their length. */
static NOINLINE uint64_t
sip_hash(const uint64_t key[2], uint64_t message)
{
	uint64_t v[4] = { key[0] ^ UINT64_C(0x736f6d6570736575),
		key[1] ^ UINT64_C(0x646f72616e646f6d),
		key[0] ^ UINT64_C(0x6c7967656e657261),
		key[1] ^ UINT64_C(0x7465646279746573) };

	message = (message & UINT64_MAX >> 8) | UINT64_C(7) << 56;
	v[3] ^= message;
	sip_round(v);
	v[0] ^= message;
	v[2] ^= 0xff;
	sip_round(v);
	sip_round(v);
	sip_round(v);
	return (v[0] ^ v[1] ^ v[2] ^ v[3]);
}

PRIVATE void
random_start(void)
{
	random_key[0] = (uintptr_t)&random_counter;
	random_key[1] = os_milliseconds();
}

PRIVATE void
random_after_fork(bool child)
{
	uint64_t old[2] = { random_key[0], random_key[1] };

	forks_made++;
	if (!child)
		return;
	random_key[0] = sip_hash(old, 2 * forks_made);
	random_key[1] = sip_hash(old, 2 * forks_made + 1);
}

PRIVATE uint64_t
random_word(void)
{
	if (UNLIKELY(random_counter == 0))
		random_counter = STREAM_LENGTH *
		    (FETCH_ADD(streams_started, 1, RELAXED) + 1);
	return (sip_hash(random_key, ++random_counter));
}
