/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * What to tell a user who has typed something that is not an option.  A "word"
 * here is "length" bytes of what was typed, in either case and with no NUL.
 */

#ifndef EBB_CONF_ADVICE_H
#define EBB_CONF_ADVICE_H

#include "options.h"

/*
 * Whether a word is in "list", whose entries are in lower case with blanks
 * between them.  A star in an entry stands for any ending.
 */
PRIVATE bool word_is_in(const char *list, const char *word, size_t length);

/*
 * The setting that a word names or was probably meant to name, or NULL.  The
 * beginning of a name is always recognized.  If "misspelt" is set, so is a word
 * that differs from a name only in its ending or in two adjacent characters.
 */
PRIVATE const struct setting *setting_like(const char *word, size_t length,
    bool misspelt);

/* Append the values that may follow a setting's name. */
PRIVATE void advice_values(struct text *text, const struct setting *setting);

/* Append how to write "setting", or how to write any option if it is NULL. */
PRIVATE void advice_setting(struct text *text, const struct setting *setting);

/*
 * For a word that is one of jemalloc's options and not one of ours: what to use
 * instead, or "" if it only tunes jemalloc's insides.  NULL for any other word.
 */
PRIVATE const char *advice_for_jemalloc(const char *word, size_t length);

#endif /* !EBB_CONF_ADVICE_H */
