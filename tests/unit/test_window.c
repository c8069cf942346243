/* The raw data of window events, and histograms as text. */
#include "unit.h"

#include "event/window.h"
#include "output/histogram.h"

static struct bytes text(const char *string)
{
	return (struct bytes){(const u8 *)string, strlen(string)};
}

static struct event event_with(struct recording *recording, const struct window *window,
			       struct buffer *raw)
{
	return (struct event){
		.stream = window_stream_declare(recording, STREAM_WINDOW, GROUP_SLOW,
						window->label_type),
		.sample.raw = window_encode(window, raw),
	};
}

static u64 number_of(const struct event *event, const char *name)
{
	return field_number(format_find(event->stream->format, name), event->sample.raw, 0);
}

TEST(a_window_reads_the_same_by_its_format_and_by_decoding)
{
	AUTO(recording_free) struct recording *recording = recording_new();
	SCOPED(buffer_deinit) struct buffer raw = {};
	struct window window = {
		7,
		42,
		1000,
		250,
		KEYED_BY_VALUE,
		ENDED_AT_LIMIT,
		99,
		text("app:f"),
		.label = text("GET /"),
	};
	struct event event = event_with(recording, &window, &raw);
	struct window decoded = window_decode(&event);

	assert_int_equal(number_of(&event, "id"), 7);
	assert_int_equal(number_of(&event, "key"), 42);
	assert_int_equal(number_of(&event, "start_ns"), 1000);
	assert_int_equal(number_of(&event, "duration_ns"), 250);
	assert_int_equal(number_of(&event, "complete"), 0);
	assert_string_equal((const char *)field_string(format_find(event.stream->format, "label"),
						       event.sample.raw)
				    .data,
			    "GET /");
	assert_memory_equal(&decoded, &window, offsetof(struct window, end_tid));
	assert_int_equal(decoded.end_tid, 99);
	assert_int_equal(number_of(&event, "end_tid"), 99);
	assert_string_equal((const char *)decoded.name.data, "app:f");

	window.label_type = LABEL_SIGNED;
	window.label_number = -3;
	event = event_with(recording, &window, &raw);
	assert_int_equal(window_decode(&event).label_type, LABEL_SIGNED);
	assert_int_equal(window_decode(&event).label_number, -3);
}

TEST(any_bytes_decode_within_range)
{
	AUTO(recording_free) struct recording *recording = recording_new();
	struct event event = {.stream = window_stream_declare(recording, STREAM_WINDOW, GROUP_SLOW,
							      LABEL_STRING)};

	for (size_t size = 1; size < 80; size++) {
		AUTO_FREE u8 *junk = memset(xmalloc(size), 0xff, size);

		event.sample.raw = (struct bytes){junk, size};

		struct window window = window_decode(&event);

		assert_true(window.start + window.duration >= window.start);
		assert_true(window.ending < ENDING_COUNT && window.name.size <= size);
		assert_true(strlen(wakeup_decode(&event).interrupt) < INTERRUPT_NAME_SIZE);
		assert_true(cause_decode(&event).kind <= CAUSE_IDLE);
	}
}

TEST(bars_join_empty_rows_and_reach_both_extremes)
{
	struct histogram histogram = {"sizes"};
	SCOPED(buffer_deinit) struct buffer out = {};

	for (int i = 0; i < 80; i++)
		histogram_add(&histogram.counts, i < 40 ? 0 : 1 + i % 2 * 2);
	histogram_add(&histogram.counts, 1000);
	histogram_add_text(&out, &histogram);
	assert_contains(buffer_text(&out), "sizes: count 81  p50 1  p99 ");
	assert_contains(buffer_text(&out),
			" 0                        40 ########################################\n");
	assert_contains(buffer_text(&out), " 2 .. 3                   20 ####################\n");
	assert_contains(buffer_text(&out), " 4 .. 767                  0\n");
	assert_contains(buffer_text(&out), " 768 .. 1,023                1 #\n");

	histogram_add(&histogram.counts, ~0ULL);
	histogram_add_bars(&out, &histogram, 0);
	assert_contains(buffer_text(&out), ".. 18,446,744,073,709,551,615");
}

RUN_TESTS(cmocka_unit_test(a_window_reads_the_same_by_its_format_and_by_decoding),
	  cmocka_unit_test(any_bytes_decode_within_range),
	  cmocka_unit_test(bars_join_empty_rows_and_reach_both_extremes))
