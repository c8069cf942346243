#include "syscalls/table.h"

#include "base/text.h"

const struct syscall *syscall_find(enum syscall_abi abi, const char *name)
{
	syscall_each(call, abi)
		if (text_is(call->name, name))
			return call;
	return NULL;
}

const struct syscall *syscall_by_number(enum syscall_abi abi, u64 number)
{
	const struct syscall_table *table = &syscall_tables[abi];

	if (number >= table->count || !table->by_number[number].name)
		return NULL;
	return &table->by_number[number];
}

const struct syscall *syscall_next(enum syscall_abi abi, const struct syscall *previous)
{
	const struct syscall *call = NULL;

	for (u64 number = previous ? previous->number + 1 : 0;
	     !call && number < syscall_tables[abi].count; number++)
		call = syscall_by_number(abi, number);
	return call;
}
