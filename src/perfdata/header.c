#include "perfdata/header.h"

#include "perfdata/notes.h"

static struct error *refuse(struct bytes start)
{
	static const struct {
		const char *magic, *problem, *remedy;
	} kinds[] = {
		{"2ELIFREP", "it is from a big-endian machine, and weir reads little-endian files",
		 "read it with perf"},
		{"PERFFILE", "it has the first format of perf.data, from before Linux 3.2",
		 "read it with perf"},
		{"\050\265\057\375", "it is compressed with zstd", "pipe it through 'zstd -dc'"},
		{"\3757zXZ", "it is compressed with xz", "pipe it through 'xz -dc'"},
		{"BZh", "it is compressed with bzip2", "pipe it through 'bzip2 -dc'"},
	};

	if (!start.size)
		return error_new("it is empty");
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		size_t length = strlen(kinds[i].magic);

		if (start.size >= length && !memcmp(start.data, kinds[i].magic, length))
			return error_hint(error_new("%s", kinds[i].problem), "%s", kinds[i].remedy);
	}
	if (!memcmp(start.data, PERF_MAGIC, MIN(start.size, strlen(PERF_MAGIC))))
		return error_new("it was cut short within its header");
	return error_new("it is not a perf.data file");
}

static struct error *read_attrs(struct input *input, const struct file_header *header,
				struct catalog *catalog)
{
	SCOPED(buffer_deinit) struct buffer table = {}, ids = {};

	TRY(input_read_section(input, header->attrs, &table));
	for (struct cursor rest = cursor_over(table.data, table.size); rest.left;) {
		struct cursor entry = cursor_split(&rest, header->attr_size);
		struct perf_event_attr attr = catalog_read_attr(&entry);

		cursor_take(&entry, entry.left - sizeof(struct section));

		struct section place = cursor_read(&entry, struct section);

		if (entry.overrun)
			return error_new("its table of events is damaged");
		TRY(input_read_section(input, place, &ids));
		TRY(catalog_add_source(catalog, &attr, cursor_over(ids.data, ids.size)));
	}
	return NULL;
}

static struct error *read_features(struct input *input, const struct file_header *header,
				   struct catalog *catalog)
{
	SCOPED(buffer_deinit) struct buffer bytes = {};
	struct section entry = {header->data.offset + header->data.size, sizeof(struct section)};

	for (u32 feature = 0; feature < HEADER_FEATURE_BITS; feature++) {
		struct section place = {.offset = ~0ULL};

		if (!(header->features[feature / 64] >> feature % 64 & 1))
			continue;
		if (input_has(input, entry)) {
			TRY(input_read_section(input, entry, &bytes));
			memcpy(&place, bytes.data, bytes.size);
		}
		entry.offset += entry.size;
		if (!input_has(input, place)) {
			catalog->recording->cut_short = true;
		} else if (catalog_wants_feature(feature)) {
			TRY(input_read_section(input, place, &bytes));
			TRY(catalog_add_feature(catalog, feature,
						cursor_over(bytes.data, bytes.size)));
		}
	}
	return NULL;
}

static struct error *read_file_form(struct input *input, const struct file_header *header,
				    struct catalog *catalog)
{
	TRY(input_make_seekable(input));
	TRY(read_attrs(input, header, catalog));
	/* A perf that was killed has not filled in the size. */
	if (header->data.size && input_has(input, header->data)) {
		input->limit = header->data.offset + header->data.size;
		TRY(read_features(input, header, catalog));
	} else {
		catalog->recording->cut_short = true;
	}
	return input_skip(input, header->data.offset);
}

struct error *header_read(struct input *input, struct catalog *catalog)
{
	struct bytes start;

	TRY(input_peek(input, sizeof(struct file_header) + 16, &start));

	struct cursor cursor = cursor_over(start.data, start.size), whole = cursor;
	struct pipe_header pipe = cursor_read(&cursor, struct pipe_header);
	struct file_header header = cursor_read(&whole, struct file_header);

	if (memcmp(pipe.magic, PERF_MAGIC, sizeof(pipe.magic)) != 0)
		return refuse(start);
	if (pipe.size == sizeof(pipe))
		return input_skip(input, sizeof(pipe));
	if (whole.overrun)
		return refuse(start);
	if (header.size < sizeof(header))
		return error_new("its header has the unknown size %llu", header.size);
	if (!notes_begin_at((struct bytes){whole.at, whole.left}))
		return read_file_form(input, &header, catalog);
	input->promised = header.attrs.offset + header.attrs.size;
	return input_skip(input, sizeof(header));
}
