#include "symbols/demangle.h"

#include "base/buffer.h"

#include <setjmp.h>

/* Keeps out libiberty.h, whose xrealloc() and xmemdup() are not those of base/. */
#define LIBIBERTY_H
#include <libiberty/ansidecl.h>
#include <libiberty/demangle.h>

/* Back-references let a short name expand exponentially, and the demangler has no way to stop. */
#define DEMANGLED_MAX (64 * KIB)

struct demangling {
	struct buffer text;
	jmp_buf too_long;
};

static void add_piece(const char *piece, size_t length, void *context)
{
	struct demangling *demangling = context;

	if (demangling->text.size + length > DEMANGLED_MAX)
		longjmp(demangling->too_long, 1);
	buffer_add(&demangling->text, piece, length);
}

static bool expand(struct demangling *demangling, const char *name, int options)
{
	if (setjmp(demangling->too_long))
		return false;
	/* Rust goes first, because its older names are valid C++ names too. */
	if (rust_demangle_callback(name, options, add_piece, demangling))
		return true;
	demangling->text.size = 0;
	return cplus_demangle_v3_callback(name, options, add_piece, demangling);
}

char *demangle(const char *name, bool with_parameters)
{
	if (name[0] != '_' || (name[1] != 'Z' && name[1] != 'R'))
		return NULL;

	struct demangling demangling = {};

	if (expand(&demangling, name, with_parameters ? DMGL_PARAMS | DMGL_ANSI : DMGL_NO_OPTS))
		return buffer_take(&demangling.text);
	buffer_deinit(&demangling.text);
	return NULL;
}
