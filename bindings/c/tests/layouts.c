/* The functions that end in _ex, against their namesakes on contiguous floats and against values by hand. */
#include "expect.h"
#include <stdbool.h>

/* The reference is [N, W, C]. The same numbers lie as [N, C, W] in a buffer of [N, C + 1, W + 1]. */
enum { N = 2, C = 3, W = 4, ROWS = N * W, ALL = ROWS * C, PADDED = N * (C + 1) * (W + 1), GAP = 7 };
static const size_t strides[] = {(C + 1) * (W + 1), W + 1, 1}, row_strides[] = {W + 1, 1};
static size_t place(size_t i) { return i / (W * C) * strides[0] + i % C * strides[1] + i / C % W; }
static size_t row_place(size_t row) { return row / W * (W + 1) + row % W; }

#define CUBE(type, values, a, b, c) ((losskit_tensor){(values), (type), 3, {a, b, c}, 0, 0})
#define LAYOUT(...) (&(losskit_layout){.size = sizeof(losskit_layout), __VA_ARGS__})
#define OPTIONS(...) (&(losskit_loss_options){.size = sizeof(losskit_loss_options), __VA_ARGS__})
#define OUTPUTS(...) (&(losskit_outputs){.size = sizeof(losskit_outputs), __VA_ARGS__})
#define SIZES(...) ((size_t[]){__VA_ARGS__})

static float x[ALL], y[ALL], weights[ROWS], wide_x[PADDED], wide_y[PADDED], wide_weights[N * (W + 1)];
static int32_t ids[ROWS];
static int16_t wide_ids[N * (W + 1)];

static void fill(float* out, size_t len, float value) {
  while (len--) out[len] = value;
}

/* A gap that were read as an element would give NaN or a refusal. */
static void prepare(void) {
  fill(wide_x, PADDED, NAN), fill(wide_y, PADDED, NAN), fill(wide_weights, COUNT(wide_weights), NAN);
  memset(wide_ids, 0x7F, sizeof wide_ids);
  for (size_t i = 0; i < ALL; i++) {
    wide_x[place(i)] = x[i] = (float)(i * 7 % 29) / 8 - 2;
    wide_y[place(i)] = y[i] = (float)(i * 3 % 5) / 4;
  }
  for (size_t row = 0; row < ROWS; row++) {
    ids[row] = wide_ids[row_place(row)] = (int16_t)(row * 2 % C);
    wide_weights[row_place(row)] = weights[row] = (float)(row % 4) / 2;
  }
}

static losskit_batch reference(bool by_id, bool weighted) {
  losskit_batch batch = {.size = sizeof batch, .logits = CUBE(LOSSKIT_DTYPE_F32, x, N, W, C)};
  batch.labels = CUBE(LOSSKIT_DTYPE_F32, y, N, W, C);
  if (by_id) batch.labels = (losskit_tensor)MATRIX(LOSSKIT_DTYPE_I32, ids, N, W);
  if (weighted) batch.example_weights = (losskit_tensor)MATRIX(LOSSKIT_DTYPE_F32, weights, N, W);
  return batch;
}

static losskit_batch sliced(bool by_id, bool weighted, losskit_layout* layout) {
  losskit_batch batch = {.size = sizeof batch, .logits = CUBE(LOSSKIT_DTYPE_F32, wide_x, N, C, W)};
  batch.labels = CUBE(LOSSKIT_DTYPE_F32, wide_y, N, C, W);
  if (by_id) batch.labels = (losskit_tensor)MATRIX(LOSSKIT_DTYPE_I16, wide_ids, N, W);
  if (weighted) batch.example_weights = (losskit_tensor)MATRIX(LOSSKIT_DTYPE_F32, wide_weights, N, W);
  *layout = *LAYOUT(.logits_strides = strides, .labels_strides = by_id ? row_strides : strides,
                    .weights_strides = weighted ? row_strides : NULL);
  return batch;
}

enum { SOFTMAX, HINGE, MULTI_CLASS, SOFT, DIVERGENCE, COSINE, MULTI_LABEL, SIGMOID, FOCAL, PAIRWISE, POISSON };
static const float class_weights[C] = {2, 0.5f, 1};

/* Without a layout, the reference. */
static losskit_status run(int which, const losskit_batch* batch, const losskit_layout* layout,
                          const losskit_outputs* to) {
  const losskit_loss_options* options =
      OPTIONS(.label_smoothing = 0.25f, .class_weights = class_weights, .class_weights_len = C);
  losskit_head head = {.size = sizeof head, .kind = LOSSKIT_HEAD_POISSON, .dimension = C};
  switch (which) {
    case SOFTMAX:
    case SOFT:
      return layout ? losskit_loss_softmax_cross_entropy_ex(batch, layout, 1, options, to, &error)
                    : losskit_loss_softmax_cross_entropy(batch, options, to, &error);
    case HINGE:
      return layout ? losskit_loss_multi_class_hinge_ex(batch, layout, -2, NULL, to, &error)
                    : losskit_loss_multi_class_hinge(batch, NULL, to, &error);
    case DIVERGENCE:
      return layout ? losskit_loss_kl_divergence_ex(batch, layout, 1, 2, NULL, to, &error)
                    : losskit_loss_kl_divergence(batch, 2, NULL, to, &error);
    case COSINE:
      return layout ? losskit_loss_cosine_distance_ex(batch, layout, 1, NULL, to, &error)
                    : losskit_loss_cosine_distance(batch, -1, NULL, to, &error);
    case SIGMOID:
      return layout ? losskit_loss_sigmoid_cross_entropy_ex(batch, layout, 1, options, to, &error)
                    : losskit_loss_sigmoid_cross_entropy(batch, options, to, &error);
    case FOCAL:
      return layout ? losskit_loss_sigmoid_focal_ex(batch, layout, 3, NULL, to, &error)
                    : losskit_loss_sigmoid_focal(batch, 3, NULL, to, &error);
    case PAIRWISE:
      return layout ? losskit_loss_pairwise_squared_error_ex(batch, layout, NULL, to, &error)
                    : losskit_loss_pairwise_squared_error(batch, NULL, to, &error);
  }
  if (which != POISSON) head.kind = which == MULTI_CLASS ? LOSSKIT_HEAD_MULTI_CLASS : LOSSKIT_HEAD_MULTI_LABEL;
  return layout ? losskit_head_loss_ex(&head, batch, layout, 1, to, &error)
                : losskit_head_loss(&head, batch, to, &error);
}

static void every_loss(void) {
  const size_t kept_axis[] = {W + 1, 0, 1};
  for (int which = SOFTMAX; which <= POISSON; which++) {
    const bool by_id = which < SOFT, weighted = which < SIGMOID;
    float expected, loss, expected_grad[ALL], grad[PADDED];
    losskit_batch batch = reference(by_id, weighted);
    OK(run(which, &batch, NULL, OUTPUTS(.loss = &expected, .grad = expected_grad, .grad_len = ALL)));
    for (int in_place = 0; in_place <= 1; in_place++) {
      losskit_layout layout;
      batch = sliced(by_id, weighted, &layout);
      if (which == COSINE) { /* Its losses keep their axis. */
        batch.example_weights = CUBE(LOSSKIT_DTYPE_F32, wide_weights, N, 1, W);
        layout.weights_strides = kept_axis;
      }
      layout.grad = grad, layout.grad_dtype = LOSSKIT_DTYPE_F32, layout.grad_strides = strides;
      fill(grad, PADDED, GAP);
      if (in_place) {
        for (size_t i = 0; i < ALL; i++) grad[place(i)] = x[i];
        batch.logits.data = grad;
      }
      OK(run(which, &batch, &layout, OUTPUTS(.loss = &loss)));
      NEAR(loss, expected);
      for (size_t i = 0; i < ALL; i++) NEAR(grad[place(i)], expected_grad[i]), grad[place(i)] = GAP;
      for (size_t i = 0; i < PADDED; i++) EXPECT(grad[i] == GAP);
    }
  }
}

static void predictions_and_metrics(void) {
  const uint32_t kinds[] = {LOSSKIT_HEAD_POISSON, LOSSKIT_HEAD_MULTI_LABEL, LOSSKIT_HEAD_MULTI_CLASS};
  for (size_t kind = 0; kind < COUNT(kinds); kind++) {
    const bool by_id = kinds[kind] == LOSSKIT_HEAD_MULTI_CLASS;
    const losskit_head head = {.size = sizeof head, .kind = kinds[kind], .dimension = C};
    losskit_layout layout;
    const losskit_batch plain = reference(by_id, true), batch = sliced(by_id, true, &layout);
    float expected[ALL], found[ALL];
    OK(losskit_head_predict(&head, &plain.logits, expected, ALL, &error));
    OK(losskit_head_predict_ex(&head, &batch.logits, strides, 1, found, ALL, &error));
    for (size_t i = 0; i < ALL; i++) NEAR(found[i / (W * C) * W * C + i % C * W + i / C % W], expected[i]);
    if (kind > 0) {
      size_t best[2][2 * ROWS];
      OK(losskit_head_top_k(&head, &plain.logits, 2, best[0], 2 * ROWS, &error));
      OK(losskit_head_top_k_ex(&head, &batch.logits, strides, 1, 2, best[1], 2 * ROWS, &error));
      EXPECT(!memcmp(best[0], best[1], sizeof best[0]));
    }

    static losskit_tally states[2][406];
    size_t len;
    memset(states, 0, sizeof states);
    OK(losskit_head_state_len(&head, &len, &error));
    OK(losskit_head_evaluate(&head, &plain, states[0], len, expected, &error));
    OK(losskit_head_evaluate_ex(&head, &batch, &layout, 1, states[1], len, found, &error));
    NEAR(found[0], expected[0]);
    const uint32_t own[] = {LOSSKIT_METRIC_PREDICTION_MEAN, LOSSKIT_METRIC_AUC, LOSSKIT_METRIC_ACCURACY};
    const uint32_t metrics[] = {LOSSKIT_METRIC_AVERAGE_LOSS, own[kind]};
    for (size_t i = 0; i < COUNT(metrics); i++) {
      OK(losskit_head_metric(&head, states[0], len, metrics[i], 0, expected, &error));
      OK(losskit_head_metric(&head, states[1], len, metrics[i], 0, found, &error));
      NEAR(found[0], expected[0]);
    }
    OK(losskit_head_evaluate(&head, &plain, states[1], len, NULL, &error));
    layout.grad = found;
    REFUSED(OPTION, "layout.grad", losskit_head_evaluate_ex(&head, &batch, &layout, 1, states[1], len, 0, &error));
    REFUSED(SHAPE, "logits", losskit_head_predict_ex(&head, &batch.logits, strides, 0, found, ALL, &error));
  }

  /* A binary head on two images of one channel and two pixels. */
  const losskit_head binary = {.size = sizeof binary, .kind = LOSSKIT_HEAD_BINARY, .dimension = 1};
  const losskit_tensor images = CUBE(LOSSKIT_DTYPE_F32, FLOATS(0, 1, NAN, -2, 3), 2, 1, 2);
  float pairs[8];
  OK(losskit_head_predict_ex(&binary, &images, SIZES(3, 3, 1), 1, pairs, 8, &error));
  NEAR(pairs[3], sigmoid(1)), NEAR(pairs[4], sigmoid(2));
}

/* Equal logits give probabilities of one half, so that every number here is exact in 16 bits. */
static void half_precision(void) {
  const struct {
    uint32_t dtype;
    uint16_t one, half, quarter;
  } types[] = {{LOSSKIT_DTYPE_F16, 0x3C00, 0x3800, 0x3400}, {LOSSKIT_DTYPE_BF16, 0x3F80, 0x3F00, 0x3E80}};
  for (size_t i = 0; i < COUNT(types); i++) {
    const uint16_t one = types[i].one, half = types[i].half, quarter = types[i].quarter, minus = 0x8000;
    uint16_t logits[] = {one, one, GAP, half, half}, labels[] = {0, one, one, 0}, grad[4];
    const losskit_batch batch = {.size = sizeof batch,
                                 .logits = MATRIX(types[i].dtype, logits, 2, 2),
                                 .labels = MATRIX(types[i].dtype, labels, 2, 2)};
    losskit_layout* layout = LAYOUT(.logits_strides = SIZES(3, 1), .grad = grad, .grad_dtype = types[i].dtype);
    float loss;
    OK(losskit_loss_softmax_cross_entropy_ex(&batch, layout, -1, NULL, OUTPUTS(.loss = &loss), &error));
    NEAR(loss, log(2));
    EXPECT(!memcmp(grad, (uint16_t[]){quarter, minus | quarter, minus | quarter, quarter}, sizeof grad));
    OK(losskit_loss_softmax_cross_entropy_ex(&batch, layout, -1, NULL,
                                             OUTPUTS(.accumulate = 1, .grad_scale = FLOATS(3)), &error));
    EXPECT(!memcmp(grad, (uint16_t[]){one, minus | one, minus | one, one}, sizeof grad));
    layout->grad = logits, layout->grad_strides = layout->logits_strides;
    OK(losskit_loss_softmax_cross_entropy_ex(&batch, layout, -1, NULL, OUTPUTS(.grad_scale = FLOATS(2)), &error));
    EXPECT(!memcmp(logits, (uint16_t[]){half, minus | half, GAP, minus | half, half}, sizeof logits));
  }
}

static void integers(void) {
  /* The logits stand for {0, 1}, {2, -1} and {0, 0}. */
  const int16_t quantized[] = {-1000, -744, -488, -1256, -1000, -1000};
  losskit_batch batch = {.size = sizeof batch,
                         .logits = {quantized, LOSSKIT_DTYPE_I16, 2, {3, 2}, 1.0f / 256, -1000}};
  /* `odd` is a value that a wrong width or sign would change. */
#define CASE(dtype, type, odd) {VECTOR(LOSSKIT_DTYPE_##dtype, ((type[]){0, odd, 1}), 3), odd}
  const struct {
    losskit_tensor tensor;
    int64_t odd;
  } cases[] = {CASE(I8, int8_t, -100),           CASE(U8, uint8_t, 255),
               CASE(I16, int16_t, -256),         CASE(U16, uint16_t, 0xFF00),
               CASE(I32, int32_t, -65536),       CASE(U32, uint32_t, 0xFFFF0000),
               CASE(I64, int64_t, -0x100000000), CASE(U64, uint64_t, 0x100000000),
               CASE(BOOL, bool, true)};
  float loss, divisor;
  const losskit_outputs* to = OUTPUTS(.loss = &loss, .divisor = &divisor);
  for (size_t i = 0; i < COUNT(cases); i++) {
    batch.labels = cases[i].tensor;
    OK(losskit_loss_softmax_cross_entropy_ex(&batch, NULL, -1, OPTIONS(.ignore_label = &cases[i].odd), to, &error));
    NEAR(loss, cases[i].odd == 1 ? softplus(1) : (softplus(1) + log(2)) / 2);
    batch.labels = (losskit_tensor)VECTOR(LOSSKIT_DTYPE_I32, ((int32_t[]){99, 1, 0}), 3);
    OK(losskit_loss_softmax_cross_entropy_ex(&batch, LAYOUT(.mask = cases[i].tensor), -1, NULL, to, &error));
    NEAR(loss, (softplus(3) + log(2)) / 2), EXPECT(divisor == 2);
  }
  batch.logits.zero_point = 32768;
  REFUSED(OPTION, "zero_point: is 32768", losskit_loss_multi_class_hinge_ex(&batch, NULL, -1, NULL, to, &error));
}

static void void_pixels(void) {
  float logits[] = {0, NAN, 2}, loss, grad[3];
  const int64_t unlabelled = 255;
  const losskit_loss_options* options = OPTIONS(.ignore_label = &unlabelled);
  const losskit_batch batch = {.size = sizeof batch,
                               .logits = VECTOR(LOSSKIT_DTYPE_F32, logits, 3),
                               .labels = VECTOR(LOSSKIT_DTYPE_U8, ((uint8_t[]){1, 255, 0}), 3)};
  losskit_outputs to = {.size = sizeof to, .loss = &loss, .grad = grad, .grad_len = 3};
  OK(losskit_loss_sigmoid_focal(&batch, 2, options, &to, &error));
  NEAR(loss, (log(2) / 4 + pow(sigmoid(2), 2) * softplus(2)) / 2), EXPECT(grad[1] == 0);
  OK(losskit_loss_sigmoid_cross_entropy(&batch, options, &to, &error));
  NEAR(loss, (log(2) + softplus(2)) / 2);
  to.grad = logits;
  OK(losskit_loss_sigmoid_cross_entropy_ex(&batch, NULL, -1, options, &to, &error));
  NEAR(logits[0], -0.25), EXPECT(logits[1] == 0), NEAR(logits[2], sigmoid(2) / 2);
}

/* Every pointer that one call can take. */
static void everything_at_once(void) {
  float loss, divisor, grad[PADDED], losses[ROWS], weight_grad[2][ROWS];
  losskit_loss_options* options =
      OPTIONS(.class_weights = class_weights, .class_weights_len = C, .ignore_label = &(int64_t){1});
  losskit_outputs to = {sizeof to, &loss, &divisor, NULL, 0, losses, ROWS, weight_grad[0], ROWS, y, ROWS, x, 0};
  losskit_layout layout;
  const losskit_batch plain = reference(true, true), batch = sliced(true, true, &layout);
  layout.grad = grad, layout.grad_dtype = LOSSKIT_DTYPE_F32, layout.grad_strides = strides;
  OK(losskit_loss_softmax_cross_entropy(&plain, options, &to, &error));
  to.weight_grad = weight_grad[1];
  OK(losskit_loss_softmax_cross_entropy_ex(&batch, &layout, 1, options, &to, &error));
  for (size_t row = 0; row < ROWS; row++) NEAR(weight_grad[1][row], weight_grad[0][row]);
}

/* A good call, whose gradient is out[0, 1, 3, 4], spoilt by `change`. */
#define SPOILT(status, text, change)                                                                         \
  do {                                                                                                       \
    int32_t axis = -1;                                                                                       \
    losskit_batch batch = {.size = sizeof batch, .logits = MATRIX(LOSSKIT_DTYPE_F32, x, 2, 2)};              \
    losskit_layout layout = *LAYOUT(.grad = out, .grad_dtype = LOSSKIT_DTYPE_F32, .grad_strides = gaps);     \
    losskit_outputs to = {.size = sizeof to, .loss = out + 5};                                               \
    batch.labels = (losskit_tensor)VECTOR(LOSSKIT_DTYPE_I32, ((int32_t[]){0, 1, 2}), 2);                     \
    change;                                                                                                  \
    expect_status(__FILE__, __LINE__,                                                                        \
                  losskit_loss_softmax_cross_entropy_ex(&batch, &layout, axis, NULL, &to, &error),           \
                  LOSSKIT_ERROR_##status, text);                                                             \
  } while (0)
#define IN_PLACE (batch.logits.data = out, layout.logits_strides = gaps)

static void refusals(void) {
  float out[8];
  size_t gaps[] = {3, 1};
  const size_t transposed[] = {1, 2}, repeated[] = {0, 1}, backwards[] = {SIZE_MAX, 1}, two = 2;
  fill(out, COUNT(out), GAP);
  SPOILT(OPTION, "layout: is 0, expected its sizeof", layout.size = 0);
  SPOILT(OPTION, "axis: is 2", axis = 2);
  SPOILT(UNSUPPORTED, "logits_strides: must be", layout.logits_strides = transposed);
  SPOILT(UNSUPPORTED, "grad_strides: must be", layout.grad_strides = repeated);
  SPOILT(UNSUPPORTED, "labels_strides: must be", layout.labels_strides = repeated);
  SPOILT(OVERFLOW, "logits_strides", layout.logits_strides = backwards);
  SPOILT(OVERFLOW, "grad: does not fit", (gaps[0] = SIZE_MAX / 4));
  gaps[0] = 3;
  SPOILT(MISALIGNED, "logits_strides", layout.logits_strides = (void*)((uintptr_t)gaps + 1));
  SPOILT(OPTION, "weights_strides: need", layout.weights_strides = gaps);
  SPOILT(OPTION, "labels_strides: need", (batch.labels = (losskit_tensor){0}, layout.labels_strides = gaps));
  SPOILT(LABEL, "labels: is 2", (IN_PLACE, layout.labels_strides = &two));
  SPOILT(OPTION, "logits.dtype: is 10", batch.logits.dtype = LOSSKIT_DTYPE_U16);
  SPOILT(OPTION, "labels.dtype: is 13", batch.labels.dtype = 13);
  SPOILT(OPTION, "mask.dtype: is 1", layout.mask = batch.logits);
  SPOILT(OPTION, "mask: cannot be given", (layout.mask = batch.labels, batch.weights = batch.logits));
  SPOILT(OPTION, "example_weights: must have", batch.example_weights = batch.labels);
  SPOILT(OPTION, "grad_dtype: is 0", layout.grad_dtype = LOSSKIT_DTYPE_NONE);
  SPOILT(NULL, "grad", layout.grad = NULL);
  SPOILT(OPTION, "layout.grad", (to.grad = out, to.grad_len = 4));
  SPOILT(LENGTH, "grad: length is 5, expected 4", (layout = *LAYOUT(.grad = 0), to.grad = out, to.grad_len = 5));

  /* A gap and the last element belong to the gradient. */
  SPOILT(OVERLAP, "grad: overlaps loss", to.loss = out + 2);
  SPOILT(OVERLAP, "grad: overlaps loss", to.loss = out + 4);
  SPOILT(OVERLAP, "logits: overlaps loss", (IN_PLACE, layout.grad = wide_x, to.loss = out + 4));
  SPOILT(OVERLAP, "logits: overlaps", (IN_PLACE, layout.grad = out + 1, to.loss = NULL));
  SPOILT(OVERLAP, "grad: overlaps grad_strides", layout.grad = gaps);
  SPOILT(OVERLAP, "labels_strides: overlaps loss", (layout.labels_strides = &two, to.loss = (void*)&two));
  SPOILT(OVERLAP, "grad: overlaps logits, and in place", batch.logits.data = out);
  SPOILT(OVERLAP, "grad: overlaps logits, and in place", (IN_PLACE, layout.grad_dtype = LOSSKIT_DTYPE_BF16));
  SPOILT(OVERLAP, "labels: overlaps grad", (IN_PLACE, batch.labels.data = out));
  SPOILT(UNSUPPORTED, "grad", (IN_PLACE, to.accumulate = 1));
  for (size_t i = 0; i < COUNT(out); i++) EXPECT(out[i] == GAP);
}

void test_layouts(void) {
  prepare();
  every_loss();
  predictions_and_metrics();
  half_precision();
  integers();
  void_pixels();
  everything_at_once();
  refusals();
}
