#include "languages/python/walker.h"

#include "base/cursor.h"
#include "base/intern.h"
#include "base/log.h"
#include "base/text.h"
#include "languages/characters.h"
#include "languages/python/versions.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>

#define CODE_OVERHEAD 256
#define WORD_OVERHEAD (4 * sizeof(struct table_entry))

struct python_walker {
	int executables;
	struct table minors; /* what that map holds, by a hash of its key */
	struct ring_buffer *pieces;
	struct python_sent *sent;

	struct table codes;
	VECTOR(struct python_code *) by_age; /* the oldest first */
	size_t memory;
};

static size_t code_memory(const struct python_code *code)
{
	return CODE_OVERHEAD + strlen(code->name) + strlen(code->file ?: "") + code->lines_size +
	       code->words.count * WORD_OVERHEAD;
}

static void code_free(struct python_code *code)
{
	free(code->name);
	free(code->file);
	free(code->lines);
	table_deinit(&code->words);
	free(code);
}

static void forget_older_codes(struct python_walker *walker)
{
	struct python_code **codes = walker->by_age.items;
	size_t count = 0;

	for (; walker->memory > PYTHON_CODES_MEMORY / 2; count++) {
		__u64 *bucket = walker->sent->keys[codes[count]->key % PYTHON_SENT_BUCKETS];

		bucket[0] = bucket[1] = 0;
		walker->memory -= code_memory(codes[count]);
		code_free(table_remove(&walker->codes, codes[count]->key));
	}
	walker->by_age.count -= count;
	memmove(codes, codes + count, walker->by_age.count * sizeof(struct python_code *));
}

static char *piece_text(const struct python_piece *piece, size_t size)
{
	struct buffer text = {};

	characters_to_utf8(&text, (struct bytes){piece->bytes, size}, piece->character_size);
	return buffer_take(&text);
}

/* A code's pieces come in order, but may come again, and from two threads at once. */
static int take_piece(void *context, void *data, size_t size)
{
	struct python_walker *walker = context;
	const struct python_piece *piece = data;
	struct python_code *code = table_get(&walker->codes, piece->code);
	size_t before = code ? code_memory(code) : 0;

	size -= offsetof(struct python_piece, bytes);
	if (!code && piece->part != PYTHON_NAME)
		return 0;
	if (!code) {
		code = NEW(struct python_code, piece->code, piece_text(piece, size),
			   .first_line = piece->first_line);
		table_put(&walker->codes, code->key, code);
		vector_push(&walker->by_age, code);
	} else if (piece->part == PYTHON_FILE && !code->file) {
		code->file = piece_text(piece, size);
	} else if (piece->part == PYTHON_LINES && piece->offset == code->lines_size && size) {
		code->lines = xrealloc(code->lines, code->lines_size + size, 1);
		memcpy(code->lines + code->lines_size, piece->bytes, size);
		code->lines_size += size;
	}
	walker->memory += code_memory(code) - before;
	return 0;
}

struct error *python_walker_new(int executables, int pieces, int sent,
				struct python_walker **result)
{
	struct python_walker *walker = *result = NEW(struct python_walker, executables);
	void *memory =
		mmap(NULL, sizeof(*walker->sent), PROT_READ | PROT_WRITE, MAP_SHARED, sent, 0);

	if (memory != MAP_FAILED) {
		walker->sent = memory;
		walker->pieces = ring_buffer__new(pieces, take_piece, walker, NULL);
	}
	return walker->pieces ? NULL : error_errno(errno, "cannot map the names of Python's code");
}

void python_walker_free(struct python_walker *walker)
{
	if (!walker)
		return;
	vector_each(code, &walker->by_age)
		code_free(*code);
	vector_deinit(&walker->by_age);
	table_deinit(&walker->codes);
	table_deinit(&walker->minors);
	ring_buffer__free(walker->pieces);
	if (walker->sent)
		munmap(walker->sent, sizeof(*walker->sent));
	free(walker);
}

static bool is_linked_with_musl(const char *path)
{
	AUTO(elf_file_free) struct elf_file *file = NULL;
	GElf_Shdr header;
	char loader[128] = "";

	error_free(elf_file_open(path, &file));
	return file && elf_file_section(file, ".interp", &header) &&
	       elf_file_read(file, header.sh_addr, loader,
			     MIN(header.sh_size, sizeof(loader) - 1)) &&
	       strstr(loader, "ld-musl");
}

void python_walker_add(struct python_walker *walker, const char *path, u32 minor)
{
	struct stat status;

	if (!python_layout(minor) || stat(path, &status))
		return;

	struct python_executable executable = {status.st_ino, status.st_size};
	struct python_layout layout = *python_layout(minor);
	void *mark = (void *)(uintptr_t)minor;

	if (table_put(&walker->minors, hash_bytes(&executable, sizeof(executable)), mark) == mark)
		return;
	layout.has_musl = is_linked_with_musl(path);
	if (bpf_map_update_elem(walker->executables, &executable, &layout, BPF_ANY))
		log_warning("one more Python executable gets only native frames: %s",
			    errno == E2BIG ? "there are too many" : strerror(errno));
}

void python_walker_expect(struct python_walker *walker, const char *path)
{
	AUTO_FREE char *real = path ? realpath(path, NULL) : NULL;
	const char *number = real ? text_after(basename(real), "python3.") : NULL;
	char *end;

	if (!number)
		return;

	u32 minor = strtoul(number, &end, 10);

	if (!*end)
		python_walker_add(walker, real, minor);
}

void python_walker_poll(struct python_walker *walker)
{
	ring_buffer__consume(walker->pieces);
	if (walker->memory > PYTHON_CODES_MEMORY)
		forget_older_codes(walker);
}

/* A code may have been taken in while its later pieces were still on their way. */
struct python_code *python_walker_code(struct python_walker *walker, u64 key)
{
	struct python_code *code = table_get(&walker->codes, key);

	if (likely(code && code->words.count))
		return code;
	python_walker_poll(walker);
	return table_get(&walker->codes, key);
}

void python_walker_keep_word(struct python_walker *walker, struct python_code *code, s32 position,
			     u64 word)
{
	if (!table_put(&code->words, (u32)position, (void *)(uintptr_t)word))
		walker->memory += WORD_OVERHEAD;
}
