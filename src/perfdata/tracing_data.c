#include "perfdata/tracing_data.h"

#include "base/text.h"
#include "event/format_text.h"
#include "perfdata/encode.h"

/* Many events can share one format, so a small file could otherwise ask for gigabytes. */
#define MAX_FIELDS_IN_ALL (1 << 20)

struct parse {
	struct recording *recording;
	u32 formats;
	u32 fields;
};

static const char magic[] = "\027\010\104tracing";

/* perf wants the layout of ftrace's own buffer, although no recording holds one. */
static const char header_page[] = "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
				  "\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n"
				  "\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;\n"
				  "\tfield: char data;\toffset:16;\tsize:4080;\tsigned:1;\n";

static void add_file(struct buffer *out, const char *text)
{
	buffer_add_value(out, u64, strlen(text));
	buffer_add_text(out, text);
}

/* As a system of its own, since a system's name may repeat. */
static void add_tracepoint(struct buffer *out, const struct stream *stream)
{
	SCOPED(buffer_deinit) struct buffer text = {};
	const char *colon = strchr(stream->name, ':');
	AUTO_FREE char *system =
		colon ? xstrndup(stream->name, MIN(colon - stream->name, 255)) : xstrdup("weir");

	format_write(&text, stream->format, colon ? colon + 1 : stream->name, stream_id(stream));
	record_add_name(out, system);
	buffer_add_value(out, u32, 1);
	add_file(out, buffer_text(&text));
}

void tracing_data_add(struct buffer *out, const struct recording *recording)
{
	u32 count = 0;

	vector_each(stream, &recording->streams)
		count += (*stream)->format && !(*stream)->is_internal;
	if (!count)
		return;
	buffer_add_text(out, magic);
	record_add_name(out, "0.6");
	buffer_add_value(out, u8, 0); /* little-endian */
	buffer_add_value(out, u8, sizeof(long));
	buffer_add_value(out, u32, 4096);
	record_add_name(out, "header_page");
	add_file(out, header_page);
	record_add_name(out, "header_event");
	add_file(out, "");
	buffer_add_value(out, u32, 0); /* ftrace's own formats */
	buffer_add_value(out, u32, count);
	vector_each(stream, &recording->streams)
		if ((*stream)->format && !(*stream)->is_internal)
			add_tracepoint(out, *stream);
	buffer_add_value(out, u32, 0); /* kallsyms */
	buffer_add_value(out, u32, 0); /* printk formats */
	buffer_add_value(out, u64, 0); /* names of tasks */
}

static struct cursor take_file(struct cursor *data)
{
	return cursor_split(data, cursor_read(data, u64));
}

static struct error *parse_tracepoint(const char *text, const char *system, struct parse *parse)
{
	AUTO(format_free) struct format *format = NULL;
	const char *name = text_after(text, "name: ") ?: "";
	u32 id;

	if (++parse->formats > MAX_STREAMS)
		return error_new("it has more than %d tracepoint formats", MAX_STREAMS);
	TRY(format_parse(text, &format, &id));
	vector_each(each, &parse->recording->streams) {
		struct stream *stream = *each;

		if (stream->type != PERF_TYPE_TRACEPOINT || stream->config != id || stream->format)
			continue;
		parse->fields += format->fields.count;
		if (parse->fields > MAX_FIELDS_IN_ALL)
			return error_new("its events have more than %d fields", MAX_FIELDS_IN_ALL);
		stream->format = format_copy(format);
		if (!stream->name)
			stream->name = xasprintf("%s:%.*s", system, (int)strcspn(name, "\n"), name);
	}
	return NULL;
}

static struct error *parse_system(struct cursor *data, const char *system, struct parse *parse)
{
	for (u32 count = cursor_read(data, u32); count; count--) {
		struct cursor file = take_file(data);

		if (data->overrun)
			break;

		AUTO_FREE char *text = xstrndup((const char *)file.at, file.left);

		TRY(parse_tracepoint(text, system, parse));
	}
	return NULL;
}

struct error *tracing_data_parse(struct cursor data, struct recording *recording)
{
	const void *start = cursor_take(&data, strlen(magic));
	struct parse parse = {recording};

	if (!start || memcmp(start, magic, strlen(magic)) != 0)
		return error_new("its tracepoint formats are damaged");
	cursor_string(&data);
	cursor_take(&data, 2 * sizeof(u8) + sizeof(u32));
	for (int header = 0; header < 2; header++) {
		cursor_string(&data);
		take_file(&data);
	}
	TRY(parse_system(&data, "ftrace", &parse));
	for (u32 systems = cursor_read(&data, u32); systems && !data.overrun; systems--)
		TRY(parse_system(&data, cursor_string(&data), &parse));
	return data.overrun ? error_new("its tracepoint formats are damaged") : NULL;
}
