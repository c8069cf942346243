/* Hands on what a classic section fetches from lseek on /dev/null, as data of each hit. */
#include <bpf.h>

static __always_inline int hand_on(int err, u64 first, u64 second)
{
	u64 values[] = {first, second};

	bpf_output_sample(&(char){err}, 1);
	bpf_output_sample(values, sizeof(values));
	return 1;
}

SEC("good=null_lseek file->f_mode offset")
int good(void *ctx, int err, u64 mode, u64 offset)
{
	return hand_on(err, mode, offset);
}

/* /dev has no block device behind it, so s_bdev is NULL. */
SEC("bad=null_lseek file->f_inode->i_sb->s_bdev->bd_dev offset")
int bad(void *ctx, int err, u64 device, u64 offset)
{
	return hand_on(err, device, offset);
}

SEC("renamed=SyS_lseek offset")
int renamed(void *ctx, int err, u64 offset)
{
	return offset == 3;
}
