/* Expressions: whatever parses must also become code that fits a program's stack. */
#include "../unit/sample_probe.h"
#include "codegen/predicate.h"
#include "fuzz.h"

#define STACK_SIZE 512

static void generate(const struct probe *probe, const struct expression *expression,
		     enum expression_use use)
{
	static struct kernel *kernel;
	struct runtime runtime = {.kernel = kernel = kernel ?: kernel_new()};
	AUTO(program_free) struct program *p = program_new(&runtime, probe->sites.items);

	if (use == EXPRESSION_CONDITION)
		emit_condition(p, expression, label_new(p));
	else if (expression_is_string(expression))
		emit_string(p, expression, SLOT_RECORD, 0, 128);
	else
		emit_number(p, expression, NO_FAULT);

	s32 deepest = use == EXPRESSION_ARGUMENT ? slot_offset(p, SLOT_SCRATCH) : -STACK_SIZE;

	vector_each(instruction, &p->code)
		if (instruction->dst_reg == FP && instruction->off < deepest)
			abort();
	if (p->fault || p->slot_count != SLOT_FIRST_FREE)
		abort();
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	SCOPED(sample_probe_deinit) struct sample_probe sample = sample_probe_make();
	AUTO_FREE char *text = xstrndup((const char *)data, size);

	for (enum expression_use use = EXPRESSION_CONDITION; use <= EXPRESSION_ARGUMENT; use++) {
		const struct expression *expression;
		AUTO(error_free)
		struct error *error = expression_parse(sample.probe, text, use, &expression);

		if (!error)
			generate(sample.probe, expression, use);
	}
	return 0;
}
