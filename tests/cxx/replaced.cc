/*
 * SPDX-License-Identifier: BSD-2-Clause
 *
 * Print how often replacement.cc is reached through the other forms.
 */

#include <cstdio>
#include <new>

extern long replaced_news, replaced_deletes;

int
main()
{
	volatile size_t too_much = (size_t)-1 / 2;

	replaced_news = replaced_deletes = 0;
	operator delete(operator new(8), 8);
	operator delete[](operator new[](8));
	operator delete[](operator new[](8), 8);
	operator delete(operator new(8, std::nothrow), std::nothrow);
	operator delete[](operator new[](8, std::nothrow), std::nothrow);
	printf("%ld %ld\n", replaced_news, replaced_deletes);
	return operator new[](too_much, std::nothrow) != nullptr;
}
