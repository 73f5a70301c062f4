/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Only the plain new and delete, with a header before each block, so that any
 * other form that bypassed them would free a wrong pointer.  With RIVAL this
 * defines malloc too, as another allocator does.
 */

#include <cstdlib>
#include <new>

long replaced_news, replaced_deletes;

void *
operator new(size_t size)
{
	char *p = size < 1000000 ? (char *)calloc(1, size + 32) : nullptr;

	if (p == nullptr)
		throw std::bad_alloc();
	replaced_news++;
	return p + 32;
}

void
operator delete(void *p) noexcept
{
	replaced_deletes++;
	free((char *)p - 32);
}

#ifdef RIVAL
void *
malloc(size_t size) noexcept
{
	return calloc(1, size);
}
#endif
