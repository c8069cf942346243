#include "capture/rows/recipe.h"

#include "abi/registers.h"
#include "base/text.h"
#include "codegen/predicate.h"
#include "codegen/task.h"

#define KEY_STRING_MAX 128
#define KEY_STRING_MIN 32
#define KEY_AT offsetof(struct row_hit, key)

static u32 stack_named(const char *text)
{
	return text_is(text, "ustack")	 ? ROW_USER_STACK
	       : text_is(text, "kstack") ? ROW_KERNEL_STACK
					 : 0;
}

static enum expression_use use_of(const struct row_term *term)
{
	return text_is(term->option, "--by") ? EXPRESSION_ANY : EXPRESSION_NUMBER;
}

/* What a window's begin does not have is looked for at its end. */
static struct error *parse_term(struct row_term *term, const struct probe *const ends[2],
				const struct expression **expression)
{
	AUTO(error_free)
	struct error *error = expression_parse(ends[0], term->text, use_of(term), expression);

	if (error && ends[1]) {
		AUTO(error_free)
		struct error *again =
			expression_parse(ends[1], term->text, use_of(term), expression);

		term->is_at_end = !again;
	}
	if (error && !term->is_at_end && text_is(term->text, "label"))
		return error_hint(error_usage("%s: there is no label here", term->option),
				  "give --label EXPR after a window, or name the value itself");
	return term->is_at_end ? NULL : error_prefix(TAKE(error), "%s", term->option);
}

static struct error *add_stack_key(struct row_recipe *recipe, const char *text,
				   const struct probe *probe)
{
	const struct site *site = probe->sites.items;

	if (stack_named(text) == ROW_KERNEL_STACK &&
	    (site->hook == HOOK_UPROBE || site->is_syscall))
		return error_hint(
			error_usage("--by: %s has no kernel stack to speak of", probe->spelling),
			"ustack is the program's");
	recipe->stacks |= stack_named(text);
	format_add(recipe->table->key,
		   &(struct field){(char *)text, ROW_STACK_TYPE, .size = sizeof(u64)});
	return NULL;
}

static struct error *add_key(struct row_recipe *recipe, const char *text,
			     const struct probe *const ends[2])
{
	struct row_term *term = vector_push(&recipe->terms, {text, "--by"});
	const struct expression *expression;

	if (stack_named(text))
		return add_stack_key(recipe, text, ends[0]);
	TRY(parse_term(term, ends, &expression));
	if (!expression_is_string(expression)) {
		type_append_field(expression->type, text, recipe->table->key);
		return NULL;
	}
	term->string_size = MIN(ROUND_UP(expression_string_size(expression), 8), KEY_STRING_MAX);
	format_add(recipe->table->key, &(struct field){(char *)text, "char", FIELD_STRING});
	return NULL;
}

/* The size of the key if no string has more than LIMIT bytes. */
static u32 place_keys(struct row_recipe *recipe, u32 limit)
{
	struct field *field = recipe->table->key->fields.items;
	u32 size = 0;

	vector_each(term, &recipe->terms) {
		term->string_size = MIN(term->string_size, limit);
		term->offset = KEY_AT + size;
		field->offset = size;
		field->size = term->string_size ?: field->size;
		size += term->string_size ?: sizeof(u64);
		field++;
	}
	return size;
}

static struct error *fit_keys(struct row_recipe *recipe)
{
	for (u32 limit = KEY_STRING_MAX; limit >= KEY_STRING_MIN; limit -= sizeof(u64)) {
		recipe->table->key->size = recipe->key_size = place_keys(recipe, limit);
		if (recipe->key_size <= ROW_KEY_MAX)
			return NULL;
	}
	return error_usage("--by: a key has at most %d bytes, of which a number takes 8 and a "
			   "string at least %d",
			   ROW_KEY_MAX, KEY_STRING_MIN);
}

struct error *row_recipe_init(struct row_recipe *recipe, const struct row_request *request,
			      const struct probe *probe, const struct probe *end)
{
	const struct probe *const ends[] = {probe, end};
	const struct expression *expression;

	recipe->table = NEW(struct row_table, .key = format_new(), .sum = xstrdup(request->sum),
			    .histogram = xstrdup(request->histogram), .top = request->top);
	vector_each(text, &request->keys)
		TRY(add_key(recipe, *text, ends));
	TRY(fit_keys(recipe));
	if (request->histogram)
		TRY(parse_term(vector_push(&recipe->terms, {request->histogram, "--hist",
							    offsetof(struct row_hit, value)}),
			       ends, &expression));
	if (!request->sum)
		return NULL;
	TRY(parse_term(
		vector_push(&recipe->terms, {request->sum, "--sum", offsetof(struct row_hit, sum)}),
		ends, &expression));
	recipe->table->sum_is_signed = expression_is_signed(expression);
	return NULL;
}

#define REQUEST_KEY(member, type, kind)                                                \
	{                                                                              \
#member, type, kind, .offset = offsetof(struct request_key, member),   \
				     .size = sizeof(((struct request_key *)0)->member) \
	}

static const struct field *request_key_named(const char *name)
{
	static const struct field keys[] = {
		REQUEST_KEY(label, "char", FIELD_STRING),
		REQUEST_KEY(protocol, "char", FIELD_STRING),
		REQUEST_KEY(port, "u64", FIELD_INTEGER),
	};

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (text_is(keys[i].name, name))
			return &keys[i];
	return NULL;
}

struct error *row_recipe_init_for_requests(struct row_recipe *recipe,
					   const struct row_request *request)
{
	recipe->is_of_requests = true;
	recipe->table = NEW(struct row_table, .key = format_new(), .top = request->top);
	recipe->table->key->size = sizeof(struct request_key);
	if (request->sum || request->histogram)
		return error_usage(
			"a request has no values for --sum or --hist; each row has its durations");
	vector_each(text, &request->keys) {
		if (!request_key_named(*text))
			return error_usage(
				"--by: requests go by label, protocol and port, and not by '%s'",
				*text);
		if (!format_find(recipe->table->key, *text))
			format_add(recipe->table->key, request_key_named(*text));
	}
	return NULL;
}

void row_recipe_add_request(const struct row_recipe *recipe, const struct request_key *request,
			    u64 duration)
{
	struct row_table *table = recipe->table;
	u8 key[sizeof(*request)] = {};

	vector_each(field, &table->key->fields)
		memcpy(key + field->offset, (const u8 *)request + field->offset, field->size);
	row_table_add(table,
		      interner_has_room(&table->keys, key, sizeof(key), recipe->keys_max) ? key
											  : NULL,
		      histogram_bucket(duration), &(struct row_totals){1, 0, duration, duration});
}

void row_recipe_deinit(struct row_recipe *recipe)
{
	if (recipe->table)
		row_table_free(recipe->table);
	vector_deinit(&recipe->terms);
}

static void store_word(struct program *p, u32 offset)
{
	emit_restore(p, R1, SLOT_ARGUMENT);
	emit_store(p, R1, (s32)offset, sizeof(u64), R0);
}

static struct value_location caller_location(struct program *p)
{
#if defined(__x86_64__)
	return (struct value_location){LOCATION_MEMORY, program_offset(p, "pt_regs", PT_REGS_SP),
				       .size = sizeof(u64)};
#else
	return (struct value_location){LOCATION_CONTEXT, USER_REGISTER_LR * sizeof(u64),
				       .size = sizeof(u64)};
#endif
}

/* What tells user stacks apart beside their chain: the process, and a caller that it skips. */
static void emit_stack_origin(struct program *p, u32 offset)
{
	if (p->site->hook == HOOK_UPROBE && p->site->caller_on_stack) {
		emit_fetch(p, caller_location(p), NO_FAULT);
		store_word(p, offset);
	}
	emit_current_ids(p);
	emit_alu(p, R0, BPF_RSH, 32);
	emit_alu(p, R0, BPF_LSH, 42);
	emit_restore(p, R1, SLOT_ARGUMENT);
	emit_load(p, R1, R1, (s32)offset, sizeof(u64));
	emit_alu_reg(p, R0, BPF_XOR, R1);
	store_word(p, offset);
}

/* A window may begin or end at several probes, so the text is parsed for each. */
static struct error *emit_term(struct program *p, const struct row_term *term,
			       const struct probe *probe)
{
	const struct expression *expression;

	if (stack_named(term->text) == ROW_USER_STACK)
		emit_stack_origin(p, term->offset);
	if (stack_named(term->text))
		return NULL;
	TRY(expression_parse(probe, term->text, use_of(term), &expression));
	if (expression_is_string(expression) != !!term->string_size)
		return error_usage("%s is a string at some probes and a number at others",
				   term->text);
	if (term->string_size) {
		emit_string(p, expression, SLOT_ARGUMENT, (s32)term->offset, term->string_size);
	} else {
		emit_number(p, expression, NO_FAULT);
		store_word(p, term->offset);
	}
	return NULL;
}

static void emit_terms(struct program *p, const struct row_recipe *recipe,
		       const struct probe *probe, bool at_end)
{
	vector_each(term, &recipe->terms)
		if (term->is_at_end == at_end)
			program_fail(p,
				     error_prefix(emit_term(p, term, probe), "%s", term->option));
}

void emit_row_hit(struct program *p, const struct row_recipe *recipe, const struct probe *probe,
		  u32 size)
{
	emit_restore(p, R1, SLOT_ARGUMENT);
	emit_set(p, R0, 0);
	for (u32 offset = 0; offset < size; offset += sizeof(u64))
		emit_store(p, R1, (s32)offset, sizeof(u64), R0);
	emit_set(p, R0, (u64)recipe->stacks << 32 | recipe->number);
	emit_store(p, R1, offsetof(struct row_hit, table), sizeof(u64), R0);
	emit_terms(p, recipe, probe, false);
}

void emit_row_hit_end(struct program *p, const struct row_recipe *recipe, const struct probe *probe)
{
	if (recipe->table->has_durations) {
		emit_restore(p, R1, SLOT_ARGUMENT);
		emit_load(p, R0, R1, MEMBER(struct row_hit, duration));
		emit_store(p, R1, MEMBER(struct row_hit, value), R0);
	}
	emit_terms(p, recipe, probe, true);
}
