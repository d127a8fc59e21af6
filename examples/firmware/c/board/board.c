/* Starts the C library on QEMU's boards, and measures calls. xtask defines the BOARD_ macros. */
#include "board.h"
#include <stdio.h>
#include <stdlib.h>

static void stop(const char* reason) {
  puts(reason);
  exit(1);
}

#ifdef __riscv

/* picolibc brings its own start-up code. */
#define STACK_POINTER "mv %0, sp"

__attribute__((noinline)) static uint32_t gross_instructions(void (*volatile task)(void)) {
  uint32_t start, end;
  /* Both read `minstret`. Its name would need Zicsr in -march. */
  __asm volatile(".insn i 0x73, 2, %0, x0, -0x4FE" : "=r"(start));
  task();
  __asm volatile(".insn i 0x73, 2, %0, x0, -0x4FE" : "=r"(end));
  return end - start;
}

#else

#define STACK_POINTER "mov %0, sp"

void _start(void);

static void reset(void) {
#ifdef __ARM_FP
  *(volatile uint32_t*)0xE000ED88 |= 0xFu << 20; /* Turns the FPU on. */
  __asm volatile("dsb; isb");
#endif
  _start();
}

static void fault(void) { _Exit(2); }

__attribute__((section(".vectors"), used)) void (*const vectors[])(void) = {(void (*)(void))BOARD_STACK,
                                                                            reset, fault, fault};

/* Under `-icount shift=8` an instruction takes 256 ns, which SysTick counts in ticks of the clock. */
__attribute__((noinline)) static uint32_t gross_instructions(void (*volatile task)(void)) {
  enum { CONTROL, RELOAD, VALUE, RUN = 5, WRAPPED = 1 << 16, TICKS_PER_1000 = 256 * BOARD_MHZ };
  volatile uint32_t* const systick = (volatile uint32_t*)0xE000E010;
  systick[RELOAD] = 0xFFFFFF;
  systick[VALUE] = 0;
  systick[CONTROL] = RUN;
  while (systick[VALUE] == 0) continue;
  (void)systick[CONTROL];
  const uint32_t start = systick[VALUE];
  task();
  const uint64_t ticks = start - systick[VALUE];
  if (systick[CONTROL] & WRAPPED) stop("the task is too long for the counter of instructions");
  return (ticks * 1000 + TICKS_PER_1000 / 2) / TICKS_PER_1000;
}

#endif

static void nothing(void) {}
static void five_hundred(void) { __asm volatile(".rept 500\nnop\n.endr"); }

uint32_t board_instructions(void (*task)(void)) {
  const uint32_t empty = gross_instructions(nothing);
  if (gross_instructions(five_hundred) - empty != 500) stop("the emulator's clock does not count instructions");
  return gross_instructions(task) - empty;
}

__attribute__((noinline)) uint32_t board_stack(void (*task)(void)) {
  enum { WORDS = 4096, PAINT = 0x5AC3A53C };
  volatile int32_t* top;
  int depth;
  __asm volatile(STACK_POINTER : "=r"(top));
  for (depth = WORDS; depth > 0; depth--) top[-depth] = PAINT;
  task();
  for (depth = WORDS; depth > 0 && top[-depth] == PAINT;) depth--;
  if (depth == WORDS) stop("the task went past the painted stack");
  return 4 * depth;
}
