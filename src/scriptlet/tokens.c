#include "scriptlet/tokens.h"

#include <ctype.h>
#include <string.h>

static bool continues_word(char character)
{
	return isalnum((u8)character) || character == '_' || character == '$' || character & 0x80;
}

static const char *token_end(const char *at)
{
	char first = *at++;

	if (first == '#')
		return at + strcspn(at, "\n");
	if (first == '-' && *at == '>')
		return at + 1;
	if (first == '"' || first == '\'') {
		while (*at && *at != first && *at != '\n')
			at += *at == '\\' && at[1] ? 2 : 1;
		return at + (*at == first);
	}
	while (continues_word(first) && continues_word(*at))
		at++;
	return at;
}

struct c_token token_next(const char **at)
{
	const char *start = *at + strspn(*at, " \t\n\r\f\v");

	*at = *start ? token_end(start) : start;
	return (struct c_token){start, *at - start};
}

bool token_is(struct c_token token, const char *text)
{
	return token.length == strlen(text) && !strncmp(token.text, text, token.length);
}

bool token_among(struct c_token token, const char *choices)
{
	while (*choices) {
		size_t length = strcspn(choices, " ");

		if (length == token.length && !strncmp(token.text, choices, length))
			return true;
		choices += length + (choices[length] == ' ');
	}
	return false;
}

bool token_is_word(struct c_token token)
{
	return token.length && continues_word(*token.text) && !isdigit((u8)*token.text);
}

bool token_introduces_tag(struct c_token token)
{
	return token_among(token, "struct union enum");
}
