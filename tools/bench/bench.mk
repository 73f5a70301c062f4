# make demo, bench, instructions and contention.  See docs/benchmark.md.

BENCH_CFLAGS=	$(BASE_CFLAGS) -fno-builtin $(CPPFLAGS) $(CFLAGS) $(LDFLAGS)
SCENARIO_SOURCES!= find tools/bench/scenario -name '*.c' | sort
CONTENTION_SOURCES= tools/bench/counts/contention.c \
		tools/bench/counts/counting.c tools/bench/scenario/measure.c

$(B)/bench/scenario: $(SCENARIO_SOURCES) tools/bench/scenario/scenario.h
	@mkdir -p $(B)/bench
	$(CC) $(BENCH_CFLAGS) -pthread -o $@ $(SCENARIO_SOURCES)

$(B)/bench/floor.so: tools/bench/libraries/floor.c
	@mkdir -p $(B)/bench
	$(CC) $(BENCH_CFLAGS) -fPIC -shared -o $@ tools/bench/libraries/floor.c

$(B)/bench/empty.so: tools/bench/libraries/empty.c
	@mkdir -p $(B)/bench
	$(CC) $(BENCH_CFLAGS) -fPIC -shared -o $@ tools/bench/libraries/empty.c

$(B)/bench/contention: $(SHIM_SOURCES) $(CONTENTION_SOURCES) \
    tools/bench/counts/counting.h tools/bench/scenario/scenario.h
	@mkdir -p $(B)/bench
	$(CC) $(SHIM_CFLAGS) $(BENCH_CFLAGS) -pthread -o $@ $(CONTENTION_SOURCES)

# Both kinds of make export the variables given on their command line, so the
# scripts read ONLY, CMD and the rest from the environment, unharmed by quoting.
bench: all $(B)/bench/scenario $(B)/bench/floor.so $(B)/bench/empty.so
	@CC='$(CC)' sh tools/bench/bench.sh $(B)

demo: all $(B)/bench/scenario
	@sh tools/bench/demo.sh $(B)

instructions: $(B)/bench/scenario
	@MAKE='$(MAKE)' sh tools/bench/counts/instructions.sh $(B)

contention: $(B)/bench/contention
	@$(B)/bench/contention

bench-check: all
	@sh tools/bench/valgrind.sh $(B)

.PHONY: bench bench-check demo instructions contention
