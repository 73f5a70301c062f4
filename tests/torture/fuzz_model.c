/* The model under libFuzzer: the input makes every choice. */

#include "model.h"

int LLVMFuzzerTestOneInput(const uint8_t *, size_t);

int
LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
	struct plan plan = { .rounds = 16, .steps = 64 };

	if (size < 2)
		return (0);
	plan.dice.bytes = bytes + 2;
	plan.dice.left = size - 2;
	if (bytes[0] < 64) {
		plan.fail_first = 1 + (size_t)bytes[0];
		plan.fail_last = plan.fail_first + bytes[1] % 16;
	}
	(void)model_run(&plan);
	return (0);
}
