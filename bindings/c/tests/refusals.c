/* Bad arguments get a status and a message, and nothing else is written. */
#include "expect.h"
#include <stdio.h>

static const float x[] = {1, 2, 3, 4};
static const float untouched[] = {7, 7, 7, 7, 7, 7, 7, 7};
static float out[] = {7, 7, 7, 7, 7, 7, 7, 7};

#define ODD(pointer) ((void*)((uintptr_t)(pointer) + 1))
#define TENSOR(...) (&(losskit_tensor){__VA_ARGS__})

static int version_number(const char* text) {
  int major, minor, patch;
  return sscanf(text, "%d.%d.%d", &major, &minor, &patch) == 3 ? 10000 * major + 100 * minor + patch : -1;
}

static void pointers(void) {
  REFUSED(NULL, "values: is NULL", losskit_exp(NULL, 4, out, &error));
  REFUSED(NULL, "out: is NULL", losskit_exp(x, 4, NULL, &error));
  REFUSED(NULL, "loss", losskit_sparse_softmax_cross_entropy(x, 0, 4, NULL, out, &error));
  REFUSED(NULL, "logits", losskit_softmax(NULL, out, 4, &error));
  REFUSED(MISALIGNED, "values", losskit_exp(ODD(x), 2, out, &error));
  REFUSED(MISALIGNED, "out", losskit_exp(x, 2, ODD(out), &error));
  REFUSED(MISALIGNED, "logits",
          losskit_softmax(TENSOR(ODD(x), LOSSKIT_DTYPE_F16, 1, {2}, 0, 0), out, 2, &error));
  EXPECT(losskit_exp(x, 4, out, ODD(&error)) == LOSSKIT_ERROR_MISALIGNED);
  EXPECT(losskit_exp(NULL, 4, out, NULL) == LOSSKIT_ERROR_NULL);

  REFUSED(OVERLAP, "out: overlaps values", losskit_exp(out, 4, out + 3, &error));
  REFUSED(OVERLAP, "out: overlaps values", losskit_exp(out + 3, 4, out, &error));
  REFUSED(OVERLAP, "grad: overlaps loss",
          losskit_sparse_softmax_cross_entropy(x, 0, 4, out + 2, out, &error));
  REFUSED(OVERLAP, "grad: overlaps labels", losskit_softmax_cross_entropy(out, out, 4, out + 4, out, &error));
  REFUSED(OVERLAP, "logits", losskit_sparse_softmax_cross_entropy(out + 1, 0, 4, out + 7, out, &error));
  REFUSED(OVERLAP, "out", losskit_softmax(TENSOR(out, LOSSKIT_DTYPE_I8, 1, {4}, 1, 0), out, 4, &error));
  /* An `error` that is also an operand stays as it was. */
  EXPECT(losskit_exp(x, 4, (void*)&error, &error) == LOSSKIT_ERROR_OVERLAP);
  EXPECT(!memcmp(&error, &(losskit_error){{0}}, sizeof error));
  /* Neighbours do not overlap, and inputs may. */
  float row[4] = {0};
  OK(losskit_exp(row, 2, row + 2, &error));
  OK(losskit_exp(row + 2, 2, row, &error));
  OK(losskit_weighted_sum(x, x, 4, row, &error));

  REFUSED(OVERFLOW, "values", losskit_exp(x, SIZE_MAX / 4 + 2, out, &error));
  REFUSED(OVERFLOW, "values", losskit_exp(x, SIZE_MAX / 8 + 1, out, &error));
  REFUSED(OVERFLOW, "out", losskit_exp(x, 4, (float*)(UINTPTR_MAX - 7), &error));
  REFUSED(OVERFLOW, "logits",
          losskit_softmax(TENSOR(x, LOSSKIT_DTYPE_F32, 2, {SIZE_MAX / 2 + 3, 2}, 0, 0), out, 4, &error));
}

static void tensors(void) {
  size_t best[5];
  REFUSED(LENGTH, "out: length is 3, expected 4",
          losskit_softmax(TENSOR(x, LOSSKIT_DTYPE_F32, 1, {4}, 0, 0), out, 3, &error));
  REFUSED(LENGTH, "k: is 5", losskit_top_k(TENSOR(x, LOSSKIT_DTYPE_F32, 1, {4}, 0, 0), 5, best, 5, &error));
  REFUSED(SHAPE, "logits: is 7", losskit_softmax(TENSOR(x, LOSSKIT_DTYPE_F32, 7, {4}, 0, 0), out, 4, &error));
  REFUSED(OPTION, "logits.dtype: is 0",
          losskit_softmax(TENSOR(x, LOSSKIT_DTYPE_NONE, 1, {4}, 0, 0), out, 4, &error));
  REFUSED(OPTION, "logits.dtype: is 99", losskit_softmax(TENSOR(x, 99, 1, {4}, 0, 0), out, 4, &error));
  REFUSED(OPTION, "scale", losskit_softmax(TENSOR(x, LOSSKIT_DTYPE_I8, 1, {4}, 0, 0), out, 4, &error));
  REFUSED(OPTION, "zero_point: is 128",
          losskit_softmax(TENSOR(x, LOSSKIT_DTYPE_I8, 1, {4}, 1, 128), out, 4, &error));
  REFUSED(OPTION, "zero_point: is -1",
          losskit_softmax(TENSOR(x, LOSSKIT_DTYPE_U8, 1, {4}, 1, -1), out, 4, &error));
  REFUSED(LABEL, "labels: is -1", losskit_sparse_softmax_cross_entropy(x, -1, 4, out + 4, out, &error));

  /* A bad second row leaves the first unwritten. */
  const float bad[][2] = {{0, NAN}, {-INFINITY, -INFINITY}, {INFINITY, NAN}};
  for (size_t i = 0; i < COUNT(bad); i++) {
    const losskit_tensor logits = MATRIX(LOSSKIT_DTYPE_F32, FLOATS(0, 0, bad[i][0], bad[i][1]), 2, 2);
    REFUSED(UNSUPPORTED, "logits", losskit_softmax_to_int8(&logits, (int8_t*)out, 4, &error));
  }
}

/* A good call, spoilt by `change`. */
#define SPOILT(status, text, change)                                                             \
  do {                                                                                           \
    losskit_batch batch = {.size = sizeof batch, .logits = VECTOR(LOSSKIT_DTYPE_F32, x, 4)};     \
    losskit_loss_options options = {.size = sizeof options};                                     \
    losskit_outputs to = {.size = sizeof to, .loss = out + 4, .grad = out, .grad_len = 4};       \
    batch.labels = batch.logits;                                                                 \
    change;                                                                                      \
    expect_status(__FILE__, __LINE__, losskit_loss_squared_error(&batch, &options, &to, &error), \
                  LOSSKIT_ERROR_##status, text);                                                 \
  } while (0)

static void structs(void) {
  SPOILT(OPTION, "batch: is 0, expected its sizeof", batch.size = 0);
  SPOILT(OPTION, "options", options.size--);
  SPOILT(OPTION, "outputs", to.size = SIZE_MAX);
  SPOILT(OPTION, "reduction: is 6", options.reduction = 6);
  SPOILT(OPTION, "divisor", options.divisor = 2);
  SPOILT(OPTION, "label_smoothing: is not an option", options.label_smoothing = 0.1f);
  SPOILT(OPTION, "alpha: is not an option", options.alpha = x);
  SPOILT(OPTION, "class_weights: is not an option", options.class_weights = x);
  SPOILT(OPTION, "ignore_label: is not an option", static const int64_t id; options.ignore_label = &id);
  SPOILT(OPTION, "accumulate: is 2", to.accumulate = 2);
  SPOILT(OPTION, "labels.dtype", batch.labels.dtype = LOSSKIT_DTYPE_NONE);
  SPOILT(OPTION, "weights", batch.weights.data = x);
  SPOILT(OPTION, "example_weights", batch.weights = batch.example_weights = batch.logits);
  SPOILT(LABEL, "labels", batch.labels = (losskit_tensor){0});
  SPOILT(SHAPE, "labels: shape is [3]", batch.labels.shape[0] = 3);
  SPOILT(LENGTH, "grad: length is 0, expected 4", to.grad_len = 0);
  SPOILT(NULL, "grad", to.grad = NULL);
  SPOILT(NULL, "logits", batch.logits.data = NULL);
  SPOILT(OVERLAP, "grad: overlaps logits", batch.logits.data = out);
  SPOILT(OVERLAP, "losses: overlaps", (to.losses = out + 1, to.losses_len = 4));
  SPOILT(OVERLAP, "loss: overlaps options", to.loss = &options.divisor);
  REFUSED(NULL, "batch", losskit_loss_hinge(NULL, NULL, NULL, &error));
}

/* A program built against a later header works until it uses a later field. */
static void growth(void) {
  struct {
    losskit_loss_options known;
    size_t later;
  } options = {{.size = sizeof options, .reduction = LOSSKIT_REDUCTION_SUM}, 0};
  float loss;
  const losskit_batch batch = {.size = sizeof batch, .logits = VECTOR(LOSSKIT_DTYPE_F32, x, 4)};
  const losskit_outputs to = {.size = sizeof to, .loss = &loss};
  OK(losskit_loss_precomputed(&batch, &options.known, &to, &error));
  EXPECT(loss == 10);
  options.later = 1;
  REFUSED(UNSUPPORTED, "options: sets a field of a later version",
          losskit_loss_precomputed(&batch, &options.known, &to, &error));
}

static void messages(void) {
  for (losskit_status a = LOSSKIT_OK; a <= LOSSKIT_ERROR_UNDEFINED; a++)
    for (losskit_status b = -1; b < a; b++)
      EXPECT(strcmp(losskit_status_message(a), losskit_status_message(b)));
  EXPECT(version_number(losskit_version()) == LOSSKIT_VERSION_NUMBER);

  char text[17] = "................";
  EXPECT(losskit_error_message(&error, text, 16) == LOSSKIT_ERROR_STATE);
  losskit_exp(NULL, 1, out, &error);
  EXPECT(losskit_error_message(&error, text, 0) == LOSSKIT_ERROR_LENGTH && text[0] == '.');
  EXPECT(losskit_error_message(&error, text, 7) == LOSSKIT_ERROR_LENGTH && !strcmp(text, "values") &&
         text[7] == '.');
  EXPECT(losskit_error_message(&error, text, 16) == LOSSKIT_OK && !strcmp(text, "values: is NULL"));
}

void test_refusals(void) {
  pointers();
  tensors();
  structs();
  growth();
  messages();
  EXPECT(!memcmp(out, untouched, sizeof out));
}
