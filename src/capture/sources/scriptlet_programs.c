#include "capture/sources/scriptlet_programs.h"

#include "base/log.h"
#include "codegen/sample_buffer.h"
#include "scriptlet/refusal.h"

#include <bpf/bpf.h>
#include <errno.h>

#define SAMPLER_FREQUENCY 99

/*
 * A program at one site, with all that it reaches by tail calls. Each has program arrays of its
 * own, so that a target records its caller's hit and is of its caller's type.
 */
struct call_chain {
	struct tracer *tracer;
	struct running_scriptlet *scriptlet;
	const struct site *site;
	struct table arrays;   /* descriptors plus 1, by map and role */
	struct error *refusal; /* a target's, already explained */
};

static void chain_deinit(struct call_chain *chain)
{
	table_deinit(&chain->arrays);
	error_free(chain->refusal);
}

static struct error *load_once(struct call_chain *chain, const struct wrapping *wrapping, int *fd)
{
	const struct scriptlet *planned = chain->scriptlet->planned;
	SCOPED(refusal_deinit) struct refusal refusal = {};
	AUTO(error_free)
	struct error *error =
		wrap_load(chain->tracer->runtime, chain->site, wrapping, fd, &refusal);

	if (!error || chain->refusal)
		return TAKE(chain->refusal);
	return refusal_explain(TAKE(error), &refusal, wrapping->expansion.routine,
			       planned->object->btf, planned->selector->spelling);
}

/* In weir's rings, nothing else would stop a program from overrunning or keeping a record. */
static struct error *rehearse(struct call_chain *chain, struct wrapping wrapping)
{
	AUTO_CLOSE int program = -1;

	if (!(wrapping.expansion.routine->operations &
	      (OPERATION_BIT(OPERATION_RING_RESERVE) | OPERATION_BIT(OPERATION_RING_SUBMIT) |
	       OPERATION_BIT(OPERATION_RING_DISCARD))))
		return NULL;
	wrapping.expansion.is_rehearsal = true;
	return load_once(chain, &wrapping, &program);
}

/* What a program is better off with, and only the verifier can say whether it may have. */
enum nicety {
	NICETY_WORD_COPIES = 1 << 0,
	/*
	 * A program for sys_NAME expects the call's arguments in registers where they no longer
	 * are.
	 */
	NICETY_OLD_REGISTERS = 1 << 1,
};

static u32 niceties_for(const struct call_chain *chain, const struct wrapping *wrapping)
{
	u64 operations = wrapping->expansion.routine->operations;
	bool is_old_call = chain->site->is_old_call && wrapping->role == WRAP_ATTACHED &&
			   !(operations & OPERATION_BIT(OPERATION_TAIL_CALL));

	return (operations & OPERATION_BIT(WEIR_STUB_EMIT) ? NICETY_WORD_COPIES : 0) |
	       (is_old_call ? NICETY_OLD_REGISTERS : 0);
}

/* Loads the program at INDEX as WRAPPING says, with the best set of niceties that is accepted. */
static struct error *load(struct call_chain *chain, struct wrapping *wrapping, u32 index, int *fd)
{
	wrapping->expansion.routine = &chain->scriptlet->linked.linker.routines.items[index];
	wrapping->is_classic = chain->scriptlet->planned->programs[index].is_classic;
	for (u32 all = niceties_for(chain, wrapping), tried = all;; tried = (tried - 1) & all) {
		wrapping->expansion.is_cautious = !(tried & NICETY_WORD_COPIES);
		wrapping->imitates_registers = tried & NICETY_OLD_REGISTERS;

		struct error *refusal =
			rehearse(chain, *wrapping) ?: load_once(chain, wrapping, fd);

		if (!refusal || !tried)
			return refusal;
		error_free(refusal);
		/* Its targets may have been left half loaded. */
		table_deinit(&chain->arrays);
	}
}

static struct error *fill_array(struct call_chain *chain, struct wrapping *model,
				const struct object_map *map, int array)
{
	vector_each(target, &map->targets) {
		AUTO_CLOSE int program = -1;
		struct error *error = load(chain, model, target->program, &program);

		if (error) {
			chain->refusal = error_first(chain->refusal, error);
			return error_new("a tail call's target cannot be loaded");
		}
		if (bpf_map_update_elem(array, &target->key, &program, BPF_ANY))
			return error_errno(errno, "cannot fill the map %s", map->symbol->name);
	}
	return NULL;
}

static struct error *program_array(const struct wrapping *caller, u32 index, enum wrap_role role,
				   int *fd)
{
	struct call_chain *chain = caller->chain;
	const struct object_map *map = &chain->scriptlet->planned->object->maps.items[index];
	u64 key = (u64)index << 32 | role;
	struct wrapping model = *caller;

	*fd = (int)(intptr_t)table_get(&chain->arrays, key) - 1;
	if (*fd >= 0)
		return NULL;
	TRY(tracer_add_program_array(chain->tracer, map->symbol->name, map->max_entries, fd));
	table_put(&chain->arrays, key, (void *)(intptr_t)(*fd + 1));
	model.role = role;
	return fill_array(chain, &model, map, *fd);
}

static bool has_sample_buffer(const struct running_scriptlet *scriptlet, u32 index)
{
	u64 operations = scriptlet->linked.linker.routines.items[index].operations;

	if (operations & OPERATION_BIT(OPERATION_TAIL_CALL))
		operations = scriptlet->planned->object->operations;
	return operations & OPERATION_BIT(WEIR_STUB_OUTPUT_SAMPLE);
}

/* Without a probe, the program is only loaded. */
static struct error *load_at(struct tracer *tracer, struct running_scriptlet *scriptlet, u32 index,
			     const struct probe *probe, struct attachment *attachment)
{
	SCOPED(chain_deinit) struct call_chain chain = {tracer, scriptlet, attachment->site};
	struct wrapping wrapping = {
		.expansion = {.wiring = &scriptlet->wiring,
			      .probe = probe,
			      .hits = attachment->writer},
		.role = probe ? WRAP_ATTACHED : WRAP_BARE,
		.terms = attachment->terms,
		.filter = scriptlet->planned->selector->filter,
		.has_sample_buffer = has_sample_buffer(scriptlet, index),
		.program_array = program_array,
		.chain = &chain,
	};

	TRY(load(&chain, &wrapping, index, &attachment->program));
	if (attachment->site->is_old_call && !wrapping.imitates_registers)
		log_warning(
			"%s() gets the registers of %s, which hold only a pointer to the call's; "
			"a ksyscall/ section gives its arguments",
			wrapping.expansion.routine->name, attachment->site->target);
	return NULL;
}

static struct error *only_load(struct tracer *tracer, struct running_scriptlet *scriptlet,
			       u32 index)
{
	bool is_function = scriptlet->planned->programs[index].is_classic;
	struct attachment attachment = {
		.site = &(struct site){.hook = is_function ? HOOK_KPROBE : HOOK_TRACEPOINT},
	};

	TRY(load_at(tracer, scriptlet, index, NULL, &attachment));
	close(attachment.program);
	return NULL;
}

static void set_rate(struct stream *stream, const struct sampler *sampler,
		     const struct terms *terms)
{
	stream->type = sampler->type;
	stream->config = sampler->config;
	stream->frequency = terms->period ? 0 : terms->frequency ?: SAMPLER_FREQUENCY;
}

static struct error *attach_to(struct tracer *tracer, struct running_scriptlet *scriptlet,
			       u32 index, const struct probe *probe)
{
	const struct scriptlet *planned = scriptlet->planned;
	struct attachment attachment = {
		.terms = &planned->selector->terms,
		.sampler = probe->sampler,
		.file = planned->selector->spelling,
		.function = scriptlet->linked.linker.routines.items[index].name};
	AUTO(format_free)
	struct format *with_data = probe->format && has_sample_buffer(scriptlet, index)
					   ? sample_buffer_format(probe->format)
					   : NULL;

	TRY(tracer_add_stream(tracer, scriptlet->hit_rings,
			      planned->programs[index].hit_name ?: probe->name,
			      with_data ?: probe->format, attachment.terms, &attachment.writer));
	if (probe->sampler)
		set_rate(tracer->recording->streams.items[attachment.writer->stream->index],
			 probe->sampler, attachment.terms);
	vector_each(site, &probe->sites) {
		attachment.site = site;
		TRY(load_at(tracer, scriptlet, index, probe, &attachment));
		tracer_attach(tracer, &attachment);
	}
	return NULL;
}

static struct error *load_all(struct tracer *tracer, struct running_scriptlet *scriptlet,
			      bool by_shortcuts)
{
	const struct scriptlet_object *object = scriptlet->planned->object;

	for (u32 index = 0; index < object->programs.count; index++) {
		const struct planned_program *program = &scriptlet->planned->programs[index];

		if (program->is_load_only && !object->programs.items[index].is_tail_target)
			TRY(only_load(tracer, scriptlet, index));
		vector_each(probe, &program->probes) {
			const probe_vector *shortcuts = &(*probe)->shortcuts;

			TRY(attach_to(tracer, scriptlet, index,
				      by_shortcuts && shortcuts->count ? shortcuts->items[0]
								       : *probe));
		}
	}
	return NULL;
}

static bool has_shortcuts(const struct scriptlet *planned)
{
	for (size_t index = 0; index < planned->object->programs.count; index++)
		vector_each(probe, &planned->programs[index].probes)
			if ((*probe)->shortcuts.count)
				return true;
	return false;
}

/*
 * The verifier refuses an imitated context wherever it would differ from the real one: as a
 * helper's argument, beyond its end, or where the stack has no room for it. So trying is the test.
 * All of a scriptlet's programs go the same way, as only then do those of one call run in their
 * order.
 */
struct error *scriptlet_load_programs(struct tracer *tracer, struct running_scriptlet *scriptlet)
{
	const struct scriptlet *planned = scriptlet->planned;
	size_t earlier = tracer->attachments.count;

	if (!has_shortcuts(planned))
		return load_all(tracer, scriptlet, false);
	if (!scriptlet_uses(planned, OPERATION_TAIL_CALL)) {
		AUTO(error_free)
		struct error *refusal = load_all(tracer, scriptlet, true);

		if (!refusal)
			return NULL;
	}
	log_detail("%s needs the system calls' own tracepoints, which are slower than the raw ones",
		   planned->selector->spelling);
	while (tracer->attachments.count > earlier)
		close(tracer->attachments.items[--tracer->attachments.count].program);
	return load_all(tracer, scriptlet, false);
}
