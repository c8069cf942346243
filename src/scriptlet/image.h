/* A BPF object file in memory, as sections and symbols whose bytes may be changed in place. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vector.h"

#include <elf.h>

/* Names and bytes lie in the image. Headers are copies, as they may not be aligned there. */
struct image_section {
	const char *name;
	Elf64_Shdr header;
	u8 *bytes; /* NULL if the file has none */
	size_t size;
};

struct object_symbol {
	const char *name;
	struct image_section *section; /* NULL if it is in none */
	u64 offset;
	u64 size;
	u8 type;   /* STT_* */
	u8 *bytes; /* NULL unless all of them are in the file */
};

struct image {
	struct buffer file;
	VECTOR(struct image_section) sections;
	VECTOR(struct object_symbol) symbols;
};

/* Reads `file`, which must not move afterwards. */
struct error *image_parse(struct image *image);
void image_deinit(struct image *image);

struct image_section *image_section(const struct image *image, const char *name);
const struct object_symbol *image_variable(const struct image *image, const char *name);

/* Writes a section's changed header back to the file. */
void image_update(struct image *image, const struct image_section *section);
