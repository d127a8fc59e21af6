/* Measures a save and a load of a 64 x 12 layer in 32-bit numbers, with a head's state. */
#include "board.h"
#include <losskit.h>
#include <stdio.h>
#include <string.h>

enum { SLOT = 4096, MOST_STACK = 1024, MOST_INSTRUCTIONS = 1000000 };

static uint8_t slots[2][SLOT];

static int read_slot(void* context, size_t slot, size_t offset, uint8_t* bytes, size_t len) {
  (void)context;
  memcpy(bytes, slots[slot] + offset, len);
  return 0;
}

static int erase_slot(void* context, size_t slot) {
  (void)context;
  memset(slots[slot], 0xff, SLOT);
  return 0;
}

static int write_slot(void* context, size_t slot, size_t offset, const uint8_t* bytes, size_t len) {
  (void)context;
  memcpy(slots[slot] + offset, bytes, len);
  return 0;
}

static int32_t weights[65 * 12];
static losskit_tally state[8];
static const losskit_part parts[] = {{weights, 65 * 12, LOSSKIT_DTYPE_I32}, {state, 8, LOSSKIT_DTYPE_TALLY}};
static const losskit_storage storage = {sizeof storage, SLOT, NULL, read_slot, erase_slot, write_slot};
static int failed;

static void save(void) { failed |= losskit_save(&storage, 1, parts, 2, NULL); }
static void load(void) { failed |= losskit_load(&storage, 1, parts, 2, NULL); }

static void measure(const char* name, void (*task)(void)) {
  const unsigned long stack = board_stack(task), instructions = board_instructions(task);
  printf("%s: %lu bytes of stack, at most %d; %lu instructions, at most %d\n", name, stack, MOST_STACK,
         instructions, MOST_INSTRUCTIONS);
  failed |= stack > MOST_STACK || instructions > MOST_INSTRUCTIONS;
}

int main(void) {
  /* Both slots then hold a copy, which is the most work. */
  save();
  save();
  measure("losskit_save", save);
  measure("losskit_load", load);
  return failed != 0;
}
