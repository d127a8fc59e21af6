/* Measures the stack that typical calls take on Cortex-M, by painting it beforehand. */
#include "expect.h"
#include <stdio.h>

enum { WORDS = 4096, PAINT = 0x5AC3A53C };

#define MEASURE(ceiling, name, ...)                              \
  do {                                                           \
    volatile int* top;                                           \
    int depth;                                                   \
    __asm volatile("mov %0, sp" : "=r"(top));                    \
    for (depth = WORDS; depth > 0; depth--) top[-depth] = PAINT; \
    if (name(__VA_ARGS__, NULL) != LOSSKIT_OK) return 1;         \
    for (depth = WORDS; top[-depth] == PAINT;) depth--;          \
    report(#name, 4 * depth, ceiling);                           \
  } while (0)

static int grown;

static void report(const char* name, int bytes, int ceiling) {
  printf("stack of %s: %d, %s %d\n", name, bytes, bytes <= ceiling ? "at most" : "MORE THAN", ceiling);
  grown |= bytes > ceiling;
}

static float x[12], grad[12], loss, moments[26];
static int8_t quantized[12], out[12];
static losskit_tally state[8];
static const int32_t label = 3;
static const losskit_batch batch = {.size = sizeof batch,
                                    .logits = {quantized, LOSSKIT_DTYPE_I8, 2, {1, 12}, 0.5f, 0},
                                    .labels = VECTOR(LOSSKIT_DTYPE_I32, &label, 1)};
static const losskit_outputs outputs = {.size = sizeof outputs, .loss = &loss, .grad = grad, .grad_len = 12};
static const losskit_optimizer adam = {
    .size = sizeof adam, .method = LOSSKIT_METHOD_ADAM, .learning_rate = 1};
static const losskit_head head = {.size = sizeof head, .kind = LOSSKIT_HEAD_MULTI_CLASS, .dimension = 12};

int main(void) {
  MEASURE(1024, losskit_weighted_sum, x, x, 12, &loss);
  MEASURE(1024, losskit_sparse_softmax_cross_entropy, x, label, 12, &loss, grad);
  MEASURE(1024, losskit_softmax_to_int8, &batch.logits, out, 12);
  MEASURE(1980, losskit_loss_softmax_cross_entropy, &batch, NULL, &outputs);
  MEASURE(1024, losskit_optimizer_update, &adam, x, grad, 12, moments, 26);
  MEASURE(2160, losskit_head_evaluate, &head, &batch, state, 8, &loss);
  MEASURE(2120, losskit_loss_softmax_cross_entropy_ex, &batch, NULL, -1, NULL, &outputs);
  MEASURE(2160, losskit_head_evaluate_ex, &head, &batch, NULL, -1, state, 8, &loss);
  return grown;
}
