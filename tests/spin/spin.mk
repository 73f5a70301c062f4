# Verify the models of the concurrent protocols.  SPIN_SET=long adds large ones.
SPIN_SET=	quick

spin:
	@tests/spin/run $(B) $(SPIN_SET)

.PHONY: spin
