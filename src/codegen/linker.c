#include "codegen/linker.h"

#include "base/text.h"
#include "codegen/libbpf_log.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>

/* Appends COUNT records of SIZE bytes, which a newer compiler may have made larger than ours. */
#define take_records(vector, records, count, size)                                         \
	for (u32 index_ = 0; index_ < (count); index_++)                                   \
	memcpy(vector_push(vector, {}), (const char *)(records) + (size_t)index_ * (size), \
	       sizeof(*(vector)->items))

static int take_code(struct bpf_program *program, struct bpf_prog_load_opts *options, long cookie)
{
	struct bpf_insn nothing[] = {{BPF_ALU64 | BPF_MOV | BPF_K}, {BPF_JMP | BPF_EXIT}};
	struct linker *linker = (struct linker *)cookie;
	struct routine *routine = linker->routines.items;

	for (struct bpf_program *other = NULL;
	     (other = bpf_object__next_program(linker->libbpf, other)) != program;)
		routine++;
	take_records(&routine->code, bpf_program__insns(program), bpf_program__insn_cnt(program),
		     sizeof(struct bpf_insn));
	take_records(&routine->functions, options->func_info, options->func_info_cnt,
		     options->func_info_rec_size);
	take_records(&routine->lines, options->line_info, options->line_info_cnt,
		     options->line_info_rec_size);
	routine->btf_fd = (int)options->prog_btf_fd;
	options->func_info = options->line_info = NULL;
	options->func_info_cnt = options->line_info_cnt = options->prog_btf_fd = 0;
	return bpf_program__set_insns(program, nothing, ARRAY_SIZE(nothing));
}

void linker_claim(struct linker *linker, const char *section)
{
	LIBBPF_OPTS(libbpf_prog_handler_opts, handling, .cookie = (long)linker,
		    .prog_prepare_load_fn = take_code);

	/* libbpf 1.1 goes on using its list of handlers after freeing it, so one always stays. */
	if (!linker->handlers.count)
		libbpf_register_prog_handler(WEIR_SECTION, BPF_PROG_TYPE_UNSPEC, 0, NULL);
	vector_push(&linker->handlers,
		    libbpf_register_prog_handler(section, BPF_PROG_TYPE_TRACEPOINT, 0, &handling));
}

/* libbpf's handlers are global, so these last only as long as one object is being linked. */
static void release_handlers(struct linker *linker)
{
	vector_each(handler, &linker->handlers)
		libbpf_unregister_prog_handler(*handler);
	vector_deinit(&linker->handlers);
}

struct error *linker_open(struct linker *linker, const char *name, struct bytes object,
			  const char *types)
{
	LIBBPF_OPTS(bpf_object_open_opts, options, .object_name = name, .btf_custom_path = types);
	struct bpf_program *program;

	libbpf_log_begin();
	linker->libbpf = bpf_object__open_mem(object.data, object.size, &options);
	if (!linker->libbpf)
		return libbpf_log_error(errno, "libbpf cannot read it");
	bpf_object__for_each_program(program, linker->libbpf) {
		const char *section = bpf_program__section_name(program);
		AUTO_FREE char *kind = xstrndup(section, strcspn(section, "/"));

		vector_push(&linker->routines,
			    {.name = bpf_program__name(program),
			     .formats_map = -1,
			     .flags = text_ends_with(kind, ".s") ? BPF_F_SLEEPABLE : 0});
	}
	return NULL;
}

struct error *linker_link(struct linker *linker)
{
	int fault = bpf_object__load(linker->libbpf);

	release_handlers(linker);
	return fault ? libbpf_log_error(fault, "libbpf cannot load it") : NULL;
}

void linker_deinit(struct linker *linker)
{
	release_handlers(linker);
	vector_each(routine, &linker->routines) {
		vector_deinit(&routine->code);
		calls_deinit(&routine->calls);
		vector_deinit(&routine->functions);
		vector_deinit(&routine->lines);
		cleanup_descriptor(&routine->formats_map);
	}
	vector_deinit(&linker->routines);
	bpf_object__close(linker->libbpf);
}

void routine_find_calls(struct routine *routine)
{
	calls_find(routine->code.items, routine->code.count, &routine->calls);
	vector_each(call, &routine->calls)
		routine->operations |= OPERATION_BIT(call->operation);
}
