#include "base/clock.h"
#include "cli/live.h"
#include "unit.h"

static const struct command command = {
	.name = "try",
	.operands = "COMMAND",
	.groups = (const struct option_group[]){{"Events", event_options},
						{"Scope", scope_options},
						{"Sampling", sampling_options},
						{}},
	.starts_command = true,
};

#define PARSE(request, ...) \
	options_parse(&command, (char *[]){__VA_ARGS__, NULL}, request, &(bool){false})

TEST(a_value_may_be_attached_or_follow)
{
	struct request requests[5] = {};

	assert_ok(PARSE(&requests[0], "-F", "999"));
	assert_ok(PARSE(&requests[1], "-F999"));
	assert_ok(PARSE(&requests[2], "--freq=999"));
	assert_ok(PARSE(&requests[3], "--freq", "999"));
	assert_ok(PARSE(&requests[4], "-agF999"));
	for (size_t i = 0; i < ARRAY_SIZE(requests); i++)
		assert_int_equal(requests[i].frequency, 999);
	assert_true(requests[4].all);
	assert_int_equal(requests[4].call_graph.mode, CALL_GRAPH_FP);
}

TEST(options_end_at_the_command)
{
	char *words[] = {"--for", "5 ms", "ls", "-a", "--", NULL};
	struct request request = {};

	assert_ok(options_parse(&command, words, &request, &(bool){false}));
	assert_int_equal(request.duration, 5 * MILLISECOND);
	assert_false(request.all);
	assert_string_equal(words[0], "ls");
	assert_string_equal(words[2], "--");
	assert_null(words[3]);
}

TEST(a_filter_goes_to_the_items_before_it)
{
	struct request request = {};

	assert_ok(PARSE(&request, "-e", "a", "-e", "b,c", "--filter", "x", "--filter", "y", "-e",
			"d"));
	assert_null(request.events.items[0].filter);
	assert_string_equal(request.events.items[1].filter, "(x) && (y)");
	assert_string_equal(request.events.items[2].filter, "(x) && (y)");
	assert_null(request.events.items[3].filter);
	selectors_deinit(&request.events);
}

TEST(rings_are_powers_of_two)
{
	struct request request = {};

	assert_ok(PARSE(&request, "-m", "3"));
	assert_int_equal(request.ring_size, 4 * getpagesize());
	assert_ok(PARSE(&request, "-m", "3M"));
	assert_int_equal(request.ring_size, 4 * MIB);
	assert_fails(PARSE(&request, "-m", "0"), "more than 0");
	assert_fails(PARSE(&request, "-m", "1G"), "at most 256 MiB");
}

TEST(mistakes_name_the_option)
{
	struct request request = {};

	assert_fails(PARSE(&request, "--fre", "9"), "no option --fre");
	assert_fails(PARSE(&request, "-F", "--", "ls"), "-F needs a value");
	assert_fails(PARSE(&request, "--no-inherit=1"), "takes no value");
	assert_fails(PARSE(&request, "--sampling", "maybe"),
		     "--sampling: 'maybe' is not on or off");
}

TEST(lists_of_cpus)
{
	static const char *const bad[] = {"", "1,", "3-1", "1-", "a", "1 2", "8192"};
	struct cpus cpus;

	assert_ok(cpus_parse("0, 2-4,70", &cpus));
	assert_int_equal(cpus.bits[0], 0x1d);
	assert_int_equal(cpus.bits[1], 0x40);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
		assert_fails(cpus_parse(bad[i], &cpus), "not a list of CPUs");
}

RUN_TESTS(cmocka_unit_test(a_value_may_be_attached_or_follow),
	  cmocka_unit_test(options_end_at_the_command),
	  cmocka_unit_test(a_filter_goes_to_the_items_before_it),
	  cmocka_unit_test(rings_are_powers_of_two), cmocka_unit_test(mistakes_name_the_option),
	  cmocka_unit_test(lists_of_cpus))
