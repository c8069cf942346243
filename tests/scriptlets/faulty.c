/* One fault for each value of `fault`. The test knows their lines. */
#include <weir.h>

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 1);
	__type(key, int);
	__type(value, int);
} counts SEC(".maps");

const volatile int fault;

SEC("tp/syscalls/sys_enter_lseek")
int on_lseek(void *ctx)
{
	char big[496];

	if (fault == 1)
		return *(int *)bpf_map_lookup_elem(&counts, (void *)&fault);

	while (fault == 2)
		;
	while (fault == 4)
		if (!((volatile long *)ctx)[2])
			return 0;
	return bpf_get_current_comm(big, sizeof(big));
}
