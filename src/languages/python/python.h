/* CPython. Its frames are collected in the kernel, and here named and put among the native ones. */
#pragma once

#include "languages/language.h"

extern const struct language python_language;
