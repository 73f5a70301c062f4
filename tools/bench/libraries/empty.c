/* SPDX-License-Identifier: BSD-2-Clause */

/* Preloading this costs what preloading anything costs. */

int bench_empty;
