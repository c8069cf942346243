/* The parts of a report that need no windows. */
#include "analysis/flame.h"
#include "output/report/prose.h"
#include "output/report/report.h"
#include "scene.h"
#include "unit.h"

#include <math.h>

#define SCENE SCOPED(scene_deinit) struct scene

static void add_sample(struct scene *scene, const char *path, u64 period)
{
	profile_add(scene->analysis->profiles.items, scene_worker(scene)->thread,
		    scene_stack(scene, path), &(struct sample){.period = period});
}

TEST(recursion_counts_once_in_a_total)
{
	SCENE scene = scene_start(false);

	add_sample(&scene, "main>walk>walk>walk", 30);
	add_sample(&scene, "main>walk>leaf", 10);

	SCOPED(tallies_deinit)
	struct tallies stacks = profile_stacks(scene.analysis->profiles.items);
	SCOPED(vector_deinit) function_uses uses = functions_of(&scene.analysis->lexicon, &stacks);

	assert_int_equal(uses.count, 3);
	assert_string_equal(lexicon_function(&scene.analysis->lexicon, uses.items->function)->name,
			    "walk");
	assert_int_equal(uses.items->self_weight, 30);
	assert_int_equal(uses.items->total_weight, 40);
	assert_int_equal(uses.items->total_count, 2);
}

TEST(a_spread_keeps_signs_extremes_and_percentiles)
{
	struct spread spread = {&(struct field){.size = 8, .is_signed = true}};

	for (s64 value = -500000; value <= 500000; value++)
		spread_add(&spread, (struct bytes){(const u8 *)&value, sizeof(value)});
	numbers_sort(&spread.values);
	assert_true(spread.min == -500000 && spread.max == 500000 && spread.sum == 0);
	assert_int_equal(spread.values.count, SPREAD_VALUES);
	assert_true(fabs(numbers_percentile(&spread.values, 50)) < 10000);
	assert_true(fabs(numbers_percentile(&spread.values, 99) - 490000) < 2000);
	vector_deinit(&spread.values);
}

TEST(a_spread_of_floats_leaves_out_what_is_no_number)
{
	struct spread spread = {&(struct field){.kind = FIELD_FLOAT, .size = sizeof(float)}};
	const float values[] = {NAN, -0.5F, INFINITY, 2.25F};

	for (size_t i = 0; i < ARRAY_SIZE(values); i++)
		spread_add(&spread, (struct bytes){(const u8 *)&values[i], sizeof(float)});
	assert_true(spread.count == 2 && spread.min == -0.5 && spread.max == 2.25);
	vector_deinit(&spread.values);
}

/* One of the 120 ways to choose three of ten is as extreme, and a copy of a column adds none. */
TEST(the_permutation_test_gives_the_exact_chance)
{
	float values[10][3] = {{1, 1, 5}, {1, 1, 5}, {1, 1, 5}};
	double p_values[3];

	for (int row = 3; row < 10; row++)
		values[row][2] = 5;
	test_by_permutation((struct measurements){*values, 10, 3}, 3, p_values);
	assert_true(fabs(p_values[0] - 1.0 / 120) < 0.005);
	assert_true(p_values[1] == p_values[0]);
	assert_true(p_values[2] > 0.5);
}

TEST(prose_breaks_between_words_and_escapes_names)
{
	SCOPED(buffer_deinit) struct buffer prose = {}, text = {};

	buffer_add_text(&prose, "it took 12 ms in ");
	prose_add_name(&prose, "a b\2\033\n");
	buffer_add_text(&text, "> ");
	prose_render(&text, buffer_text(&prose), &(struct prose_style){"`", "`", true, 12});
	assert_string_equal(buffer_text(&text), "> it took\n  12 ms in\n  `a b\\x02\\x1b\\n`");
}

TEST(a_flame_graph_drops_its_narrowest_frames_first)
{
	SCENE scene = scene_start(false);
	SCOPED(vector_deinit) flame_stacks stacks = {};

	vector_push(&stacks, {scene_stack(&scene, "main>wide"), {90}});
	vector_push(&stacks, {scene_stack(&scene, "main>thin"), {1}});
	vector_push(&stacks, {scene_stack(&scene, "main>usual"), {0, 5}});
	vector_push(&stacks, {scene_stack(&scene, "main"), {9}});

	SCOPED(vector_deinit) flame_nodes nodes = flame_merge(&scene.analysis->lexicon, &stacks, 3);

	assert_int_equal(nodes.count, 3);
	assert_true(nodes.items[0].depth == 0 && nodes.items[0].values[0] == 100);
	assert_true(nodes.items[1].depth == 1 && nodes.items[1].values[0] == 90);
	assert_true(nodes.items[2].depth == 1 && nodes.items[2].values[1] == 5);
}

TEST(a_page_is_bounded_however_many_and_long_the_names)
{
	SCENE scene = scene_start(false);
	SCOPED(buffer_deinit) struct buffer page = {};

	for (int i = 0; i < 29000; i++) {
		AUTO_FREE char *path = xasprintf(
			"main>%d%.150s", i,
			"<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<"
			"<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<");

		add_sample(&scene, path, 1 + i);
	}
	scene_study(&scene);
	report_add_page(&page, &(struct report){"perf.data", scene.analysis});
	assert_in_range(page.size, MIB, 10 * 1000 * 1000);
}

RUN_TESTS(cmocka_unit_test(recursion_counts_once_in_a_total),
	  cmocka_unit_test(a_spread_keeps_signs_extremes_and_percentiles),
	  cmocka_unit_test(a_spread_of_floats_leaves_out_what_is_no_number),
	  cmocka_unit_test(the_permutation_test_gives_the_exact_chance),
	  cmocka_unit_test(prose_breaks_between_words_and_escapes_names),
	  cmocka_unit_test(a_flame_graph_drops_its_narrowest_frames_first),
	  cmocka_unit_test(a_page_is_bounded_however_many_and_long_the_names))
