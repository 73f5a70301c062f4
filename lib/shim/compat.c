/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * jemalloc's calls as the second object of libebbmalloc.a, which the linker
 * takes only for a program that uses one of them.
 */

#include "config.h"

#include "../libc/stdlib/malloc_compat.c"
