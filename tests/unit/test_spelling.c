/* Splitting -e, matching the names of functions and files, and reading markers' arguments. */
#include "probe/selector.h"
#include "probe/user/loader.h"
#include "probe/user/marker.h"
#include "probe/user/names.h"
#include "unit.h"

#include <fcntl.h>

static void assert_split(const char *text, const char *expected)
{
	SCOPED(selectors_deinit) selector_vector selectors = {};
	AUTO_FREE char *joined = xstrdup("");

	assert_ok(selectors_parse(text, &selectors));
	vector_each(selector, &selectors) {
		AUTO_FREE char *before = joined;

		joined = xasprintf("%s%s%s", before, selector->follows_comma ? "|" : "",
				   selector->spelling);
	}
	assert_string_equal(joined, expected);
}

TEST(commas_split_outside_terms_and_brackets)
{
	assert_split("cycles, sched:sched_switch", "cycles|sched:sched_switch");
	assert_split("a/period=5,ungated/,b//,c", "a|b|c");
	assert_split("dir/a.c,cycles/freq=9/", "dir/a.c|cycles");
	assert_split("./dir/ungated/a.c/unscoped/", "./dir/ungated/a.c");
	assert_split("/a/b:f%return/name=x/,./c:g", "/a/b:f%return|./c:g");
	assert_split("./app:pair<int, long>::swap(int, char),b",
		     "./app:pair<int, long>::swap(int, char)|b");
	assert_split("./app:T::operator<,./app:T::operator>>,b",
		     "./app:T::operator<|./app:T::operator>>|b");
	assert_split("./app:T::operator/,b", "./app:T::operator/|b");
}

TEST(the_name_of_a_file_is_never_split)
{
	char folder[] = "/tmp/weir-test-XXXXXX";
	AUTO_FREE char *path = xasprintf("%s/a,b (1.c", mkdtemp(folder));
	AUTO_FREE char *text = xasprintf("x,%s/ungated/,uprobe:%s:f,%s", path, path, path);
	AUTO_FREE char *expected = xasprintf("x|%s|uprobe:%s:f|%s", path, path, path);

	close(creat(path, 0600));
	assert_split(text, expected);
	unlink(path);
	rmdir(folder);
}

TEST(terms_are_read)
{
	SCOPED(selectors_deinit) selector_vector selectors = {};

	assert_ok(selectors_parse(
		"a.c/map:m.value[0,3...5]=7,call-graph=dwarf,4097,name=n,no-inherit,unscoped/",
		&selectors));

	const struct terms *terms = &selectors.items[0].terms;

	assert_int_equal(selectors.count, 1);
	assert_string_equal(terms->maps.items[0], "m.value[0,3...5]=7");
	assert_int_equal(terms->call_graph.mode, CALL_GRAPH_DWARF);
	assert_int_equal(terms->call_graph.copy_size, 4104);
	assert_string_equal(terms->name, "n");
	assert_true(terms->no_inherit && terms->unscoped && !terms->ungated);
}

TEST(bad_terms_are_named)
{
	static const char *const cases[][2] = {
		{"a/perod=5/", "unknown term 'perod=5'"},
		{"a/period=/", "lacks its value"},
		{"a/period=0/", "above 0"},
		{"a/period=1,freq=2/", "exclude each other"},
		{"a/period=5", "closing '/'"},
		{"a/call-graph=lbr/", "unknown kind of call graph"},
		{"a/name=x y/", "only letters"},
		{"a,,b", "name is missing"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		SCOPED(selectors_deinit) selector_vector selectors = {};

		assert_fails(selectors_parse(cases[i][0], &selectors), cases[i][1]);
	}
}

TEST(functions_go_by_their_readable_names)
{
	static const struct {
		const char *symbol, *pattern;
		bool matches;
	} cases[] = {
		{"_ZN4shop4Cart3addEPKcl", "shop::Cart::add", true},
		{"_ZN4shop4Cart3addEPKcl", "shop::Cart::add(char const *,long)", true},
		{"_ZN4shop4Cart3addEPKcl", "shop::*", true},
		{"_ZN4shop4Cart3addEPKcl", "_ZN4shop4Cart3addEPKcl", true},
		{"_ZN4shop4Cart3addEPKcl", "shop::Cart::add(char*)", false},
		{"_ZN4shop4Cart3addEPKcl", "add", false},
		{"_ZN4shop5twiceIlEET_S1_", "shop::twice", true},
		{"_ZN4shop5twiceIlEET_S1_", "shop::twice<int>", false},
		{"_ZN12_GLOBAL__N_14workEv", "work", true},
		{"_Z4nameB5cxx11v", "name", true},
		{"_ZN1TixEi", "T::operator[]", true},
		{"_ZN6crates5store5price17h0123456789abcdefE", "crates::store::price", true},
		{"_RNvNtCs1234_6crates5store5price", "crates::store::price", true},
		{"main.(*Server).Serve", "main.(*Server).Serve", true},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		if (function_name_matches(cases[i].symbol, cases[i].pattern) != cases[i].matches)
			fail_msg("%s against %s", cases[i].symbol, cases[i].pattern);
}

TEST(libraries_go_by_their_names_without_versions)
{
	assert_true(file_goes_by("/lib/libc.so.6", "libc"));
	assert_true(file_goes_by("/lib/libsqlite3.so.0.8.6", "libsqlite3.so.0"));
	assert_false(file_goes_by("/lib/libcap.so.2", "libc"));
	assert_false(file_goes_by("/lib/libz.so.12", "libz.so.1"));
	assert_false(file_goes_by("/bin/app.debug", "app"));
}

TEST(markers_arguments_are_operands)
{
#if defined(__x86_64__)
	const char *text = "-4@%edi 2@-24(%rbp,%r9,8) 1@$-1 8f@%xmm0";
	const s32 first = register_named("rdi"), base = register_named("rbp"),
		  index = register_named("r9");
#else
	const char *text = "-4@w3 2@[sp, x9, lsl 3] 1@-1 3@x0";
	const s32 first = register_named("x3"), base = register_sp, index = register_named("x9");
#endif
	const struct marker marker = {&(struct binary){.convention = &c_convention}};
	struct value_location at = marker_next_argument(&marker, &text);

	assert_true(at.kind == LOCATION_CONTEXT && at.offset == first && at.size == 4 &&
		    at.is_signed);
	at = marker_next_argument(&marker, &text);
	assert_true(at.kind == LOCATION_MEMORY && at.offset == base && at.index == index &&
		    at.scale == 8);
	at = marker_next_argument(&marker, &text);
	assert_true(at.kind == LOCATION_CONSTANT && at.addend == 255);
	at = marker_next_argument(&marker, &text);
	assert_true(at.kind == LOCATION_NOWHERE && at.size);
	assert_int_equal(marker_next_argument(&marker, &text).size, 0);
}

RUN_TESTS(cmocka_unit_test(commas_split_outside_terms_and_brackets),
	  cmocka_unit_test(the_name_of_a_file_is_never_split), cmocka_unit_test(terms_are_read),
	  cmocka_unit_test(bad_terms_are_named),
	  cmocka_unit_test(functions_go_by_their_readable_names),
	  cmocka_unit_test(libraries_go_by_their_names_without_versions),
	  cmocka_unit_test(markers_arguments_are_operands))
