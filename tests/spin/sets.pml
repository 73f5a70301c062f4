/* Sets of up to four things, a bit each, and a way to name an assertion. */

#define BIT(n) (1 << (n))
#define COUNT(set) (((set) & 1) + ((set) >> 1 & 1) + ((set) >> 2 & 1) + ((set) >> 3 & 1))
#define PROMISE(name, holds) assert(name || (holds))

/* Choose one of a set; with an empty set the step cannot be taken. */
inline choose(set, choice) {
	if
	:: (set) & 1 -> choice = 1
	:: (set) & 2 -> choice = 2
	:: (set) & 4 -> choice = 4
	:: (set) & 8 -> choice = 8
	fi
}
