#include "languages/java/methods.h"

#include "base/clock.h"
#include "base/text.h"
#include "languages/java/decode.h"

#define HAS_LINES 1
#define LINES_SIZE_MAX (64 * KIB)
#define WORD_SIZE 8

static const struct {
	const char *prefix;
	enum code_owner owner;
} owners[] = {
	{"java.", OWNER_RUNTIME},
	{"javax.", OWNER_RUNTIME},
	{"jdk.", OWNER_RUNTIME},
	{"sun.", OWNER_RUNTIME},
	{"com.sun.", OWNER_RUNTIME},
	{"kotlin.", OWNER_RUNTIME},
	{"scala.", OWNER_RUNTIME},
	{"clojure.", OWNER_RUNTIME},
	{"akka.", OWNER_PACKAGE},
	{"ch.qos.logback.", OWNER_PACKAGE},
	{"com.fasterxml.", OWNER_PACKAGE},
	{"com.google.common.", OWNER_PACKAGE},
	{"com.google.gson.", OWNER_PACKAGE},
	{"com.google.protobuf.", OWNER_PACKAGE},
	{"com.mysql.", OWNER_PACKAGE},
	{"com.zaxxer.", OWNER_PACKAGE},
	{"io.grpc.", OWNER_PACKAGE},
	{"io.netty.", OWNER_PACKAGE},
	{"io.undertow.", OWNER_PACKAGE},
	{"io.vertx.", OWNER_PACKAGE},
	{"jakarta.", OWNER_PACKAGE},
	{"kotlinx.", OWNER_PACKAGE},
	{"okhttp3.", OWNER_PACKAGE},
	{"org.apache.", OWNER_PACKAGE},
	{"org.eclipse.", OWNER_PACKAGE},
	{"org.glassfish.", OWNER_PACKAGE},
	{"org.hibernate.", OWNER_PACKAGE},
	{"org.postgresql.", OWNER_PACKAGE},
	{"org.slf4j.", OWNER_PACKAGE},
	{"org.springframework.", OWNER_PACKAGE},
	{"reactor.", OWNER_PACKAGE},
};

/* The classes that stand between a lambda's caller and its body are the runtime's work. */
static enum code_owner owner_of(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(owners); i++)
		if (text_after(name, owners[i].prefix))
			return owners[i].owner;
	return strstr(name, "$$Lambda") ? OWNER_RUNTIME : OWNER_PROGRAM;
}

static void method_free(struct java_method *method)
{
	for (struct java_method *earlier; method; method = earlier) {
		earlier = method->earlier;
		free(method->name);
		free(method->file);
		buffer_deinit(&method->lines);
		table_deinit(&method->words);
		free(method);
	}
}

void java_methods_init(struct java_methods *methods, const struct vm *vm,
		       const struct hotspot_layout *layout, u64 unloadings)
{
	*methods = (struct java_methods){vm, layout, {unloadings}};
}

void java_methods_clear(struct java_methods *methods)
{
	table_each(entry, &methods->by_address)
		method_free(entry->value);
	table_deinit(&methods->by_address);
	methods->by_address = (struct table){};
	methods->memory = 0;
}

/* A method that is being read. */
struct reading {
	const struct vm *vm;
	const struct hotspot_layout *layout;
	struct java_method *method;
	struct buffer witnessed;
};

static void witness(struct reading *reading, u64 address, void *to, size_t size)
{
	struct java_method *method = reading->method;

	if (!vm_read(reading->vm, address, to, size) || method->witness_count == WITNESSES_MAX)
		return;
	method->witnesses[method->witness_count++] =
		(struct iovec){(void *)(uintptr_t)address, size};
	buffer_add(&reading->witnessed, to, size);
}

static u64 follow(struct reading *reading, u64 address)
{
	u64 pointer;

	witness(reading, address, &pointer, sizeof(pointer));
	return pointer;
}

static bool is_unchanged(const struct vm *vm, const struct java_method *method)
{
	u8 bytes[WITNESSES_MAX * TYPED_FRAME_TEXT_MAX];
	struct iovec local = {bytes, sizeof(bytes)};
	ssize_t size =
		process_vm_readv(vm->pid, &local, 1, method->witnesses, method->witness_count, 0);

	return size > 0 && hash_bytes(bytes, size) == method->testimony;
}

/* The text of SYMBOL, or NULL. */
static char *read_symbol(struct reading *reading, u64 symbol)
{
	u16 length = vm_value(reading->vm, symbol + reading->layout->symbol.length, u16);

	if (!length || length > TYPED_FRAME_TEXT_MAX)
		return NULL;

	AUTO_FREE char *text = xcalloc(length + 1, 1);

	witness(reading, symbol + reading->layout->symbol.text, text, length);
	return strlen(text) == length ? TAKE(text) : NULL;
}

/* The address of the constant whose number is at INDEX. */
static u64 find_constant(const struct reading *reading, u64 pool, u64 index)
{
	u64 number = vm_value(reading->vm, index, u16);

	return number ? pool + reading->layout->pool.header_size + number * WORD_SIZE : 0;
}

/* A hidden class's name ends in its address, which differs from run to run. */
static char *qualified_name(char *class, const char *name)
{
	char *address = strstr(class, "+0x");

	if (address)
		*address = '\0';
	for (char *slash = class; (slash = strchr(slash, '/'));)
		*slash = '.';
	return xasprintf("%s.%s", class, name);
}

/* A ConstMethod is a header, the bytecode, the lines, and other tables. */
static void read_body(const struct java_methods *methods, u64 body, struct java_method *method)
{
	const struct hotspot_layout *layout = methods->layout;
	const struct vm *vm = methods->vm;
	u64 end = body + (u64)vm_value(vm, body + layout->method.body_size, u32) * WORD_SIZE;

	method->bytecode = body + layout->method.body_header_size;
	method->bytecode_size = vm_value(vm, body + layout->method.code_size, u16);

	u64 lines = method->bytecode + method->bytecode_size;

	if (lines < end && vm_value(vm, body + layout->method.flags, u8) & HAS_LINES) {
		size_t size = MIN(end - lines, LINES_SIZE_MAX);

		vm_read(vm, lines, buffer_room(&method->lines, size), size);
		method->lines.size = size;
	}
}

static struct java_method *read_method(struct java_methods *methods, u64 address)
{
	const struct hotspot_layout *layout = methods->layout;
	struct java_method *method = NEW(struct java_method);
	struct reading reading = {methods->vm, layout, method};
	u64 body = follow(&reading, address + layout->method.body);
	u64 pool = follow(&reading, body + layout->method.pool);
	u64 holder = follow(&reading, pool + layout->pool.holder);
	AUTO_FREE char *class =
		read_symbol(&reading, follow(&reading, holder + layout->class_name));
	u64 name_constant = find_constant(&reading, pool, body + layout->method.name_index);
	AUTO_FREE char *name = read_symbol(&reading, follow(&reading, name_constant));

	if (class && name) {
		u64 file_constant = find_constant(&reading, pool, pool + layout->pool.file_index);

		method->name = qualified_name(class, name);
		method->file = read_symbol(&reading, vm_value(methods->vm, file_constant, u64));
		read_body(methods, body, method);
	}
	method->testimony = hash_bytes(buffer_text(&reading.witnessed), reading.witnessed.size);
	method->lifetime = lifetime_begin(&methods->unloadings, methods->vm);
	buffer_deinit(&reading.witnessed);
	return method;
}

static size_t size_of(const struct java_method *method)
{
	return sizeof(*method) + method->lines.capacity + (method->name ? strlen(method->name) : 0);
}

/* A reading that found no method is of no use after the next. */
static void add_method(struct java_methods *methods, u64 address, struct java_method *method)
{
	struct java_method *earlier = table_put(&methods->by_address, address, method);

	methods->memory += size_of(method);
	method->earlier = earlier;
	if (earlier && !earlier->name) {
		method->earlier = TAKE(earlier->earlier);
		methods->memory -= size_of(earlier);
		method_free(earlier);
	}
}

/*
 * Until a class has been unloaded, a method can only have been freed by an agent that redefines
 * classes, long after its last call. So most readings can be spared.
 */
static bool extend_unread(const struct java_methods *methods, struct java_method *method, u64 time)
{
	struct lifetime *lifetime = &method->lifetime;

	if (!method->name || lifetime->is_over || methods->unloadings.count ||
	    time > methods->unloadings.polled || time > lifetime->read_at + SECOND)
		return false;
	lifetime->until = MAX(lifetime->until, time);
	return true;
}

struct java_method *java_method_at(struct java_methods *methods, u64 address, u64 time)
{
	struct java_method *method = table_get(&methods->by_address, address);

	era_poll(&methods->unloadings, methods->vm, time);
	if (method && !extend_unread(methods, method, time) &&
	    lifetime_needs_reading(&method->lifetime, &methods->unloadings, time))
		lifetime_renew(&method->lifetime, &methods->unloadings, methods->vm,
			       method->name && is_unchanged(methods->vm, method));
	if (address && (!method || method->lifetime.is_over) &&
	    methods->memory < JAVA_METHODS_MEMORY) {
		method = read_method(methods, address);
		add_method(methods, address, method);
	}
	while (method && !(method->name && lifetime_covers(&method->lifetime, time)))
		method = method->earlier;
	return method;
}

u64 java_method_word(struct java_methods *methods, struct java_method *method, s32 bci,
		     bool is_inlined)
{
	u64 key = (u64)(u32)bci << 1 | is_inlined;
	u64 word = (uintptr_t)table_get(&method->words, key);

	if (word)
		return word;

	struct bytes lines = {(const u8 *)method->lines.data, method->lines.size};
	struct typed_frame frame = {method->name, .file = method->file,
				    .owner = owner_of(method->name), .is_inlined = is_inlined};

	if (bci != BCI_UNKNOWN)
		frame.line = hotspot_line(methods->layout->version, lines, MAX(bci, 0));
	word = vm_frame(methods->vm, frame);
	table_put(&method->words, key, (void *)(uintptr_t)word);
	methods->memory += 2 * sizeof(struct table_entry);
	return word;
}
