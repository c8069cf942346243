/* Node. V8's frames lie on the native stack, and are named from its heap. */
#pragma once

#include "languages/language.h"

extern const struct language javascript_language;
