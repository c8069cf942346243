#include "perfdata/records.h"

#include "base/cursor.h"

#include <errno.h>

#define UNPACK_SIZE (64 * KIB)

void records_deinit(struct records *records)
{
	input_deinit(&records->input);
	ZSTD_freeDCtx(records->unpacker);
	buffer_deinit(&records->packed);
	buffer_deinit(&records->unpacked);
	buffer_deinit(&records->aligned);
}

static struct perf_event_header header_of(struct bytes bytes)
{
	struct cursor cursor = cursor_over(bytes.data, bytes.size);

	return cursor_read(&cursor, struct perf_event_header);
}

/* A crash of the machine can leave zeroes at the end of a file, which count as a cut. */
static struct error *next_of_input(struct records *records, struct bytes *record)
{
	TRY(input_peek(&records->input, sizeof(struct perf_event_header), record));
	if (!record->size)
		return NULL;

	struct perf_event_header header = header_of(*record);

	if (unlikely(header.size < sizeof(header) && header.type))
		return error_new("the record at byte %llu is damaged", records->input.position);
	TRY(input_peek(&records->input, header.size, record));
	if (unlikely(record->size < MAX(header.size, sizeof(header)))) {
		records->is_cut = true;
		records->input.limit = record->size = 0;
	}
	input_consume(&records->input, record->size);
	return NULL;
}

static struct error *take_packed(struct records *records, struct bytes record)
{
	struct cursor body = cursor_over(record.data, record.size);

	if (cursor_read(&body, struct perf_event_header).type == RECORD_COMPRESSED_ALIGNED)
		body = cursor_split(&body, cursor_read(&body, u64));
	if (body.overrun)
		return error_new("a compressed record is damaged");
	records->unpacker = records->unpacker ?: ZSTD_createDCtx();
	records->packed.size = records->packed_start = 0;
	buffer_add(&records->packed, body.at, body.left);
	return records->unpacker ? NULL : error_errno(ENOMEM, "cannot decompress it");
}

static struct error *unpack_some(struct records *records)
{
	struct buffer *unpacked = &records->unpacked;

	unpacked->size -= records->unpacked_start;
	if (unpacked->size)
		memmove(unpacked->data, unpacked->data + records->unpacked_start, unpacked->size);
	records->unpacked_start = 0;

	ZSTD_inBuffer from = {records->packed.data, records->packed.size, records->packed_start};
	ZSTD_outBuffer to = {buffer_room(unpacked, UNPACK_SIZE), UNPACK_SIZE};
	size_t result = ZSTD_decompressStream(records->unpacker, &to, &from);

	if (ZSTD_isError(result))
		return error_new("its zstd compression is damaged: %s", ZSTD_getErrorName(result));
	records->packed_start = from.pos;
	records->unpacker_has_more = to.pos == to.size;
	unpacked->size += to.pos;
	return NULL;
}

/* Leaves RECORD empty if the rest of it is still packed in a later record. */
static struct error *next_unpacked(struct records *records, struct bytes *record)
{
	for (*record = (struct bytes){};;) {
		size_t left = records->unpacked.size - records->unpacked_start;

		if (left >= sizeof(struct perf_event_header)) {
			const u8 *start = (u8 *)records->unpacked.data + records->unpacked_start;
			u16 size = header_of((struct bytes){start, left}).size;

			if (size < sizeof(struct perf_event_header))
				return error_new("a compressed record is damaged");
			if (size <= left) {
				*record = (struct bytes){start, size};
				records->unpacked_start += size;
				return NULL;
			}
		}
		if (records->packed_start == records->packed.size && !records->unpacker_has_more)
			return NULL;
		TRY(unpack_some(records));
	}
}

struct error *records_next(struct records *records, struct bytes *record)
{
	for (;;) {
		if (records->unpacker) {
			TRY(next_unpacked(records, record));
			if (record->size)
				break;
		}
		TRY(next_of_input(records, record));

		u32 type = header_of(*record).type;

		if (likely(type != RECORD_COMPRESSED && type != RECORD_COMPRESSED_ALIGNED))
			break;
		TRY(take_packed(records, *record));
	}
	if (unlikely(!record->size)) {
		records->is_cut |= records->unpacked_start < records->unpacked.size;
	} else if (unlikely((uintptr_t)record->data % sizeof(u64))) {
		records->aligned.size = 0;
		buffer_add(&records->aligned, record->data, record->size);
		record->data = (const u8 *)records->aligned.data;
	}
	return NULL;
}
