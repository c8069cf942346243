#include "perfdata/input.h"

#include "base/file.h"
#include "base/units.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <zlib.h>

#define READ_SIZE (64 * KIB)
#define GZIP_MAGIC "\037\213"
#define GZIP_WINDOW_BITS (16 + MAX_WBITS)

struct gunzip {
	z_stream stream;
	struct buffer packed;
};

/* Appends what one read gives, so that a live pipe is not kept waiting. */
static struct error *read_some(struct input *input, struct buffer *into)
{
	ssize_t got = TEMP_FAILURE_RETRY(read(input->fd, buffer_room(into, READ_SIZE), READ_SIZE));

	if (got < 0)
		return error_errno(errno, "reading failed");
	into->size += got;
	input->at_end = !got;
	return NULL;
}

static struct error *inflate_some(struct input *input)
{
	struct gunzip *gunzip = input->gunzip;
	z_stream *stream = &gunzip->stream;

	/* With its output full, zlib may hold more although it has taken all its input. */
	if (!stream->avail_in && stream->avail_out) {
		gunzip->packed.size = 0;
		TRY(read_some(input, &gunzip->packed));
		stream->next_in = (u8 *)gunzip->packed.data;
		stream->avail_in = gunzip->packed.size;
	}
	stream->next_out = (u8 *)buffer_room(&input->window, READ_SIZE);
	stream->avail_out = READ_SIZE;

	int result = inflate(stream, Z_NO_FLUSH);

	input->window.size += READ_SIZE - stream->avail_out;
	if (result == Z_STREAM_END)
		result = inflateReset(stream);
	if (result != Z_OK && result != Z_BUF_ERROR)
		return error_new("its gzip compression is damaged: %s",
				 stream->msg ?: zError(result));
	return NULL;
}

struct error *input_fill(struct input *input, size_t size)
{
	struct buffer *window = &input->window;

	window->size -= input->start;
	memmove(window->data, window->data + input->start, window->size);
	input->start = 0;
	while (window->size < size && !input->at_end)
		TRY(input->gunzip ? inflate_some(input) : read_some(input, window));
	return NULL;
}

static struct error *begin_gunzip(struct input *input)
{
	struct gunzip *gunzip = NEW(struct gunzip, .packed = input->window);

	input->gunzip = gunzip;
	input->window = (struct buffer){};
	buffer_grow(&input->window, READ_SIZE);
	input->size = 0;
	gunzip->stream.next_in = (u8 *)gunzip->packed.data;
	gunzip->stream.avail_in = gunzip->packed.size;
	if (inflateInit2(&gunzip->stream, GZIP_WINDOW_BITS) != Z_OK)
		return error_errno(ENOMEM, "cannot decompress it");
	return NULL;
}

struct error *input_init(struct input *input, int fd)
{
	struct stat status;
	struct bytes magic;

	*input = (struct input){.fd = fd, .limit = ~0ULL};
	buffer_grow(&input->window, READ_SIZE);
	if (!fstat(fd, &status) && S_ISREG(status.st_mode) && !lseek(fd, 0, SEEK_CUR))
		input->size = status.st_size;
	TRY(input_peek(input, strlen(GZIP_MAGIC), &magic));
	if (magic.size == strlen(GZIP_MAGIC) && !memcmp(magic.data, GZIP_MAGIC, magic.size))
		return begin_gunzip(input);
	return NULL;
}

void input_deinit(struct input *input)
{
	if (input->gunzip) {
		inflateEnd(&input->gunzip->stream);
		buffer_deinit(&input->gunzip->packed);
		free(input->gunzip);
	}
	buffer_deinit(&input->window);
	cleanup_descriptor(&input->fd);
}

struct error *input_skip(struct input *input, u64 size)
{
	for (struct bytes bytes = {.size = 1}; size && bytes.size; size -= bytes.size) {
		TRY(input_peek(input, MIN(size, READ_SIZE), &bytes));
		input_consume(input, bytes.size);
	}
	return NULL;
}

struct error *input_make_seekable(struct input *input)
{
	if (input->size)
		return NULL;

	AUTO_FREE char *path = xasprintf("%s/weir-XXXXXX", getenv("TMPDIR") ?: "/tmp");
	AUTO_CLOSE int copy = mkostemp(path, O_CLOEXEC);

	if (copy < 0 || unlink(path))
		return error_hint(error_errno(errno, "cannot make the temporary copy %s", path),
				  "set TMPDIR to a folder with room for the recording");
	for (struct bytes bytes = {.size = 1}; bytes.size; input_consume(input, bytes.size)) {
		TRY(input_peek(input, READ_SIZE, &bytes));
		TRY(file_write_all(copy, path, bytes.data, bytes.size));
	}
	lseek(copy, 0, SEEK_SET);
	input_deinit(input);
	return input_init(input, TAKE_FD(copy));
}

bool input_has(const struct input *input, struct section section)
{
	return section.offset <= input->size && section.size <= input->size - section.offset;
}

struct error *input_read_section(struct input *input, struct section section,
				 struct buffer *contents)
{
	contents->size = 0;
	if (!input_has(input, section))
		return error_new("its header points beyond its end");
	if (section.size > MAX_SECTION_SIZE)
		return error_new("a section is larger than the limit of %s",
				 show_size(MAX_SECTION_SIZE).text);

	ssize_t got =
		pread(input->fd, buffer_room(contents, section.size), section.size, section.offset);

	if (got < 0)
		return error_errno(errno, "reading failed");
	contents->size = got;
	return NULL;
}
