# The test suite and the linters; tests/README says how to use and extend them.

# Directories, programs or PROGRAM:CASE names under tests/.  Empty means all.
TESTS=
# The allocator that the C programs are linked with, and how.
TEST_LIB=	$(B)/libebbmalloc.so
TEST_LDFLAGS=
ATF_CFLAGS=
ATF_LIBS=	-latf-c
# What `make lint` reads.  Empty means all.
FILES=

TEST_ENV=	B='$(B)' CC='$(CC)' MAKE='$(MAKE)' TEST_LIB='$(TEST_LIB)' \
		TEST_CFLAGS='$(BASE_CFLAGS) $(ATF_CFLAGS) $(CPPFLAGS) $(CFLAGS)' \
		TEST_LDFLAGS='$(LDFLAGS) $(TEST_LDFLAGS)' ATF_LIBS='$(ATF_LIBS)'

check: all check-tools check-programs
	@$(TEST_ENV) tests/run-suite $(TESTS)

check-tools:
	@tools/need kyua libatf-dev atf-sh

check-programs: check-tools $(TEST_LIB)
	+@$(TEST_ENV) tests/build-suite $(TESTS)

# The cases that need an option which the small build lacks are skipped.
check-small: small
	$(MAKE) TEST_LIB='$(B)/small/libebbmalloc.a' TESTS=libc check

cross:
	@B='$(B)' WARNINGS='$(WARNINGS)' tests/cross/compile

lint:
	@BASE_CFLAGS='$(BASE_CFLAGS)' .ci/lint $(FILES)

.PHONY: check check-small check-tools check-programs cross lint

include tests/cliffs/cliffs.mk
include tests/spin/spin.mk
