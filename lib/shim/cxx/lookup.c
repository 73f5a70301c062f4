/* SPDX-License-Identifier: BSD-2-Clause */

/* Finding the program's own new and delete, and the C++ library. */

#include "../config.h"

#include "../symbols.h"
#include "lookup.h"

#define GET_NEW_HANDLER "_ZSt15get_new_handlerv"

/* Only delete can be sized, and then it has no nothrow form. */
static bool
form_exists(unsigned form)
{
	return ((form & FORM_SIZED) == 0 ||
	    (form & (FORM_DELETE | FORM_NOTHROW)) == FORM_DELETE);
}

PRIVATE const char *
form_symbol(struct text *name, unsigned form)
{
	if ((form & FORM_DELETE) != 0)
		text_start(name,
		    (form & FORM_ARRAY) != 0 ? "_ZdaPv" : "_ZdlPv");
	else
		text_start(name, (form & FORM_ARRAY) != 0 ? "_Zna" : "_Znw");
	if ((form & (FORM_DELETE | FORM_SIZED)) != FORM_DELETE)
		text_add(name, WITH_SIZE);
	text_add(name, (form & FORM_ALIGNED) != 0 ? WITH_ALIGNMENT : "");
	text_add(name, (form & FORM_NOTHROW) != 0 ? WITH_NOTHROW : "");
	return (name->bytes);
}

static struct symbols
symbols_in(const struct dl_phdr_info *object)
{
	struct symbols symbols = { (uintptr_t)object->dlpi_addr, NULL };
	size_t i;

	for (i = 0; i < object->dlpi_phnum; i++)
		if (object->dlpi_phdr[i].p_type == PT_DYNAMIC)
			symbols.dynamic = (const void *)(symbols.bias +
			    object->dlpi_phdr[i].p_vaddr);
	return (symbols);
}

static bool
is_cxx_library(struct symbols object)
{
	return (symbol_find(object, GET_NEW_HANDLER) != NULL ||
	    symbol_find(object, "_ZSt17__throw_bad_allocv") != NULL);
}

/*
 * Every process asks this of every object, so we look for only four forms.  The
 * others are never replaced without one of these.
 */
static bool
defines_operators(struct symbols object)
{
	return (symbol_find(object, "_Znw" WITH_SIZE) != NULL ||
	    symbol_find(object, "_Zna" WITH_SIZE) != NULL ||
	    symbol_find(object, "_ZdlPv") != NULL ||
	    symbol_find(object, "_Znw" WITH_SIZE WITH_ALIGNMENT) != NULL);
}

/*
 * Called by dl_iterate_phdr(3) for each object, in the order of the search for
 * symbols.  "past_us" points to a flag that is set once the shim has gone by.
 * A replacement is whatever the run-time linker would have chosen without us,
 * unless that is the C++ library's default or belongs to another malloc.
 */
static int
note_replacements(struct dl_phdr_info *info, size_t size UNUSED, void *past_us)
{
	struct symbols object = symbols_in(info);
	struct text name;
	void *address;
	unsigned form;
	bool in_front = !*(bool *)past_us;

	if (object.dynamic == own_dynamic) {
		*(bool *)past_us = true;
		return (0);
	}
	if (in_front) {
		if (operators.malloc == NULL)
			operators.malloc = symbol_address(object, "malloc");
		if (operators.aligned_alloc == NULL)
			operators.aligned_alloc = symbol_address(object,
			    "aligned_alloc");
		if (operators.free == NULL)
			operators.free = symbol_address(object, "free");
	}
	if (!defines_operators(object))
		return (0);
	if (!in_front && is_cxx_library(object))
		return (1);
	if (!in_front && symbol_find(object, "malloc") != NULL)
		return (0);
	for (form = 0; form < FORM_COUNT; form++)
		if (form_exists(form) && operators.replacement[form] == NULL &&
		    (address = symbol_address(object,
			 form_symbol(&name, form))) != NULL) {
			operators.replacement[form] = address;
			operators.in_front |= (uint32_t)in_front << form;
		}
	return (0);
}

__attribute__((__constructor__(102))) PRIVATE COLD void
operators_start(void)
{
	unsigned form;
	bool direct, past_us = false;

	if (operators.known)
		return;
	(void)dl_iterate_phdr(note_replacements, &past_us);
	direct = operators.malloc == NULL && operators.free == NULL;
	for (form = 0; form < FORM_COUNT; form++)
		direct = direct && operators.replacement[form] == NULL;
	operators.direct = direct;
	operators.known = true;
}

struct cxx_search {
	const char *name;
	bool is_operator; /* which other allocators define too */
	void *address;
};

static int
search_object(struct dl_phdr_info *info, size_t size UNUSED, void *arg)
{
	struct symbols object = symbols_in(info);
	struct cxx_search *search = arg;

	if (!search->is_operator || is_cxx_library(object))
		search->address = symbol_address(object, search->name);
	return (search->address != NULL);
}

PRIVATE void *
cxx_find(const char *name, bool is_operator)
{
	struct cxx_search search = { name, is_operator, NULL };

	(void)dl_iterate_phdr(search_object, &search);
	return (search.address);
}

/*
 * The address of a name in the C++ library, or NULL.  If the library is linked
 * into the program, our weak reference makes the program export the name.
 */
#define CXX_SYMBOL(variable, name)                          \
	__extension__({                                     \
		extern char(variable)[] __asm__(name) WEAK; \
		(variable) != NULL ? (void *)(variable) :   \
				     cxx_find(name, false); \
	})

PRIVATE new_handler *
cxx_new_handler(void)
{
	new_handler *(*get)(void) = CXX_SYMBOL(cxx_get_handler,
	    GET_NEW_HANDLER);

	return (get != NULL ? get() : NULL);
}

PRIVATE void
cxx_throw_bad_alloc(void)
{
	void **(*make)(size_t) = CXX_SYMBOL(cxx_make,
	    "__cxa_allocate_exception");
	void (*raise)(void *, void *, void *) = CXX_SYMBOL(cxx_raise,
	    "__cxa_throw");
	void *type = CXX_SYMBOL(cxx_type, "_ZTISt9bad_alloc");
	void **methods = CXX_SYMBOL(cxx_methods, "_ZTVSt9bad_alloc");
	void **exception;

	if (make == NULL || raise == NULL || type == NULL || methods == NULL)
		return;
	exception = make(sizeof(*exception));
	/* The table of methods starts after an offset and the type. */
	*exception = methods + 2;
	raise(exception, type, NULL);
}
