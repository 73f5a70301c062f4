# The long trials, and their quick forms for CI; see docs/testing.md.

# Scripts in tests/torture/trials.  Empty means all.
TRIALS=

torture:
	@MAKE='$(MAKE)' tests/torture/run long $(B) $(TRIALS)

torture-quick:
	@MAKE='$(MAKE)' tests/torture/run quick $(B) $(TRIALS)

.PHONY: torture torture-quick
