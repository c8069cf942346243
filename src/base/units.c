#include "base/units.h"

#include "base/clock.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>

struct unit {
	u64 scale;
	const char *names[7]; /* the first is the one shown */
};

struct quantity {
	const char *noun;
	const char *examples;
	size_t shown_units;
	struct unit units[8];
};

static const struct quantity duration = {
	"duration",
	"500us, 5ms or 1.5s",
	4,
	{
		{1, {"ns", "nsec"}},
		{MICROSECOND, {"us", "usec", "\u00b5s", "\u03bcs", "\xb5s"}},
		{MILLISECOND, {"ms", "msec"}},
		{SECOND, {"s", "sec", "secs", "second", "seconds"}},
		{60 * SECOND, {"min", "m", "mins", "minute", "minutes"}},
		{3600 * SECOND, {"h", "hour", "hours"}},
		{86400 * SECOND, {"d", "day", "days"}},
	},
};

static const struct quantity size = {
	"size",
	"512K, 64M or 2G",
	5,
	{
		{1, {"B", "bytes"}},
		{KIB, {"KiB", "K", "KB"}},
		{MIB, {"MiB", "M", "MB"}},
		{GIB, {"GiB", "G", "GB"}},
		{1024 * GIB, {"TiB", "T", "TB"}},
	},
};

static const char *skip_spaces(const char *text)
{
	for (;;) {
		const char *next = text_after(text, "\u00a0") ?: text_after(text, "\u202f");

		if (!next && !isspace((u8)*text))
			return text;
		text = next ?: text + 1;
	}
}

struct error *parse_number(const char *text, u64 *number)
{
	const char *start = skip_spaces(text);
	char *end;

	errno = 0;
	*number = strtoull(start, &end, strncasecmp(start, "0x", 2) ? 10 : 16);
	if (!isdigit((u8)*start) || *skip_spaces(end))
		return error_usage("'%s' is not a whole number", text);
	return errno ? error_usage("'%s' is too large", text) : NULL;
}

static u64 find_scale(const struct quantity *quantity, const char *text)
{
	for (const struct unit *unit = quantity->units; unit->scale; unit++) {
		for (const char *const *name = unit->names; *name; name++) {
			size_t length = strlen(*name);

			if (!strncasecmp(text, *name, length) && !*skip_spaces(text + length))
				return unit->scale;
		}
	}
	return 0;
}

static struct error *parse_quantity(const struct quantity *quantity, const char *text, u64 *value)
{
	const char *start = skip_spaces(text);
	AUTO_FREE char *digits = xstrndup(start, strspn(start, "0123456789."));
	const char *unit = skip_spaces(start + strlen(digits));
	char *end;
	long double number = strtold(digits, &end);
	u64 scale = find_scale(quantity, unit);
	struct error *error = NULL;

	if (end == digits || *end || *unit == ',')
		error = error_usage("'%s' is not a %s", text, quantity->noun);
	else if (!*unit && number != 0)
		error = error_usage("the %s '%s' has no unit", quantity->noun, text);
	else if (*unit && !scale)
		error = error_usage("'%s' is not a unit of %s", unit, quantity->noun);
	else if (number * scale >= 0x1p63L)
		return error_usage("the %s '%s' is too large", quantity->noun, text);
	else
		*value = (u64)(2 * number * scale + 1) / 2;
	return error_hint(error, "write it like %s", quantity->examples);
}

struct error *parse_duration(const char *text, u64 *nanoseconds)
{
	return parse_quantity(&duration, text, nanoseconds);
}

struct error *parse_size(const char *text, u64 *bytes)
{
	return parse_quantity(&size, text, bytes);
}

struct shown show_count(u64 count)
{
	struct shown shown = {};
	char digits[21], *out = shown.text;
	int length = snprintf(digits, sizeof(digits), "%llu", count);

	for (int i = 0; i < length; i++) {
		if (i && (length - i) % 3 == 0)
			*out++ = ',';
		*out++ = digits[i];
	}
	return shown;
}

/* Three significant digits in the largest unit that fits. */
static struct shown show_quantity(const struct quantity *quantity, u64 value)
{
	const struct unit *unit = &quantity->units[quantity->shown_units - 1];
	struct shown shown;

	while (unit->scale > MAX(value, 1))
		unit--;

	double number = (double)value / (double)unit->scale;
	int decimals = unit->scale == 1 || number >= 99.95 ? 0 : number >= 9.995 ? 1 : 2;

	snprintf(shown.text, sizeof(shown.text), "%.*f %s", decimals, number, unit->names[0]);
	return shown;
}

struct shown show_duration(u64 nanoseconds)
{
	return show_quantity(&duration, nanoseconds);
}

struct shown show_size(u64 bytes)
{
	return show_quantity(&size, bytes);
}
