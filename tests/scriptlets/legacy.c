/* The classic dialect with no header at all, on the calls of the workload `numbered`. */
#define SEC(name) __attribute__((section(name), used))

struct bpf_map_def {
	unsigned int type, key_size, value_size, max_entries;
};

static void *(*map_lookup_elem)(void *map, void *key) = (void *)1;
static int (*trace_printk)(const char *format, int size, ...) = (void *)6;
static int (*perf_event_output)(void *, void *, int, void *, unsigned long) = (void *)25;

struct bpf_map_def SEC("maps") flip = {2, 4, 4, 1};
struct bpf_map_def SEC("maps") table = {2, 4, 2, 8};
struct bpf_map_def SEC("maps") channel = {4, 4, 4, 1};

SEC("syscalls:sys_enter_lseek")
int every_second(long *args)
{
	int zero = 0, key = args[3];
	int *kept = map_lookup_elem(&flip, &zero);
	short *entry = map_lookup_elem(&table, &key);

	if (args[2] != 777 || !kept)
		return 0;
	if (entry) {
		char format[] = "entry %d is %d\n";

		trace_printk(format, sizeof(format), key, *entry);
		perf_event_output(args, &channel, -1, entry, sizeof(*entry));
	}
	return *kept ^= 1;
}

SEC("!raw_syscalls:never_attached")
int only_loaded(void *args)
{
	return 1;
}

char _license[] SEC("license") = "GPL";
int _version SEC("version") = 0x40200;
