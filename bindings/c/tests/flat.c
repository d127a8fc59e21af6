/* The flat calls against the general ones. */
#include "expect.h"

#define MAX_ROWS 9
#define MAX_CLASSES 40
#define STATE_LEN (LOSSKIT_CLASSIFIER_STATE_LEN + 5 * 5)

static float logits[MAX_ROWS * MAX_CLASSES], weights[MAX_ROWS];
static int32_t labels[MAX_ROWS];

/* With weights, every third row is absent, over a NaN and a label out of range. */
static losskit_batch draw(size_t rows, size_t classes, int is_weighted) {
  static uint32_t seed = 1;
  losskit_batch batch = {.size = sizeof batch,
                         .logits = MATRIX(LOSSKIT_DTYPE_F32, logits, rows, classes),
                         .labels = VECTOR(LOSSKIT_DTYPE_I32, labels, rows)};
  for (size_t i = 0; i < rows * classes; i++) {
    seed = seed * 1664525 + 1013904223;
    logits[i] = (float)(seed >> 20) / 256 - 8;
  }
  for (size_t row = 0; row < rows; row++) {
    labels[row] = (int32_t)((seed >> row) % classes);
    weights[row] = 0.25f * (float)(row + 1);
    if (is_weighted && row % 3 == 1) weights[row] = 0, labels[row] = -7, logits[row * classes] = NAN;
  }
  if (is_weighted) batch.example_weights = (losskit_tensor)VECTOR(LOSSKIT_DTYPE_F32, weights, rows);
  return batch;
}

static void same_loss(const losskit_batch* batch, float smoothing) {
  static float grad[COUNT(logits)], expected_grad[COUNT(logits)];
  const size_t rows = batch->logits.shape[0], classes = batch->logits.shape[1];
  const float* given = batch->example_weights.data;
  float loss, alone, expected;
  losskit_loss_options options = {.size = sizeof options, .label_smoothing = smoothing};
  losskit_outputs outputs = {
      .size = sizeof outputs, .loss = &expected, .grad = expected_grad, .grad_len = rows * classes};
  OK(losskit_loss_softmax_cross_entropy(batch, &options, &outputs, &error));
  OK(losskit_classifier_loss(logits, labels, given, rows, classes, smoothing, &loss, grad, &error));
  OK(losskit_classifier_loss(logits, labels, given, rows, classes, smoothing, &alone, NULL, &error));
  EXPECT(loss == alone);
  if (isinf(expected)) EXPECT(loss == expected);
  else NEAR(loss, expected);
  for (size_t i = 0; i < rows * classes; i++) NEAR(grad[i], expected_grad[i]);
}

static void test_cross_entropy(void) {
  const size_t shapes[][2] = {{1, 1}, {1, 12}, {4, 2}, {5, 17}, {MAX_ROWS, MAX_CLASSES}};
  for (size_t i = 0; i < 4 * COUNT(shapes); i++) {
    const losskit_batch batch = draw(shapes[i / 4][0], shapes[i / 4][1], i & 1);
    same_loss(&batch, i & 2 ? 0.1f : 0);
  }
  const losskit_batch batch = draw(1, 3, 0);
  labels[0] = 0;
  logits[1] = -INFINITY;
  same_loss(&batch, 0);
  same_loss(&batch, 0.1f);

  float loss = 5;
  OK(losskit_classifier_loss(NULL, NULL, NULL, 0, 3, 0, &loss, NULL, &error));
  EXPECT(loss == 0);
  OK(losskit_classifier_loss(FLOATS(2, 0.5f, -1), labels, NULL, 1, 3, 0, &loss, NULL, &error));
  NEAR(loss, log_sum_exp(FLOATS(2, 0.5f, -1), 3) - 2);
}

static void test_metrics(void) {
  static losskit_tally state[STATE_LEN], expected_state[STATE_LEN];
  const losskit_head head = {
      .size = sizeof head, .kind = LOSSKIT_HEAD_MULTI_CLASS, .dimension = 5, .confusion_matrix = 1};
  float loss, accuracy, matrix[25], expected, expected_matrix[25];
  REFUSED(UNDEFINED, "metric", losskit_classifier_metrics(state, STATE_LEN, 5, &loss, &accuracy, NULL, &error));
  for (size_t rows = 1; rows <= MAX_ROWS; rows++) {
    const losskit_batch batch = draw(rows, 5, rows & 1);
    OK(losskit_head_evaluate(&head, &batch, expected_state, STATE_LEN, &expected, &error));
    /* Either call takes up the other's state. */
    if (rows == 4) OK(losskit_head_evaluate(&head, &batch, state, STATE_LEN, &loss, &error));
    else
      OK(losskit_classifier_evaluate(logits, labels, batch.example_weights.data, rows, 5, state, STATE_LEN,
                                     &loss, &error));
    NEAR(loss, expected);
  }
  OK(losskit_classifier_metrics(state, STATE_LEN, 5, &loss, &accuracy, matrix, &error));
  OK(losskit_head_metric(&head, expected_state, STATE_LEN, LOSSKIT_METRIC_AVERAGE_LOSS, 0, &expected, &error));
  NEAR(loss, expected);
  OK(losskit_head_metric(&head, expected_state, STATE_LEN, LOSSKIT_METRIC_ACCURACY, 0, &expected, &error));
  NEAR(accuracy, expected);
  OK(losskit_head_confusion_matrix(&head, expected_state, STATE_LEN, expected_matrix, 25, &error));
  for (size_t i = 0; i < 25; i++) EXPECT(matrix[i] == expected_matrix[i]);
}

static void test_nan_ranks_as_minus_infinity(void) {
  static losskit_tally state[LOSSKIT_CLASSIFIER_STATE_LEN + 4];
  const int32_t ones[] = {1, 1};
  float loss, accuracy, matrix[4];
  OK(losskit_classifier_evaluate(FLOATS(NAN, -INFINITY, NAN, -5), ones, NULL, 2, 2, state, COUNT(state), NULL, &error));
  OK(losskit_classifier_metrics(state, COUNT(state), 2, &loss, &accuracy, matrix, &error));
  EXPECT(isnan(accuracy) && matrix[2] == 1 && matrix[3] == 1);
}

static void test_flat_refusals(void) {
  static losskit_tally state[LOSSKIT_CLASSIFIER_STATE_LEN], before[COUNT(state)];
  float loss = 5, accuracy, grad[9] = {5};
  draw(2, 3, 0);
  OK(losskit_classifier_evaluate(logits, labels, NULL, 2, 3, state, COUNT(state), NULL, &error));
  memcpy(before, state, sizeof state);
  REFUSED(NULL, "labels", losskit_classifier_loss(logits, NULL, NULL, 2, 3, 0, &loss, grad, &error));
  REFUSED(OVERLAP, "grad", losskit_classifier_loss(logits, labels, NULL, 2, 3, 0, &loss, logits, &error));
  REFUSED(OVERFLOW, "logits",
          losskit_classifier_loss(logits, labels, NULL, 2, SIZE_MAX / 2, 0, &loss, grad, &error));
  REFUSED(OPTION, "label_smoothing",
          losskit_classifier_loss(logits, labels, NULL, 2, 3, 2, &loss, grad, &error));
  REFUSED(LENGTH, "state", losskit_classifier_evaluate(logits, labels, NULL, 2, 3, state, 7, NULL, &error));
  REFUSED(UNSUPPORTED, "state",
          losskit_classifier_metrics(state, COUNT(state), 3, &loss, &accuracy, grad, &error));
  /* The state is of three classes. */
  EXPECT(losskit_classifier_evaluate(logits, labels, NULL, 1, 4, state, COUNT(state), NULL, NULL) != LOSSKIT_OK);
  labels[1] = 3;
  REFUSED(LABEL, "labels",
          losskit_classifier_loss(logits, labels, NULL, 2, 3, 0, &loss, grad, &error));
  REFUSED(LABEL, "labels",
          losskit_classifier_evaluate(logits, labels, NULL, 2, 3, state, COUNT(state), &loss, &error));
  EXPECT(loss == 5 && grad[0] == 5 && !memcmp(state, before, sizeof state));
}

void test_flat(void) {
  test_cross_entropy();
  test_metrics();
  test_nan_ranks_as_minus_infinity();
  test_flat_refusals();
}
