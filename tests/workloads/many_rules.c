/* Runs for a moment, and has 3 MB of unwinding rules, as a compiler or Node does. */
__asm__(".text\n.rept 100000\n.cfi_startproc\nnop\n.cfi_def_cfa_offset 16\nnop\n"
	".cfi_def_cfa_offset 8\nret\n.cfi_endproc\n.endr");

int main(void)
{
	for (volatile int i = 0; i < 5000000; i++)
		continue;
}
