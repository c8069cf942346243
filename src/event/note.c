#include "event/note.h"

#include "event/raw.h"

static const char *const kinds[] = {"outside", "quota", "file", "memory", "steal", "skipped", NULL};

struct raw_note {
	u8 prefix[FORMAT_PREFIX];
	u64 amount;
	u64 period_ns;
	u32 kind;
	u32 name;
	u32 place;
};

struct format *note_format(void)
{
	struct format *format = format_new();

	raw_add_enum(format, RAW_FIELD(struct raw_note, kind), kinds);
	format_add(format, RAW_STRING(struct raw_note, name));
	format_add(format, RAW_STRING(struct raw_note, place));
	format_add(format, RAW_FIELD(struct raw_note, amount));
	format_add(format, RAW_FIELD(struct raw_note, period_ns));
	return format;
}

struct bytes note_encode(const struct note *note, struct buffer *scratch)
{
	struct raw_note *raw = raw_start(scratch, sizeof(*raw));

	raw->kind = note->kind;
	raw->amount = note->amount;
	raw->period_ns = note->period;
	raw_add_string(scratch, offsetof(struct raw_note, name), note->name);
	raw_add_string(scratch, offsetof(struct raw_note, place), note->place);
	return raw_contents(scratch);
}

struct note note_decode(const struct event *event)
{
	struct raw_note raw;

	raw_read(event, &raw, sizeof(raw));
	return (struct note){MIN(raw.kind, NOTE_KIND_COUNT), raw_string(event, raw.name),
			     raw_string(event, raw.place), raw.amount, raw.period_ns};
}
