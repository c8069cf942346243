#include "base/clock.h"
#include "base/cursor.h"
#include "base/intern.h"
#include "base/text.h"
#include "base/units.h"
#include "kernel/release.h"
#include "unit.h"

TEST(durations_parse_as_people_type_them)
{
	static const char *const five_ms[] = {"5ms",	     "5 ms",	   "5MS",
					      "0.005s",	     "5000us",	   "5000\u00b5s",
					      "5000\u03bcs", " 5\u00a0ms "};
	u64 value;

	for (size_t i = 0; i < ARRAY_SIZE(five_ms); i++) {
		assert_ok(parse_duration(five_ms[i], &value));
		assert_int_equal(value, 5 * MILLISECOND);
	}
	assert_fails(parse_duration("5", &value), "has no unit");
	assert_fails(parse_duration("0,5s", &value), "is not a duration");
	assert_fails(parse_duration("-1s", &value), "is not a duration");
	assert_fails(parse_duration("5 parsecs", &value), "not a unit");
	assert_fails(parse_duration("999999999d", &value), "too large");
}

TEST(sizes_and_numbers_parse_and_show)
{
	u64 value;

	assert_ok(parse_size("1.5 MiB", &value));
	assert_int_equal(value, 3 * MIB / 2);
	assert_ok(parse_number("010", &value));
	assert_int_equal(value, 10);
	assert_fails(parse_number("-1", &value), "not a whole number");
	assert_fails(parse_number("99999999999999999999", &value), "too large");
	assert_string_equal(show_count(1234567).text, "1,234,567");
	assert_string_equal(show_duration(1250 * MICROSECOND).text, "1.25 ms");
	assert_string_equal(show_size(0).text, "0 B");
}

TEST(escaped_text_cannot_drive_a_terminal)
{
	static const char hostile[] = "a\033[2J\xc2\x9b\xff\xed\xa0\x80\"\n\0\u00e9";
	SCOPED(buffer_deinit) struct buffer out = {};

	text_escape(&out, hostile, sizeof(hostile) - 1, '"');
	assert_string_equal(buffer_text(&out),
			    "a\\x1b[2J\\xc2\\x9b\\xff\\xed\\xa0\\x80\\\"\\n\\x00\u00e9");
}

TEST(the_nearest_name_is_suggested)
{
	struct suggestion near = {"wirte"}, far = {"xyzzy"};
	static const char *const names[] = {"read", "writev", "write"};

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		suggestion_offer(&near, names[i]);
		suggestion_offer(&far, names[i]);
	}
	assert_string_equal(near.best, "write");
	assert_null(far.best);
}

TEST(a_table_agrees_with_an_array)
{
	SCOPED(table_deinit) struct table table = {};
	void *model[512] = {};
	u64 seed = 1;

	for (int step = 0; step < 100000; step++) {
		u64 key = next_random(&seed) % ARRAY_SIZE(model);
		void *value = next_random(&seed) % 2 ? &model[step % ARRAY_SIZE(model)] : NULL;

		assert_ptr_equal(value ? table_put(&table, key, value) : table_remove(&table, key),
				 model[key]);
		model[key] = value;
	}
	for (u64 key = 0; key < ARRAY_SIZE(model); key++)
		assert_ptr_equal(table_get(&table, key), model[key]);
}

TEST(equal_strings_are_interned_once)
{
	SCOPED(interner_deinit) struct interner interner = {};

	assert_int_equal(intern(&interner, "one", 3), 0);
	assert_int_equal(intern(&interner, "", 0), 1);
	assert_int_equal(intern(&interner, "one more", 3), 0);
	assert_string_equal((const char *)interned(&interner, 0).data, "one");
}

TEST(a_cursor_never_reads_past_its_end)
{
	struct cursor cursor = cursor_over("\1\0\0\0abc", 7);

	assert_int_equal(cursor_read(&cursor, u32), 1);
	assert_false(cursor.overrun);
	assert_string_equal(cursor_string(&cursor), "");
	assert_true(cursor.overrun);
	assert_int_equal(cursor_read(&cursor, u8), 0);
}

TEST(a_kernel_is_known_by_its_upstream_version)
{
	assert_int_equal(release_parse("6.12.13-arch1-1", "#1 SMP", NULL), RELEASE(6, 12, 13));
	assert_int_equal(release_parse("6.14-rc2", "#1 SMP", NULL), RELEASE(6, 14, 0));
	assert_int_equal(release_parse("4.9.337", "", NULL), RELEASE(4, 9, 337));
	assert_int_equal(release_parse("6.1.0-9-amd64", "#1 SMP Debian 6.1.27-1 (2023)", NULL),
			 RELEASE(6, 1, 27));
	assert_int_equal(release_parse("6.11.0-26-generic", "#26-Ubuntu SMP",
				       "Ubuntu 6.11.0-26.26-generic 6.11.11"),
			 RELEASE(6, 11, 11));
	assert_int_equal(release_parse("6.2.1", "#1 Debian 12", NULL), RELEASE(6, 2, 1));
	assert_int_equal(release_parse("", "", NULL), 0);
}

RUN_TESTS(cmocka_unit_test(a_kernel_is_known_by_its_upstream_version),
	  cmocka_unit_test(durations_parse_as_people_type_them),
	  cmocka_unit_test(sizes_and_numbers_parse_and_show),
	  cmocka_unit_test(escaped_text_cannot_drive_a_terminal),
	  cmocka_unit_test(the_nearest_name_is_suggested),
	  cmocka_unit_test(a_table_agrees_with_an_array),
	  cmocka_unit_test(equal_strings_are_interned_once),
	  cmocka_unit_test(a_cursor_never_reads_past_its_end))
