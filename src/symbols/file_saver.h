/*
 * A stage of a live recording that sees to it that names outlive their files. When samples fall in
 * a file that is not at its path, because it is a container's or was deleted, a copy goes into the
 * cache. So does the map of a JIT in a container.
 */
#pragma once

#include "event/sink.h"

struct sink *file_saver_new(struct sink *next);
