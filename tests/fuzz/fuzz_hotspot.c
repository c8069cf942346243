/* Any bytes as HotSpot's tables of lines and of inlining, in each of their encodings. */
#include "fuzz.h"

#include "languages/java/decode.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	struct hotspot_scope scopes[SCOPE_DEPTH_MAX];
	struct bytes table = {data, size};

	if (size < 2)
		return 0;

	u32 version = data[0] & 1 ? 17 : 21;

	hotspot_line(version, table, data[1]);
	if (hotspot_scopes(version, table, data[1], scopes) && data[1] >= size)
		abort();
	return 0;
}
