/* Each loss against its formula, and each field of the structs that they share. */
#include "expect.h"

static const float x[] = {0.25f, 0.5f, 0.75f, 0.125f}, y[] = {1, 0, 0, 1};
static const losskit_batch dense = {.size = sizeof dense,
                                    .logits = MATRIX(LOSSKIT_DTYPE_F32, x, 2, 2),
                                    .labels = MATRIX(LOSSKIT_DTYPE_F32, y, 2, 2)};
static float loss, grad[4];
static const losskit_outputs outputs = {.size = sizeof outputs, .loss = &loss, .grad = grad, .grad_len = 4};

#define OPTIONS(...) (&(losskit_loss_options){.size = sizeof(losskit_loss_options), __VA_ARGS__})

/* Checks the mean of `term` and the gradient from `slope`, both in `a` = x[i] and `b` = y[i]. */
#define ELEMENTWISE(call, term, slope) \
  do {                                 \
    double sum = 0;                    \
    OK(call);                          \
    for (int i = 0; i < 4; i++) {      \
      const double a = x[i], b = y[i]; \
      sum += (term);                   \
      NEAR(grad[i], (slope) / 4);      \
    }                                  \
    NEAR(loss, sum / 4);               \
  } while (0)

static void elementwise(void) {
  ELEMENTWISE(losskit_loss_squared_error(&dense, NULL, &outputs, &error), pow(a - b, 2), 2 * (a - b));
  ELEMENTWISE(losskit_loss_absolute_difference(&dense, NULL, &outputs, &error), fabs(a - b), 1 - 2 * b);
  ELEMENTWISE(losskit_loss_huber(&dense, 0.25f, NULL, &outputs, &error), 0.25 * (fabs(a - b) - 0.125),
              0.25 * (1 - 2 * b));
  ELEMENTWISE(losskit_loss_hinge(&dense, NULL, &outputs, &error), 1 - (2 * b - 1) * a, 1 - 2 * b);
  ELEMENTWISE(losskit_loss_log_loss(&dense, 0.125f, NULL, &outputs, &error), -log((b ? a : 1 - a) + 0.125),
              (1 - 2 * b) / ((b ? a : 1 - a) + 0.125));
  ELEMENTWISE(losskit_loss_log_poisson(&dense, 0, NULL, &outputs, &error), exp(a) - b * a, exp(a) - b);
  ELEMENTWISE(losskit_loss_sigmoid_cross_entropy(&dense, OPTIONS(.label_smoothing = 0.5f), &outputs, &error),
              softplus(a) - a * (b / 2 + 0.25), sigmoid(a) - (b / 2 + 0.25));
  for (size_t n = 1; n <= 2; n++) {
    const float* positive = FLOATS(3, 5);
    ELEMENTWISE(losskit_loss_sigmoid_cross_entropy(
                    &dense, OPTIONS(.class_weights = positive, .class_weights_len = n), &outputs, &error),
                b ? positive[i % n] * softplus(-a) : softplus(a),
                b ? -positive[i % n] * sigmoid(-a) : sigmoid(a));
  }

  const losskit_batch one = {.size = sizeof one,
                             .logits = VECTOR(LOSSKIT_DTYPE_F32, x, 1),
                             .labels = VECTOR(LOSSKIT_DTYPE_I32, (int32_t[]){3}, 1)};
  const losskit_outputs value = {.size = sizeof value, .loss = &loss};
  OK(losskit_loss_log_poisson(&one, 1, NULL, &value, &error));
  NEAR(loss, exp(0.25) - 0.75 + 3 * log(3) - 3 + log(6 * acos(-1)) / 2);
  OK(losskit_loss_sigmoid_focal(&dense, 3, OPTIONS(.alpha = FLOATS(1)), &value, &error));
  NEAR(loss, (pow(sigmoid(-0.25), 3) * softplus(-0.25) + pow(sigmoid(-0.125), 3) * softplus(-0.125)) / 4);

  const losskit_batch parameters = {.size = sizeof parameters, .logits = dense.logits};
  OK(losskit_loss_l1_l2(&parameters, 2, 4, NULL, &outputs, &error));
  NEAR(loss, 2 * 1.625 + 4 * 0.890625);
}

static void by_row(void) {
  OK(losskit_loss_cosine_distance(&dense, 0, NULL, &outputs, &error));
  NEAR(loss, 0.8125);
  REFUSED(OPTION, "", losskit_loss_cosine_distance(&dense, 2, NULL, &outputs, &error));
  OK(losskit_loss_pairwise_squared_error(&dense, NULL, &outputs, &error));
  NEAR(loss, 1.25 * 1.25 + 1.625 * 1.625);

  double divergence = 0;
  for (int i = 0; i < 4; i++) {
    const double teacher = sigmoid((y[i] - y[i ^ 1]) / 0.5), student = sigmoid((x[i] - x[i ^ 1]) / 0.5);
    divergence += teacher * log(teacher / student);
  }
  OK(losskit_loss_kl_divergence(&dense, 0.5f, NULL, &outputs, &error));
  NEAR(loss, divergence / 2);

  const double first = softplus(0.25), second = softplus(0.625);
  const losskit_tensor labels[] = {
      dense.labels,
      VECTOR(LOSSKIT_DTYPE_U8, ((uint8_t[]){0, 1}), 2),
      VECTOR(LOSSKIT_DTYPE_I32, ((int32_t[]){0, 1}), 2),
      VECTOR(LOSSKIT_DTYPE_U32, ((uint32_t[]){0, 1}), 2),
      VECTOR(LOSSKIT_DTYPE_I64, ((int64_t[]){0, 1}), 2),
  };
  losskit_batch batch = dense;
  for (size_t i = 0; i < COUNT(labels); i++) {
    batch.labels = labels[i];
    OK(losskit_loss_softmax_cross_entropy(&batch, NULL, &outputs, &error));
    NEAR(loss, (first + second) / 2);
    NEAR(grad[0], -sigmoid(0.25) / 2);
  }
  OK(losskit_loss_softmax_cross_entropy(&batch, OPTIONS(.ignore_label = &(int64_t){0}), &outputs, &error));
  NEAR(loss, second);
  OK(losskit_loss_softmax_cross_entropy(
      &batch, OPTIONS(.class_weights = FLOATS(2, 4), .class_weights_len = 2), &outputs, &error));
  NEAR(loss, first + 2 * second);
  OK(losskit_loss_softmax_cross_entropy(&batch, OPTIONS(.label_smoothing = 1), &outputs, &error));
  NEAR(loss, (first - 0.125 + second - 0.3125) / 2);
  OK(losskit_loss_multi_class_hinge(&batch, NULL, &outputs, &error));
  NEAR(loss, (1.25 + 1.625) / 2);

  /* With the identity as positives, the similarities are the anchors. */
  float positives_grad[4], scratch[10];
  OK(losskit_loss_n_pairs(&batch, y, 4, OPTIONS(.reduction = LOSSKIT_REDUCTION_SUM), &outputs, positives_grad,
                          scratch, 10, &error));
  NEAR(loss, first + second + 0.890625 + 2);
  NEAR(grad[0], 0.5 - sigmoid(0.25));
  NEAR(positives_grad[0], 2 - 0.25 * sigmoid(0.25) + 0.75 * sigmoid(0.625));
  REFUSED(LENGTH, "scratch", losskit_loss_n_pairs(&batch, y, 4, NULL, &outputs, NULL, scratch, 9, &error));
}

static void weights_and_reductions(void) {
  const struct {
    uint32_t reduction;
    float divisor;
  } cases[] = {{LOSSKIT_REDUCTION_DEFAULT, 2},        {LOSSKIT_REDUCTION_SUM, 1},
               {LOSSKIT_REDUCTION_MEAN_BY_WEIGHT, 6}, {LOSSKIT_REDUCTION_MEAN_BY_NONZERO, 2},
               {LOSSKIT_REDUCTION_MEAN_BY_COUNT, 4},  {LOSSKIT_REDUCTION_DIVIDE_BY, 8}};
  float divisor, losses[4], weight_grad[2];
  losskit_batch batch = {.size = sizeof batch,
                         .logits = dense.logits,
                         .example_weights = VECTOR(LOSSKIT_DTYPE_F32, FLOATS(3, 0), 2)};
  losskit_outputs all = outputs;
  all.divisor = &divisor;
  for (size_t i = 0; i < COUNT(cases); i++) {
    const float given = cases[i].reduction == LOSSKIT_REDUCTION_DIVIDE_BY ? 8 : 0;
    OK(losskit_loss_precomputed(&batch, OPTIONS(.reduction = cases[i].reduction, .divisor = given), &all,
                                &error));
    EXPECT(divisor == cases[i].divisor);
    NEAR(loss, 2.25 / divisor);
    NEAR(grad[1], 3 / divisor);
  }

  batch.example_weights = (losskit_tensor){0};
  batch.weights = (losskit_tensor)MATRIX(LOSSKIT_DTYPE_F32, FLOATS(2, 3), 1, 2);
  all.losses = losses, all.losses_len = 4;
  all.weight_grad = weight_grad, all.weight_grad_len = 2;
  all.upstream = FLOATS(1, 2, 3, 4), all.upstream_len = 4;
  all.grad_scale = FLOATS(10);
  for (all.accumulate = 0; all.accumulate <= 1; all.accumulate++) {
    OK(losskit_loss_precomputed(&batch, NULL, &all, &error));
    for (int i = 0; i < 4; i++) {
      NEAR(losses[i], x[i] * (2 + i % 2));
      NEAR(grad[i], (1 + all.accumulate) * 10 * (i + 1) * (2 + i % 2));
    }
    NEAR(weight_grad[1], (1 + all.accumulate) * 10 * 1.5);
  }
}

void test_losses(void) {
  elementwise();
  by_row();
  weights_and_reductions();
}
