#include "scriptlet/names.h"

#include "base/intern.h"

struct scan {
	struct c_token before_last, last, next;
	int braces, parentheses;
	int enum_braces; /* the depth inside the enum that is being defined, or 0 */
	bool in_enum_head;
	/* Of the current declaration at file scope. */
	bool in_typedef, in_initializer;
};

u32 names_roles(const struct names *names, struct c_token name)
{
	return (uintptr_t)table_get(&names->roles, hash_bytes(name.text, name.length));
}

/* Whether the current word is what a declaration at file scope declares. */
static bool is_declarator(const struct scan *scan)
{
	if (scan->braces || scan->parentheses || scan->in_initializer)
		return false;
	if (!token_among(scan->next, "; , [ = ( __attribute__"))
		return false;
	return token_is_word(scan->last)
		       ? !token_among(scan->last, "static extern typedef const volatile inline")
		       : token_among(scan->last, "* }");
}

/* As in `(*name)`, or in a newer libbpf's `(*const name)`. */
static bool is_function_pointer(const struct scan *scan)
{
	if (scan->braces || scan->parentheses != 1 || !token_is(scan->next, ")"))
		return false;
	return (token_is(scan->before_last, "(") && token_is(scan->last, "*")) ||
	       (token_is(scan->before_last, "*") && token_is(scan->last, "const"));
}

static bool is_enumerator(const struct scan *scan)
{
	return scan->braces && scan->braces == scan->enum_braces && token_among(scan->last, "{ ,");
}

/* The roles of the current word, which has had the roles KNOWN so far. */
static u32 roles_here(const struct scan *scan, u32 known)
{
	if (token_introduces_tag(scan->last))
		return token_is(scan->next, "{") ? NAME_TAG_DEFINED : NAME_TAG_USED;
	if (token_among(scan->last, ". ->"))
		return NAME_MEMBER_USED;
	if (is_function_pointer(scan))
		return NAME_DEFINED | (known & NAME_HELPER ? NAME_HELPER_AGAIN : NAME_HELPER);
	/* A typedef that comes after a use can only repeat the kernel's, which C allows. */
	if (is_declarator(scan))
		return scan->in_typedef && known & NAME_USED ? 0 : NAME_DEFINED;
	return is_enumerator(scan) ? NAME_DEFINED : NAME_USED;
}

static void follow_structure(struct scan *scan, struct c_token token)
{
	bool at_file_scope = !scan->braces && !scan->parentheses;

	scan->braces += token_is(token, "{") - token_is(token, "}");
	scan->parentheses += token_is(token, "(") - token_is(token, ")");
	if (token_is(token, "{") && scan->in_enum_head)
		scan->enum_braces = scan->braces;
	if (token_is(token, "}"))
		scan->enum_braces = 0;
	scan->in_enum_head =
		token_is(token, "enum") || (token_is(scan->last, "enum") && token_is_word(token));
	if (!at_file_scope)
		return;
	scan->in_typedef |= token_is(token, "typedef");
	scan->in_initializer |= token_is(token, "=");
	if (token_is(token, ";"))
		scan->in_typedef = scan->in_initializer = false;
}

static struct c_token next_code(const char **at)
{
	struct c_token token;

	do
		token = token_next(at);
	while (*token.text == '#');
	return token;
}

void names_scan(struct names *names, const char *preprocessed)
{
	struct scan scan = {.next = next_code(&preprocessed)};

	while (scan.next.length) {
		struct c_token token = scan.next;

		scan.next = next_code(&preprocessed);
		if (token_is_word(token)) {
			u32 known = names_roles(names, token);

			table_put(&names->roles, hash_bytes(token.text, token.length),
				  (void *)(uintptr_t)(known | roles_here(&scan, known)));
		}
		follow_structure(&scan, token);
		scan.before_last = scan.last;
		scan.last = token;
	}
}

void names_deinit(struct names *names)
{
	table_deinit(&names->roles);
}
