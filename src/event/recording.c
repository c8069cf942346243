#include "event/recording.h"

#include "base/text.h"

struct recording *recording_new(void)
{
	return NEW(struct recording, .typed_frames = NEW(struct typed_frames));
}

void recording_free(struct recording *recording)
{
	if (!recording)
		return;
	vector_each(stream, &recording->streams) {
		free((*stream)->name);
		format_free((*stream)->format);
		free(*stream);
	}
	vector_each(file, &recording->files)
		free(file->path);
	vector_each(histogram, &recording->histograms) {
		free((*histogram)->name);
		free(*histogram);
	}
	vector_each(total, &recording->totals)
		free(total->name);
	vector_each(part, &recording->parts)
		recording_free(*part);
	vector_deinit(&recording->parts);
	vector_deinit(&recording->streams);
	vector_deinit(&recording->files);
	vector_deinit(&recording->histograms);
	vector_deinit(&recording->totals);
	strings_deinit(&recording->command_line);
	typed_frames_free(recording->typed_frames);
	free(recording->host.name);
	free(recording->host.release);
	free(recording->host.architecture);
	free(recording->host.cpu_model);
	free(recording->written_by);
	free(recording);
}

struct stream *recording_add_stream(struct recording *recording, const char *name,
				    struct format *format)
{
	return *vector_push(&recording->streams,
			    NEW(struct stream, .index = recording->streams.count,
				.name = xstrdup(name), .format = format, .period = 1));
}

struct stream *recording_find_stream(const struct recording *recording, const char *name)
{
	vector_each(stream, &recording->streams)
		if (text_is((*stream)->name, name))
			return *stream;
	return NULL;
}

struct histogram *recording_histogram(struct recording *recording, const char *name)
{
	vector_each(histogram, &recording->histograms)
		if (text_is((*histogram)->name, name))
			return *histogram;
	return *vector_push(&recording->histograms, NEW(struct histogram, .name = xstrdup(name)));
}

struct total *recording_find_total(const struct recording *recording, const char *name)
{
	vector_each(total, &recording->totals)
		if (text_is(total->name, name))
			return total;
	return NULL;
}

void recording_set_total(struct recording *recording, const char *name, u64 value)
{
	struct total *total = recording_find_total(recording, name)
				      ?: vector_push(&recording->totals, {xstrdup(name), 0});

	total->value = value;
}

u64 recording_total(const struct recording *recording, const char *name)
{
	const struct total *total = recording_find_total(recording, name);

	return total ? total->value : 0;
}
