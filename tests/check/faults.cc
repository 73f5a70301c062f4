// SPDX-License-Identifier: BSD-2-Clause
//
// usage: faults FAULT
//
// Planted faults in C++, with marks as in faults_helper.c.

#include <cstdlib>
#include <map>
#include <memory>
#include <string>
#include <vector>

struct Shape {
	long sides = 0;
};

struct Square : Shape {
	long corners[8] = {};
};

struct alignas(64) Line {
	char bytes[64];
};

static volatile long sink;

int
main(int argc, char **argv)
{
	std::string fault = argc > 1 ? argv[1] : "";

	if (fault == "new_free") {
		long *volatile p = new long; /* new */
		std::free(p); /* free */
	} else if (fault == "malloc_delete") {
		void *volatile p = std::malloc(sizeof(long)); /* malloc */
		delete static_cast<long *>(p); /* delete malloc */
	} else if (fault == "array_delete") {
		long *volatile p = new long[4]; /* new array */
		delete p; /* delete array */
	} else if (fault == "new_delete_array") {
		long *volatile p = new long; /* new one */
		delete[] p; /* delete one */
	} else if (fault == "base_delete") {
		Shape *volatile p = new Square; /* new square */
		delete p; /* delete shape */
	} else if (fault == "stale_reference") {
		std::vector<long> numbers(2); /* vector */
		long &first = numbers[0];
		numbers.resize(100); /* resize */
		sink = first; /* reference */
	} else {
		std::map<std::string, std::shared_ptr<Line>> lines;
		for (int i = 0; i < 100; i++)
			lines[std::string(i, 'x')] = std::make_shared<Line>();
		delete[] new char[0];
		delete[] new std::string[3];
		delete[] new Line[3];
		delete new Line;
		delete new (std::nothrow) Square;
		::operator delete(::operator new(0), std::size_t(0));
		::operator delete(::operator new(10, std::align_val_t(64)), 10,
		    std::align_val_t(64));
	}
	return 7;
}
