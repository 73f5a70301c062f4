/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * What new and delete need from the rest of the process: the forms that the
 * program replaces, and the C++ library, which this one must not depend on.
 */

#ifndef EBB_SHIM_CXX_LOOKUP_H
#define EBB_SHIM_CXX_LOOKUP_H

#include "../../libc/stdlib/ebb/conf/text.h"

/* A "form" is one of the twenty operators, and is a sum of these bits. */
enum {
	FORM_ARRAY = 1,
	FORM_ALIGNED = 2,
	FORM_NOTHROW = 4,
	FORM_SIZED = 8,
	FORM_DELETE = 16,
	FORM_COUNT = 32
};

/*
 * A symbol spells out the type of size_t.  To learn whether that is a long, we
 * turn the words of the type into a sum that the preprocessor can test.
 */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define unsigned +0
#define int +0
#define long +1
/* NOLINTEND(bugprone-macro-parentheses) */
#if __SIZE_TYPE__
#define WITH_SIZE "m"
#else
#define WITH_SIZE "j"
#endif
#undef unsigned
#undef int
#undef long
#define WITH_ALIGNMENT "St11align_val_t"
#define WITH_NOTHROW "RKSt9nothrow_t"

/* What the program has replaced.  Only operators_start() writes this. */
static struct {
	bool direct; /* nothing is replaced, so the fast paths may be taken */
	bool known;  /* operators_start() has run */
	uint32_t
	    in_front; /* a bit for each form whose replacement hides ours */
	void *replacement[FORM_COUNT];
	void *(*malloc)(size_t);
	void *(*aligned_alloc)(size_t, size_t);
	void (*free)(void *);
} operators;

typedef void new_handler(void);

/*
 * Fill in "operators", unless that has been done.  This runs as the library is
 * loaded, so that a later plug-in's replacements do not count.
 */
PRIVATE void operators_start(void);

/* Build the symbol of a form in "name", and return its bytes. */
PRIVATE const char *form_symbol(struct text *name, unsigned form);

/*
 * Return the address of a symbol of the C++ library, or NULL.  The library is
 * found even if only a plug-in can see it.  Set "is_operator" for a name that
 * other allocators define too, so that those are passed over.
 */
PRIVATE void *cxx_find(const char *name, bool is_operator);

/* Return what std::get_new_handler() does, or NULL if there is no library. */
PRIVATE new_handler *cxx_new_handler(void);

/* Throw std::bad_alloc.  This returns only if there is no library. */
PRIVATE void cxx_throw_bad_alloc(void);

#endif /* !EBB_SHIM_CXX_LOOKUP_H */
