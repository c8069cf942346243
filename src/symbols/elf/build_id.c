#include "symbols/elf/build_id.h"

#include "base/cursor.h"

#include <elf.h>
#include <stdio.h>

struct build_id_text build_id_show(const struct build_id *id)
{
	struct build_id_text shown = {};

	for (size_t i = 0; i < MIN(id->size, BUILD_ID_MAX); i++)
		snprintf(shown.text + 2 * i, 3, "%02x", id->bytes[i]);
	return shown;
}

/* Older versions of perf pad short ids with zeroes and do not store their size. */
bool build_id_equal(const struct build_id *a, const struct build_id *b)
{
	for (size_t i = 0; i < BUILD_ID_MAX; i++)
		if ((i < a->size ? a->bytes[i] : 0) != (i < b->size ? b->bytes[i] : 0))
			return false;
	return a->size && b->size;
}

struct build_id build_id_in_notes(const void *notes, size_t size)
{
	struct cursor cursor = cursor_over(notes, size);
	struct build_id id = {};

	while (cursor.left && !id.size) {
		Elf64_Nhdr note = cursor_read(&cursor, Elf64_Nhdr);
		const char *owner = cursor_take(&cursor, ROUND_UP((u64)note.n_namesz, 4));
		const u8 *contents = cursor_take(&cursor, ROUND_UP((u64)note.n_descsz, 4));

		if (!cursor.overrun && note.n_type == NT_GNU_BUILD_ID &&
		    note.n_namesz == sizeof(ELF_NOTE_GNU) &&
		    !memcmp(owner, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU))) {
			id.size = MIN(note.n_descsz, BUILD_ID_MAX);
			memcpy(id.bytes, contents, id.size);
		}
	}
	return id;
}
