/* Stands in for FreeBSD's header; kernel.h has sysctlbyname(). */
