/* With -gsplit-dwarf, a unit has only lines and addresses, and the rest is in a .dwo file. */
#pragma once

#include "symbols/elf/file.h"

/*
 * UNIT is the top entry of one of FILE's units. If that is split, this moves it to the entry that
 * has the functions and types; or says once that the .dwo file is missing, and returns false.
 */
bool split_dwarf_follow(struct elf_file *file, Dwarf_Die *unit);
