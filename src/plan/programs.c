#include "plan/programs.h"

#include "base/log.h"
#include "base/text.h"
#include "probe/resolver.h"

#define HIT_PREFIX "perf_bpf_probe:"
#define SAMPLER_SECTION "perf_event"

static struct error *plan_classic(struct resolver *resolver, const char *text,
				  struct planned_program *planned)
{
	SCOPED(classic_section_deinit) struct classic_section section = {};

	TRY(classic_section_parse(text, &section));
	planned->is_load_only = section.is_load_only;
	planned->is_classic = section.function;
	if (section.is_load_only || !resolver)
		return NULL;
	if (section.tracepoint) {
		AUTO_FREE char *modern = xasprintf("tp/%s", section.tracepoint);

		*strchr(modern, ':') = '/';
		return probe_resolve_section(resolver, modern, &planned->probes);
	}
	planned->hit_name =
		xasprintf("%s%s", strchr(section.name, ':') ? "" : HIT_PREFIX, section.name);
	return probe_resolve_classic(resolver, section.file, section.module, section.function,
				     &section.arguments, &planned->probes);
}

/* The first of ITEMS, each a glob up to any '=', that NAME matches; or NULL. */
static const char *item_for(const string_vector *items, const char *name)
{
	vector_each(item, items) {
		AUTO_FREE char *glob = xstrndup(*item, strcspn(*item, "="));

		if (text_matches(name, glob))
			return *item;
	}
	return NULL;
}

static struct error *resolve_sampler(struct resolver *resolver, const char *target,
				     probe_vector *probes)
{
	if (!target)
		return error_hint(
			error_usage("it does not say what to sample, which its loader would"),
			"name that as in --attach PROGRAM=cpu-clock");
	TRY(probe_resolve(resolver, target, probes));
	return probes->items[0]->sampler ? NULL : error_usage("%s is no sampler", target);
}

/* Programs on kernel and on user functions are of one type, so TARGET decides between them. */
static struct error *resolve_target(struct resolver *resolver, const char *section,
				    const char *target, probe_vector *probes)
{
	AUTO_FREE char *kind = xstrndup(section, strcspn(section, "/"));
	struct wish wish = {};
	AUTO_FREE char *name = split_return(target, &wish);

	if (wish.is_return && !text_matches(kind, "?retprobe*") && !text_after(kind, "fexit"))
		return error_usage("such a program cannot run at a return");
	if (text_matches(kind, "[ku]probe") || text_matches(kind, "[ku]retprobe"))
		*kind = strchr(target, ':') ? 'u' : 'k';

	AUTO_FREE char *aimed = xasprintf("%s/%s", kind, name);

	return probe_resolve_section(resolver, aimed, probes);
}

static struct error *resolve(struct resolver *resolver, const char *section, const char *target,
			     probe_vector *probes)
{
	if (text_is(section, SAMPLER_SECTION))
		return resolve_sampler(resolver, target, probes);
	return target ? resolve_target(resolver, section, target, probes)
		      : probe_resolve_section(resolver, section, probes);
}

/* The target of a tail call runs at its caller's site, whatever its section says. */
static struct error *plan_program(const struct plan *plan, const struct scriptlet_request *request,
				  struct object_program *program, struct planned_program *planned)
{
	const char *aim = item_for(&request->targets, program->name);

	if (request->programs.count || aim)
		program->is_optional = !aim && !item_for(&request->programs, program->name);

	struct resolver *resolver =
		program->is_optional || program->is_tail_target ? NULL : plan->resolver;

	if (classic_section_is(program->section) && !aim &&
	    !text_is(program->section, SAMPLER_SECTION))
		return plan_classic(resolver, program->section, planned);
	if (!resolver)
		return NULL;
	TRY(resolve(resolver, program->section, aim ? strchr(aim, '=') + 1 : NULL,
		    &planned->probes));
	if (!text_after(program->section, "tp/") && !text_after(program->section, "tracepoint/"))
		planned->hit_name = xasprintf(HIT_PREFIX "%s", program->name);
	return NULL;
}

static bool is_at_same_place(const struct site *one, const struct site *other)
{
	static const enum hook older[HOOK_UPROBE + 1] = {
		[HOOK_TP_BTF] = HOOK_RAW_TRACEPOINT, [HOOK_FENTRY] = HOOK_KPROBE};

	return ((older[one->hook] && older[one->hook] == other->hook) ||
		(older[other->hook] && older[other->hook] == one->hook)) &&
	       one->is_return == other->is_return && text_is(one->target, other->target);
}

/*
 * A portable program has each handler twice, for old and for new kernels, and its loader picks one.
 * With both, everything in its maps would count twice.
 */
static void drop_if_twin(struct scriptlet *scriptlet, size_t index)
{
	const struct object_program *programs = scriptlet->object->programs.items;
	probe_vector *own = &scriptlet->programs[index].probes;

	for (size_t earlier = 0; earlier < index && own->count == 1; earlier++) {
		const probe_vector *other = &scriptlet->programs[earlier].probes;

		if (other->count != 1 ||
		    !is_at_same_place(own->items[0]->sites.items, other->items[0]->sites.items))
			continue;
		log_note("leaving out %s(), as %s() is at the same place; --program chooses",
			 programs[index].name, programs[earlier].name);
		probes_deinit(own);
	}
}

/* Such a program is made for many kernels, and no kernel has all of its hooks. */
static bool is_portable(const struct scriptlet_request *request, const struct scriptlet *scriptlet,
			const struct object_program *program)
{
	return object_is_foreign(scriptlet->object) && !classic_section_is(program->section) &&
	       !request->programs.count && !item_for(&request->targets, program->name);
}

static struct error *check_outcome(const struct scriptlet *scriptlet)
{
	bool has_work = false, samples = false;

	for (size_t i = 0; i < scriptlet->object->programs.count; i++) {
		const struct planned_program *planned = &scriptlet->programs[i];

		has_work |= planned->probes.count || planned->is_load_only;
		samples |= planned->probes.count && planned->probes.items[0]->sampler;
	}
	if (!has_work)
		return error_hint(
			error_new("it has no program to attach"),
			"put a section such as SEC(\"tp/syscalls/sys_enter_write\") before "
			"a function");
	if (scriptlet->selector->terms.frequency && !samples)
		return error_usage("only a sampler has a frequency");
	return NULL;
}

struct error *plan_programs(const struct plan *plan, struct scriptlet *scriptlet)
{
	static const struct scriptlet_request usual;
	const struct scriptlet_request *request = plan->request->scriptlets ?: &usual;
	AUTO(error_free) struct error *first_absence = NULL;
	SCOPED(strings_deinit) string_vector absences = {};

	if (plan->request->events.count == 1)
		TRY(programs_check_names(plan->scriptlets, request));
	vector_each(program, &scriptlet->object->programs) {
		size_t index = program - scriptlet->object->programs.items;
		struct error *error = error_prefix(
			plan_program(plan, request, program, &scriptlet->programs[index]),
			"SEC(\"%s\")", program->section);

		if (!is_portable(request, scriptlet, program)) {
			TRY(error);
		} else if (error) {
			probes_deinit(&scriptlet->programs[index].probes);
			vector_push(&absences,
				    xasprintf("%s(): %s", program->name, error->message));
			first_absence = error_first(first_absence, error);
		} else if (scriptlet->object->maps.count) {
			drop_if_twin(scriptlet, index);
		}
	}

	struct error *error = check_outcome(scriptlet);

	if (error)
		return error_first(TAKE(first_absence), error);
	vector_each(absence, &absences)
		log_warning("leaving out %s", *absence);
	return NULL;
}

static struct error *check_name(const struct scriptlet_plan *plan, char *item)
{
	SCOPED(buffer_deinit) struct buffer names = {};

	vector_each(scriptlet, &plan->scriptlets) {
		vector_each(program, &(*scriptlet)->object->programs) {
			if (item_for(&(string_vector){&item, 1}, program->name))
				return NULL;
			buffer_printf(&names, "%s%s", names.size ? ", " : "", program->name);
		}
	}
	return error_hint(error_usage("no program is called %.*s", (int)strcspn(item, "="), item),
			  "the programs are %s", buffer_text(&names));
}

struct error *programs_check_names(const struct scriptlet_plan *plan,
				   const struct scriptlet_request *request)
{
	vector_each(item, &request->programs)
		TRY(check_name(plan, *item));
	vector_each(item, &request->targets)
		TRY(check_name(plan, *item));
	return NULL;
}
