#include "base/text.h"
#include "output/export/export.h"

/* The format has no escapes, so its separator becomes a colon, as in the FlameGraph scripts. */
static void add_frame(struct buffer *line, const char *name)
{
	size_t start = line->size;

	text_escape(line, name, strlen(name), '\0');
	for (size_t at = start; at < line->size; at++)
		if (line->data[at] == ';')
			line->data[at] = ':';

	/* Before the count, a last word of digits would be read as another count. */
	char *space = strrchr(buffer_text(line) + start, ' ');

	if (space && !space[1 + strspn(space + 1, "0123456789.")])
		*space = '_';
}

/* Functions of one name in several files make one line. */
void export_folded(FILE *out, const struct analysis *analysis, const struct stream *stream)
{
	const struct lexicon *lexicon = &analysis->lexicon;
	SCOPED(interner_deinit) struct interner texts = {};
	SCOPED(tallies_deinit) struct tallies lines = {};
	SCOPED(buffer_deinit) struct buffer line = {};
	/* Intervals differ in length, so counting them would say nothing. */
	bool by_weight = stream_is_of_intervals(stream);

	vector_each(tally, &analysis->profiles.items[stream->index].stacks.all) {
		struct chain chain = lexicon_stack(lexicon, key_low(tally->key));

		line.size = 0;
		add_frame(&line, lexicon_thread(lexicon, key_high(tally->key))->comm);
		while (chain.count--) {
			buffer_add_char(&line, ';');
			add_frame(&line,
				  lexicon_function(lexicon, chain.functions[chain.count])->name);
		}
		tallies_add(&lines, intern(&texts, line.data, line.size), tally->count,
			    tally->weight);
	}
	vector_each(tally, &lines.all)
		fprintf(out, "%s %llu\n", (const char *)interned(&texts, tally->key).data,
			by_weight ? tally->weight : tally->count);
}
