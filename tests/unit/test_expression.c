/* What expressions are refused, and where the message points. Live tests check their values. */
#include "base/buffer.h"
#include "codegen/predicate.h"
#include "sample_probe.h"
#include "unit.h"

static struct error *parse(const char *text, enum expression_use use)
{
	SCOPED(sample_probe_deinit) struct sample_probe sample = sample_probe_make();
	const struct expression *expression;

	return expression_parse(sample.probe, text, use, &expression);
}

/* OPEN that many times, MIDDLE, and CLOSE as often. */
static char *repeated(size_t count, const char *open, const char *middle, const char *close)
{
	struct buffer text = {};

	for (size_t i = 0; i < count; i++)
		buffer_add_text(&text, open);
	buffer_add_text(&text, middle);
	for (size_t i = 0; i < count; i++)
		buffer_add_text(&text, close);
	return buffer_take(&text);
}

TEST(faults_name_their_cause_and_place)
{
	static const struct {
		const char *text, *cause;
		size_t column;
	} cases[] = {
		{"", "ends where a value should be", 0},
		{"count = 3", "is written ==", 6},
		{"count > 4k", "no unit", 9},
		{"count > 99999999999999999999", "more than 64 bits", 8},
		{"count 3", "expected an operator, not '3'", 6},
		{"(count > 3", "where ')' should be", 10},
		{"path == \"é\" && # 1", "no meaning", 15},
		{"path == \"open", "no closing quote", 8},
		{"path == \"a\\0b\"", "NUL", 8},
		{"cuont", "no field 'cuont'", 0},
		{"args.comm", "no field 'comm'", 5},
		{"node->next->nmae", "struct node has no member 'nmae'", 12},
		{"node->weight > 1", "of type double", 13},
		{"fd->x", "of type int", 4},
		{"*data", "of type void *", 0},
		{"(struct absent *)data", "unknown type 'struct absent *'", 1},
		{"&node->bits", "has an address", 0},
		{"fd == \"3\"", "cannot be compared with something of type int", 3},
		{"comm < \"a\"", "a number is needed", 5},
		{"comm ~ comm", "a glob in quotes", 5},
		{"node->name", "no condition", 0},
		{"strlen(path)", "no function 'strlen'", 0},
		{"count % 0", "divides by zero", 6},
		{"gone", "nowhere", 0},
		{"str(comm == \"a\") == \"b\"", "another comparison", 17},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO(error_free) struct error *error = parse(cases[i].text, EXPRESSION_CONDITION);

		assert_non_null(error);
		assert_int_equal(error->kind, ERROR_USAGE);
		assert_contains(error->message, cases[i].cause);
		assert_int_equal(strlen(strrchr(error->message, '\n')),
				 strlen("\n  ^") + cases[i].column);
	}
}

TEST(each_limit_admits_its_own_size_and_no_more)
{
	static const struct {
		size_t most;
		const char *open, *middle, *close, *cause;
	} cases[] = {
		{EXPRESSION_NESTING_MAX, "(", "fd", ")", "nest"},
		{EXPRESSION_NESTING_MAX, "!", "fd", "", "nest"},
		{EXPRESSION_NESTING_MAX, "fd?1:", "fd", "", "nest"},
		{EXPRESSION_WAITING_MAX, "fd-(", "fd", ")", "waiting"},
		{EXPRESSION_NODES_MAX / 2 - 1, "fd|", "fd", "", "operands and operators"},
		{EXPRESSION_TEXT_MAX - 2, " ", "fd", "", "4096 bytes"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_FREE char *largest =
			repeated(cases[i].most, cases[i].open, cases[i].middle, cases[i].close);
		AUTO_FREE char *larger =
			repeated(cases[i].most + 1, cases[i].open, cases[i].middle, cases[i].close);

		assert_ok(parse(largest, EXPRESSION_CONDITION));
		assert_fails(parse(larger, EXPRESSION_CONDITION), cases[i].cause);
	}
}

TEST(strings_and_globs_have_limits)
{
	AUTO_FREE char *letters = repeated(EXPRESSION_STRING_SIZE, "a", "", "");
	const char *const formats[] = {"path == \"%.254s\"", "path ~ \"ab*%.63s*\"",
				       "path == \"%.255s\"", "path ~ \"*%.64s\""};

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
		AUTO_FREE char *text = xasprintf(formats[i], letters);
		AUTO(error_free) struct error *error = parse(text, EXPRESSION_CONDITION);

		assert_int_equal(!error, i < 2);
	}
}

TEST(a_use_decides_what_may_be_a_string)
{
	SCOPED(sample_probe_deinit) struct sample_probe sample = sample_probe_make();
	const struct expression *expression;

	assert_ok(expression_parse(sample.probe, "fd ? node->name : \"none\"", EXPRESSION_ANY,
				   &expression));
	assert_true(expression_is_string(expression));
	assert_true(expression_uses(expression, "node"));
	assert_false(expression_uses(expression, "path"));
	assert_fails(parse("str(path)", EXPRESSION_NUMBER), "a number is needed");
	assert_fails(parse("node->name[fd]", EXPRESSION_ARGUMENT), "constant indexes");
}

/* It is spliced into scriptlets, which give up four slots and no more. */
TEST(a_classic_argument_takes_no_stack)
{
	SCOPED(sample_probe_deinit) struct sample_probe sample = sample_probe_make();
	AUTO(program_free) struct program *p = program_new(NULL, sample.probe->sites.items);
	const struct expression *expression;

	assert_ok(expression_parse(sample.probe, "node->next[2].name[3]", EXPRESSION_ARGUMENT,
				   &expression));
	emit_number(p, expression, label_new(p));
	assert_true(p->code.count);
	vector_each(instruction, &p->code)
		if (instruction->dst_reg == FP)
			assert_true(instruction->off >= slot_offset(p, SLOT_SCRATCH));
}

RUN_TESTS(cmocka_unit_test(faults_name_their_cause_and_place),
	  cmocka_unit_test(each_limit_admits_its_own_size_and_no_more),
	  cmocka_unit_test(strings_and_globs_have_limits),
	  cmocka_unit_test(a_use_decides_what_may_be_a_string),
	  cmocka_unit_test(a_classic_argument_takes_no_stack))
