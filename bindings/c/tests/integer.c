#include "expect.h"

#define SAME(found, type, ...) EXPECT(!memcmp(found, (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__})))

LOSSKIT_EXP_TABLE(exp_int8, LOSSKIT_DTYPE_I8, 0.125f, 0);
LOSSKIT_EXP_TABLE(exp_uint8, LOSSKIT_DTYPE_U8, 0.0371, 131);
LOSSKIT_EXP_TABLE(exp_int16, LOSSKIT_DTYPE_I16, 3.7e-4f, -5);
LOSSKIT_SIGMOID_TABLE(sigmoid_int8, LOSSKIT_DTYPE_I8, 4, -100);
LOSSKIT_SIGMOID_TABLE(sigmoid_uint8, LOSSKIT_DTYPE_U8, 0.0371f, 131);

static losskit_exp_table exps;
static losskit_sigmoid_table sigmoids;

static void test_tables(void) {
  OK(losskit_exp_table_init(&exps, LOSSKIT_DTYPE_I8, 0.125f, 0, &error));
  EXPECT(!memcmp(&exps, &exp_int8, sizeof exps));
  OK(losskit_exp_table_init(&exps, LOSSKIT_DTYPE_U8, 0.0371f, 131, &error));
  EXPECT(!memcmp(&exps, &exp_uint8, sizeof exps));
  OK(losskit_exp_table_init(&exps, LOSSKIT_DTYPE_I16, 3.7e-4f, -5, &error));
  OK(losskit_sigmoid_table_init(&sigmoids, LOSSKIT_DTYPE_I8, 4, -100, &error));
  EXPECT(!memcmp(&sigmoids, &sigmoid_int8, sizeof sigmoids));
  OK(losskit_sigmoid_table_init(&sigmoids, LOSSKIT_DTYPE_U8, 0.0371f, 131, &error));

  REFUSED(NULL, "table: is NULL", losskit_exp_table_init(NULL, LOSSKIT_DTYPE_I8, 1, 0, &error));
  REFUSED(OPTION, "dtype: is 1", losskit_exp_table_init(&exps, LOSSKIT_DTYPE_F32, 1, 0, &error));
  REFUSED(OPTION, "scale: must be", losskit_exp_table_init(&exps, LOSSKIT_DTYPE_I8, NAN, 0, &error));
  REFUSED(OPTION, "dtype: is 9", losskit_sigmoid_table_init(&sigmoids, LOSSKIT_DTYPE_I16, 0.5f, 0, &error));
  REFUSED(OPTION, "zero_point: must", losskit_sigmoid_table_init(&sigmoids, LOSSKIT_DTYPE_I8, 1, 128, &error));
  EXPECT(!memcmp(&exps, &exp_int16, sizeof exps));
  EXPECT(!memcmp(&sigmoids, &sigmoid_uint8, sizeof sigmoids));
  /* Programs hold tables that their compiler built. */
  EXPECT(sizeof exps == 1036 && sizeof sigmoids == 260);
}

static void test_known_bits(void) {
  static int8_t logits[5000], out[5000];
  OK(losskit_exp_table_init(&exps, LOSSKIT_DTYPE_I8, 1.0f / 128, 0, &error));
  OK(losskit_softmax_int8(&exps, (int8_t[]){127, -128, 0, 5, 5, 5}, 2, 3, out, &error));
  SAME(out, int8_t, 42, -105, -65, -43, -43, -43);
  OK(losskit_sigmoid_int8(&sigmoid_int8, (int8_t[]){-128, -101, -100, -99, 127}, 5, out, &error));
  SAME(out, int8_t, -128, -123, 0, 123, 127);
  OK(losskit_log_softmax_int8(&exp_int8, (int8_t[]){8, 8, -128}, 1, 3, out, &error));
  SAME(out, int8_t, 116, 116, -128);

  OK(losskit_exp_table_init(&exps, LOSSKIT_DTYPE_I8, 0.0625f, 0, &error));
  memset(logits, 127, sizeof logits);
  OK(losskit_softmax_int8(&exps, logits, 1, 5000, out, &error));
  EXPECT(out[0] == -128 && !memcmp(out, out + 1, 4999));
  memset(logits + 1, -17, 4999);
  OK(losskit_softmax_int8(&exps, logits, 1, 5000, out, &error));
  EXPECT(out[0] == 30 && out[1] == -128 && !memcmp(out + 1, out + 2, 4998));
}

/* Each kernel of a type against doubles. A probability has `steps` to the unit, and a logarithm `log_steps`. */
#define CHECK_TYPE(q, type, sigmoid_table, scale, zero_point, steps, zero, log_steps, log_zero, ...)       \
  do {                                                                                                     \
    const type logits[4] = {__VA_ARGS__};                                                                  \
    const int32_t label = 2;                                                                               \
    const uint8_t bits[4] = {1, 0, 0, 1};                                                                  \
    type soft[4], logs[4], sigs[4];                                                                        \
    int16_t grad[4], binary_grad[4];                                                                       \
    uint64_t loss, forward, binary_loss;                                                                   \
    double binary = 0;                                                                                     \
    float x[4];                                                                                            \
    OK(losskit_softmax_##q(&exp_##q, logits, 1, 4, soft, &error));                                         \
    OK(losskit_log_softmax_##q(&exp_##q, logits, 1, 4, logs, &error));                                     \
    OK(losskit_sigmoid_##q(sigmoid_table, logits, 4, sigs, &error));                                       \
    OK(losskit_sparse_softmax_cross_entropy_##q(&exp_##q, logits, &label, 1, 4, &loss, grad, &error));     \
    OK(losskit_sparse_softmax_cross_entropy_##q(&exp_##q, logits, &label, 1, 4, &forward, NULL, &error));  \
    OK(losskit_sigmoid_cross_entropy_##q(&exp_##q, logits, bits, 4, &binary_loss, binary_grad, &error));   \
    for (int i = 0; i < 4; i++) x[i] = scale * (logits[i] - zero_point);                                   \
    for (int i = 0; i < 4; i++) {                                                                          \
      const double logarithm = x[i] - log_sum_exp(x, 4);                                                   \
      EXPECT(fabs(soft[i] - zero - steps * exp(logarithm)) <= 1);                                          \
      EXPECT(fabs(logs[i] - log_zero - log_steps * logarithm) <= 1);                                       \
      EXPECT(fabs(sigs[i] - zero - steps * sigmoid(x[i])) <= 1);                                           \
      EXPECT(fabs(grad[i] - 32768 * (exp(logarithm) - (i == label))) <= 2);                                \
      EXPECT(fabs(binary_grad[i] - 32768 * (sigmoid(x[i]) - bits[i])) <= 1);                               \
      binary += softplus(x[i]) - x[i] * bits[i];                                                           \
    }                                                                                                      \
    EXPECT(loss == forward && fabs((double)loss - 65536 * (log_sum_exp(x, 4) - x[label])) <= 2);           \
    EXPECT(fabs((double)binary_loss - 65536 * binary) <= 4 * 2);                                           \
  } while (0)

static void test_types(void) {
  OK(losskit_sigmoid_table_init(&sigmoids, LOSSKIT_DTYPE_I8, 0.125f, 0, &error));
  CHECK_TYPE(int8, int8_t, &sigmoids, 0.125f, 0, 256, -128, 16, 127, 9, -20, 3, 14);
  CHECK_TYPE(uint8, uint8_t, &sigmoid_uint8, 0.0371f, 131, 256, 0, 16, 255, 200, 0, 131, 180);
  CHECK_TYPE(int16, int16_t, &exp_int16, 3.7e-4f, -5, 32768, 0, 2048, 0, 9000, -20000, 4321, 7777);
}

static void test_bad_arguments(void) {
  static const losskit_exp_table never_built = {0, {0}};
  static union {
    losskit_error error;
    uint64_t loss;
    int16_t grad[8];
    int8_t logits[8];
  } both;
  const int8_t logits[4] = {1, 2, 3, 4};
  const int32_t labels[2] = {0, 2};
  int8_t out[4] = {9, 9, 9, 9};
  int16_t grad[4] = {9, 9, 9, 9};
  uint64_t loss = 9;
  REFUSED(STATE, "table: was not built", losskit_softmax_int8(&never_built, logits, 1, 4, out, &error));
  REFUSED(STATE, "table: was not built", losskit_log_softmax_int8(&exp_uint8, logits, 1, 4, out, &error));
  REFUSED(STATE, "table: was not built", losskit_sigmoid_int8(&sigmoid_uint8, logits, 4, out, &error));
  REFUSED(NULL, "table: is NULL", losskit_sigmoid_int8(NULL, logits, 4, out, &error));
  REFUSED(NULL, "logits: is NULL", losskit_softmax_int8(&exp_int8, NULL, 1, 4, out, &error));
  REFUSED(NULL, "out: is NULL", losskit_softmax_int8(&exp_int8, logits, 1, 4, NULL, &error));
  REFUSED(SHAPE, "classes: is 0", losskit_softmax_int8(&exp_int8, logits, 4, 0, out, &error));
  REFUSED(OVERFLOW, "logits: does not", losskit_softmax_int8(&exp_int8, logits, SIZE_MAX / 2 + 3, 2, out, &error));
  REFUSED(OVERLAP, "out: overlaps logits", losskit_softmax_int8(&exp_int8, out + 1, 1, 2, out, &error));
  REFUSED(OVERLAP, "out: overlaps table", losskit_sigmoid_int8(&sigmoids, logits, 4, (int8_t*)&sigmoids + 256, &error));
  REFUSED(MISALIGNED, "out: is not aligned",
          losskit_softmax_int16(&exp_int16, both.grad, 1, 2, (int16_t*)((uintptr_t)grad + 1), &error));

#define SPARSE(...) losskit_sparse_softmax_cross_entropy_int8(&exp_int8, __VA_ARGS__, &error)
  REFUSED(LABEL, "labels: is 2 at row 1", SPARSE(logits, labels, 2, 2, &loss, grad));
  REFUSED(NULL, "loss: is NULL", SPARSE(logits, labels, 1, 4, NULL, grad));
  REFUSED(OVERLAP, "grad: overlaps loss", SPARSE(logits, labels, 1, 4, &both.loss, both.grad + 3));
  REFUSED(OVERLAP, "grad: overlaps logits", SPARSE(both.logits, labels, 1, 4, &loss, both.grad + 1));
  REFUSED(LABEL, "labels: is 2 at row 1",
          losskit_sigmoid_cross_entropy_int8(&exp_int8, logits, (uint8_t[]){1, 2}, 2, &loss, grad, &error));
  /* A refusal is not written over another argument. */
  EXPECT(losskit_softmax_int8(&exp_uint8, both.logits, 1, 4, out, &both.error) == LOSSKIT_ERROR_STATE);
  EXPECT(both.loss == 0 && loss == 9);
  SAME(out, int8_t, 9, 9, 9, 9);
  SAME(grad, int16_t, 9, 9, 9, 9);

  OK(losskit_softmax_int8(&exp_int8, NULL, 0, 4, NULL, &error));
  OK(losskit_softmax_int8(&exp_int8, out, 1, 2, out + 2, &error));
  OK(SPARSE(NULL, NULL, 0, 4, &loss, NULL));
  EXPECT(loss == 0);
}

void test_integer(void) {
  test_tables();
  test_known_bits();
  test_types();
  test_bad_arguments();
}
