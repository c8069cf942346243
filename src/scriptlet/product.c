#include "scriptlet/product.h"

#include "base/cache.h"
#include "base/cursor.h"
#include "base/file.h"
#include "base/intern.h"
#include "scriptlet/source.h"

#define ENTRY_NAME "%016llx.scriptlet"

void product_deinit(struct product *product)
{
	buffer_deinit(&product->object);
	buffer_deinit(&product->warnings);
	buffer_deinit(&product->inputs);
}

/* A hash of the file's contents, or 0 if there is none. */
static u64 state_of(const char *path)
{
	SCOPED(buffer_deinit) struct buffer contents = {};
	AUTO_CLOSE int fd = -1;
	AUTO(error_free)
	struct error *error =
		file_open_regular(path, &fd) ?: file_read_fd(fd, path, SOURCE_MAX, &contents);

	return error ? 0 : hash_bytes(buffer_text(&contents), contents.size) | 1;
}

void product_depend(struct product *product, const char *path)
{
	buffer_add(&product->inputs, path, strlen(path) + 1);
	buffer_add_value(&product->inputs, u64, state_of(path));
}

static void take_part(struct cursor *cursor, struct buffer *part)
{
	struct cursor bytes = cursor_split(cursor, cursor_read(cursor, u64));

	buffer_add(part, bytes.at, bytes.left);
}

static bool is_current(const struct buffer *inputs)
{
	for (struct cursor cursor = cursor_over(inputs->data, inputs->size); cursor.left;) {
		const char *path = cursor_string(&cursor);

		if (cursor_read(&cursor, u64) != state_of(path))
			return false;
	}
	return true;
}

/* An entry is a checksum, then the parts of a product, each after its size. */
bool product_fetch(int cache, u64 key, struct product *product)
{
	AUTO_FREE char *name = xasprintf(ENTRY_NAME, key);
	AUTO_CLOSE int fd = cache_get(cache, name);
	SCOPED(buffer_deinit) struct buffer entry = {};

	if (fd < 0)
		return false;

	AUTO(error_free) struct error *error = file_read_fd(fd, name, SOURCE_MAX, &entry);
	struct cursor cursor = cursor_over(entry.data, entry.size);
	u64 checksum = cursor_read(&cursor, u64);

	if (error || cursor.overrun || checksum != hash_bytes(cursor.at, cursor.left))
		return false;
	take_part(&cursor, &product->inputs);
	if (!is_current(&product->inputs)) {
		product->inputs.size = 0;
		return false;
	}
	take_part(&cursor, &product->warnings);
	take_part(&cursor, &product->object);
	return true;
}

static void add_part(struct buffer *entry, const struct buffer *part)
{
	buffer_add_value(entry, u64, part->size);
	buffer_add(entry, part->data, part->size);
}

static struct error *write_entry(int fd, const void *context)
{
	const struct product *product = context;
	SCOPED(buffer_deinit) struct buffer parts = {};

	add_part(&parts, &product->inputs);
	add_part(&parts, &product->warnings);
	add_part(&parts, &product->object);
	TRY(file_write_all(fd, "the cache", &(u64){hash_bytes(parts.data, parts.size)},
			   sizeof(u64)));
	return file_write_all(fd, "the cache", parts.data, parts.size);
}

void product_store(int cache, u64 key, const struct product *product)
{
	AUTO_FREE char *name = xasprintf(ENTRY_NAME, key);

	error_free(cache_put(cache, name, write_entry, product));
}
