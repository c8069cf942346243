/*
 * What bpf_output_sample() appends to a hit waits in a stash until the program has given its
 * verdict. A program can be preempted or interrupted by another that does the same, so each CPU has
 * a few stashes, and a run of a program holds one by the ids of its thread and its stream.
 */
#pragma once

#include "codegen/emit.h"
#include "probe/probe.h"

struct error *stashes_init(struct area *stashes, const struct runtime *runtime);

/* A copy of a hit's format with a last field for the data. */
struct format *stash_format(const struct format *hit);

/* Appends the R2 bytes at R1 for the hit that would go to OUTLET. R0 = 0 or a negative errno. */
void emit_stash_append(struct program *p, const struct area *stashes, const struct outlet *outlet);

/* These end a program. The first puts the stash in R7 for the others. */
void emit_stash_find(struct program *p, const struct area *stashes, const struct outlet *outlet);
void emit_stashed_hit(struct program *p, const struct probe *probe, const struct outlet *outlet);
void emit_stash_release(struct program *p);
