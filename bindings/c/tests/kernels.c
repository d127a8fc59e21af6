/* The kernels against the C library in double precision. */
#include "expect.h"

static const float x[] = {1.5f, -2, 0.5f, 0, 3, 3};
static const float y[] = {0.25f, 0, 0.75f, 1, 0, 0.5f};

static void sums(void) {
  float result;
  size_t count;
  OK(losskit_weighted_sum(x, y, 6, &result, &error));
  NEAR(result, 2.25);
  OK(losskit_weighted_sum(x, NULL, 6, &result, &error));
  NEAR(result, 6);
  OK(losskit_weighted_sum(NULL, NULL, 0, &result, &error));
  EXPECT(result == 0);
  OK(losskit_safe_mean(x, 6, 4, &result, &error));
  NEAR(result, 1.5);
  OK(losskit_safe_mean(x, 6, 0, &result, &error));
  EXPECT(result == 0);
  OK(losskit_count_nonzero(y, 6, &count, &error));
  EXPECT(count == 4);
}

static void elementary(void) {
  const struct {
    losskit_status (*kernel)(const float*, size_t, float*, losskit_error*);
    double (*reference)(double);
  } cases[] = {{losskit_exp, exp}, {losskit_log, log}, {losskit_log1p, log1p}, {losskit_softplus, softplus}};
  float values[37], out[37];
  for (int i = 0; i < 37; i++) values[i] = 0.3f * (i + 1);
  for (size_t c = 0; c < COUNT(cases); c++) {
    OK(cases[c].kernel(values, 37, out, &error));
    for (int i = 0; i < 37; i++) NEAR(out[i], cases[c].reference(values[i]));
  }
}

static void cross_entropies(void) {
  const double total = log_sum_exp(x, 3);
  for (int form = 0; form < 3; form++) {
    float loss, logits[3], apart[3];
    float* grad = form == 0 ? NULL : form == 1 ? apart : logits;

    memcpy(logits, x, sizeof logits);
    OK(losskit_sparse_softmax_cross_entropy(logits, 2, 3, &loss, grad, &error));
    NEAR(loss, total - x[2]);
    for (int i = 0; grad && i < 3; i++) NEAR(grad[i], exp(x[i] - total) - (i == 2));

    memcpy(logits, x, sizeof logits);
    OK(losskit_softmax_cross_entropy(logits, y, 3, &loss, grad, &error));
    NEAR(loss, total - 0.75);
    for (int i = 0; grad && i < 3; i++) NEAR(grad[i], exp(x[i] - total) - y[i]);

    memcpy(logits, x, sizeof logits);
    const float* weights = FLOATS(2, 3, 0);
    OK(losskit_sigmoid_cross_entropy(logits, y, weights, 3, &loss, grad, &error));
    NEAR(loss, 2 * (softplus(1.5) - 0.375) + 3 * softplus(-2));
    for (int i = 0; grad && i < 3; i++) NEAR(grad[i], weights[i] * (sigmoid(x[i]) - y[i]));
  }
}

static void backward(void) {
  const double total = log_sum_exp(x, 3), mean = 0.25 * exp(x[0] - total) + 0.75 * exp(x[2] - total);
  float grad[3];
  OK(losskit_sigmoid_backward(x, y, 3, grad, &error));
  for (int i = 0; i < 3; i++) NEAR(grad[i], y[i] * sigmoid(x[i]) * sigmoid(-x[i]));
  OK(losskit_softmax_backward(x, y, 3, grad, &error));
  for (int i = 0; i < 3; i++) NEAR(grad[i], exp(x[i] - total) * (y[i] - mean));
  OK(losskit_log_softmax_backward(x, y, 3, grad, &error));
  for (int i = 0; i < 3; i++) NEAR(grad[i], y[i] - exp(x[i] - total));
}

/* `logits` stands for `x` as two rows. */
static void rows(const losskit_tensor* logits) {
  const double totals[] = {log_sum_exp(x, 3), log_sum_exp(x + 3, 3)};
  float out[6];
  int8_t quantized[6];
  size_t best[4];
  OK(losskit_softmax(logits, out, 6, &error));
  for (int i = 0; i < 6; i++) NEAR(out[i], exp(x[i] - totals[i / 3]));
  OK(losskit_softmax_to_int8(logits, quantized, 6, &error));
  for (int i = 0; i < 6; i++) EXPECT(fabs(quantized[i] + 128 - 256 * exp(x[i] - totals[i / 3])) <= 1);
  OK(losskit_log_softmax(logits, out, 6, &error));
  for (int i = 0; i < 6; i++) NEAR(out[i], x[i] - totals[i / 3]);
  OK(losskit_sigmoid(logits, out, 6, &error));
  for (int i = 0; i < 6; i++) NEAR(out[i], sigmoid(x[i]));
  OK(losskit_log_sum_exp(logits, out, 2, &error));
  for (int i = 0; i < 2; i++) NEAR(out[i], totals[i]);
  OK(losskit_top_k(logits, 2, best, 4, &error));
  EXPECT(best[0] == 0 && best[1] == 2 && best[2] == 1 && best[3] == 2);

  losskit_batch batch = {
      .size = sizeof batch, .logits = *logits, .labels = VECTOR(LOSSKIT_DTYPE_U8, "\2\0", 2)};
  OK(losskit_loss_softmax_cross_entropy(
      &batch, NULL, &(losskit_outputs){.size = sizeof(losskit_outputs), .loss = out}, &error));
  NEAR(out[0], (totals[0] - x[2] + totals[1] - x[3]) / 2);
}

static void every_type(void) {
  const uint16_t f16[] = {0x3E00, 0xC000, 0x3800, 0, 0x4200, 0x4200};
  const uint16_t bf16[] = {0x3FC0, 0xC000, 0x3F00, 0, 0x4040, 0x4040};
  const int8_t i8[] = {-2, -9, -4, -5, 1, 1};
  const uint8_t u8[] = {206, 192, 202, 200, 212, 212};
  rows(&(losskit_tensor)MATRIX(LOSSKIT_DTYPE_F32, x, 2, 3));
  rows(&(losskit_tensor)MATRIX(LOSSKIT_DTYPE_F16, f16, 2, 3));
  rows(&(losskit_tensor)MATRIX(LOSSKIT_DTYPE_BF16, bf16, 2, 3));
  rows(&(losskit_tensor){i8, LOSSKIT_DTYPE_I8, 2, {2, 3}, 0.5f, -5});
  rows(&(losskit_tensor){u8, LOSSKIT_DTYPE_U8, 2, {2, 3}, 0.25f, 200});
}

static void in_place(void) {
  losskit_status (*const kernels[])(const losskit_tensor*, float*, size_t, losskit_error*) = {
      losskit_softmax, losskit_log_softmax, losskit_sigmoid};
  for (size_t k = 0; k < COUNT(kernels); k++) {
    float both[6], apart[6];
    const losskit_tensor logits = MATRIX(LOSSKIT_DTYPE_F32, both, 2, 3);
    memcpy(both, x, sizeof both);
    OK(kernels[k](&logits, apart, 6, &error));
    OK(kernels[k](&logits, both, 6, &error));
    for (int i = 0; i < 6; i++) NEAR(both[i], apart[i]);
    /* Countless empty rows take no time. */
    OK(kernels[k](&(losskit_tensor)MATRIX(LOSSKIT_DTYPE_F32, NULL, SIZE_MAX, 0), NULL, 0, &error));
  }
}

void test_kernels(void) {
  sums();
  elementary();
  cross_entropies();
  backward();
  every_type();
  in_place();
}
