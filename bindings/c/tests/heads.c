/* Each kind of head, and each metric, on four examples. */
#include "expect.h"

static losskit_tally state[812], other[812];
static const losskit_tally zeros[812];

#define HEAD(name, n, ...) \
  {.size = sizeof(losskit_head), .kind = LOSSKIT_HEAD_##name, .dimension = n, __VA_ARGS__}
#define METRIC(name, index) metric(&head, len, LOSSKIT_METRIC_##name, index)

static float metric(const losskit_head* head, size_t len, uint32_t which, size_t index) {
  float value = NAN;
  OK(losskit_head_metric(head, state, len, which, index, &value, &error));
  return value;
}

/* Evaluates from empty state, and checks its documented length and that training has the same loss. */
static void evaluate(const losskit_head* head, const losskit_batch* batch, size_t len, double expected) {
  size_t needed;
  float loss = NAN;
  OK(losskit_head_state_len(head, &needed, &error));
  EXPECT(needed == len);
  OK(losskit_head_loss(head, batch, &(losskit_outputs){.size = sizeof(losskit_outputs), .loss = &loss},
                       &error));
  NEAR(loss, expected);
  memset(state, 0, sizeof state);
  loss = NAN;
  OK(losskit_head_evaluate(head, batch, state, len, &loss, &error));
  NEAR(loss, expected);
}

static const float x[] = {2, 1, 0.5f, -1}, y[] = {1, 0, 1, 0};
static const losskit_batch column = {.size = sizeof column,
                                     .logits = MATRIX(LOSSKIT_DTYPE_F32, x, 4, 1),
                                     .labels = MATRIX(LOSSKIT_DTYPE_F32, y, 4, 1)};

static double binary_loss(void) { return softplus(-2) + softplus(1) + softplus(-0.5) + softplus(-1); }
/* Precision is 1 up to a recall of 1/2; then one false positive comes before the second true one. */
static double precision_recall_area(void) { return 0.5 + (1 - log(1.5)) / 2; }

static void binary(void) {
  const losskit_head head = HEAD(BINARY, 1, .thresholds = FLOATS(0.1f, 0.8f), .thresholds_len = 2);
  const size_t len = 413 + 4 * 2;
  evaluate(&head, &column, len, binary_loss());
  NEAR(METRIC(AVERAGE_LOSS, 0), binary_loss() / 4);
  NEAR(METRIC(ACCURACY, 0), 0.75);
  NEAR(METRIC(ACCURACY_BASELINE, 0), 0.5);
  NEAR(METRIC(PRECISION, 0), 2 / 3.);
  NEAR(METRIC(RECALL, 0), 1);
  NEAR(METRIC(AUC, 0), 0.75);
  NEAR(METRIC(AUC_PRECISION_RECALL, 0), precision_recall_area());
  NEAR(METRIC(LABEL_MEAN, 0), 0.5);
  NEAR(METRIC(PREDICTION_MEAN, 0), (sigmoid(2) + 1 + sigmoid(0.5)) / 4);
  NEAR(METRIC(ACCURACY_AT, 0), 0.5);
  NEAR(METRIC(ACCURACY_AT, 1), 0.75);
  NEAR(METRIC(PRECISION_AT, 1), 1);
  NEAR(METRIC(RECALL_AT, 1), 0.5);

  float out[8];
  size_t ids[4];
  OK(losskit_head_predict(&head, &column.logits, out, 8, &error));
  for (int i = 0; i < 8; i++) NEAR(out[i], sigmoid(i % 2 ? x[i / 2] : -x[i / 2]));
  OK(losskit_head_top_k(&head, &column.logits, 1, ids, 4, &error));
  EXPECT(ids[0] == 1 && ids[3] == 0);

  REFUSED(UNDEFINED, "metric", losskit_head_metric(&head, zeros, len, LOSSKIT_METRIC_AUC, 0, out, &error));
  REFUSED(OPTION, "index: is 2",
          losskit_head_metric(&head, state, len, LOSSKIT_METRIC_RECALL_AT, 2, out, &error));
  REFUSED(OPTION, "index: is 1",
          losskit_head_metric(&head, state, len, LOSSKIT_METRIC_RECALL, 1, out, &error));
  REFUSED(OPTION, "metric: is 16", losskit_head_metric(&head, state, len, 16, 0, out, &error));
  REFUSED(UNSUPPORTED, "head", losskit_head_confusion_matrix(&head, state, len, out, 4, &error));
}

static void multi_class(void) {
  const losskit_head head =
      HEAD(MULTI_CLASS, 3, .top_k = (size_t[]){2}, .top_k_len = 1, .confusion_matrix = 1,
           .ignore_label = &(int64_t){-1}, .reduction = LOSSKIT_REDUCTION_MEAN_BY_WEIGHT);
  const size_t len = 8 + 2 + 9;
  const float logits[] = {2, 1, 0};
  const int8_t quantized[] = {5, 3, 1, 5, 3, 1, 5, 3, 1, 5, 3, 1};
  int32_t labels[] = {0, 1, 2, -1};
  const losskit_batch batch = {
      .size = sizeof batch,
      .logits = {quantized, LOSSKIT_DTYPE_I8, 2, {4, 3}, 0.5f, 1},
      .labels = VECTOR(LOSSKIT_DTYPE_I32, labels, 4),
      .example_weights = VECTOR(LOSSKIT_DTYPE_F32, FLOATS(5, 2, 1, 9), 4),
  };
  evaluate(&head, &batch, len, log_sum_exp(logits, 3) - 1.5);
  NEAR(METRIC(ACCURACY, 0), 5 / 8.);
  NEAR(METRIC(TOP_K_ACCURACY, 0), 7 / 8.);

  float out[12];
  size_t ids[8];
  OK(losskit_head_predict(&head, &batch.logits, out, 12, &error));
  NEAR(out[10], exp(1 - log_sum_exp(logits, 3)));
  OK(losskit_head_top_k(&head, &batch.logits, 2, ids, 8, &error));
  EXPECT(ids[6] == 0 && ids[7] == 1);

  /* A copy, a merge and a further batch each count once. */
  memcpy(other, state, sizeof state);
  OK(losskit_head_merge(state, other, len, &error));
  OK(losskit_head_merge(state, zeros, len, &error));
  OK(losskit_head_evaluate(&head, &batch, state, len, NULL, &error));
  OK(losskit_head_confusion_matrix(&head, state, len, out, 9, &error));
  EXPECT(!memcmp(out, FLOATS(15, 0, 0, 6, 0, 0, 3, 0, 0), 9 * sizeof(float)));

  memcpy(other, state, sizeof state);
  labels[2] = 3;
  REFUSED(LABEL, "labels: is 3", losskit_head_evaluate(&head, &batch, state, len, NULL, &error));
  REFUSED(LENGTH, "state: length is 18, expected 19",
          losskit_head_evaluate(&head, &batch, state, 18, NULL, &error));
  REFUSED(LENGTH, "out", losskit_head_confusion_matrix(&head, state, len, out, 8, &error));
  REFUSED(UNSUPPORTED, "metric", losskit_head_metric(&head, state, len, LOSSKIT_METRIC_AUC, 0, out, &error));
  REFUSED(OVERLAP, "state: overlaps other", losskit_head_merge(state, state, len, &error));
  REFUSED(STATE, "other", losskit_head_merge(state, other, len + 1, &error));
  REFUSED(STATE, "other", losskit_head_merge(state, other, 0, &error));
  EXPECT(!memcmp(state, other, sizeof state));

  memset(state, 0, sizeof state);
  REFUSED(LABEL, "labels", losskit_head_evaluate(&head, &batch, state, len, NULL, &error));
  EXPECT(!memcmp(state, zeros, sizeof state));
  memset(state + len - 1, 0xAA, sizeof *state);
  REFUSED(STATE, "state: is neither", losskit_head_evaluate(&head, &batch, state, len, NULL, &error));
}

static void ignored_labels(void) {
  losskit_head head = HEAD(MULTI_CLASS, 2, .ignore_label = &(int64_t){0});
  const size_t len = 8;
  const losskit_batch batch = {.size = sizeof batch,
                               .logits = MATRIX(LOSSKIT_DTYPE_F32, x, 2, 2),
                               .labels = VECTOR(LOSSKIT_DTYPE_U8, ((uint8_t[]){0, 1}), 2)};
  evaluate(&head, &batch, len, softplus(1.5));
  head.ignore_label = NULL;
  memset(other, 0, sizeof other);
  OK(losskit_head_evaluate(&head, &batch, other, len, NULL, &error));
  REFUSED(OPTION, "state: belongs", losskit_head_merge(state, other, len, &error));
  REFUSED(OPTION, "state: belongs", losskit_head_evaluate(&head, &batch, state, len, NULL, &error));
  NEAR(METRIC(AVERAGE_LOSS, 0), softplus(1.5));
}

static void multi_label(void) {
  const losskit_head head = HEAD(MULTI_LABEL, 2, .thresholds = FLOATS(0.8f), .thresholds_len = 1,
                                 .class_metrics = (size_t[]){1}, .class_metrics_len = 1);
  const size_t len = 406 + 4 + 402;
  const losskit_batch batch = {
      .size = sizeof batch,
      .logits = MATRIX(LOSSKIT_DTYPE_F32, FLOATS(-3, 2, -3, 1, -3, 0.5f, -3, -1), 4, 2),
      .labels = MATRIX(LOSSKIT_DTYPE_U8, ((uint8_t[]){0, 1, 0, 0, 0, 1, 0, 0}), 4, 2),
  };
  evaluate(&head, &batch, len, (binary_loss() + 4 * softplus(-3)) / 2);
  NEAR(METRIC(AUC, 0), 11 / 12.);
  NEAR(METRIC(ACCURACY_AT, 0), 7 / 8.);
  NEAR(METRIC(CLASS_PROBABILITY_MEAN, 0), (sigmoid(2) + 1 + sigmoid(0.5)) / 4);
  NEAR(METRIC(CLASS_AUC, 0), 0.75);
  NEAR(METRIC(CLASS_AUC_PRECISION_RECALL, 0), precision_recall_area());

  float out[8];
  size_t ids[4];
  OK(losskit_head_predict(&head, &batch.logits, out, 8, &error));
  NEAR(out[1], sigmoid(2));
  OK(losskit_head_top_k(&head, &batch.logits, 1, ids, 4, &error));
  EXPECT(ids[3] == 1);
}

static void regressions(void) {
  const double rates = exp(2) + exp(1) + exp(0.5) + exp(-1);
  const struct {
    uint32_t kind;
    double loss, first;
  } cases[] = {{LOSSKIT_HEAD_REGRESSION, 3.25, 2},
               {LOSSKIT_HEAD_POISSON, rates - 2.5, exp(2)},
               {LOSSKIT_HEAD_LOGISTIC, binary_loss(), sigmoid(2)}};
  const size_t len = 9;
  for (size_t i = 0; i < COUNT(cases); i++) {
    const losskit_head head = {.size = sizeof head, .kind = cases[i].kind, .dimension = 1};
    float out[4];
    size_t ids[4];
    /* The state still holds the last kind's evaluation. */
    if (i > 0) REFUSED(OPTION, "state", losskit_head_evaluate(&head, &column, state, len, NULL, &error));
    evaluate(&head, &column, len, cases[i].loss);
    OK(losskit_head_predict(&head, &column.logits, out, 4, &error));
    NEAR(out[0], cases[i].first);
    NEAR(METRIC(PREDICTION_MEAN, 0), (out[0] + out[1] + out[2] + out[3]) / 4);
    REFUSED(UNSUPPORTED, "head", losskit_head_top_k(&head, &column.logits, 1, ids, 4, &error));
  }
}

#define BAD_HEAD(...) \
  losskit_head_state_len(&(losskit_head){.size = sizeof(losskit_head), __VA_ARGS__}, &len, &error)

static void options(void) {
  size_t len;
  REFUSED(OPTION, "kind: is 0", BAD_HEAD(.dimension = 1));
  REFUSED(OPTION, "dimension: is 2", BAD_HEAD(.kind = LOSSKIT_HEAD_BINARY, .dimension = 2));
  REFUSED(OPTION, "confusion_matrix: is not", BAD_HEAD(.kind = LOSSKIT_HEAD_POISSON, .confusion_matrix = 1));
  REFUSED(OPTION, "thresholds: is not", BAD_HEAD(.kind = LOSSKIT_HEAD_MULTI_CLASS, .thresholds = x));
  REFUSED(NULL, "top_k", BAD_HEAD(.kind = LOSSKIT_HEAD_MULTI_CLASS, .top_k_len = 1));
  REFUSED(OVERFLOW, "state",
          BAD_HEAD(.kind = LOSSKIT_HEAD_MULTI_CLASS, .dimension = SIZE_MAX / 2, .confusion_matrix = 1));
}

void test_heads(void) {
  binary();
  multi_class();
  ignored_labels();
  multi_label();
  regressions();
  options();
}
