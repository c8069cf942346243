/* One record with every kind of field, for each lseek on descriptor 777. */
#include <weir.h>

enum mood {
	CALM,
	ANGRY = 7,
	BROKEN = -2
};

struct every_field {
	u64 number;
	s64 wide;
	int whole;
	s16 small;
	s8 tiny;
	bool yes;
	enum mood mood, negative_mood;
	u32 low : 3, high : 20;
	int minus : 5;
	s16 triple[3];
	enum mood moods[2];
	char name[8];
	struct {
		u16 port;
		char host[6];
	} peer;
	void *pointer;
};
WEIR_CHANNEL(fields, struct every_field);
WEIR_HISTOGRAM(offsets);

SEC("tp/syscalls/sys_enter_lseek")
int on_lseek(struct trace_event_raw_sys_enter *ctx)
{
	struct every_field record;

	if (ctx->args[0] != 777)
		return 0;
	__builtin_memset(&record, 0, sizeof(record));
	record.number = ctx->args[1];
	record.wide = -5000000000;
	record.whole = -70000;
	record.small = -300;
	record.tiny = -4;
	record.yes = true;
	record.mood = record.moods[1] = ANGRY;
	record.negative_mood = BROKEN;
	record.low = 5;
	record.high = 999999;
	record.minus = -9;
	record.triple[0] = 1;
	record.triple[1] = -2;
	record.triple[2] = 3;
	__builtin_memcpy(record.name, "eightful", 8);
	record.peer.port = 443;
	__builtin_memcpy(record.peer.host, "here", 4);
	record.pointer = (void *)0xabcdef;
	weir_emit(ctx, fields, &record);
	weir_histogram(offsets, record.number);
	weir_printf(ctx, "seek %llu\n", record.number);
	return 0;
}
