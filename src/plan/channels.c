#include "plan/channels.h"

#include "base/log.h"
#include "base/text.h"
#include "event/format_btf.h"
#include "scriptlet/inference.h"

#include <bpf/btf.h>

#define OUTPUT_EVENT "bpf-output"
#define STANDARD_OUTPUT "__bpf_stdout__"
#define PRINTK "printk"
#define DEFAULT_INDEXED "bpf_output_data"

#define WRITES_TO_MAP                                                                  \
	(OPERATION_BIT(OPERATION_PERF_OUTPUT) | OPERATION_BIT(OPERATION_RING_OUTPUT) | \
	 OPERATION_BIT(OPERATION_RING_RESERVE))

bool selector_is_channel(const struct selector *selector)
{
	return text_is(selector->spelling, OUTPUT_EVENT) ||
	       text_after(selector->spelling, CHANNEL_PREFIX);
}

struct planned_channel *channels_find(const struct scriptlet_plan *plan, const char *name)
{
	vector_each(channel, &plan->channels)
		if (text_is((*channel)->name, name))
			return *channel;
	return NULL;
}

static struct planned_channel *channel_named(struct scriptlet_plan *plan, const char *name)
{
	return channels_find(plan, name)
		       ?: *vector_push(&plan->channels, NEW(struct planned_channel, xstrdup(name)));
}

void channel_free(struct planned_channel *channel)
{
	free(channel->name);
	free(channel->stream_name);
	format_free(channel->format);
	free(channel);
}

static bool is_shared(const struct planned_channel *channel)
{
	return text_is(channel->name, STANDARD_OUTPUT) || text_is(channel->name, PRINTK);
}

static bool is_output_event(const struct planned_channel *channel)
{
	return channel->selector && text_is(channel->selector->spelling, OUTPUT_EVENT);
}

struct error *channels_add_selector(struct scriptlet_plan *plan, const struct selector *selector)
{
	const struct terms *terms = &selector->terms;
	const char *name = text_after(selector->spelling, CHANNEL_PREFIX) ?: terms->name;
	struct planned_channel *channel = channel_named(plan, name ?: "bpf_output");

	if (channel->selector)
		return error_usage("two -e items name the channel %s", channel->name);
	if (selector->filter || terms->frequency || terms->unscoped || terms->maps.count)
		return error_hint(
			error_usage("the channel %s takes no %s", channel->name,
				    selector->filter   ? "--filter"
				    : terms->frequency ? "freq="
				    : terms->unscoped  ? "unscoped"
						       : "map: term"),
			"its terms are name=, period=, call-graph=, no-inherit and ungated; "
			"the others go on the scriptlet");
	channel->selector = selector;
	if (is_output_event(channel))
		vector_push(&plan->indexed, channel);
	return NULL;
}

static struct error *claim_channel(struct scriptlet_plan *plan, const struct scriptlet *scriptlet,
				   const char *name, struct planned_channel **claimed)
{
	struct planned_channel *channel = *claimed = channel_named(plan, name);

	if (channel->owner && !is_shared(channel))
		return error_hint(error_usage("%s and %s both have a channel called %s",
					      channel->owner->selector->spelling,
					      scriptlet->selector->spelling, name),
				  "rename one, or run them in two recordings");
	channel->owner = channel->owner ?: scriptlet;
	return NULL;
}

static struct error *set_type(struct planned_channel *channel,
			      const struct scriptlet_object *object, u32 type, u32 offset)
{
	const struct btf *btf = object->btf;
	s64 size = btf__resolve_size(btf, type);

	if (is_shared(channel))
		return error_usage("the channel %s is for text, and cannot have a type",
				   channel->name);
	if (channel->format)
		return error_usage("the channel %s has a type already", channel->name);
	if (size <= 0)
		return error_new("the records of the channel %s have no size", channel->name);
	channel->layout = (struct layout){offset, size};
	channel->format = format_new();
	TRY(error_prefix(format_add_btf(channel->format, btf, type, NULL, offset), "the channel %s",
			 channel->name));
	if (offset == HEADER_END)
		object_interpret_fields(object, channel->format);
	return NULL;
}

/* With no bpf-output event, index 0 is a channel that all scriptlets share. */
static void add_indexed(struct scriptlet_plan *plan, const struct scriptlet *scriptlet)
{
	if (!plan->indexed.count) {
		struct planned_channel *channel = channel_named(plan, DEFAULT_INDEXED);

		channel->owner = channel->owner ?: scriptlet;
		vector_push(&plan->indexed, channel);
	}
	vector_each(call, &scriptlet->object->calls) {
		const struct known *index = &call->arguments[0];

		if (call->operation == WEIR_STUB_TRACE_DATA && index->kind == KNOWN_NUMBER &&
		    (u64)index->value >= plan->indexed.count)
			log_warning(
				"%s writes to bpf-output event %d, but the last is %zu; that call "
				"will fail",
				scriptlet->selector->spelling, (int)index->value,
				plan->indexed.count - 1);
	}
}

struct error *channels_add_scriptlet(struct scriptlet_plan *plan, struct scriptlet *scriptlet)
{
	const struct scriptlet_object *object = scriptlet->object;

	vector_each(declared, &object->channels) {
		struct planned_channel **channel = vector_push(&scriptlet->channels, NULL);

		TRY(claim_channel(plan, scriptlet, declared->name, channel));
		TRY(set_type(*channel, object, declared->type, FORMAT_PREFIX));
	}
	vector_each(map, &object->maps) {
		struct planned_map *planned = &scriptlet->maps[map - object->maps.items];

		if (planned->channel)
			planned->channel->owner = planned->channel->owner ?: scriptlet;
		else if (map->operations & WRITES_TO_MAP && !planned->is_wired && !map->counter)
			TRY(claim_channel(plan, scriptlet, map->symbol->name, &planned->channel));
	}
	if (scriptlet_uses(scriptlet, WEIR_STUB_PRINTF))
		TRY(claim_channel(plan, scriptlet, STANDARD_OUTPUT, &scriptlet->standard_output));
	if (scriptlet_uses(scriptlet, OPERATION_PRINTK) ||
	    scriptlet_uses(scriptlet, OPERATION_VPRINTK))
		TRY(claim_channel(plan, scriptlet, PRINTK, &scriptlet->printk));
	if (scriptlet_uses(scriptlet, WEIR_STUB_TRACE_DATA))
		add_indexed(plan, scriptlet);
	return NULL;
}

/* The type that C calls SPELLING, or 0. A tag may also stand alone. */
static u32 find_type(const struct btf *btf, const char *spelling)
{
	static const struct {
		const char *keyword;
		u32 kind;
	} kinds[] = {
		{"struct ", BTF_KIND_STRUCT}, {"union ", BTF_KIND_UNION}, {"enum ", BTF_KIND_ENUM},
		{"", BTF_KIND_TYPEDEF},	      {"", BTF_KIND_INT},	  {"", BTF_KIND_STRUCT},
	};

	for (size_t i = 0; btf && i < ARRAY_SIZE(kinds); i++) {
		const char *name = text_after(spelling + strspn(spelling, " "), kinds[i].keyword);
		s32 id = name ? btf__find_by_name_kind(btf, name + strspn(name, " "), kinds[i].kind)
			      : 0;

		if (id > 0)
			return id;
	}
	return 0;
}

/* The channel that a scriptlet's map NAME leads to, or else the one that is called so. */
static struct planned_channel *channel_of(const struct scriptlet_plan *plan,
					  const struct scriptlet *scriptlet, const char *name)
{
	vector_each(map, &scriptlet->object->maps)
		if (text_is(map->symbol->name, name))
			return scriptlet->maps[map - scriptlet->object->maps.items].channel;
	return channels_find(plan, name);
}

static struct error *apply_type(struct scriptlet_plan *plan, const char *pair)
{
	AUTO_FREE char *name = xstrndup(pair, strcspn(pair, "="));
	const char *spelling = pair + strlen(name) + 1;
	bool is_known = false;

	vector_each(scriptlet, &plan->scriptlets) {
		struct planned_channel *channel = channel_of(plan, *scriptlet, name);
		const struct btf *btf = (*scriptlet)->object->btf;
		u32 type = find_type(btf, spelling);

		is_known |= !!channel;
		if (channel && type && (!channel->owner || channel->owner == *scriptlet))
			return set_type(channel, (*scriptlet)->object, type, HEADER_END);
	}
	if (!is_known)
		return error_usage("no scriptlet writes to a map or channel called %s", name);
	return error_hint(error_usage("the object's BTF has no type '%s'", spelling),
			  "a compiler describes only the types of globals and maps: add "
			  "'const %s *unused;' and compile with -g",
			  spelling);
}

/* A type that cannot be shown leaves the bytes as they are. */
static void infer_type(struct planned_channel *channel, const struct scriptlet *scriptlet,
		       const struct object_map *map)
{
	SCOPED(buffer_deinit) struct buffer name = {};
	const struct scriptlet_object *object = scriptlet->object;
	u32 type = object_record_type(object, map);
	AUTO(error_free)
	struct error *error = type ? set_type(channel, object, type, HEADER_END) : NULL;

	if (type && !error) {
		btf_add_type_name(&name, object->btf, type);
		log_note("reading the records of %s as %s; --type changes that", channel->name,
			 buffer_text(&name));
		return;
	}
	format_free(TAKE(channel->format));
	log_note("the records of %s are of no known type; name it as in --type '%s=struct event'%s",
		 channel->name, map->symbol->name,
		 text_ends_with(scriptlet->selector->spelling, ".o") ? ", or give weir the source"
								     : "");
}

static void infer_types(const struct scriptlet *scriptlet)
{
	const struct scriptlet_object *object = scriptlet->object;

	vector_each(map, &object->maps) {
		struct planned_channel *channel = scriptlet->maps[map - object->maps.items].channel;

		if (channel && !channel->format && !map->is_legacy && !is_output_event(channel) &&
		    !is_shared(channel))
			infer_type(channel, scriptlet, map);
	}
}

static void set_untyped(struct planned_channel *channel)
{
	bool is_text = is_shared(channel);

	channel->layout = (struct layout){HEADER_END, .is_text = is_text};
	channel->format = format_new();
	format_add(channel->format, &(struct field){
					    .name = is_text ? "text" : "data",
					    .kind = is_text ? FIELD_STRING : FIELD_TEXT_OR_BYTES,
					    .place = FIELD_DATA_LOC,
					    .offset = HEADER_LOCATOR,
					    .size = sizeof(u32),
				    });
}

/* A channel has its scriptlet's call graph and exemption, unless it has its own. */
static void settle_terms(struct planned_channel *channel)
{
	struct terms *terms = &channel->terms;

	if (channel->selector)
		*terms = channel->selector->terms;
	channel->stream_name = xasprintf(CHANNEL_PREFIX "%s", terms->name ?: channel->name);
	terms->name = NULL;
	if (!channel->owner)
		return;

	const struct terms *inherited = &channel->owner->selector->terms;

	if (!terms->call_graph.mode)
		terms->call_graph = inherited->call_graph;
	terms->ungated |= inherited->ungated;
	terms->unscoped = inherited->unscoped;
}

static struct error *check_exists(const struct scriptlet_plan *plan,
				  const struct planned_channel *channel)
{
	struct suggestion suggestion = {channel->name};

	if (channel->owner || is_output_event(channel) || is_shared(channel))
		return NULL;
	vector_each(other, &plan->channels)
		if ((*other)->owner)
			suggestion_offer(&suggestion, (*other)->name);

	struct error *error = error_usage("no scriptlet has a channel called %s", channel->name);

	return suggestion.best ? error_hint(error, "did you mean %s?", suggestion.best) : error;
}

struct error *channels_complete(struct scriptlet_plan *plan, const string_vector *types)
{
	for (size_t i = 0; types && i < types->count; i++)
		TRY(error_prefix(apply_type(plan, types->items[i]), "--type"));
	vector_each(scriptlet, &plan->scriptlets)
		infer_types(*scriptlet);
	vector_each(channel, &plan->channels) {
		TRY(check_exists(plan, *channel));
		if (!(*channel)->format)
			set_untyped(*channel);
		settle_terms(*channel);
		for (struct planned_channel **other = plan->channels.items; other < channel;
		     other++)
			if (text_is((*other)->stream_name, (*channel)->stream_name))
				return error_usage("two channels are called %s",
						   (*other)->stream_name);
	}
	return NULL;
}
