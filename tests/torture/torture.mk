# The long checks, and their quick forms for CI; see docs/testing.md.

# Scripts in tests/torture/checks.  Empty means all.
CHECKS=

torture:
	@MAKE='$(MAKE)' tests/torture/run long $(B) $(CHECKS)

torture-quick:
	@MAKE='$(MAKE)' tests/torture/run quick $(B) $(CHECKS)

.PHONY: torture torture-quick
