#include "plan/scriptlets.h"

#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "plan/channels.h"
#include "plan/map_terms.h"
#include "plan/parts.h"
#include "plan/programs.h"
#include "scriptlet/settings.h"
#include "scriptlet/source.h"

static bool has_extension(const char *path, const char *extension)
{
	return !strcasecmp(strrchr(path, '.') ?: "", extension);
}

/* A colon makes it a probe, unless there is such a file. */
static bool names_scriptlet(const char *spelling)
{
	bool exists = !access(spelling, F_OK);

	if (has_extension(spelling, ".c") || has_extension(spelling, ".o"))
		return exists || !strchr(spelling, ':');
	return exists && text_after(spelling, "/dev/");
}

static struct error *open_object(const struct plan *plan, struct scriptlet *scriptlet)
{
	const struct scriptlet_request *request = plan->request->scriptlets;
	const char *path = scriptlet->selector->spelling;
	SCOPED(buffer_deinit) struct buffer file = {};

	if (has_extension(path, ".o"))
		TRY(file_read(path, SOURCE_MAX, &file));
	else
		TRY(scriptlet_compile(plan->kernel, path,
				      request ? &request->compile : &(struct compile_options){},
				      &file));
	return error_prefix(scriptlet_object_open(&file, &scriptlet->object), "%s", path);
}

static struct error *add_scriptlet(struct plan *plan, const struct selector *selector)
{
	const char *file = basename(selector->spelling);
	struct scriptlet *scriptlet = *vector_push(
		&plan->scriptlets->scriptlets,
		NEW(struct scriptlet, selector, xstrndup(file, strcspn(file + 1, ".") + 1)));

	TRY(open_object(plan, scriptlet));

	const struct scriptlet_object *object = scriptlet->object;

	scriptlet->programs = xcalloc(object->programs.count + 1, sizeof(*scriptlet->programs));
	scriptlet->maps = xcalloc(object->maps.count + 1, sizeof(*scriptlet->maps));
	vector_each(call, &object->calls)
		plan->switches_gate |= call->operation == WEIR_STUB_SAMPLING && call->index;
	plan->wants_sampler |= scriptlet_uses(scriptlet, WEIR_STUB_SAMPLING);
	plan->uses_trigger |= scriptlet_uses(scriptlet, WEIR_STUB_TRIGGER);
	plan->uses_windows |= scriptlet_has_windows(scriptlet);
	return error_prefix(plan_programs(plan, scriptlet), "%s", selector->spelling);
}

struct error *scriptlet_plan_claim(struct plan *plan, const struct selector *selector,
				   bool *claimed)
{
	bool is_file = names_scriptlet(selector->spelling);

	*claimed = is_file || selector_is_channel(selector);
	if (!*claimed)
		return NULL;
	plan->scriptlets = plan->scriptlets ?: NEW(struct scriptlet_plan);
	return is_file ? add_scriptlet(plan, selector)
		       : channels_add_selector(plan->scriptlets, selector);
}

static struct error *apply_setting(const struct scriptlet_plan *plan, const char *pair)
{
	AUTO_FREE char *name = xstrndup(pair, strcspn(pair, "="));
	SCOPED(buffer_deinit) struct buffer names = {};
	bool found = false;

	vector_each(scriptlet, &plan->scriptlets) {
		TRY(object_set_global((*scriptlet)->object, name, pair + strlen(name) + 1, &found));
		object_list_globals((*scriptlet)->object, &names);
	}
	if (found)
		return NULL;
	return error_hint(error_usage("no scriptlet has a global called %s", name), "%s%s",
			  names.size ? "these can be set: " : "declare it const volatile",
			  buffer_text(&names));
}

static struct error *check_options(const struct scriptlet_plan *plan,
				   const struct scriptlet_request *request)
{
	bool compiles = false;

	if (!plan || !plan->scriptlets.count)
		return error_usage("--define, --include-dir, --set and --type need a scriptlet, "
				   "as do --program and --attach");
	vector_each(scriptlet, &plan->scriptlets)
		compiles |= !has_extension((*scriptlet)->selector->spelling, ".o");
	TRY(programs_check_names(plan, request));
	if (!compiles && request->compile.defines.count)
		return error_hint(error_usage("--define cannot change an object that is compiled"),
				  "give it to 'weir compile', or use --set");
	vector_each(pair, &request->settings)
		TRY(error_prefix(apply_setting(plan, *pair), "--set %s", *pair));
	return NULL;
}

struct error *scriptlet_plan_complete(struct plan *plan)
{
	const struct scriptlet_request *request = plan->request->scriptlets;
	struct scriptlet_plan *scriptlets = plan->scriptlets;

	if (request)
		TRY(check_options(scriptlets, request));
	if (!scriptlets)
		return NULL;
	vector_each(scriptlet, &scriptlets->scriptlets) {
		TRY(error_prefix(plan_maps(plan, *scriptlet), "%s",
				 (*scriptlet)->selector->spelling));
		TRY(channels_add_scriptlet(scriptlets, *scriptlet));
	}
	return channels_complete(scriptlets, request ? &request->types : NULL);
}

static void scriptlet_free(struct scriptlet *scriptlet)
{
	for (size_t i = 0; scriptlet->programs && i < scriptlet->object->programs.count; i++) {
		probes_deinit(&scriptlet->programs[i].probes);
		free(scriptlet->programs[i].hit_name);
	}
	free(scriptlet->programs);
	free(scriptlet->maps);
	vector_deinit(&scriptlet->channels);
	vector_deinit(&scriptlet->assignments);
	scriptlet_object_free(scriptlet->object);
	free(scriptlet->name);
	free(scriptlet);
}

void scriptlet_plan_free(struct scriptlet_plan *plan)
{
	if (!plan)
		return;
	vector_each(scriptlet, &plan->scriptlets)
		scriptlet_free(*scriptlet);
	vector_each(channel, &plan->channels)
		channel_free(*channel);
	vector_deinit(&plan->scriptlets);
	vector_deinit(&plan->channels);
	vector_deinit(&plan->indexed);
	free(plan);
}
