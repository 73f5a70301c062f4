/* SPDX-License-Identifier: BSD-2-Clause */

/* What the parts of the preloaded library share. */

#ifndef EBB_CHECK_MEMBER_H
#define EBB_CHECK_MEMBER_H

#include <dlfcn.h>

#include "launch.h"

/* The library shows nothing but the functions that it stands in front of. */
#define EXPORT __attribute__((__visibility__("default")))

/*
 * NEXT(name) is the function that ours of that name stands in front of, and
 * DEFINE_NEXT(name) must come before it.  dlsym(3) is not safe in a signal
 * handler or after vfork(2), so a constructor looks the function up early.  The
 * symbol is given apart where the system's headers rename the function.
 */
#define NEXT(name) (next_##name())
#define DEFINE_NEXT(name) DEFINE_NEXT_AS(name, #name)
#define DEFINE_NEXT_AS(name, symbol)                                         \
	static __typeof__(name) *next_##name(void)                           \
	{                                                                    \
		static __typeof__(name) *found;                              \
                                                                             \
		if (found == NULL)                                           \
			found = (__typeof__(found))dlsym(RTLD_NEXT, symbol); \
		return (found);                                              \
	}                                                                    \
	__attribute__((__constructor__)) static void find_##name(void)       \
	{                                                                    \
		(void)next_##name();                                         \
	}

/* This process, as a member of the tree that ebb follows. */
struct member {
	struct tree_link link; /* Its plan is NULL if ebb cannot be reached. */
	struct identity identity; /* Its ticket is 0 if it is left out. */
	int32_t pid;
	bool forked; /* It has run no program of its own since the fork. */
	char program[LETTER_PROGRAM_SIZE];
};

/* member.c */
const struct member *this_member(void);
bool is_borrowed(void);

#endif /* !EBB_CHECK_MEMBER_H */
