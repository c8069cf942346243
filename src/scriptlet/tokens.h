/* Preprocessed C, cut just finely enough to tell what its names are used as. */
#pragma once

#include "base/types.h"

/* A word, a number, a literal, "->", a whole line that starts with '#', or one other character. */
struct c_token {
	const char *text;
	size_t length; /* 0 at the end */
};

/* Takes the next token from the string at *AT. */
struct c_token token_next(const char **at);

bool token_is(struct c_token token, const char *text);
/* Whether it is one of CHOICES, which are separated by spaces. */
bool token_among(struct c_token token, const char *choices);
bool token_is_word(struct c_token token);
/* Whether the next word is a tag. */
bool token_introduces_tag(struct c_token token);
