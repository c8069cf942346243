/* A folder for one test to write in, which is the current one while the test runs. */
#pragma once

#include "unit.h"

#include <ftw.h>
#include <stdio.h>

static inline int enter_scratch(void **state)
{
	*state = xstrdup("/tmp/weir-test-XXXXXX");
	return !mkdtemp(*state) || chdir(*state);
}

static inline int remove_entry(const char *path, const struct stat *status, int kind,
			       struct FTW *place)
{
	return remove(path);
}

static inline int leave_scratch(void **state)
{
	AUTO_FREE char *folder = *state;

	return chdir("/") || nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

#define scratch_test(name) cmocka_unit_test_setup_teardown(name, enter_scratch, leave_scratch)
