# Workloads drawn from seeds; see docs/benchmark.md.  The script reads SEEDS
# from the environment, where both kinds of make put it.

CLIFF_SOURCES!=	find tests/cliffs -name '*.c' | sort
CLIFF_HEADERS=	tests/cliffs/cliff.h tests/cliffs/needed.h \
		tests/linux/clock.h tests/linux/filter.h tests/linux/watch.h \
		tests/linux/fresh_addresses.h tests/libc/malloc_promises.h \
		tests/torture/process.h tests/torture/torture.h

$(B)/cliffs/cliff: $(CLIFF_SOURCES) $(CLIFF_HEADERS)
	@mkdir -p $(B)/cliffs
	$(CC) $(BASE_CFLAGS) -fno-builtin $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) \
	    -pthread -rdynamic -o $@ $(CLIFF_SOURCES)

cliffs: libs $(B)/cliffs/cliff
	@CC='$(CC)' tests/cliffs/run compare $(B)

cliffs-quick: libs $(B)/cliffs/cliff
	@tests/cliffs/run audit $(B)

.PHONY: cliffs cliffs-quick
