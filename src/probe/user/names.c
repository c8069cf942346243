#include "probe/user/names.h"

#include "base/text.h"
#include "probe/kernel/function.h"
#include "symbols/demangle.h"

#include <ctype.h>

void user_functions_deinit(user_function_vector *functions)
{
	vector_each(function, functions) {
		free(function->name);
		free(function->full_name);
		vector_deinit(&function->copies);
	}
	vector_deinit(functions);
}

static bool equal_but_for_spaces(const char *a, const char *b)
{
	for (;; a++, b++) {
		a += strspn(a, " ");
		b += strspn(b, " ");
		if (*a != *b || !*a)
			return *a == *b;
	}
}

/* A name less what tells its instances apart: template arguments, ABI tags, unnamed namespaces. */
static char *bare_name(const char *name)
{
	struct buffer bare = {};
	int depth = 0;

	for (const char *at = name; *at; at++) {
		at = text_after(at, "(anonymous namespace)::") ?: at;
		if (!*at || text_after(at, "operator")) {
			buffer_add_text(&bare, at);
			break;
		}
		if (*at == '<' || *at == '[')
			depth++;
		if (!depth)
			buffer_add_char(&bare, *at);
		if (depth && (*at == '>' || *at == ']'))
			depth--;
	}

	char *text = buffer_take(&bare);

	/* Rust writes an instance as "sort::<u8>". */
	if (text_ends_with(text, "::"))
		text[strlen(text) - 2] = '\0';
	return text;
}

/* The parentheses in `operator()` are part of its name. */
static bool has_parameters(const char *pattern)
{
	const char *open = strrchr(pattern, '(');
	const char *call = strstr(pattern, "operator()");

	return open && !(call && open == call + strlen("operator"));
}

/* Parameters have stars and brackets of their own, so a name is first taken literally. */
static bool readable_matches(const char *readable, const char *pattern)
{
	if (equal_but_for_spaces(readable, pattern))
		return true;
	if (has_parameters(pattern) && !text_ends_with(pattern, "*") &&
	    !text_ends_with(pattern, "(*)"))
		return false;
	return text_matches(readable, pattern);
}

/* Demangling is slow, and a mangled name holds each word of the readable one. */
static bool may_match(const char *mangled, const char *pattern)
{
	size_t end = strcspn(pattern, "(<["), start = end;

	while (start && (isalnum((u8)pattern[start - 1]) || pattern[start - 1] == '_'))
		start--;
	return strstr(pattern, "operator") || text_after(pattern, "std::") || start == end ||
	       memmem(mangled, strlen(mangled), pattern + start, end - start);
}

bool function_name_matches(const char *name, const char *pattern)
{
	if (text_is(name, pattern))
		return true;
	if (!text_after(name, "_Z") && !text_after(name, "_R"))
		return text_matches(name, pattern);
	if (!may_match(name, pattern))
		return false;

	AUTO_FREE char *readable = demangle(name, has_parameters(pattern));

	if (!readable)
		return text_matches(name, pattern);

	AUTO_FREE char *bare = bare_name(readable);

	return readable_matches(readable, pattern) || readable_matches(bare, pattern) ||
	       (text_after(pattern, "_Z") && text_matches(name, pattern));
}

/* Neither is ever called: the compiler split them off, or the linker made them. */
static bool is_fragment(const char *name)
{
	return strstr(name, ".cold") || strstr(name, ".part.") || strchr(name, '@');
}

static void add_matches(struct binary *binary, const char *pattern, const char *version,
			user_function_vector *functions)
{
	vector_each(symbol, &elf_file_functions(binary->file)->all) {
		bool is_exact = text_is(symbol->name, pattern);

		if ((version && !text_is(version, symbol->version ?: "")) ||
		    (!is_exact && is_fragment(symbol->name)))
			continue;

		AUTO_FREE char *name =
			xstrndup(symbol->name, name_length_without_clone(symbol->name));

		if (!is_exact && !function_name_matches(name, pattern))
			continue;

		struct user_function *function =
			vector_push(functions, {
						       demangle(name, false) ?: xstrdup(name),
						       demangle(name, true) ?: xstrdup(name),
					       });

		vector_push(&function->copies, {binary, symbol});
	}
}

static int compare_functions(const void *a, const void *b)
{
	const struct user_function *x = a, *y = b;

	return strcmp(x->name, y->name) ?: strcmp(x->full_name, y->full_name) ?:
	       COMPARE(x->copies.items->symbol->address, y->copies.items->symbol->address);
}

static void merge_copy(struct user_function *into, struct copy copy)
{
	vector_each(known, &into->copies)
		if (known->binary == copy.binary && known->symbol->address == copy.symbol->address)
			return;
	vector_push(&into->copies, copy);
}

void user_functions_find(const binary_vector *binaries, const char *pattern,
			 user_function_vector *functions)
{
	SCOPED(user_functions_deinit) user_function_vector found = {};
	const char *at = strchr(pattern, '@');
	AUTO_FREE char *name = xstrndup(pattern, strcspn(pattern, "@"));

	vector_each(binary, binaries)
		add_matches(*binary, name, at ? at + strspn(at, "@") : NULL, &found);
	vector_sort(&found, compare_functions);
	vector_each(function, &found) {
		if (!functions->count ||
		    !text_is(vector_last(functions)->full_name, function->full_name))
			vector_push(functions, {TAKE(function->name), TAKE(function->full_name)});
		merge_copy(vector_last(functions), function->copies.items[0]);
	}
}
