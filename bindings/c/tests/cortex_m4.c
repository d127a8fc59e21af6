/* Starts newlib on QEMU's mps2-an386 board. */
#include <stdlib.h>

void _start(void);

static void reset(void) {
  *(volatile unsigned*)0xE000ED88 |= 0xFu << 20; /* Turns the FPU on. */
  __asm volatile("dsb; isb");
  _start();
}

static void fault(void) { _Exit(2); }

__attribute__((section(".vectors"), used)) void (*const vectors[])(void) = {(void (*)(void))0x20100000, reset,
                                                                            fault, fault};
