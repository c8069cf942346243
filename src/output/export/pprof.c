/*
 * Writes profile.proto, the format of pprof. A location is a line of a function, with no address.
 */
#include "base/log.h"
#include "base/text.h"
#include "output/export/export.h"
#include "output/export/protobuf.h"

#include <zlib.h>

/* The numbers of the messages' fields. */
enum {
	PROFILE_SAMPLE_TYPE = 1,
	PROFILE_SAMPLE,
	PROFILE_MAPPING,
	PROFILE_LOCATION,
	PROFILE_FUNCTION,
	PROFILE_STRING_TABLE,
	PROFILE_TIME_NANOS = 9,
	PROFILE_DURATION_NANOS,
	PROFILE_PERIOD_TYPE,
	PROFILE_PERIOD,
};
enum {
	VALUE_TYPE_TYPE = 1,
	VALUE_TYPE_UNIT
};
enum {
	SAMPLE_LOCATION_ID = 1,
	SAMPLE_VALUE,
	SAMPLE_LABEL
};
enum {
	LABEL_KEY = 1,
	LABEL_STR
};
enum {
	MAPPING_ID = 1,
	MAPPING_FILENAME = 5,
	MAPPING_HAS_FUNCTIONS = 7
};
enum {
	LOCATION_ID = 1,
	LOCATION_MAPPING_ID,
	LOCATION_LINE = 4
};
enum {
	LINE_FUNCTION_ID = 1,
	LINE_LINE
};
enum {
	FUNCTION_ID = 1,
	FUNCTION_NAME,
	FUNCTION_FILENAME = 4
};

#define GZIP_FRAMING 16 /* added to zlib's window bits */

struct pprof {
	const struct analysis *analysis;
	const struct lexicon *lexicon;
	struct buffer out, message, inner, text;
	struct interner strings;
	struct tallies locations, functions; /* an id is a place plus one */
	struct tallies mappings;	     /* an id is the number of the file's name plus one */
};

/* Escaped, since strict readers refuse a string that is not UTF-8. */
static u32 string_number(struct pprof *pprof, const char *text)
{
	pprof->text.size = 0;
	text_escape(&pprof->text, text, strlen(text), '\0');
	return intern(&pprof->strings, pprof->text.data, pprof->text.size);
}

static void add_value_type(struct pprof *pprof, u32 field, const char *type, const char *unit)
{
	protobuf_number(&pprof->message, VALUE_TYPE_TYPE, string_number(pprof, type));
	protobuf_number(&pprof->message, VALUE_TYPE_UNIT, string_number(pprof, unit));
	protobuf_nest(&pprof->out, field, &pprof->message);
}

static void add_header(struct pprof *pprof, const struct stream *stream)
{
	const struct tallies *all = &pprof->analysis->profiles.items[stream->index].stacks;
	bool is_time = stream_counts_time(stream);
	const char *type = !is_time			    ? stream->name
			   : stream_is_of_intervals(stream) ? "off_cpu"
							    : "cpu";
	const char *unit = is_time ? "nanoseconds" : "count";
	u64 clock_offset = pprof->analysis->recording->wall_clock_offset;

	add_value_type(pprof, PROFILE_SAMPLE_TYPE, "samples", "count");
	add_value_type(pprof, PROFILE_SAMPLE_TYPE, type, unit);
	add_value_type(pprof, PROFILE_PERIOD_TYPE, type, unit);
	protobuf_number(&pprof->out, PROFILE_PERIOD, all->weight / MAX(all->count, 1));
	if (clock_offset && all->count)
		protobuf_number(&pprof->out, PROFILE_TIME_NANOS,
				pprof->analysis->range.start + clock_offset);
	protobuf_number(&pprof->out, PROFILE_DURATION_NANOS, range_length(pprof->analysis->range));
}

/* Even numbers are strings, which is what profile stores can select by. */
PRINTF_LIKE(3) static void add_label(struct pprof *pprof, const char *key, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *value = xvasprintf(format, arguments);
	va_end(arguments);

	if (!*value)
		return;
	protobuf_number(&pprof->inner, LABEL_KEY, string_number(pprof, key));
	protobuf_number(&pprof->inner, LABEL_STR, string_number(pprof, value));
	protobuf_nest(&pprof->message, SAMPLE_LABEL, &pprof->inner);
}

static void add_sample(struct pprof *pprof, const struct tally *tally,
		       const struct kept_window *window)
{
	const struct named_thread *thread = lexicon_thread(pprof->lexicon, key_high(tally->key));
	struct chain chain = lexicon_stack(pprof->lexicon, key_low(tally->key));

	for (size_t place = 0; place < chain.count; place++)
		protobuf_varint(&pprof->inner,
				tallies_add(&pprof->locations, chain.functions[place], 1, 0) + 1);
	protobuf_nest(&pprof->message, SAMPLE_LOCATION_ID, &pprof->inner);
	protobuf_varint(&pprof->inner, tally->count);
	protobuf_varint(&pprof->inner, tally->weight);
	protobuf_nest(&pprof->message, SAMPLE_VALUE, &pprof->inner);

	add_label(pprof, "thread", "%s", thread->comm);
	add_label(pprof, "pid", "%d", (int)thread->pid);
	add_label(pprof, "tid", "%d", (int)thread->tid);
	if (window) {
		add_label(pprof, "window", "%s", window->name);
		add_label(pprof, "window_id", "%llu", window->id);
		add_label(pprof, "window_label", "%s", window->label);
	}
	protobuf_nest(&pprof->out, PROFILE_SAMPLE, &pprof->message);
}

static void flush_samples(struct pprof *pprof, struct tallies *samples,
			  const struct kept_window *window)
{
	vector_each(tally, &samples->all)
		add_sample(pprof, tally, window);
	tallies_deinit(samples);
}

static void add_samples(struct pprof *pprof, const struct track *track)
{
	struct tallies inside = {}, outside = {};
	const struct kept_window *current = NULL;

	vector_each(tick, &track->ticks) {
		const struct kept_window *window = track_window_at(track, tick->time);

		if (window && window != current) {
			flush_samples(pprof, &inside, current);
			current = window;
		}
		tallies_add(window ? &inside : &outside, key_of(tick->thread, tick->stack), 1,
			    tick->period);
	}
	flush_samples(pprof, &inside, current);
	flush_samples(pprof, &outside, NULL);
}

static void add_location(struct pprof *pprof, u64 id, const struct function *function)
{
	u64 name = key_of(string_number(pprof, function->name),
			  string_number(pprof, function->source));
	u32 object = string_number(pprof, function->object);

	protobuf_number(&pprof->inner, LINE_FUNCTION_ID,
			tallies_add(&pprof->functions, name, 1, 0) + 1);
	protobuf_number(&pprof->inner, LINE_LINE, function->line);
	protobuf_number(&pprof->message, LOCATION_ID, id);
	protobuf_number(&pprof->message, LOCATION_MAPPING_ID, object + 1);
	protobuf_nest(&pprof->message, LOCATION_LINE, &pprof->inner);
	protobuf_nest(&pprof->out, PROFILE_LOCATION, &pprof->message);
	tallies_add(&pprof->mappings, object, 1, function->layer == LAYER_PROGRAM);
}

static void add_tables(struct pprof *pprof)
{
	struct buffer *message = &pprof->message;

	for (size_t place = 0; place < pprof->locations.all.count; place++)
		add_location(
			pprof, place + 1,
			lexicon_function(pprof->lexicon, pprof->locations.all.items[place].key));
	for (size_t place = 0; place < pprof->functions.all.count; place++) {
		u64 key = pprof->functions.all.items[place].key;

		protobuf_number(message, FUNCTION_ID, place + 1);
		protobuf_number(message, FUNCTION_NAME, key_high(key));
		protobuf_number(message, FUNCTION_FILENAME, key_low(key));
		protobuf_nest(&pprof->out, PROFILE_FUNCTION, message);
	}
	/* pprof takes the first mapping for the program itself. */
	tallies_rank(&pprof->mappings);
	vector_each(mapping, &pprof->mappings.all) {
		protobuf_number(message, MAPPING_ID, mapping->key + 1);
		protobuf_number(message, MAPPING_FILENAME, mapping->key);
		protobuf_number(message, MAPPING_HAS_FUNCTIONS, true);
		protobuf_nest(&pprof->out, PROFILE_MAPPING, message);
	}
	for (u32 number = 0; number < pprof->strings.by_number.count; number++) {
		struct bytes string = interned(&pprof->strings, number);

		protobuf_bytes(&pprof->out, PROFILE_STRING_TABLE, string.data, string.size);
	}
}

static void write_gzipped(FILE *out, const struct buffer *contents)
{
	z_stream zip = {};
	u8 chunk[16 * KIB];
	size_t given = 0;

	if (deflateInit2(&zip, Z_DEFAULT_COMPRESSION, Z_DEFLATED, MAX_WBITS + GZIP_FRAMING,
			 MAX_MEM_LEVEL, Z_DEFAULT_STRATEGY) != Z_OK)
		log_fatal("out of memory");
	for (int status = Z_OK; status == Z_OK;) {
		if (!zip.avail_in) {
			zip.next_in = (u8 *)contents->data + given;
			zip.avail_in = MIN(contents->size - given, GIB);
			given += zip.avail_in;
		}
		zip.next_out = chunk;
		zip.avail_out = sizeof(chunk);
		status = deflate(&zip, given == contents->size ? Z_FINISH : Z_NO_FLUSH);
		fwrite(chunk, 1, sizeof(chunk) - zip.avail_out, out);
	}
	deflateEnd(&zip);
}

void export_pprof(FILE *out, const struct analysis *analysis, const struct stream *stream)
{
	struct pprof pprof = {analysis, &analysis->lexicon};

	string_number(&pprof, "");
	add_header(&pprof, stream);
	vector_each(track, &analysis->timeline.tracks)
		add_samples(&pprof, *track);
	add_tables(&pprof);
	write_gzipped(out, &pprof.out);

	buffer_deinit(&pprof.out);
	buffer_deinit(&pprof.message);
	buffer_deinit(&pprof.inner);
	buffer_deinit(&pprof.text);
	interner_deinit(&pprof.strings);
	tallies_deinit(&pprof.locations);
	tallies_deinit(&pprof.functions);
	tallies_deinit(&pprof.mappings);
}
