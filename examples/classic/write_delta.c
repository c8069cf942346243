/*
 * Extra data on a probe's own sample: the time since the previous buffered write.
 *
 *	weir record -e examples/classic/write_delta.c -- dd if=/dev/zero of=/tmp/out bs=4k count=100
 */
#include <bpf.h>

bpf_map(last_time, ARRAY, int, u64, 1);

SEC("generic_perform_write=generic_perform_write")
int on_write(void *ctx)
{
	u64 now = bpf_ktime_get_ns();
	u64 *last = bpf_map_lookup_elem(&last_time, &(int){0});

	if (!last)
		return 0;

	u64 delta = now - *last;

	*last = now;
	if (delta < 1000)
		return 0;
	bpf_output_sample(&delta, sizeof(delta));
	return 1;
}

license(GPL);
