#include "probe/user/marker.h"

#include "base/cursor.h"
#include "base/text.h"

#define NOTE_OWNER "stapsdt"
#define NOTE_TYPE 3
#define MARKER_ARGUMENTS_MAX 12

static u64 read_address(struct cursor *cursor, const struct binary *binary)
{
	return binary->file->header.e_ident[EI_CLASS] == ELFCLASS32 ? cursor_read(cursor, u32)
								    : cursor_read(cursor, u64);
}

static bool read_marker(struct binary *binary, struct cursor note, struct marker *marker)
{
	GElf_Shdr header;
	u64 address = read_address(&note, binary), base = read_address(&note, binary);
	u64 semaphore = read_address(&note, binary);
	/* A tool that moves the file's sections leaves the notes as they were. */
	u64 moved = base && elf_file_section(binary->file, ".stapsdt.base", &header)
			    ? header.sh_addr - base
			    : 0;

	*marker = (struct marker){binary, .address = address + moved,
				  .semaphore = semaphore ? semaphore + moved : 0};
	marker->provider = cursor_string(&note);
	marker->name = cursor_string(&note);
	marker->arguments = cursor_string(&note);
	return !note.overrun && address;
}

static void add_markers(struct binary *binary, const char *pattern, marker_vector *markers)
{
	const Elf_Data *data =
		elf_section_data(elf_file_section(binary->file, ".note.stapsdt", NULL));
	struct cursor notes = data ? cursor_over(data->d_buf, data->d_size) : (struct cursor){};

	while (notes.left) {
		Elf64_Nhdr header = cursor_read(&notes, Elf64_Nhdr);
		struct cursor owner = cursor_split(&notes, ROUND_UP((u64)header.n_namesz, 4));
		struct cursor note = cursor_split(&notes, ROUND_UP((u64)header.n_descsz, 4));
		struct marker marker;

		if (header.n_type != NOTE_TYPE || !text_is(cursor_string(&owner), NOTE_OWNER) ||
		    !read_marker(binary, note, &marker))
			continue;

		AUTO_FREE char *name = xasprintf("%s:%s", marker.provider, marker.name);

		if (text_matches(strchr(pattern, ':') ? name : marker.name, pattern))
			vector_push(markers, marker);
	}
}

bool markers_share_name(const struct marker *a, const struct marker *b)
{
	return text_is(a->provider, b->provider) && text_is(a->name, b->name);
}

static int compare_markers(const void *a, const void *b)
{
	const struct marker *x = a, *y = b;

	return strcmp(x->provider, y->provider) ?: strcmp(x->name, y->name) ?: COMPARE(x->address, y->address);
}

void markers_find(const binary_vector *binaries, const char *pattern, marker_vector *markers)
{
	vector_each(binary, binaries)
		add_markers(*binary, pattern, markers);
	vector_sort(markers, compare_markers);
}

/* The kernel raises a semaphore in the first writable mapping of its page, which lld maps twice. */
static bool is_page_mapped_earlier(const struct elf_file *file, u64 offset)
{
	vector_each(segment, &file->segments) {
		u64 end = segment->p_offset + segment->p_filesz;

		if (segment->p_flags & PF_W && end <= offset &&
		    offset < ROUND_UP(end, (u64)getpagesize()))
			return true;
	}
	return false;
}

static struct error *add_place(struct probe *probe, const struct marker *marker)
{
	const char *arguments = marker->arguments;
	struct site site = {};

	if (marker->semaphore &&
	    !elf_file_offset_of(marker->binary->file, marker->semaphore, &site.semaphore))
		return error_new("the semaphore of %s lies outside the file", probe->spelling);
	if (marker->semaphore && is_page_mapped_earlier(marker->binary->file, site.semaphore))
		resolver_warn(
			probe->resolver,
			"the kernel raises the semaphore of %s only in processes that are running "
			"already; linking with -z separate-loadable-segments mends that",
			probe->spelling);
	TRY(probe_add_user_site(probe, marker->binary, marker->address, site));
	probe_set_value(probe, VALUE_ADDRESS, &type_address, in_register(register_ip));
	for (size_t i = 0; i < MARKER_ARGUMENTS_MAX; i++) {
		struct value_location location = marker_next_argument(marker, &arguments);
		const char *name = argument_name(probe->resolver, i);

		if (!location.size)
			break;
		if (location.kind == LOCATION_NOWHERE)
			resolver_warn(probe->resolver, "%s of %s cannot be read from \"%s\"", name,
				      probe->spelling, marker->arguments);
		/* Each place has sizes of its own, and the widest type holds them all. */
		probe_set_value(probe, name, type_integer(sizeof(u64), location.is_signed),
				location);
		probe_record_value(probe, name);
		probe->marker_arguments = MAX(probe->marker_arguments, i + 1);
	}
	probe_finish_format(probe);
	return NULL;
}

static struct error *explain_absence(const binary_vector *binaries, const char *pattern)
{
	SCOPED(vector_deinit) marker_vector all = {};
	SCOPED(pool_deinit) struct pool names = {};
	struct suggestion suggestion = {pattern};
	const char *file = binaries->items[0]->name;

	markers_find(binaries, "*", &all);
	if (!all.count)
		return error_unknown(NULL, "%s has no USDT markers", file);
	vector_each(marker, &all)
		suggestion_offer(&suggestion, strchr(pattern, ':')
						      ? pool_printf(&names, "%s:%s",
								    marker->provider, marker->name)
						      : marker->name);

	struct error *error =
		error_unknown(suggestion.best, "%s has no marker '%s'", file, pattern);

	return suggestion.best
		       ? error
		       : error_hint(error, "'weir list usdt:%s' shows those that it has", file);
}

struct error *resolve_marker(struct resolver *resolver, const char *name, struct wish wish,
			     probe_vector *probes)
{
	SCOPED(vector_deinit) binary_vector binaries = {};
	SCOPED(vector_deinit) marker_vector markers = {};
	const char *pattern;

	TRY(binaries_find_before_colon(resolver, name, &binaries, &pattern));
	TRY(kernel_require(resolver->kernel, FEATURE_UPROBES));
	markers_find(&binaries, pattern, &markers);
	if (!markers.count)
		return explain_absence(&binaries, pattern);
	vector_each(marker, &markers) {
		if (marker == markers.items || !markers_share_name(marker, marker - 1)) {
			AUTO_FREE char *spelling =
				xasprintf("usdt:%.*s%s:%s", (int)(pattern - name), name,
					  marker->provider, marker->name);
			struct probe *probe =
				probe_add_function(resolver, probes, marker->name, spelling, false);

			probe->is_function = false;
			probe->stack = marker->binary->stack;
			probe->binary = marker->binary;
		}
		TRY(add_place(*vector_last(probes), marker));
	}
	return NULL;
}
