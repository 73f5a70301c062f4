/* SPDX-License-Identifier: BSD-2-Clause */

/* The allocator's debug/sample.h and debug/site.h, read from outside. */

#include <sys/param.h>

#include <stdlib.h>

#include "../../../include/ebb/trace_format.h"
#include "samples.h"

/* The most bytes in a sample, or in a site before its frames. */
#define RECORD_MOST 256
#define FRAMES_MOST 256
#define SAMPLES_AT_ONCE 4096

bool
visit_samples(struct target *t, sample_visitor *visit, void *context)
{
	struct sampled_block block;
	uint64_t key, places, table, size = t->root[ROOT_SAMPLE_SIZE];
	uint64_t mask = UINT64_MAX >> (64 - 8 * t->word_size);
	uint8_t *bytes, *p;
	size_t count;
	bool good = true;

	if (size == 0 || size > RECORD_MOST ||
	    !target_field(t, t->root[ROOT_SAMPLES], ROOT_SAMPLES_TABLE,
		&table) ||
	    !target_field(t, t->root[ROOT_SAMPLES], ROOT_SAMPLES_PLACES,
		&places))
		return (target_damaged(t, "the sampler",
		    t->root[ROOT_SAMPLES]));
	bytes = xcalloc(SAMPLES_AT_ONCE, (size_t)size);
	for (; good && places > 0; places -= count, table += count * size) {
		count = (size_t)MIN(places, SAMPLES_AT_ONCE);
		good = target_read(t, table, bytes, count * (size_t)size);
		for (p = bytes; good && p < bytes + count * size; p += size) {
			if ((key = decode_field(t, p, size, ROOT_SAMPLE_KEY)) ==
			    0)
				continue;
			block.address = ~key & mask;
			block.size = decode_field(t, p, size,
			    ROOT_SAMPLE_BYTES);
			block.site = decode_field(t, p, size, ROOT_SAMPLE_SITE);
			block.weight = decode_field(t, p, size,
			    ROOT_SAMPLE_WEIGHT);
			visit(context, &block);
		}
	}
	free(bytes);
	return (good || target_damaged(t, "the table of samples", table));
}

static uint64_t
whole_blocks(uint64_t weight)
{
	return ((weight + TRACE_WEIGHT_ONE / 2) / TRACE_WEIGHT_ONE);
}

size_t
site_size(const struct target *t)
{
	return ((size_t)MIN(t->root[ROOT_SITE_FRAMES], RECORD_MOST));
}

void
decode_site(const struct target *t, const uint8_t *bytes,
    struct target_site *site)
{
	size_t size = site_size(t);

	site->older = decode_field(t, bytes, size, ROOT_SITE_OLDER);
	site->epoch = decode_field(t, bytes, size, ROOT_SITE_EPOCH);
	site->depth = decode_field(t, bytes, size, ROOT_SITE_DEPTH);
	site->counts = (struct counts){
		whole_blocks(decode_field(t, bytes, size, ROOT_SITE_TAKEN)),
		decode_field(t, bytes, size, ROOT_SITE_TAKEN_BYTES),
		whole_blocks(decode_field(t, bytes, size, ROOT_SITE_FREED)),
		decode_field(t, bytes, size, ROOT_SITE_FREED_BYTES),
	};
}

bool
read_site(struct target *t, uint64_t address, struct target_site *site)
{
	uint8_t bytes[RECORD_MOST];

	if (!target_read(t, address, bytes, site_size(t)))
		return (false);
	decode_site(t, bytes, site);
	return (site->depth <= FRAMES_MOST);
}

uint32_t
site_stack(struct target *t, struct recording *r, uint64_t address)
{
	struct target_site site;
	uint64_t frames[FRAMES_MOST];
	uint8_t bytes[sizeof(frames)];

	if (!read_site(t, address, &site) ||
	    !target_read(t, address + t->root[ROOT_SITE_FRAMES], bytes,
		(size_t)site.depth * t->word_size))
		return (0);
	for (size_t i = 0; i < site.depth; i++)
		frames[i] = decode_word(t, bytes + i * t->word_size);
	return (target_stack(t, r, frames, (size_t)site.depth));
}
