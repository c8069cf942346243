/* Whose code a Go function is. */
#pragma once

#include "event/typed_frame.h"

/* FILE may be NULL. */
enum code_owner go_owner(const char *function, const char *file);
