#include "perfdata/notes.h"

#include "event/format_text.h"
#include "perfdata/encode.h"

#define MAX_RESULTS 4096

struct note_head {
	char magic[4];
	u8 kind;
	u8 continues;
	u16 size;
};

/* A field is this, its name and its C type, then a value and a name for each enumerator. */
struct stored_field {
	u32 offset, size, element_size, enumerator_count;
	u8 kind, place, bit_offset, bit_size, is_signed, reserved[3];
};

/* Adds BODY as a note, and releases it. */
static void add_note(struct buffer *out, enum file_note kind, struct buffer *body)
{
	for (size_t done = 0; done < body->size;) {
		size_t start = record_begin(out, RECORD_EVENT_TYPE, 0);
		size_t size = MIN(body->size - done, 32 * KIB);
		struct note_head head = {
			{'w', 'e', 'i', 'r'}, kind, done + size < body->size, size};

		buffer_add(out, &head, sizeof(head));
		buffer_add(out, body->data + done, size);
		buffer_fill(out, 0, EVENT_TYPE_SIZE - MIN(EVENT_TYPE_SIZE, out->size - start));
		record_end(out, start);
		done += size;
	}
	buffer_deinit(body);
}

static void add_string(struct buffer *body, const char *text)
{
	buffer_add(body, text, strlen(text) + 1);
}

void notes_add_padding(struct buffer *out)
{
	struct buffer body = {};

	buffer_fill(&body, 0,
		    sizeof(struct file_header) - sizeof(struct pipe_header) -
			    sizeof(struct perf_event_header) - sizeof(struct note_head));
	add_note(out, FILE_NOTE_NONE, &body);
}

void notes_add_version(struct buffer *out)
{
	struct buffer body = {};

	buffer_add_value(&body, u32, FILE_FORMAT_VERSION);
	add_string(&body, "weir " WEIR_VERSION);
	add_note(out, FILE_NOTE_VERSION, &body);
}

void notes_add_format(struct buffer *out, const struct stream *stream)
{
	const struct format *format = stream->format;
	struct buffer body = {};

	buffer_add_value(&body, u64, stream_id(stream));
	buffer_add_value(&body, u32, format->size);
	buffer_add_value(&body, u32, format->fields.count);
	add_string(&body, format->print_fmt ?: "");
	vector_each(field, &format->fields) {
		struct stored_field stored = {
			.offset = field->offset,
			.size = field->size,
			.element_size = field->element_size,
			.enumerator_count = field->enumerators.count,
			.kind = field->kind,
			.place = field->place,
			.bit_offset = field->bit_offset,
			.bit_size = field->bit_size,
			.is_signed = field->is_signed,
		};

		buffer_add(&body, &stored, sizeof(stored));
		add_string(&body, field->name);
		add_string(&body, field->c_type ?: "");
		vector_each(enumerator, &field->enumerators) {
			buffer_add_value(&body, s64, enumerator->value);
			add_string(&body, enumerator->name);
		}
	}
	add_note(out, FILE_NOTE_FORMAT, &body);
}

void notes_add_frame(struct buffer *out, u64 word, const struct typed_frame *frame)
{
	struct buffer body = {};

	buffer_add_value(&body, u64, word);
	buffer_add_value(&body, u32, frame->line);
	buffer_add_value(&body, u8, frame->owner);
	buffer_add_value(&body, u8, frame->is_inlined);
	add_string(&body, frame->symbol ?: "");
	add_string(&body, frame->language ?: "");
	add_string(&body, frame->file ?: "");
	add_note(out, FILE_NOTE_FRAME, &body);
}

static void add_histogram(struct buffer *out, const struct histogram *histogram)
{
	const struct histogram_counts *counts = &histogram->counts;
	struct buffer body = {};
	u32 used = 0;

	for (u32 bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++)
		used += counts->buckets[bucket] != 0;
	add_string(&body, histogram->name);
	buffer_add_value(&body, u8, histogram->is_duration);
	buffer_add_value(&body, u64, counts->sum);
	buffer_add_value(&body, u64, counts->max);
	buffer_add_value(&body, u32, used);
	for (u32 bucket = 0; bucket < HISTOGRAM_BUCKETS; bucket++) {
		if (!counts->buckets[bucket])
			continue;
		buffer_add_value(&body, u32, bucket);
		buffer_add_value(&body, u64, counts->buckets[bucket]);
	}
	add_note(out, FILE_NOTE_HISTOGRAM, &body);
}

void notes_add_results(struct buffer *out, const struct recording *recording)
{
	vector_each(histogram, &recording->histograms)
		add_histogram(out, *histogram);
	vector_each(total, &recording->totals) {
		struct buffer body = {};

		add_string(&body, total->name);
		buffer_add_value(&body, u64, total->value);
		add_note(out, FILE_NOTE_TOTAL, &body);
	}
}

void notes_add_end(struct buffer *out, bool cut_short)
{
	struct buffer body = {};

	buffer_add_value(&body, u8, cut_short);
	add_note(out, FILE_NOTE_END, &body);
}

static bool read_head(struct cursor *record, struct note_head *head)
{
	u32 type = cursor_read(record, struct perf_event_header).type;

	*head = cursor_read(record, struct note_head);
	return type == RECORD_EVENT_TYPE && !memcmp(head->magic, "weir", sizeof(head->magic));
}

bool notes_begin_at(struct bytes bytes)
{
	struct cursor cursor = cursor_over(bytes.data, bytes.size);

	return read_head(&cursor, &(struct note_head){});
}

struct error *notes_gather(struct bytes record, struct buffer *body, enum file_note *kind)
{
	struct cursor cursor = cursor_over(record.data, record.size);
	struct note_head head;

	*kind = FILE_NOTE_NONE;
	if (!read_head(&cursor, &head) || head.kind == FILE_NOTE_NONE)
		return NULL;
	if (head.size > cursor.left || body->size > MAX_SECTION_SIZE)
		return error_new("a note has an impossible size");
	buffer_add(body, cursor.at, head.size);
	if (!head.continues)
		*kind = head.kind;
	return NULL;
}

static char *optional_string(struct cursor *body)
{
	const char *text = cursor_string(body);

	return *text ? (char *)text : NULL;
}

static bool parse_field(struct cursor *body, struct format *format)
{
	struct stored_field stored = cursor_read(body, struct stored_field);
	struct field field = {
		.kind = stored.kind,
		.place = stored.place,
		.offset = stored.offset,
		.size = stored.size,
		.element_size = stored.element_size,
		.bit_offset = stored.bit_offset,
		.bit_size = stored.bit_size,
		.is_signed = stored.is_signed,
	};

	if (stored.kind > FIELD_TEXT_OR_BYTES || stored.place > FIELD_REL_LOC ||
	    (u64)stored.offset + stored.size > FORMAT_MAX_SIZE ||
	    stored.element_size > sizeof(u64) || stored.bit_offset + stored.bit_size > 64)
		return false;
	field.name = (char *)cursor_string(body);
	field.c_type = optional_string(body);

	struct field *added = format_add(format, &field);

	for (u32 i = 0; i < stored.enumerator_count && !body->overrun; i++) {
		s64 value = cursor_read(body, s64);

		vector_push(&added->enumerators, {xstrdup(cursor_string(body)), value});
	}
	return !body->overrun;
}

struct error *notes_parse_format(struct cursor body, u64 *id, struct format **format)
{
	AUTO(format_free) struct format *parsed = format_new();

	*id = cursor_read(&body, u64);
	parsed->size = cursor_read(&body, u32);

	u32 count = cursor_read(&body, u32);
	bool is_valid = count <= FORMAT_MAX_FIELDS && parsed->size <= FORMAT_MAX_SIZE &&
			parsed->size >= FORMAT_PREFIX;
	const char *print_fmt = optional_string(&body);

	while (is_valid && count--)
		is_valid = parse_field(&body, parsed);
	if (!is_valid || body.overrun)
		return error_new("an event's format is damaged");
	format_set_print_fmt(parsed, print_fmt);
	*format = TAKE(parsed);
	return NULL;
}

static struct error *parse_version(struct cursor *body, struct recording *recording)
{
	recording->version = cursor_read(body, u32);
	if (recording->version <= FILE_FORMAT_VERSION)
		return NULL;
	return error_hint(
		error_new("it has format version %u, and this weir reads up to version %d",
			  recording->version, FILE_FORMAT_VERSION),
		"read it with %.40s or later", cursor_string(body));
}

static struct error *parse_histogram(struct cursor *body, struct recording *recording)
{
	struct histogram *histogram = recording_histogram(recording, cursor_string(body));

	histogram->is_duration = cursor_read(body, u8);
	histogram->counts.sum = cursor_read(body, u64);
	histogram->counts.max = cursor_read(body, u64);
	for (u32 used = cursor_read(body, u32); used && !body->overrun; used--) {
		u32 bucket = cursor_read(body, u32);

		if (bucket >= HISTOGRAM_BUCKETS)
			return error_new("the histogram %s is damaged", histogram->name);
		histogram->counts.buckets[bucket] = cursor_read(body, u64);
	}
	return NULL;
}

static void parse_frame(struct cursor *body, struct recording *recording)
{
	u64 word = cursor_read(body, u64);
	struct typed_frame frame = {.line = cursor_read(body, u32)};

	frame.owner = cursor_read(body, u8);
	frame.is_inlined = cursor_read(body, u8);
	frame.symbol = cursor_string(body);
	frame.language = cursor_string(body);
	frame.file = cursor_string(body);
	typed_frame_define(recording->typed_frames, word, &frame);
}

struct error *notes_parse(struct cursor body, enum file_note kind, struct recording *recording)
{
	if (recording->histograms.count > MAX_RESULTS || recording->totals.count > MAX_RESULTS)
		return error_new("it has more than %d histograms or totals", MAX_RESULTS);
	if (kind == FILE_NOTE_VERSION) {
		TRY(parse_version(&body, recording));
	} else if (kind == FILE_NOTE_HISTOGRAM) {
		TRY(parse_histogram(&body, recording));
	} else if (kind == FILE_NOTE_TOTAL) {
		const char *name = cursor_string(&body);

		recording_set_total(recording, name, cursor_read(&body, u64));
	} else if (kind == FILE_NOTE_FRAME) {
		parse_frame(&body, recording);
	} else if (kind == FILE_NOTE_END) {
		recording->cut_short = cursor_read(&body, u8);
	}
	return body.overrun ? error_new("a note is too short") : NULL;
}
