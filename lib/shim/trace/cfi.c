/* SPDX-License-Identifier: BSD-2-Clause */

/* An interpreter for DWARF's call frame information. */

#include "../config.h"

#include <endian.h>

#include "cfi.h"

/* This stands for the offset of a register that was saved in an unknown way. */
#define CFI_LOST 1
#define CFI_NESTING 8 /* How many states can be remembered at once. */

/* Pointer encodings. */
enum {
	EH_ABSPTR = 0x00,
	EH_ULEB128 = 0x01,
	EH_UDATA2 = 0x02,
	EH_UDATA4 = 0x03,
	EH_UDATA8 = 0x04,
	EH_SIGNED = 0x08,
	EH_SDATA4 = EH_SIGNED | EH_UDATA4,
	EH_PCREL = 0x10,
	EH_DATAREL = 0x30
};

enum {
	CFA_NOP = 0x00,
	CFA_ADVANCE_LOC1 = 0x02,
	CFA_ADVANCE_LOC2,
	CFA_ADVANCE_LOC4,
	CFA_OFFSET_EXTENDED,
	CFA_RESTORE_EXTENDED,
	CFA_UNDEFINED,
	CFA_SAME_VALUE,
	CFA_REGISTER,
	CFA_REMEMBER_STATE,
	CFA_RESTORE_STATE,
	CFA_DEF_CFA,
	CFA_DEF_CFA_REGISTER,
	CFA_DEF_CFA_OFFSET,
	CFA_DEF_CFA_EXPRESSION,
	CFA_EXPRESSION,
	CFA_OFFSET_EXTENDED_SF,
	CFA_DEF_CFA_SF,
	CFA_DEF_CFA_OFFSET_SF,
	CFA_NEGATE_RA_STATE = 0x2d,
	CFA_GNU_ARGS_SIZE,
	/* These three hold an operand in their low six bits. */
	CFA_ADVANCE_LOC = 0x40,
	CFA_OFFSET = 0x80,
	CFA_RESTORE = 0xc0
};

/* The state of the interpreter. */
struct cfi_machine {
	struct frame_rule rule, initial, remembered[CFI_NESTING];
	unsigned depth;
	uintptr_t location;
	intptr_t code_factor, data_factor, return_register;
	uint8_t encoding;
	bool augmented;
};

/* The next three read a value at *p, and move *p past it. */
static intptr_t
cfi_leb(const uint8_t **p, bool is_signed)
{
	uintptr_t value = 0;
	unsigned shift = 0;
	uint8_t byte;

	do {
		byte = *(*p)++;
		if (shift < sizeof(value) * CHAR_BIT)
			value |= (uintptr_t)(byte & 0x7f) << shift;
		shift += 7;
	} while ((byte & 0x80) != 0);
	if (is_signed && (byte & 0x40) != 0 && shift < sizeof(value) * CHAR_BIT)
		value |= UINTPTR_MAX << shift;
	return ((intptr_t)value);
}

static uintptr_t
cfi_fixed(const uint8_t **p, size_t size, bool is_signed)
{
	uint64_t value = 0, sign = (uint64_t)is_signed << (size * CHAR_BIT - 1);

	for (size_t i = 0; i < size; i++)
		value |= (uint64_t)(*(*p)++)
		    << (BYTE_ORDER == BIG_ENDIAN ? size - 1 - i : i) * CHAR_BIT;
	return ((uintptr_t)((value ^ sign) - sign));
}

static uintptr_t
cfi_pointer(const uint8_t **p, uint8_t encoding)
{
	uintptr_t base = (encoding & 0x70) == EH_PCREL ? (uintptr_t)*p : 0;
	bool is_signed = (encoding & EH_SIGNED) != 0;

	switch (encoding & 0x07) {
	case EH_ULEB128:
		return (base + (uintptr_t)cfi_leb(p, is_signed));
	case EH_UDATA2:
		return (base + cfi_fixed(p, 2, is_signed));
	case EH_UDATA4:
		return (base + cfi_fixed(p, 4, is_signed));
	case EH_UDATA8:
		return (base + cfi_fixed(p, 8, is_signed));
	default:
		return (base + cfi_fixed(p, sizeof(void *), false));
	}
}

static void
cfi_skip_block(const uint8_t **p)
{
	intptr_t length = cfi_leb(p, false);

	*p += length;
}

/* Note that the register "reg" was saved at an offset from the CFA. */
static void
cfi_save(struct cfi_machine *m, intptr_t reg, intptr_t offset)
{
	if (reg == m->return_register)
		m->rule.return_offset = (int32_t)offset;
	else if (reg == CFI_FP)
		m->rule.fp_offset = (int32_t)offset;
}

static void
cfi_restore(struct cfi_machine *m, intptr_t reg)
{
	cfi_save(m, reg,
	    reg == CFI_FP ? m->initial.fp_offset : m->initial.return_offset);
}

/* Carry out the instruction at *p.  Returns false if it is not supported. */
static bool
cfi_step(struct cfi_machine *m, const uint8_t **p)
{
	uint8_t op = *(*p)++;
	intptr_t reg = op & 0x3f;

	switch (op >= CFA_ADVANCE_LOC ? op & 0xc0 : op) {
	case CFA_ADVANCE_LOC:
		m->location += (uintptr_t)(reg * m->code_factor);
		break;
	case CFA_ADVANCE_LOC1:
	case CFA_ADVANCE_LOC2:
	case CFA_ADVANCE_LOC4:
		m->location += (uintptr_t)m->code_factor *
		    cfi_fixed(p, 1U << (op - CFA_ADVANCE_LOC1), false);
		break;
	case CFA_OFFSET_EXTENDED:
	case CFA_OFFSET_EXTENDED_SF:
		reg = cfi_leb(p, false);
		/* FALLTHROUGH */
	case CFA_OFFSET:
		cfi_save(m, reg,
		    cfi_leb(p, op == CFA_OFFSET_EXTENDED_SF) * m->data_factor);
		break;
	case CFA_RESTORE_EXTENDED:
		reg = cfi_leb(p, false);
		/* FALLTHROUGH */
	case CFA_RESTORE:
		cfi_restore(m, reg);
		break;
	case CFA_SAME_VALUE:
		cfi_save(m, cfi_leb(p, false), 0);
		break;
	case CFA_UNDEFINED:
	case CFA_REGISTER:
	case CFA_EXPRESSION:
		cfi_save(m, cfi_leb(p, false), CFI_LOST);
		if (op == CFA_REGISTER)
			cfi_leb(p, false);
		if (op == CFA_EXPRESSION)
			cfi_skip_block(p);
		break;
	case CFA_REMEMBER_STATE:
		if (m->depth == CFI_NESTING)
			return (false);
		m->remembered[m->depth++] = m->rule;
		break;
	case CFA_RESTORE_STATE:
		if (m->depth == 0)
			return (false);
		m->rule = m->remembered[--m->depth];
		break;
	case CFA_DEF_CFA_REGISTER:
		m->rule.cfa_register = (int32_t)cfi_leb(p, false);
		break;
	case CFA_DEF_CFA:
		m->rule.cfa_register = (int32_t)cfi_leb(p, false);
		/* FALLTHROUGH */
	case CFA_DEF_CFA_OFFSET:
		m->rule.cfa_offset = (int32_t)cfi_leb(p, false);
		break;
	case CFA_DEF_CFA_SF:
		m->rule.cfa_register = (int32_t)cfi_leb(p, false);
		/* FALLTHROUGH */
	case CFA_DEF_CFA_OFFSET_SF:
		m->rule.cfa_offset = (int32_t)(cfi_leb(p, true) *
		    m->data_factor);
		break;
	case CFA_DEF_CFA_EXPRESSION:
		m->rule.cfa_register = -1;
		cfi_skip_block(p);
		break;
	case CFA_GNU_ARGS_SIZE:
		cfi_leb(p, false);
		break;
	case CFA_NOP:
	case CFA_NEGATE_RA_STATE: /* Every return address is stripped. */
		break;
	default:
		return (false);
	}
	return (true);
}

/* Run the instructions from "p" to "end", as far as the code at "address". */
static bool
cfi_run(struct cfi_machine *m, const uint8_t *p, const uint8_t *end,
    uintptr_t address)
{
	while (p < end && m->location <= address)
		if (!cfi_step(m, &p))
			return (false);
	return (true);
}

/* Step over an entry's length.  Returns its end, or NULL for a 64-bit one. */
static const uint8_t *
cfi_entry(const uint8_t **p)
{
	uintptr_t length = cfi_fixed(p, 4, false);

	return (length == UINT32_MAX ? NULL : *p + length);
}

/* Read a common information entry and run its instructions. */
static bool
cfi_common(struct cfi_machine *m, const uint8_t *p)
{
	const uint8_t *data, *end, *letter;
	uint8_t encoding, version;

	if ((end = cfi_entry(&p)) == NULL)
		return (false);
	p += 4;
	version = *p++;
	letter = p;
	p += strlen((const char *)letter) + 1;
	m->code_factor = cfi_leb(&p, false);
	m->data_factor = cfi_leb(&p, true);
	m->return_register = version == 1 ? *p++ : cfi_leb(&p, false);
	data = p;
	if ((m->augmented = *letter == 'z')) {
		letter++;
		cfi_leb(&data, false);
		cfi_skip_block(&p);
	}
	for (; *letter != '\0'; letter++) {
		if (*letter == 'R') {
			m->encoding = *data++;
		} else if (*letter == 'L') {
			data++;
		} else if (*letter == 'P') {
			encoding = *data++;
			cfi_pointer(&data, encoding);
		} else if (*letter != 'B') {
			return (false); /* This may be a signal's frame. */
		}
	}
	if (!cfi_run(m, p, end, UINTPTR_MAX))
		return (false);
	m->initial = m->rule;
	return (true);
}

/* The last entry in .eh_frame_hdr's table that starts at or below address. */
static const uint8_t *
cfi_search(const uint8_t *header, uintptr_t address)
{
	const uint8_t *p = header + 4, *table;
	size_t high, low = 0, middle;

	if (header[0] != 1 || header[3] != (EH_DATAREL | EH_SDATA4))
		return (NULL);
	cfi_pointer(&p, header[1]);
	high = cfi_pointer(&p, header[2]);
	table = p;
	while (low < high) {
		middle = low + (high - low) / 2;
		p = table + middle * 8;
		if ((uintptr_t)header + cfi_fixed(&p, 4, true) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == 0)
		return (NULL);
	p = table + low * 8 - 4;
	return (header + (intptr_t)cfi_fixed(&p, 4, true));
}

PRIVATE struct frame_rule
cfi_rule(const uint8_t *header, uintptr_t address)
{
	const struct frame_rule none = { .cfa_register = -1 };
	struct cfi_machine m = { .rule = none, .encoding = EH_ABSPTR };
	const uint8_t *common, *end, *p;

	if (header == NULL || (p = cfi_search(header, address)) == NULL ||
	    (end = cfi_entry(&p)) == NULL)
		return (none);
	common = p;
	common -= cfi_fixed(&p, 4, false);
	if (!cfi_common(&m, common))
		return (none);
	m.location = cfi_pointer(&p, m.encoding);
	if (address - m.location >= cfi_pointer(&p, m.encoding & 0x0f))
		return (none);
	if (m.augmented)
		cfi_skip_block(&p);
	if (!cfi_run(&m, p, end, address) || m.rule.return_offset >= 0)
		return (none);
	return (m.rule);
}
