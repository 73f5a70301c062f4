/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * A target: a running process or a core file, seen from outside.  Nothing read
 * from one can be trusted, and a core may be of another system or machine.
 * A call that fails for good has said why when it returns.
 */

#ifndef EBB_TARGET_H
#define EBB_TARGET_H

#include <sys/types.h>

#include <inttypes.h>

#include "../../../include/ebb/root_format.h"
#include "../trace/recording.h"

#define SMALLEST_PAGE 4096
#define TRANSFER_MAX ((size_t)1 << 20) /* The most in one system call. */

enum system {
	SYSTEM_LINUX,
	SYSTEM_FREEBSD,
	SYSTEM_NETBSD
};

struct range {
	uint64_t start, end;
};

struct mapping {
	struct range range;
	bool readable, writable, executable;
	bool shared; /* With other processes, or with a device. */
	bool from_file;
	uint64_t position, stored; /* In a core.  The rest reads as zero. */
};

struct mapped_file {
	struct range range;
	uint64_t offset;
	char *path;
	uint32_t object; /* In the recording, once target_stack() has met it. */
};

/* The registers are as the kernel gives them. */
struct registers {
	uint8_t *general, *vector;
	size_t general_size, vector_size;
};

struct target {
	char *name; /* "process 123" or the core's path, fit to print. */
	pid_t pid;  /* 0 for a core. */
	int fd;	    /* The core, or the process's memory, or -1. */
	struct process_link *link;
	bool forked; /* The stacks of its parent's threads count as in use. */

	enum system system;
	unsigned machine; /* ELF's EM_ number. */
	size_t word_size;
	bool big_endian;

	struct mapping *mappings; /* Both by address. */
	struct mapped_file *files;
	struct registers *threads; /* Of a process, only after target_stop(). */
	size_t mapping_count, file_count, thread_count;

	/* Of a core. */
	uint64_t file_size;
	bool cut_short;
	int signal;		/* By its own system's numbers, or 0. */
	uint64_t fault_address; /* Or 0; NetBSD does not record it. */
	uint64_t program_headers, program_path; /* Addresses, or 0. */

	uint32_t root_frame; /* What target_stack() builds its stacks on. */
	uint64_t root[ROOT_WORDS];
};

typedef void scanner(void *context, uint64_t address, const uint8_t *bytes,
    size_t size);

/* target.c */
bool open_process(struct target *t, pid_t pid);
bool open_core(struct target *t, const char *path);
bool target_survey(struct target *t);
bool target_stop(struct target *t);
void target_resume(struct target *t);
void target_close(struct target *t);
bool target_read(struct target *t, uint64_t address, void *to, size_t size);
bool target_write(struct target *t, uint64_t address, const void *from,
    size_t size);
bool target_number(struct target *t, uint64_t address, size_t size,
    uint64_t *number);
bool target_word(struct target *t, uint64_t address, uint64_t *word);
bool target_field(struct target *t, uint64_t structure, enum root_word field,
    uint64_t *value);
char *target_text(struct target *t, uint64_t address, size_t most);
void target_scan(struct target *t, struct range range, scanner *scan,
    void *context);
bool target_damaged(struct target *t, const char *what, uint64_t address);
uint64_t decode_word(const struct target *t, const uint8_t *bytes);
uint64_t decode_field(const struct target *t, const uint8_t *structure,
    size_t size, enum root_word field);

/* layout.c */
void add_mapping(struct target *t, struct mapping mapping);
void add_file(struct target *t, struct range range, uint64_t offset,
    const char *path, size_t most);
void add_thread(struct target *t, const void *general, size_t size);
void add_vector_registers(struct target *t, const void *vector, size_t size);
void layout_sort(struct target *t);
void forget_mappings(struct target *t);
void forget_threads(struct target *t);
int compare_ranges(const void *left, const void *right);
size_t first_ending_after(const void *array, size_t count, size_t size,
    uint64_t address);
const struct mapping *mapping_at(const struct target *t, uint64_t address);
struct mapped_file *file_at(const struct target *t, uint64_t address);

/* root.c */
bool find_root(struct target *t);

/* core.c and notes.c */
bool is_core(const char *path);
bool core_load(struct target *t, const char *path);
size_t core_read(struct target *t, uint64_t address, void *to, size_t size);
void core_note(void *target, const struct note *note);

/* objects.c */
uint32_t target_stack(struct target *t, struct recording *recording,
    const uint64_t *addresses, size_t count);

static inline bool
range_holds(struct range range, uint64_t address)
{
	return (address >= range.start && address < range.end);
}

#endif /* !EBB_TARGET_H */
