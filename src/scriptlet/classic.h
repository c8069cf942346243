/* The two small languages of the classic dialect: section names, and map: terms. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

#define CLASSIC_ARGUMENTS_MAX 3

/*
 * `[!] (KEY=VALUE;)* (SYSTEM:EVENT | NAME=FUNCTION ARGUMENT*)`. Strings that are absent are NULL.
 */
struct classic_section {
	bool is_load_only;
	char *file;   /* exec= */
	char *module; /* module= */
	char *tracepoint;
	char *name; /* with its group, if it has one: "group:name" */
	char *function;
	string_vector arguments;
};

/* Whether a section's name is of this dialect rather than libbpf's. */
bool classic_section_is(const char *text);
/* SECTION starts zeroed, and is to be released in any case. */
struct error *classic_section_parse(const char *text, struct classic_section *section);
void classic_section_deinit(struct classic_section *section);

struct key_range {
	u32 first, last;
};

/* `MAP.event[KEYS]=EVENT` or `MAP.value[KEYS]=NUMBER`, where the keys are as in `0,3...5`. */
struct map_term {
	char *map;
	bool is_event;
	VECTOR(struct key_range) keys; /* empty for all */
	char *value;
};

/* TEXT is what follows "map:". TERM starts zeroed, and is to be released in any case. */
struct error *map_term_parse(const char *text, struct map_term *term);
void map_term_deinit(struct map_term *term);
