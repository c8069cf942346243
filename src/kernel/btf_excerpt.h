/*
 * The part of the kernel's BTF that one object's relocations can refer to. Given the whole, libbpf
 * parses it again and searches all of it for each type, which takes longer than loading the object.
 */
#pragma once

#include "base/error.h"

struct btf;

/* Writes to FD each type of KERNEL that has a namesake in OBJECT, with all that lies within it. */
struct error *btf_excerpt_write(const struct btf *kernel, const struct btf *object, int fd);
