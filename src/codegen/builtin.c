#include "codegen/builtin.h"

#include "abi/stubs.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "codegen/wrap.h"
#include "kernel/btf_excerpt.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/mman.h>

extern const struct embedded_file builtin_objects[];

static struct error *link_object(struct linker *linker, struct kernel *kernel,
				 const struct embedded_file *object, const void *config,
				 size_t size)
{
	AUTO_CLOSE int types = memfd_create("weir-types", MFD_CLOEXEC);
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", types);
	struct btf *btf = NULL;

	if (types < 0)
		return error_errno(errno, "cannot make room for the kernel's types");
	TRY(kernel_btf(kernel, &btf));
	linker_claim(linker, BUILTIN_SECTION);
	TRY(linker_open(linker, object->name,
			(struct bytes){(const u8 *)object->data, object->size}, path));
	TRY(btf_excerpt_write(btf, bpf_object__btf(linker->libbpf), types));
	if (size && bpf_map__set_initial_value(
			    bpf_object__find_map_by_name(linker->libbpf, BUILTIN_CONFIG_SECTION),
			    config, size))
		return error_new("its constants have another size");
	TRY(linker_link(linker));
	vector_each(routine, &linker->routines)
		routine_find_calls(routine);
	return NULL;
}

struct error *builtin_new(struct kernel *kernel, const char *name, const void *config, size_t size,
			  struct builtin **result)
{
	const struct embedded_file *object = builtin_objects;

	while (!text_is(object->name, name))
		object++;
	*result = NEW(struct builtin);
	return error_prefix(link_object(&(*result)->linker, kernel, object, config, size),
			    "weir's program for %s", name);
}

void builtin_free(struct builtin *builtin)
{
	if (builtin)
		linker_deinit(&builtin->linker);
	free(builtin);
}

int builtin_map(const struct builtin *builtin, const char *name)
{
	return bpf_object__find_map_fd_by_name(builtin->linker.libbpf, name);
}

const struct routine *builtin_routine(const struct builtin *builtin, const char *function)
{
	const struct routine *routine = builtin->linker.routines.items;

	while (!text_is(routine->name, function))
		routine++;
	return routine;
}

struct error *builtin_load(const struct builtin *builtin, const char *function,
			   struct runtime *runtime, const struct site *site,
			   const struct bindings *bindings, int *fd)
{
	struct wrapping wrapping = {
		{builtin_routine(builtin, function), .bindings = bindings},
		WRAP_BARE,
	};
	SCOPED(refusal_deinit) struct refusal refusal = {};
	struct error *error = wrap_load(runtime, site, &wrapping, fd, &refusal);

	if (refusal.log)
		log_detail("the verifier's log for %s:\n%s", function, refusal.log);
	return error;
}
