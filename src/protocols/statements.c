#include "protocols/statements.h"

static void generation_deinit(struct statement_generation *generation)
{
	table_deinit(&generation->labels);
	interner_deinit(&generation->texts);
}

void statements_deinit(struct statements *statements)
{
	generation_deinit(&statements->young);
	generation_deinit(&statements->old);
}

static u64 key_of(u64 connection, struct bytes name)
{
	u64 parts[] = {connection, hash_bytes(name.data, name.size)};

	return hash_bytes(parts, sizeof(parts));
}

static const char *put(struct statements *statements, u64 key, const char *label)
{
	struct statement_generation *young = &statements->young;
	const char *copy = intern_text(&young->texts, label);

	table_put(&young->labels, key, (void *)copy);
	if (MAX(young->labels.count, young->texts.by_number.count) >= STATEMENTS_PER_GENERATION) {
		generation_deinit(&statements->old);
		statements->old = *young;
		*young = (struct statement_generation){};
	}
	return copy;
}

void statements_put(struct statements *statements, u64 connection, struct bytes name,
		    const char *label)
{
	put(statements, key_of(connection, name), label);
}

const char *statements_get(struct statements *statements, u64 connection, struct bytes name)
{
	u64 key = key_of(connection, name);
	const char *label = table_get(&statements->young.labels, key);

	if (label)
		return label;
	label = table_get(&statements->old.labels, key);
	return label ? put(statements, key, label) : UNSEEN_STATEMENT;
}
