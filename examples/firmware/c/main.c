/* Calls losskit from C on a Cortex-M4F. docs/linking.md has the commands that build it. */
#include <losskit.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>

/* A real project has this in its vendor's start-up file. */
void _start(void);
static void reset(void) {
  *(volatile uint32_t *)0xE000ED88 |= 0xFu << 20; /* switches the FPU on */
  __asm volatile("dsb; isb");
  _start();
}
__attribute__((section(".vectors"), used)) const struct {
  uintptr_t stack;
  void (*reset)(void);
} vectors = {0x20004000, reset};

int main(void) {
  const int8_t quantized[4] = {8, 8, -128, -128};
  const losskit_tensor output = {
      .data = quantized, .dtype = LOSSKIT_DTYPE_I8, .rank = 1, .shape = {4}, .scale = 0.125f, .zero_point = 0};
  int8_t scores[4];
  if (losskit_softmax_to_int8(&output, scores, 4, NULL) != LOSSKIT_OK) return 1;
  printf("int8 softmax: %d %d %d %d\n", scores[0], scores[1], scores[2], scores[3]);
  if (scores[0] != 0 || scores[1] != 0 || scores[2] != -128 || scores[3] != -128) return 1;

  const float logits[3] = {1.0f, 2.0f, 3.0f};
  float loss, grad[3];
  if (losskit_sparse_softmax_cross_entropy(logits, 2, 3, &loss, grad, NULL) != LOSSKIT_OK) return 1;
  printf("loss: %f, gradient: %f %f %f\n", loss, grad[0], grad[1], grad[2]);
  return !(fabsf(loss - 0.40760596f) < 1e-6f && fabsf(grad[2] + 0.33475904f) < 1e-6f);
}
