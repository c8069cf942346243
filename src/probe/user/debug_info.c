#include "probe/user/debug_info.h"

#include "base/text.h"
#include "symbols/elf/split_dwarf.h"

#include <dwarf.h>

#define SCOPE_DEPTH_MAX 256
#define ORIGINS_MAX 4 /* a copy of a copy, as link-time optimisation makes them */

struct debug_info {
	struct pool *pool;
	struct table functions;	  /* from the address of each piece of code to its Dwarf_Die */
	struct table types;	  /* from type_key() to a Dwarf_Die */
	struct table enumerators; /* likewise */
	struct table by_origin;	  /* to a member of `inlined` */
	inlined_vector inlined;
};

static void remember(struct debug_info *info, struct table *table, u64 key, Dwarf_Die *die)
{
	if (!table_get(table, key))
		table_put(table, key, pool_keep(info->pool, xmemdup(die, sizeof(*die))));
}

static u64 type_key(const char *name, bool is_typedef)
{
	return hash_bytes(name, strlen(name)) + is_typedef;
}

static void index_function(struct debug_info *info, Dwarf_Die *die)
{
	Dwarf_Addr base, start, end;

	for (ptrdiff_t at = 0; (at = dwarf_ranges(die, at, &base, &start, &end)) > 0;)
		remember(info, &info->functions, start, die);
}

static void index_inlined_copy(struct debug_info *info, Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	Dwarf_Die origin;

	if (!dwarf_formref_die(dwarf_attr(die, DW_AT_abstract_origin, &attribute), &origin))
		return;

	struct inlined_function *function = table_get(&info->by_origin, (uintptr_t)origin.addr);

	if (!function) {
		const char *name = dwarf_formstring(
			dwarf_attr_integrate(&origin, DW_AT_linkage_name, &attribute));

		function = NEW(struct inlined_function, name ?: dwarf_diename(&origin) ?: "");
		table_put(&info->by_origin, (uintptr_t)origin.addr, function);
		vector_push(&info->inlined, function);
	}
	vector_push(&function->copies, *die);
}

static void index_scope(struct debug_info *info, Dwarf_Die *scope, int depth)
{
	Dwarf_Die die;

	dwarf_each_child(&die, scope)
	{
		int tag = dwarf_tag(&die);
		bool is_record = tag == DW_TAG_structure_type || tag == DW_TAG_class_type ||
				 tag == DW_TAG_union_type;

		if (tag == DW_TAG_subprogram)
			index_function(info, &die);
		else if (tag == DW_TAG_inlined_subroutine)
			index_inlined_copy(info, &die);
		else if (tag == DW_TAG_enumerator && dwarf_diename(&die))
			remember(info, &info->enumerators, type_key(dwarf_diename(&die), false),
				 &die);
		else if ((is_record || tag == DW_TAG_typedef || tag == DW_TAG_enumeration_type) &&
			 dwarf_diename(&die) && !dwarf_hasattr(&die, DW_AT_declaration))
			remember(info, &info->types,
				 type_key(dwarf_diename(&die), tag == DW_TAG_typedef), &die);
		if (depth < SCOPE_DEPTH_MAX && dwarf_haschildren(&die) > 0)
			index_scope(info, &die, depth + 1);
	}
}

struct debug_info *debug_info_new(struct pool *pool, struct elf_file *file)
{
	Dwarf *dwarf = elf_file_dwarf(file);
	struct debug_info *info = NEW(struct debug_info, pool);
	Dwarf_Die root;

	for (Dwarf_CU *unit = NULL; !dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &root, NULL);)
		if (root.addr && split_dwarf_follow(file, &root))
			index_scope(info, &root, 0);
	return info;
}

void debug_info_free(struct debug_info *info)
{
	if (!info)
		return;
	vector_each(function, &info->inlined) {
		vector_deinit(&(*function)->copies);
		free(*function);
	}
	vector_deinit(&info->inlined);
	table_deinit(&info->functions);
	table_deinit(&info->types);
	table_deinit(&info->enumerators);
	table_deinit(&info->by_origin);
	free(info);
}

const struct type *debug_info_type(struct debug_info *info, const char *name)
{
	const char *space = strchr(name, ' ');
	Dwarf_Die *die = space ? NULL : table_get(&info->types, type_key(name, true));

	/* C++ needs no keyword before a struct's name. */
	die = die ?: table_get(&info->types, type_key(space ? space + 1 : name, false));
	return die ? type_defined_by(info->pool, die) : NULL;
}

bool debug_info_enumerator(const struct debug_info *info, const char *name, s64 *value)
{
	Dwarf_Die *die = table_get(&info->enumerators, type_key(name, false));

	*value = die ? (s64)dwarf_number(die, DW_AT_const_value, 0) : 0;
	return die;
}

const inlined_vector *debug_info_inlined(const struct debug_info *info)
{
	return &info->inlined;
}

/* The parameters of one function or inlined copy, as they are at one address. */
struct reader {
	struct pool *pool;
	const struct convention *convention;
	u64 address;
	bool is_entry;
	bool is_unoptimised; /* each parameter has a home in the frame, not yet filled at the entry
			      */
	struct signature *signature;
	bool counts_from_caller; /* the frame's base is where the arguments on the stack start */
};

/* At an entry, some compilers already name the register that the prologue will move a value to. */
static struct value_location in_dwarf_register(const struct reader *reader, size_t number)
{
	const struct convention *convention = reader->convention;

	if (number >= convention->dwarf_register_count)
		return (struct value_location){};

	s32 offset = convention->dwarf_registers[number];
	bool is_passed_in = !reader->is_entry || !convention->argument_count;

	for (size_t i = 0; i < convention->argument_count; i++)
		is_passed_in |= convention->arguments[i] == offset;
	return is_passed_in ? in_register(offset) : (struct value_location){};
}

static struct value_location evaluate(const struct reader *reader, const Dwarf_Op *first,
				      size_t count)
{
	bool is_value = count == 2 && first[1].atom == DW_OP_stack_value;
	struct value_location location = {};

	if (count == 1 && first->atom >= DW_OP_reg0 && first->atom <= DW_OP_reg31)
		return in_dwarf_register(reader, first->atom - DW_OP_reg0);
	if (is_value && first->atom >= DW_OP_lit0 && first->atom <= DW_OP_lit31)
		return (struct value_location){LOCATION_CONSTANT,
					       .addend = first->atom - DW_OP_lit0};
	if (is_value && first->atom >= DW_OP_const1u && first->atom <= DW_OP_consts)
		return (struct value_location){LOCATION_CONSTANT, .addend = first->number};
	if (count == 1 && first->atom == DW_OP_fbreg && reader->counts_from_caller &&
	    (s64)first->number >= 0) {
		location =
			convention_argument(reader->convention, reader->convention->argument_count);
		location.addend += (s64)first->number;
		return location;
	}
	if ((is_value || count == 1) && first->atom >= DW_OP_breg0 && first->atom <= DW_OP_breg31)
		location = in_dwarf_register(reader, first->atom - DW_OP_breg0);
	if (location.kind == LOCATION_NOWHERE)
		return location;
	return (struct value_location){is_value ? LOCATION_CONTEXT : LOCATION_MEMORY,
				       location.offset, first->number};
}

static struct value_location locate(struct reader *reader, Dwarf_Die *parameter)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *operations;
	size_t count;

	if (dwarf_hasattr(parameter, DW_AT_const_value)) {
		reader->is_unoptimised = false;
		return (struct value_location){
			LOCATION_CONSTANT, .addend = dwarf_number(parameter, DW_AT_const_value, 0)};
	}
	if (!dwarf_attr(parameter, DW_AT_location, &attribute) ||
	    dwarf_getlocation_addr(&attribute, reader->address, &operations, &count, 1) != 1 ||
	    !count) {
		reader->is_unoptimised = false;
		return (struct value_location){};
	}
	reader->is_unoptimised &= operations->atom == DW_OP_fbreg;
	return evaluate(reader, operations, count);
}

typedef VECTOR(Dwarf_Die) die_vector;

static void gather_parameters(Dwarf_Die *function, bool in_pack, die_vector *parameters)
{
	Dwarf_Die die;

	dwarf_each_child(&die, function)
	{
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_formal_parameter || tag == DW_TAG_unspecified_parameters)
			vector_push(parameters, die);
		else if (tag == DW_TAG_GNU_formal_parameter_pack && !in_pack)
			gather_parameters(&die, true, parameters);
	}
}

/* Where the source's own declaration of the parameter is, of which DIE may describe a copy. */
static uintptr_t declared_at(Dwarf_Die die)
{
	Dwarf_Attribute attribute;

	for (int i = 0; i < ORIGINS_MAX && dwarf_attr(&die, DW_AT_abstract_origin, &attribute); i++)
		dwarf_formref_die(&attribute, &die);
	return (uintptr_t)die.addr;
}

static int compare_declarations(const void *a, const void *b)
{
	return COMPARE(declared_at(*(const Dwarf_Die *)a), declared_at(*(const Dwarf_Die *)b));
}

/* A copy of a function may list its parameters in any order. */
static void read_parameters(struct reader *reader, Dwarf_Die *function)
{
	SCOPED(vector_deinit) die_vector parameters = {};
	bool are_copies = true;

	gather_parameters(function, false, &parameters);
	vector_each(die, &parameters)
		are_copies &= dwarf_hasattr(die, DW_AT_abstract_origin);
	if (are_copies)
		vector_sort(&parameters, compare_declarations);
	vector_each(die, &parameters) {
		if (dwarf_tag(die) == DW_TAG_unspecified_parameters)
			reader->signature->is_variadic = true;
		/* Go lists its results as parameters that are variable. */
		else if (!dwarf_number(die, DW_AT_variable_parameter, false))
			vector_push(&reader->signature->parameters,
				    {dwarf_diename(die), type_from_dwarf(reader->pool, die),
				     locate(reader, die)});
		else if (reader->signature->result == &type_void)
			reader->signature->result = type_from_dwarf(reader->pool, die);
	}
}

static bool has_any_type(Dwarf_Die *unit)
{
	Dwarf_Die die;

	dwarf_each_child(&die, unit)
	{
		if (dwarf_tag(&die) == DW_TAG_base_type || dwarf_hasattr(&die, DW_AT_type) ||
		    dwarf_hasattr(&die, DW_AT_prototyped))
			return true;
	}
	return false;
}

/* An assembler and -g1 describe functions with no parameters, whatever they take. */
static bool is_described(Dwarf_Die *function)
{
	Dwarf_Die unit;

	return dwarf_diecu(function, &unit, NULL, NULL) &&
	       dwarf_srclang(&unit) != DW_LANG_Mips_Assembler &&
	       (dwarf_has_own_convention(function) || has_any_type(&unit));
}

static bool base_is_call_frame(Dwarf_Die *function)
{
	Dwarf_Attribute attribute;
	Dwarf_Op *operations;
	size_t count;

	/* Go says so too, but of the room where it will spill its registers. */
	return !dwarf_has_own_convention(function) &&
	       !dwarf_getlocation(dwarf_attr(function, DW_AT_frame_base, &attribute), &operations,
				  &count) &&
	       count == 1 && operations->atom == DW_OP_call_frame_cfa;
}

void debug_info_signature(struct debug_info *info, u64 address, bool is_clone,
			  const struct convention *convention, struct signature *signature)
{
	Dwarf_Die *function = table_get(&info->functions, address);
	struct reader reader = {info->pool, convention, address, true, true, signature};

	if (!function || !is_described(function))
		return;
	reader.counts_from_caller = base_is_call_frame(function);
	signature->result = type_from_dwarf(info->pool, function);
	read_parameters(&reader, function);

	/* A compiler may pass arguments as it likes where it sees all the callers. */
	bool is_public = dwarf_number(function, DW_AT_external, false) &&
			 !dwarf_has_own_convention(function);

	if (!is_clone && (is_public || reader.is_unoptimised))
		signature_place(info->pool, signature, convention);
}

u64 debug_info_inlined_signature(struct debug_info *info, Dwarf_Die *copy,
				 const struct convention *convention, struct signature *signature)
{
	Dwarf_Addr base, start = 0, end;

	if (dwarf_entrypc(copy, &start))
		dwarf_ranges(copy, 0, &base, &start, &end);

	struct reader reader = {info->pool, convention, start, .signature = signature};

	signature->result = type_from_dwarf(info->pool, copy);
	read_parameters(&reader, copy);
	return start;
}
