/*
 * Java on HotSpot. Its frames lie on the native stack, so they are walked in the copy of it, with
 * the help of the tables that the VM exports for debuggers.
 */
#pragma once

#include "languages/language.h"

extern const struct language java_language;
