/* One of weir's own objects, which the build compiles from src/bpf/ and embeds. */
#pragma once

#include "codegen/bindings.h"
#include "codegen/linker.h"

struct builtin {
	struct linker linker;
};

/*
 * Creates its maps, with the SIZE bytes of CONFIG as its constants. *RESULT must always be freed.
 */
struct error *builtin_new(struct kernel *kernel, const char *name, const void *config, size_t size,
			  struct builtin **result);
void builtin_free(struct builtin *builtin);
DEFINE_AUTO(struct builtin *, builtin_free)

/* The descriptor of one of its maps, which it owns. */
int builtin_map(const struct builtin *builtin, const char *name);
const struct routine *builtin_routine(const struct builtin *builtin, const char *function);

/* Loads one of its programs for SITE. It may be loaded any number of times. */
struct error *builtin_load(const struct builtin *builtin, const char *function,
			   struct runtime *runtime, const struct site *site,
			   const struct bindings *bindings, int *fd);
