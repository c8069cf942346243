#include "output/report/prose.h"

#include "base/text.h"
#include "base/units.h"

#define LONGEST_NAME 80
#define OUTER_FRAMES 3
#define INNER_FRAMES 10

static bool starts_character(char byte)
{
	return (byte & 0xc0) != 0x80;
}

size_t add_name_within(struct buffer *out, const char *name, size_t columns)
{
	size_t at = out->size, cut = at, taken = 0;

	text_escape(out, name, strlen(name), '\0');
	for (; at < out->size; at++) {
		if (!starts_character(out->data[at]))
			continue;
		if (taken + strlen("...") == columns)
			cut = at;
		if (++taken > columns) {
			out->size = cut;
			buffer_add_text(out, "...");
			return columns;
		}
	}
	return taken;
}

void prose_add_name(struct buffer *out, const char *name)
{
	buffer_add_text(out, NAME_OPEN);
	add_name_within(out, name, LONGEST_NAME);
	buffer_add_text(out, NAME_CLOSE);
}

void prose_add_function(struct buffer *out, const struct lexicon *lexicon, u32 function)
{
	prose_add_name(out, function == NO_FUNCTION ? "[unknown]"
						    : lexicon_function(lexicon, function)->name);
}

void prose_add_count(struct buffer *out, u64 count, const char *noun)
{
	buffer_printf(out, "%s %s%s", show_count(count).text, noun, count == 1 ? "" : "s");
}

static enum layer layer_at(const struct lexicon *lexicon, struct chain chain, size_t place)
{
	return lexicon_function(lexicon, chain.functions[place])->layer;
}

/* Without the library code that starts a thread, unless there is no other. */
static struct chain without_start(const struct lexicon *lexicon, struct chain chain)
{
	if (chain_is_truncated(lexicon, chain))
		return chain;
	for (size_t count = chain.count; count; count--)
		if (layer_at(lexicon, chain, count - 1) == LAYER_PROGRAM)
			return (struct chain){chain.functions, count};
	return chain;
}

/* A function that calls itself. */
struct run {
	u32 function;
	u32 repeats;
};

static void add_chain(struct buffer *out, const struct lexicon *lexicon, struct chain chain)
{
	SCOPED(vector_deinit) VECTOR(struct run) runs = {};

	for (size_t place = chain.count; place--;) {
		if (runs.count && vector_last(&runs)->function == chain.functions[place])
			vector_last(&runs)->repeats++;
		else
			vector_push(&runs, {chain.functions[place], 1});
	}
	for (size_t i = 0; i < runs.count; i++) {
		if (i == OUTER_FRAMES && runs.count > OUTER_FRAMES + INNER_FRAMES + 1) {
			buffer_add_text(out, " > ...");
			i = runs.count - INNER_FRAMES;
		}
		buffer_add_text(out, i ? " > " : "");
		prose_add_function(out, lexicon, runs.items[i].function);
		if (runs.items[i].repeats > 1)
			buffer_printf(out, " x%u", runs.items[i].repeats);
	}
	if (!runs.count)
		buffer_add_text(out, "[no stack]");
}

void prose_add_stack(struct buffer *out, const struct lexicon *lexicon, u32 stack)
{
	add_chain(out, lexicon, without_start(lexicon, lexicon_stack(lexicon, stack)));
}

u32 telling_kernel_function(const struct lexicon *lexicon, u32 stack)
{
	/* How any task is switched or woken, and how weir comes to see it. */
	static const char *const plumbing[] = {
		"*schedule*",
		"*bpf_*",
		"*trace*",
		"*ttwu*",
		"*wake_up*",
		"*wake_function",
		"finish_task_switch*",
		"__switch_to*",
		"_raw_spin_*",
		"futex_do_wait",
		"[[]*",
	};
	struct chain chain = lexicon_stack(lexicon, stack);

	for (size_t at = 0; at < chain.count && layer_at(lexicon, chain, at) == LAYER_KERNEL;
	     at++) {
		const char *name = lexicon_function(lexicon, chain.functions[at])->name;
		size_t i = 0;

		while (i < ARRAY_SIZE(plumbing) && !text_matches(name, plumbing[i]))
			i++;
		if (i == ARRAY_SIZE(plumbing))
			return chain.functions[at];
	}
	return NO_FUNCTION;
}

void prose_add_user_stack(struct buffer *out, const struct lexicon *lexicon, u32 stack)
{
	struct chain chain = without_start(lexicon, lexicon_stack(lexicon, stack));
	u32 kernel = telling_kernel_function(lexicon, stack);
	size_t user = 0;

	while (user < chain.count && layer_at(lexicon, chain, user) == LAYER_KERNEL)
		user++;
	if (user == chain.count) {
		add_chain(out, lexicon, chain);
		return;
	}
	add_chain(out, lexicon, (struct chain){chain.functions + user, chain.count - user});
	if (kernel != NO_FUNCTION) {
		buffer_add_text(out, " > " NAME_OPEN "[kernel: ");
		add_name_within(out, lexicon_function(lexicon, kernel)->name, LONGEST_NAME);
		buffer_add_text(out, "]" NAME_CLOSE);
	}
}

/* Appends the word that starts PROSE, adds its width to *COLUMN, and returns what follows it. */
static const char *render_word(struct buffer *out, const char *prose,
			       const struct prose_style *style, size_t *column)
{
	bool in_name = false;

	/* A number stays with its unit. */
	for (char last = 0; *prose && (*prose != ' ' || in_name || (last >= '0' && last <= '9'));
	     last = *prose++) {
		if (*prose == *NAME_OPEN || *prose == *NAME_CLOSE) {
			in_name = *prose == *NAME_OPEN;
			buffer_add_text(out, in_name ? style->open : style->close);
			*column += style->marks_take_room;
		} else {
			buffer_add_char(out, *prose);
			*column += starts_character(*prose);
		}
	}
	return prose;
}

static size_t current_column(const struct buffer *out)
{
	size_t column = 0;

	for (size_t at = out->size; at && out->data[at - 1] != '\n'; at--)
		column += starts_character(out->data[at - 1]);
	return column;
}

void prose_render(struct buffer *out, const char *prose, const struct prose_style *style)
{
	size_t indent = style->width ? current_column(out) : 0, column = indent;

	for (prose = render_word(out, prose, style, &column); *prose;) {
		const char *word = prose + 1;
		size_t before = out->size;

		buffer_add_char(out, ' ');
		column++;
		prose = render_word(out, word, style, &column);
		if (style->width && column > style->width) {
			out->size = before;
			buffer_add_char(out, '\n');
			buffer_fill(out, ' ', indent);
			column = indent;
			render_word(out, word, style, &column);
		}
	}
}
