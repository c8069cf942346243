/* The readable names of C++ and Rust functions. */
#pragma once

#include "base/types.h"

/* "shop::Cart::add", or with parameters "shop::Cart::add(int) const". NULL if NAME is plain. */
char *demangle(const char *name, bool with_parameters);
