/*
 * The part of vmlinux.h that one scriptlet needs: the types that it names, and those that it can
 * reach through the members that it names. All of it would take clang ten times as long.
 *
 * A scriptlet may define a name that the kernel has too, such as `struct request`. The kernel's
 * then gets a suffix that CO-RE ignores, so no kernel's types can clash with a scriptlet's own.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "scriptlet/names.h"

struct btf;

struct error *kernel_types_write(const struct btf *btf, const struct names *names,
				 struct buffer *header);
