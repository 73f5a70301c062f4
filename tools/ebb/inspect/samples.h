/* SPDX-License-Identifier: BSD-2-Clause */

/* A target's sampled blocks, and the sites that made them. */

#ifndef EBB_SAMPLES_H
#define EBB_SAMPLES_H

#include "target.h"

struct sampled_block {
	uint64_t address, size; /* As asked for. */
	uint64_t site;		/* An address in the target. */
	uint64_t weight;	/* In TRACE_WEIGHT_ONE. */
};

struct target_site {
	uint64_t older, epoch, depth;
	struct counts counts; /* Estimates, since that epoch began. */
};

typedef void sample_visitor(void *context, const struct sampled_block *block);

/* In no order.  Of a running process, some may be missed or come twice. */
bool visit_samples(struct target *t, sample_visitor *visit, void *context);

/* A copy of a site, less its frames, has this size. */
size_t site_size(const struct target *t);
void decode_site(const struct target *t, const uint8_t *bytes,
    struct target_site *site);

/* These fail in silence.  A site without frames gives stack 0. */
bool read_site(struct target *t, uint64_t address, struct target_site *site);
uint32_t site_stack(struct target *t, struct recording *recording,
    uint64_t address);

#endif /* !EBB_SAMPLES_H */
