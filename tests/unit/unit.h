/* cmocka, with assertions about errors. */
#pragma once

#include "base/error.h"

#include <setjmp.h>
#include <string.h>

#include <cmocka.h>

#define assert_ok(call)                                             \
	do {                                                        \
		struct error *error_ = (call);                      \
		if (error_)                                         \
			fail_msg("%s: %s", #call, error_->message); \
	} while (0)

#define assert_contains(text, part)                                   \
	do {                                                          \
		const char *text_ = (text);                           \
		if (!strstr(text_, part))                             \
			fail_msg("\"%s\" lacks \"%s\"", text_, part); \
	} while (0)

/* CALL fails, with PART in its message. */
#define assert_fails(call, part)                                \
	do {                                                    \
		AUTO(error_free) struct error *error_ = (call); \
		assert_non_null(error_);                        \
		assert_contains(error_->message, part);         \
	} while (0)

#define TEST(name) static void name(void **state)

#define RUN_TESTS(...)                                            \
	int main(void)                                            \
	{                                                         \
		const struct CMUnitTest tests[] = {__VA_ARGS__};  \
		return cmocka_run_group_tests(tests, NULL, NULL); \
	}

/* A seeded generator for property tests, so that a failure repeats. */
static inline u64 next_random(u64 *seed)
{
	u64 mixed = *seed += 0x9e3779b97f4a7c15ULL;

	mixed = (mixed ^ mixed >> 31) * 0xd6e8feb86659fd93ULL;
	return mixed ^ mixed >> 29;
}
