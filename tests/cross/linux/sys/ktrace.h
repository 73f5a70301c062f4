/* Stands in for the BSD header; kernel.h has utrace(). */
