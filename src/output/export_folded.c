#include "base/text.h"
#include "output/export.h"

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

void export_folded(FILE *out, const struct analysis *analysis, const struct stream *stream)
{
	const struct lexicon *lexicon = &analysis->lexicon;
	SCOPED(interner_deinit) struct interner comms = {};
	SCOPED(tallies_deinit) struct tallies lines = {};
	SCOPED(buffer_deinit) struct buffer line = {};
	/* Intervals differ in length, so counting them would say nothing. */
	bool by_weight = stream_is_of_intervals(stream);

	vector_each(tally, &analysis->profiles.items[stream->index].stacks.all) {
		const char *comm = lexicon_thread(lexicon, key_high(tally->key))->comm;

		tallies_add(&lines, key_of(intern(&comms, comm, strlen(comm)), key_low(tally->key)),
			    tally->count, tally->weight);
	}
	vector_each(tally, &lines.all) {
		struct chain chain = lexicon_stack(lexicon, key_low(tally->key));

		line.size = 0;
		add_frame(&line, (const char *)interned(&comms, key_high(tally->key)).data);
		while (chain.count--) {
			buffer_add_char(&line, ';');
			add_frame(&line,
				  lexicon_function(lexicon, chain.functions[chain.count])->name);
		}
		fprintf(out, "%s %llu\n", buffer_text(&line),
			by_weight ? tally->weight : tally->count);
	}
}
