/* Holds the integer kernels to their instructions and their stack. src/bin/instructions.rs has the same calls. */
#include "board.h"
#include <losskit.h>
#include <stdio.h>

#if defined __riscv
#define BY_CORE(m4f, m0, rv32imc) rv32imc
#elif defined __ARM_ARCH_6M__
#define BY_CORE(m4f, m0, rv32imc) m0
#else
#define BY_CORE(m4f, m0, rv32imc) m4f
#endif

enum { CLASSES = 12, MANY = 1000, VERY_MANY = 5000 };

LOSSKIT_EXP_TABLE(exp_int8, LOSSKIT_DTYPE_I8, 0.125f, 0);
LOSSKIT_SIGMOID_TABLE(sigmoid_int8, LOSSKIT_DTYPE_I8, 0.125f, 0);
static losskit_exp_table exp_uint8, exp_int16;
static losskit_sigmoid_table sigmoid_uint8;

static const int8_t logits_int8[CLASSES] = {4, -10, 16, 1, -24, 12, 18, -6, 0, -20, 8, 14};
static const uint8_t bits[CLASSES] = {0, 0, 1, 0, 0, 1, 0, 0, 1, 0, 0, 1};
static const int32_t label = 2, bad_label = CLASSES;
static int8_t many[VERY_MANY], out_int8[VERY_MANY];
static uint8_t logits_uint8[CLASSES], out_uint8[CLASSES];
static int16_t logits_int16[CLASSES], out_int16[CLASSES], grad[CLASSES];
static uint64_t loss;
static losskit_error error;
static losskit_status status;

#define TASK(name, function, ...) \
  static void name(void) { status = losskit_##function(__VA_ARGS__, &error); }
#define TASKS(q, sigmoid_table)                                                                               \
  TASK(softmax_##q, softmax_##q, &exp_##q, logits_##q, 1, CLASSES, out_##q)                                   \
  TASK(log_softmax_##q, log_softmax_##q, &exp_##q, logits_##q, 1, CLASSES, out_##q)                           \
  TASK(sigmoid_of_##q, sigmoid_##q, sigmoid_table, logits_##q, CLASSES, out_##q)                              \
  TASK(sparse_##q, sparse_softmax_cross_entropy_##q, &exp_##q, logits_##q, &label, 1, CLASSES, &loss, grad)   \
  TASK(binary_##q, sigmoid_cross_entropy_##q, &exp_##q, logits_##q, bits, CLASSES, &loss, grad)

TASKS(int8, &sigmoid_int8)
TASKS(uint8, &sigmoid_uint8)
TASKS(int16, &exp_int16)
TASK(softmax_of_many, softmax_int8, &exp_int8, many, 1, MANY, out_int8)
TASK(softmax_of_very_many, softmax_int8, &exp_int8, many, 1, VERY_MANY, out_int8)
TASK(refused_table, softmax_int8, &exp_uint8, logits_int8, 1, CLASSES, out_int8)
TASK(refused_label, sparse_softmax_cross_entropy_int8, &exp_int8, logits_int8, &bad_label, 1, CLASSES, &loss, grad)
TASK(exp_table_uint8, exp_table_init, &exp_uint8, LOSSKIT_DTYPE_U8, 0.125f, 128)
TASK(exp_table_int16, exp_table_init, &exp_int16, LOSSKIT_DTYPE_I16, 0.125f / 256, 0)
TASK(sigmoid_table_uint8, sigmoid_table_init, &sigmoid_uint8, LOSSKIT_DTYPE_U8, 0.125f, 128)

static int failures;

/* The counts include setting up the arguments. A budget of 0 is none. */
static void measure(const char* name, void (*task)(void), losskit_status expected, unsigned long budget,
                    unsigned long most_stack) {
  const unsigned long instructions = board_instructions(task), stack = board_stack(task);
  const int fails = status != expected || stack > most_stack || (budget && instructions > budget);
  printf("%-22s%4lu bytes of stack,%7lu instructions", name, stack, instructions);
  if (budget) printf(", at most %lu", budget);
  puts(fails ? " FAILS" : "");
  failures += fails;
}
#define MEASURE(task, budget) measure(#task, task, LOSSKIT_OK, budget, 160)
/* The M0 has few registers, so the checks of five arguments take more of its stack. */
#define MEASURE_SPARSE(task, expected, budget) measure(#task, task, expected, budget, BY_CORE(160, 168, 160))

int main(void) {
  for (int i = 0; i < CLASSES; i++) {
    logits_uint8[i] = (uint8_t)(logits_int8[i] + 128);
    logits_int16[i] = (int16_t)(logits_int8[i] * 256);
  }
  for (int i = 0; i < VERY_MANY; i++) many[i] = (int8_t)(i * 37 % 101 - 50);
  MEASURE(exp_table_uint8, 0);
  MEASURE(exp_table_int16, 0);
  measure("sigmoid_table_uint8", sigmoid_table_uint8, LOSSKIT_OK, 0, 192);

  MEASURE(softmax_int8, BY_CORE(700, 2000, 850));
  MEASURE(softmax_uint8, BY_CORE(700, 2000, 850));
  MEASURE(softmax_int16, 0);
  MEASURE(softmax_of_many, 55000);
  MEASURE(softmax_of_very_many, 0);
  MEASURE(log_softmax_int8, 0);
  MEASURE(log_softmax_uint8, 0);
  MEASURE(log_softmax_int16, 0);
  MEASURE(sigmoid_of_int8, 160);
  MEASURE(sigmoid_of_uint8, 160);
  MEASURE(sigmoid_of_int16, 0);
  MEASURE_SPARSE(sparse_int8, LOSSKIT_OK, BY_CORE(680, 1000, 660));
  MEASURE_SPARSE(sparse_uint8, LOSSKIT_OK, BY_CORE(680, 1000, 660));
  MEASURE_SPARSE(sparse_int16, LOSSKIT_OK, 0);
  MEASURE(binary_int8, 0);
  MEASURE(binary_uint8, 0);
  MEASURE(binary_int16, 0);
  measure("refused_table", refused_table, LOSSKIT_ERROR_STATE, 0, 160);
  MEASURE_SPARSE(refused_label, LOSSKIT_ERROR_LABEL, 0);
  return failures != 0;
}
