/* Each kind of kernel hook keeps one of the calls of the workload `numbered`. */
#include <weir.h>

SEC("kprobe/null_lseek")
int BPF_KPROBE(by_kprobe, struct file *file, loff_t offset)
{
	return offset == 1;
}

SEC("kretprobe/null_lseek")
int BPF_KRETPROBE(by_kretprobe, long result)
{
	return result == 0;
}

SEC("fentry/null_lseek")
int BPF_PROG(by_fentry, struct file *file, loff_t offset)
{
	return offset == 2 && file->f_inode->i_rdev == (1 << 20 | 3);
}

SEC("fexit/null_lseek")
int BPF_PROG(by_fexit, struct file *file, loff_t offset, int origin, loff_t result)
{
	return offset == 3 && result == 0;
}

SEC("ksyscall/lseek")
int BPF_KSYSCALL(by_ksyscall, int fd, long offset)
{
	return fd == 777 && offset == 4;
}

SEC("raw_tp/sys_enter")
int BPF_PROG(by_raw_tp, struct pt_regs *registers)
{
	return PT_REGS_PARM1_CORE_SYSCALL(registers) == 777 &&
	       PT_REGS_PARM2_CORE_SYSCALL(registers) == 5;
}
