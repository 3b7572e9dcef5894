/* Lets a program on x86-64 run a signal handler after each of its instructions. */
#pragma once

enum {
	TRAP_FLAG = 0x100
};

/* While the flag is set, each instruction raises SIGTRAP. */
__attribute__((noinline)) static void flip_trap_flag(void)
{
	__asm__ volatile("pushf; xorq %0, (%%rsp); popf" : : "i"(TRAP_FLAG) : "memory", "cc");
}
