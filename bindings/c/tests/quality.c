/* Calibration, the comparison of models, class scores and AdamW. */
#include "expect.h"

static void calibration(void) {
  losskit_tally state[3 * 4 + 1], other[3 * 4 + 1];
  memset(state, 0, sizeof state);
  memset(other, 0, sizeof other);
  float value;
  const losskit_batch batch = {.size = sizeof batch,
                               .logits = VECTOR(LOSSKIT_DTYPE_F32, FLOATS(1, 0.875f, 0.8125f, 0, 0.125f), 5),
                               .labels = VECTOR(LOSSKIT_DTYPE_F32, FLOATS(0, 1, 1, 1, 0), 5)};
  REFUSED(UNDEFINED, "metric", losskit_calibration_value(state, COUNT(state), &value, &error));
  OK(losskit_calibration_update(&batch, other, COUNT(other), &error));
  OK(losskit_calibration_merge(state, other, COUNT(state), &error));
  OK(losskit_calibration_value(state, COUNT(state), &value, &error));
  NEAR(value, 0.3125);

  const losskit_batch rows = {.size = sizeof rows,
                              .logits = MATRIX(LOSSKIT_DTYPE_F32, FLOATS(2, 0, 2, 0, 0, 2, 0, 2), 4, 2),
                              .labels = VECTOR(LOSSKIT_DTYPE_U8, ((uint8_t[]){0, 0, 1, 0}), 4)};
  OK(losskit_fit_temperature(&rows, &value, &error));
  NEAR(value, 2 / log(3));
  const losskit_batch binary = {.size = sizeof binary,
                                .logits = VECTOR(LOSSKIT_DTYPE_F32, FLOATS(2, 2, -2, -2), 4),
                                .labels = VECTOR(LOSSKIT_DTYPE_F32, FLOATS(1, 1, 0, 1), 4)};
  OK(losskit_fit_binary_temperature(&binary, &value, &error));
  NEAR(value, 2 / log(3));
  memset(state, 0, sizeof state);
  OK(losskit_calibration_update_top_class(&rows, state, COUNT(state), &error));
  OK(losskit_calibration_value(state, COUNT(state), &value, &error));
  NEAR(value, sigmoid(2) - 0.75);

  const losskit_head head = {.size = sizeof head, .kind = LOSSKIT_HEAD_MULTI_CLASS, .dimension = 2, .confusion_matrix = 1};
  losskit_tally cells[12];
  memset(cells, 0, sizeof cells);
  float scores[4];
  OK(losskit_head_evaluate(&head, &rows, cells, COUNT(cells), NULL, &error));
  OK(losskit_head_class_scores(&head, cells, COUNT(cells), 1, scores, 4, &error));
  EXPECT(scores[0] == 0.5f && scores[1] == 1 && scores[3] == 0.5f);
  OK(losskit_head_class_scores(&head, cells, COUNT(cells), LOSSKIT_AVERAGE_MACRO, scores, 4, &error));
  NEAR(scores[2], (0.8 + 2.0 / 3) / 2);
  OK(losskit_head_class_scores(&head, cells, COUNT(cells), LOSSKIT_AVERAGE_WEIGHTED, scores, 4, &error));
  NEAR(scores[1], 0.75);
  REFUSED(OPTION, "which: is 2", losskit_head_class_scores(&head, cells, COUNT(cells), 2, scores, 4, &error));
}

static void comparison(void) {
  losskit_tally state[LOSSKIT_COMPARISON_STATE_LEN], part[LOSSKIT_COMPARISON_STATE_LEN];
  memset(state, 0, sizeof state);
  memset(part, 0, sizeof part);
  const losskit_tensor base = MATRIX(LOSSKIT_DTYPE_F32, FLOATS(0, 0, 0, 0, 0, 0), 3, 2);
  const losskit_batch batch = {.size = sizeof batch,
                               .logits = MATRIX(LOSSKIT_DTYPE_F32, FLOATS(1, 0, 0, 1, 9, 0), 3, 2),
                               .labels = VECTOR(LOSSKIT_DTYPE_I32, ((int32_t[]){0, 0, -100}), 3)};
  losskit_comparison_results results;
  OK(losskit_comparison_update(&batch, &base, (int64_t[]){-100}, part, COUNT(part), &error));
  OK(losskit_comparison_merge(state, part, COUNT(part), &error));
  OK(losskit_comparison_read(state, COUNT(state), &results, &error));
  NEAR(results.perplexity[0], 2 * cosh(0.5));
  NEAR(results.perplexity[1], cosh(0.5));
  NEAR(results.base_perplexity[0], 2);
  NEAR(results.kl_divergence[0], log(cosh(0.5)));
  NEAR(results.top1_agreement, 0.5);
  REFUSED(LENGTH, "state", losskit_comparison_read(state, COUNT(state) - 1, &results, &error));
  memset(state, 0xff, sizeof state);
  REFUSED(STATE, "state", losskit_comparison_read(state, COUNT(state), &results, &error));
}

static void adamw(void) {
  float parameter = 8, state[4] = {0}, decay = 0.25f;
  losskit_optimizer optimizer = {.size = sizeof optimizer, .method = LOSSKIT_METHOD_ADAMW, .learning_rate = 0.5f};
  REFUSED(NULL, "weight_decay", losskit_optimizer_update(&optimizer, &parameter, FLOATS(3), 1, state, 4, &error));
  optimizer.weight_decay = &decay;
  OK(losskit_optimizer_update(&optimizer, &parameter, FLOATS(3), 1, state, 4, &error));
  NEAR(parameter, 6.5);
  decay = 3;
  REFUSED(OPTION, "weight_decay", losskit_optimizer_update(&optimizer, &parameter, FLOATS(3), 1, state, 4, &error));
  optimizer.method = LOSSKIT_METHOD_SGD;
  REFUSED(OPTION, "weight_decay", losskit_optimizer_update(&optimizer, &parameter, FLOATS(3), 1, NULL, 0, &error));

  /* The struct of the first release ends before the decay. */
  optimizer.size = offsetof(losskit_optimizer, weight_decay);
  OK(losskit_optimizer_update(&optimizer, &parameter, FLOATS(3), 1, NULL, 0, &error));
  NEAR(parameter, 5);
}

void test_quality(void) {
  calibration();
  comparison();
  adamw();
}
