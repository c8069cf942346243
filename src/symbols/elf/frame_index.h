/* Where functions start and end, by the index of the tables for unwinding, which `strip` leaves. */
#pragma once

#include "symbols/elf/file.h"

struct code_extent {
	u64 start;
	u64 end;
};

/* The first function that ends after ADDRESS. It is empty if there is none, or no index. */
struct code_extent frame_index_from(const struct elf_file *file, u64 address);
/* The last start up to ADDRESS, or 0. Once it has been called, it works on a closed file too. */
u64 frame_index_start(const struct elf_file *file, u64 address);
