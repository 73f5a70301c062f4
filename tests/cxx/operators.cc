/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * usage: operators forms | failure | wrong-size | twice
 *
 * As a plug-in, its plugin_block() does the first two.
 */

#include <cassert>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <new>

#include <dlfcn.h>

static const std::align_val_t wide{ 4096 };
static volatile size_t too_much = SIZE_MAX / 2;
static int handler_calls;

/* The block is the allocator's, which would report any other. */
static void *
checked(void *p, size_t size, size_t align)
{
	auto usable = (size_t(*)(void *))dlsym(RTLD_DEFAULT,
	    "malloc_usable_size");

	assert(p != nullptr && (uintptr_t)p % align == 0 && usable(p) >= size);
	return memset(p, 1, size);
}

#define EVERY_FORM(make, drop, n)                                         \
	drop(checked(make(n), n, 16));                                    \
	drop(checked(make(n), n, 16), n);                                 \
	drop(checked(make(n, std::nothrow), n, 16), std::nothrow);        \
	drop(checked(make(n, wide), n, 4096), wide);                      \
	drop(checked(make(n, wide), n, 4096), n, wide);                   \
	drop(checked(make(n, wide, std::nothrow), n, 4096), wide,         \
	    std::nothrow);                                                \
	drop(nullptr);                                                    \
	drop(nullptr, n)

static void
forms()
{
	for (size_t size = 0; size < 3000000; size = size * 3 + 1) {
		EVERY_FORM(operator new, operator delete, size);
		EVERY_FORM(operator new[], operator delete[], size);
	}
}

#define THROWS(call, calls)                          \
	try {                                        \
		handler_calls = 0;                   \
		std::set_new_handler(handler);       \
		(void)(call);                        \
		abort();                             \
	} catch (const std::bad_alloc &e) {          \
		assert(strstr(e.what(), "alloc"));   \
		assert(handler_calls == (calls));    \
	}

#define FAILS(call, calls)             \
	handler_calls = 0;             \
	std::set_new_handler(handler); \
	assert((call) == nullptr && handler_calls == (calls))

static void
fail_under(std::new_handler handler, int calls)
{
	THROWS(operator new(too_much), calls);
	THROWS(operator new[](too_much), calls);
	THROWS(operator new(too_much, wide), calls);
	THROWS(operator new[](2 * too_much, wide), calls);
#ifdef LIBRARY_LINKED_IN
	calls = 0;
#endif
	FAILS(operator new(too_much, std::nothrow), calls);
	FAILS(operator new[](too_much, std::nothrow), calls);
	FAILS(operator new(too_much, wide, std::nothrow), calls);
	FAILS(operator new[](too_much, wide, std::nothrow), calls);
}

static void
failure()
{
	fail_under(nullptr, 0);
	fail_under([] {
		if (++handler_calls == 3)
			std::set_new_handler(nullptr);
	}, 3);
	fail_under([] {
		if (++handler_calls == 2)
			throw std::bad_alloc();
	}, 2);
}

extern "C" void *
plugin_block()
{
	forms();
	failure();
	return malloc(100);
}

int
main(int, char **argv)
{
	void *p = operator new(40);

	if (strcmp(argv[1], "forms") == 0)
		forms();
	else if (strcmp(argv[1], "failure") == 0)
		failure();
	else if (strcmp(argv[1], "wrong-size") == 0)
		operator delete(p, 400);
	else
		operator delete(p);
	operator delete(p);
}
