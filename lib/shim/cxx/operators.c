/* SPDX-License-Identifier: BSD-2-Clause */

/*
 * C++'s operators new and delete, in all twenty forms.  Each has the fast path
 * of malloc or free inside it.  If the program replaces any of them, or malloc,
 * the rest act as the standard's defaults, which call one another.
 */

#include "../config.h"

#include "../../libc/stdlib/ebb/call/fast.h"
#include "lookup.h"

/* The public function that a form is reported as. */
static ALWAYS_INLINE const struct function *
form_function(unsigned form)
{
	static const struct function functions[2][2] = {
		{ { FUNCTION_OBJECT, "operator new" },
		    { FUNCTION_OBJECT | FUNCTION_ARRAY, "operator new[]" } },
		{ { FUNCTION_OBJECT, "operator delete" },
		    { FUNCTION_OBJECT | FUNCTION_ARRAY, "operator delete[]" } },
	};

	return (&functions[(form & FORM_DELETE) != 0]
			  [(form & FORM_ARRAY) != 0]);
}

/*
 * Call "function", which is another definition of a form.  "subject" is the
 * size for new and the pointer for delete.  "size" and "align" are passed on
 * only if the form takes them.
 */
static void *
form_call(void *function, unsigned form, uintptr_t subject, size_t size,
    size_t align)
{
	static const char nothrow;
	uintptr_t arguments[3] = { 0 }, *next = arguments;

	if ((form & FORM_SIZED) != 0)
		*next++ = size;
	if ((form & FORM_ALIGNED) != 0)
		*next++ = align;
	*next = (uintptr_t)&nothrow;
	return (((void *(*)(uintptr_t, uintptr_t, uintptr_t))function)(subject,
	    arguments[0], arguments[1]));
}

/*
 * Return the replacement that the standard's default for *form would reach, and
 * change *form to that replacement's.  Returns NULL if it would reach none.
 */
static void *
form_replacement(unsigned *form)
{
	/* A replacement that hides ours has called us for the default. */
	void *found = (operators.in_front >> *form & 1) != 0 ?
	    NULL :
	    operators.replacement[*form];

	if (found == NULL && (*form & (FORM_NOTHROW | FORM_SIZED)) != 0)
		found = operators.replacement[ *form &= ~(FORM_NOTHROW |
						   FORM_SIZED)];
	if (found == NULL && (*form & FORM_ARRAY) != 0)
		found = operators.replacement[ *form &= ~FORM_ARRAY];
	return (found);
}

/* Make one attempt to allocate, with the program's malloc if it has one. */
static void *
new_try(struct call call, size_t size, size_t align)
{
	size = max_size(size, 1);
	if (!is_power_of_two(align))
		return (NULL);
	if (operators.direct)
		return (call_allocate(call, size, align, false));
	if (align <= MIN_ALIGN)
		return ((operators.malloc != NULL ? operators.malloc :
						    malloc)(size));
	return ((operators.aligned_alloc != NULL ?
		operators.aligned_alloc :
		aligned_alloc)(align, max_size(round_up(size, align), size)));
}

/* Any form of new, as the standard defines it.  "caller" is for stacks. */
static NOINLINE void *
new_general(size_t size, size_t align, unsigned form, void *caller)
{
	struct call call = { form_function(form), caller };
	struct text name;
	new_handler *handler;
	void *catcher, *p, *replacement;
	unsigned its_form = form;

	operators_start();
	replacement = form_replacement(&its_form);
	if (replacement != NULL && ((form ^ its_form) & FORM_NOTHROW) == 0)
		return (form_call(replacement, its_form, size, 0, align));
	if (replacement == NULL && (p = new_try(call, size, align)) != NULL)
		return (p);
	if ((form & FORM_NOTHROW) != 0) {
		if (replacement == NULL && cxx_new_handler() == NULL)
			return (NULL);
		/*
		 * C cannot catch an exception.  The C++ library's nothrow form
		 * can, and it calls our form that throws.
		 */
		if ((catcher = cxx_find(form_symbol(&name, form), true)) !=
		    NULL)
			return (form_call(catcher, form, size, 0, align));
		return (replacement == NULL ?
			NULL :
			form_call(replacement, its_form, size, 0, align));
	}
	while ((handler = cxx_new_handler()) != NULL) {
		handler();
		if ((p = new_try(call, size, align)) != NULL)
			return (p);
	}
	cxx_throw_bad_alloc();
	current_call = call;
	report_fault("out of memory", NULL, 0, true);
	return (NULL);
}

/* Any form of delete.  "size" and "align" count only if the form has them. */
static NOINLINE void
delete_general(void *p, size_t size, size_t align, unsigned form, void *caller)
{
	void *replacement;

	operators_start();
	if (operators.direct)
		call_free((struct call){ form_function(form), caller }, p,
		    (form & FORM_SIZED) != 0 ? size : SIZE_UNKNOWN);
	else if ((replacement = form_replacement(&form)) != NULL)
		(void)form_call(replacement, form, (uintptr_t)p, size, align);
	else
		(operators.free != NULL ? operators.free : free)(p);
}

static ALWAYS_INLINE void *
new_fast(unsigned form, size_t size, size_t align)
{
	void *p;

	if (LIKELY(operators.direct && is_power_of_two(align)) &&
	    LIKELY((p = allocate_aligned(form_function(form), size, align)) !=
		NULL))
		return (p);
	return (new_general(size, align, form, __builtin_return_address(0)));
}

static ALWAYS_INLINE void
delete_fast(unsigned form, void *p, size_t size, size_t align)
{
	if (UNLIKELY(!operators.direct))
		delete_general(p, size, align, form,
		    __builtin_return_address(0));
	else if ((form & FORM_SIZED) != 0)
		release_sized(form_function(form), p, size);
	else
		release(form_function(form), p);
}

/* The nothrow_t, always the last parameter, is left out. */
/* clang-format off */
#define NEW(name, symbol, form, align, ...)				\
	void *name(__VA_ARGS__) __asm__(symbol);			\
	void *name(__VA_ARGS__)						\
	{								\
		return (new_fast(form, size, align));			\
	}

#define DELETE(name, symbol, form, size, align, ...)			\
	void name(__VA_ARGS__) __asm__(symbol);				\
	void name(__VA_ARGS__)						\
	{								\
		delete_fast(FORM_DELETE | (form), p, size, align);	\
	}

#define OPERATORS(name, new, delete, form)				\
	NEW(new_##name, new WITH_SIZE, form, 1, size_t size)		\
	NEW(new_##name##_nothrow, new WITH_SIZE WITH_NOTHROW,		\
	    (form) | FORM_NOTHROW, 1, size_t size)			\
	NEW(new_##name##_aligned, new WITH_SIZE WITH_ALIGNMENT,		\
	    (form) | FORM_ALIGNED, align, size_t size, size_t align)	\
	NEW(new_##name##_aligned_nothrow,				\
	    new WITH_SIZE WITH_ALIGNMENT WITH_NOTHROW,			\
	    (form) | FORM_ALIGNED | FORM_NOTHROW, align,		\
	    size_t size, size_t align)					\
	DELETE(delete_##name, delete, form, 0, 0, void *p)		\
	DELETE(delete_##name##_nothrow, delete WITH_NOTHROW,		\
	    (form) | FORM_NOTHROW, 0, 0, void *p)			\
	DELETE(delete_##name##_sized, delete WITH_SIZE,			\
	    (form) | FORM_SIZED, size, 0, void *p, size_t size)		\
	DELETE(delete_##name##_aligned, delete WITH_ALIGNMENT,		\
	    (form) | FORM_ALIGNED, 0, align, void *p, size_t align)	\
	DELETE(delete_##name##_aligned_nothrow,				\
	    delete WITH_ALIGNMENT WITH_NOTHROW,				\
	    (form) | FORM_ALIGNED | FORM_NOTHROW, 0, align,		\
	    void *p, size_t align)					\
	DELETE(delete_##name##_sized_aligned,				\
	    delete WITH_SIZE WITH_ALIGNMENT,				\
	    (form) | FORM_SIZED | FORM_ALIGNED, size, align,		\
	    void *p, size_t size, size_t align)

OPERATORS(object, "_Znw", "_ZdlPv", 0)
OPERATORS(array, "_Zna", "_ZdaPv", FORM_ARRAY)
/* clang-format on */
