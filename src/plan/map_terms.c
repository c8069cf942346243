#include "plan/map_terms.h"

#include "base/log.h"
#include "base/text.h"
#include "plan/channels.h"
#include "scriptlet/settings.h"

static struct error *find_map(const struct scriptlet_object *object, const char *name, u32 *index)
{
	SCOPED(buffer_deinit) struct buffer names = {};

	vector_each(map, &object->maps) {
		*index = map - object->maps.items;
		if (text_is(map->symbol->name, name))
			return NULL;
		buffer_printf(&names, "%s%s", *index ? ", " : "", map->symbol->name);
	}
	return error_hint(error_usage("there is no map %s", name), "its maps: %s",
			  names.size ? buffer_text(&names) : "none");
}

static struct error *assign(struct scriptlet *scriptlet, u32 index, const struct map_term *term)
{
	const struct object_map *map = &scriptlet->object->maps.items[index];
	struct assignment assignment = {index, {0, map->max_entries - 1}};

	if (map->type != BPF_MAP_TYPE_ARRAY || map->value_size > sizeof(u64) ||
	    __builtin_popcount(map->value_size) != 1)
		return error_usage("%s is not an array with values of 1, 2, 4 or 8 bytes",
				   term->map);
	TRY(parse_integer(term->value, map->value_size, &assignment.value));
	if (!term->keys.count)
		vector_push(&scriptlet->assignments, assignment);
	vector_each(keys, &term->keys) {
		if (keys->last >= map->max_entries)
			return error_usage("%s has no key %u, as it has %u entries", term->map,
					   keys->last, map->max_entries);
		vector_push(&scriptlet->assignments, assignment)->keys = *keys;
	}
	return NULL;
}

static struct planned_event *find_event(const struct plan *plan, const char *name)
{
	vector_each(event, &plan->events)
		if (text_is(event->selector->terms.name ?: event->selector->spelling, name))
			return event;
	return NULL;
}

/* Two maps that share an event share its gate. */
static struct error *join_set(struct scriptlet_plan *plan, struct planned_map *map,
			      struct planned_event *event)
{
	if (map->own_gate && event->own_gate && map->own_gate != event->own_gate)
		return error_usage("%s is in another set of events already",
				   event->selector->spelling);
	if (!map->own_gate && !event->own_gate && plan->own_gate_count == OWN_GATES_MAX)
		return error_usage("there are more than %d sets of events", OWN_GATES_MAX);
	map->own_gate = event->own_gate = map->own_gate ?: event->own_gate ?: ++plan->own_gate_count;
	return NULL;
}

static struct error *wire(struct plan *plan, struct scriptlet *scriptlet, u32 index,
			  const struct map_term *term)
{
	const struct object_map *map = &scriptlet->object->maps.items[index];
	struct planned_map *planned = &scriptlet->maps[index];
	struct planned_channel *channel = channels_find(plan->scriptlets, term->value);
	struct planned_event *event = find_event(plan, term->value);

	if (map->type != BPF_MAP_TYPE_PERF_EVENT_ARRAY && map->type != BPF_MAP_TYPE_RINGBUF)
		return error_usage("%s is not a perf event array", term->map);
	if (!event && !(channel && channel->selector))
		return error_hint(error_usage("no event is called %s", term->value),
				  "add one, such as -e bpf-output/name=%s/ or -e cycles/name=%s/",
				  term->value, term->value);
	if (planned->is_wired && (!event || !planned->own_gate))
		return error_usage("%s is wired to an event already", term->map);
	planned->is_wired = true;
	if (!event) {
		planned->channel = channel;
		return NULL;
	}
	if (map->operations & OPERATION_BIT(OPERATION_READ_COUNTER))
		planned->counter = planned->counter ?: event->probes.items[0]->sampler;
	if (map->operations & OPERATION_BIT(WEIR_STUB_SAMPLE_SET))
		return join_set(plan->scriptlets, planned, event);
	if (map->operations && !planned->counter)
		return error_usage("the program %s, and %s is not one",
				   map->operations & OPERATION_BIT(OPERATION_READ_COUNTER)
					   ? "reads a counter through it"
					   : "writes to it, which takes a bpf-output event",
				   term->value);
	return NULL;
}

static struct error *apply(struct plan *plan, struct scriptlet *scriptlet, const char *text)
{
	SCOPED(map_term_deinit) struct map_term term = {};
	u32 index = 0;

	TRY(map_term_parse(text, &term));
	TRY(find_map(scriptlet->object, term.map, &index));
	return term.is_event ? wire(plan, scriptlet, index, &term)
			     : assign(scriptlet, index, &term);
}

static struct error *find_counter(const char *name, const struct sampler **counter)
{
	struct suggestion suggestion = {name};

	*counter = sampler_find(name);
	if (*counter)
		return sampler_require(*counter);
	for (const struct sampler *sampler = samplers; sampler->name; sampler++)
		suggestion_offer(&suggestion, sampler->name);

	struct error *error = error_new("there is no counter called '%s'", name);

	return suggestion.best ? error_hint(error, "did you mean %s?", suggestion.best)
			       : error_hint(error, "'weir list' starts with them");
}

struct error *plan_maps(struct plan *plan, struct scriptlet *scriptlet)
{
	const struct scriptlet_object *object = scriptlet->object;
	const u64 needs_event =
		OPERATION_BIT(OPERATION_READ_COUNTER) | OPERATION_BIT(WEIR_STUB_SAMPLE_SET);

	vector_each(text, &scriptlet->selector->terms.maps)
		TRY(error_prefix(apply(plan, scriptlet, *text), "map:%s", *text));
	vector_each(map, &object->maps) {
		struct planned_map *planned = &scriptlet->maps[map - object->maps.items];

		if (map->counter)
			TRY(find_counter(map->counter, &planned->counter));
		else if (map->operations && !(map->operations & ~needs_event) && !planned->is_wired)
			log_warning(
				"%s: calls on the map %s will fail, as no event is wired to it; add "
				"/map:%s.event=EVENT/",
				scriptlet->selector->spelling, map->symbol->name,
				map->symbol->name);
	}
	return NULL;
}
