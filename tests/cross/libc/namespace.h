/* Stands in for libc's private header, which renames functions such as this. */

#define valloc _valloc
