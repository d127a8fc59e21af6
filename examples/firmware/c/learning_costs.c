/* Prints the instructions of one step of learning_job.c, and the stack of its deepest call. No feature
   is 0 and every class has a gradient, so the step takes no short cut. */
#include "board.h"
#include "learning_job.h"
#include <stdio.h>
#include <string.h>

static struct int8_layer layer;
static uint8_t sectors[2][4096];
static losskit_status refusals;

static int read_flash(void* context, size_t slot, size_t offset, uint8_t* bytes, size_t len) {
  (void)context;
  memcpy(bytes, sectors[slot] + offset, len);
  return 0;
}
static int erase_flash(void* context, size_t slot) {
  (void)context;
  memset(sectors[slot], 0xFF, sizeof sectors[slot]);
  return 0;
}
static int write_flash(void* context, size_t slot, size_t offset, const uint8_t* bytes, size_t len) {
  (void)context;
  memcpy(sectors[slot] + offset, bytes, len);
  return 0;
}
static const losskit_storage flash = {sizeof flash, sizeof sectors[0], NULL, read_flash, erase_flash, write_flash};

static void step(void) { refusals |= job_step(3); }

static void everything(void) {
  refusals |= job_import(&layer) | job_step(3) | job_forward() | job_export(&layer);
  refusals |= job_save(&flash);
  refusals |= job_load(&flash);
}

int main(void) {
  for (int i = 0; i < CLASSES * FEATURES; i++) layer.weights[i] = i * i * 37 % 255 - 127;
  for (int i = 0; i < CLASSES; i++) layer.scales[i] = 0.0004f + 0.00001f * i, layer.bias[i] = 1000 * i - 5500;
  for (int i = 0; i < FEATURES; i++) job_features[i] = i * 89 % 255 - 127;
  refusals = job_import(&layer) | job_forward();
  /* Integers are in units of 2^-16. */
  number reach = (number)0.5 ? 8 : 8 << 16;
  for (int i = 0; i < CLASSES; i++) {
    for (int j = 0; j < CLASSES; j++) refusals |= job_logits[i] - job_logits[j] > reach;
  }
  unsigned long instructions = board_instructions(step), stack = board_stack(everything);
  printf("%lu %lu\n", instructions, stack);
  return refusals;
}
