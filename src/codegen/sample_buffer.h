/*
 * What bpf_output_sample() appends to a hit waits in a sample buffer until the program has given
 * its verdict. A program can be preempted or interrupted by another that does the same, so each CPU
 * has a few sample buffers, and a run of a program holds one by the ids of its thread and its
 * stream.
 */
#pragma once

#include "codegen/emit.h"
#include "probe/probe.h"

struct error *sample_buffers_init(struct area *sample_buffers, const struct runtime *runtime);

/* A copy of a hit's format with a last field for the data. */
struct format *sample_buffer_format(const struct format *hit);

/*
 * Appends the SIZE bytes at DATA for the hit that would go to WRITER. R0 = 0 or a negative errno.
 */
void emit_sample_buffer_append(struct program *p, const struct area *sample_buffers,
			       const struct stream_writer *writer, enum reg data, enum reg size);

/* These end a program, so they may use R6 to R9. The first sets BUFFER, one of R6 and R7. */
void emit_sample_buffer_find(struct program *p, const struct area *sample_buffers,
			     const struct stream_writer *writer, enum reg buffer);
void emit_buffered_hit(struct program *p, const struct probe *probe,
		       const struct stream_writer *writer, enum reg buffer);
void emit_sample_buffer_release(struct program *p, enum reg buffer);
