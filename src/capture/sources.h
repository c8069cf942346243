/* What turns each part of a plan into streams, programs and stages, in the order of loading. */
#pragma once

#include "capture/rig.h"

/* Samplers come first, as other tools take a file's first event for its main one. */
struct error *probes_load(struct rig *rig);
struct error *syscalls_load(struct rig *rig);
struct error *windows_load(struct rig *rig);
struct error *scriptlets_load(struct rig *rig);
/* Retention comes after every other stage. */
struct error *windows_add_stages(struct rig *rig);
void windows_free(struct windows *windows);
