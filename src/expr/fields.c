#include "expr/fields.h"

#include "base/text.h"
#include "event/print_fmt.h"

static bool is_defined(const string_vector *definitions, const char *name)
{
	vector_each(definition, definitions) {
		const char *rest = text_after(*definition, name);

		if (rest && *rest == '=')
			return true;
	}
	return false;
}

static struct error *add_field(struct hit_layout *layout, const struct probe *probe,
			       const char *definition)
{
	AUTO_FREE char *name = xstrndup(definition, strcspn(definition, "="));
	struct format *format = layout->format;
	const struct expression *expression;

	if (format_find(format, name))
		return error_usage("it is given twice");
	if (text_after(name, "common_"))
		return error_usage("names that begin with common_ are the kernel's");
	TRY(expression_parse(probe, definition + strlen(name) + 1, EXPRESSION_ANY, &expression));
	format->size = ROUND_UP(format->size, sizeof(u64));
	if (expression_is_string(expression))
		format_append(
			format,
			&(struct field){name, "char", FIELD_STRING,
					.size = ROUND_UP(expression_string_size(expression), 8)});
	else
		type_append_field(expression->type, name, format);

	const struct field *field = vector_last(&format->fields);

	vector_push(&layout->added, {expression, field->offset, field->size});
	format->size = ROUND_UP(format->size, sizeof(u64));
	return NULL;
}

struct error *hit_layout_init(struct hit_layout *layout, const struct probe *probe,
			      const string_vector *definitions)
{
	const struct format *own = probe->format;

	if (!own)
		return error_hint(
			error_usage("--field: %s is a sampler, and its samples have no fields",
				    probe->spelling),
			"'weir stat -e %s --by EXPR' counts them by a value", probe->spelling);
	layout->format = NEW(struct format, .size = own->size);
	vector_each(field, &own->fields)
		if (!is_defined(definitions, field->name))
			format_add(layout->format, field);

	bool keeps_all = layout->format->fields.count == own->fields.count;

	vector_each(definition, definitions)
		TRY(error_prefix(add_field(layout, probe, *definition), "--field %.*s",
				 (int)strcspn(*definition, "="), *definition));
	if (keeps_all && own->print_fmt)
		print_fmt_extend(layout->format, own->print_fmt, own->fields.count);
	return NULL;
}

void hit_layout_deinit(struct hit_layout *layout)
{
	format_free(layout->format);
	vector_deinit(&layout->added);
}
