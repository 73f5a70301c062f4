/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * What ebb(1) shares with the library that it preloads into each process of a
 * command's tree.  Both map two files.  The plan says how programs are to be
 * started, and only ebb can write it.  The mailbox carries letters from the
 * processes to ebb.  Unlike a pipe or a socket, a mapping still works after a
 * process has changed its user or its root, or closed every descriptor.
 */

#ifndef EBB_CHECK_PROTOCOL_H
#define EBB_CHECK_PROTOCOL_H

#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#define FOLLOW_LIBRARY "libebbfollow.so"
#define CHECK_LIBRARY "libebbcheck.so" /* The same, and it reports faults. */

/* Its value is a ticket, a colon and the path of the mailbox. */
#define TREE_VARIABLE "EBB_TREE"
#define PLAN_SUFFIX ".plan" /* The plan's path is the mailbox's and this. */

/*
 * The allocator reads the first variable after every other source of options.
 * A program that is left out gets the second in its place; see member.c.
 */
#define OPTIONS_VARIABLE "EBB_OPTIONS"
#define DORMANT_VARIABLE "EBB_OPTION_"

#define FRAME_INDENT "    " /* Before each frame in a report. */

#define PLAN_VARIABLES 4
#define PLAN_PATTERNS_SIZE 8192
#define MAILBOX_SLOTS 32
#define LETTER_PROGRAM_SIZE 1024
#define LETTER_TEXT_SIZE 24576

/* A variable that every program in the tree must have. */
struct plan_variable {
	char text[2 * PATH_MAX]; /* NAME=value, or empty if it is not in use. */
	bool is_list;		 /* The program's own value follows a colon. */
};

struct plan {
	int32_t reader;	    /* The pid of ebb. */
	uint32_t secret;    /* See struct identity. */
	uint16_t machine;   /* The ELF machine of the libraries. */
	bool searches;	    /* A process waits to be searched at its exit. */
	bool probes_malloc; /* A process may allocate, to see who serves it. */
	bool goes_on;	    /* A process goes on after a bad access. */
	char mailbox[PATH_MAX], library[PATH_MAX];
	struct plan_variable variables[PLAN_VARIABLES];
	/* The programs to leave out.  An empty pattern ends the list. */
	char patterns[PLAN_PATTERNS_SIZE];
};

/* Why a program will run without the library. */
enum obstacle {
	NO_OBSTACLE,
	IS_STATIC,
	HAS_STATIC_INTERPRETER,
	IS_SET_ID,
	HAS_SET_ID_INTERPRETER,
	IS_FOREIGN,
	IS_OUT_OF_REACH,
	OBSTACLES
};

/*
 * A ticket is a number for one program in one process, which a pid is not.
 * Whoever is about to start a program announces it under a new ticket, and
 * passes that on in TREE_VARIABLE.  So ebb knows of each program that was
 * started and never spoke.
 */
enum letter_kind {
	LETTER_ANNOUNCE, /* A program is about to be started. */
	LETTER_CANCEL,	 /* It could not be started after all. */
	LETTER_START,	 /* A program has begun, or a process has forked. */
	LETTER_REPORT,	 /* The text is a whole message of the allocator's. */
	LETTER_EXIT	 /* The process is about to exit. */
};

/* The sender of a report or an exit waits until ebb has dealt with it. */
struct letter_head {
	uint32_t kind, ticket;
	/*
	 * In a start, the ticket that announced it.  In an announcement, the
	 * program that exec replaces.  It may be 0, for none.
	 */
	uint32_t other;
	/* Of an announcement: the ticket that its environment had before. */
	uint32_t previous;
	uint32_t obstacle; /* Of an announcement. */
	uint32_t own_malloc, forked;
	int32_t pid;
	uint64_t identity; /* The address of the sender's struct identity. */
};

/*
 * In another namespace a pid names some other process.  So before ebb stops a
 * process, it reads this from its memory.
 */
struct identity {
	uint32_t secret, ticket;
};

struct letter {
	struct letter_head head;
	char program[LETTER_PROGRAM_SIZE];
};

/* While a letter is written, the state of its slot is the writer's pid. */
#define SLOT_IS_FREE 0
#define SLOT_IS_FULL (-1)

struct mailbox {
	_Atomic uint32_t counter; /* The source of tickets and of sequences. */
	_Atomic uint32_t closed;  /* ebb reads no more. */
	_Atomic uint32_t dropped; /* A letter could not be posted. */
	struct {
		_Atomic int32_t state;
		_Atomic uint32_t sequence; /* Letters are read in this order. */
	} slots[MAILBOX_SLOTS];
	struct letter letters[MAILBOX_SLOTS];
	/*
	 * The file ends before these, unless the plan is one that has reports.
	 */
	char texts[MAILBOX_SLOTS][LETTER_TEXT_SIZE];
};

#endif /* !EBB_CHECK_PROTOCOL_H */
