/* The part of opening an object that concerns its maps. */
#pragma once

#include "scriptlet/object.h"

struct bpf_object;

/* Lists the maps, and rewrites the image so that libbpf will open it. */
struct error *object_take_maps(struct scriptlet_object *object);
/* Adds what libbpf has found out about them. The programs have been listed. */
struct error *object_describe_maps(struct scriptlet_object *object,
				   const struct bpf_object *opened);
