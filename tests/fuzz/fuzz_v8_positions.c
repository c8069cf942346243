/* Any bytes as V8's table of positions. The first two are an offset in the code. */
#include "fuzz.h"

#include "base/cursor.h"
#include "languages/javascript/positions.h"

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct cursor cursor = cursor_over(data, size);
	u16 offset = cursor_read(&cursor, u16);

	if (v8_position_inlining(v8_position_at((struct bytes){cursor.at, cursor.left}, offset)) <
	    -1)
		abort();
	return 0;
}
