/* What a C program can measure on the emulated boards of xtask/src/c/cores.rs. */
#ifndef BOARD_H
#define BOARD_H

#include <stdint.h>

/* The instructions that `task` executes, beyond those of an empty function. Past two million, the
   program may end with a message. */
uint32_t board_instructions(void (*task)(void));

/* The bytes of stack that `task` writes to, its own frame included. At 16 KiB the program ends with
   a message. */
uint32_t board_stack(void (*task)(void));

#endif
