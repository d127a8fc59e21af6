/* Trains a last layer on four points, then classifies them. */
#include <losskit.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 4, INPUTS = 2, CLASSES = 3, LOGITS = ROWS * CLASSES, PARAMETERS = (INPUTS + 1) * CLASSES };

static losskit_error error;

static void check(losskit_status status) {
  char text[160];
  if (status == LOSSKIT_OK) return;
  losskit_error_message(&error, text, sizeof text);
  fprintf(stderr, "%s (%s)\n", losskit_status_message(status), text);
  exit(1);
}

int main(void) {
  static const float x[ROWS * INPUTS] = {1, 0, 0, 1, -1, -1, 2, 0.5f};
  static const int32_t labels[ROWS] = {0, 1, 2, 0};
  static float parameters[PARAMETERS], grad[PARAMETERS], state[2 * PARAMETERS + 2];
  static float logits[LOGITS], logits_grad[LOGITS], loss;

  const losskit_batch batch = {
      .size = sizeof batch,
      .logits = {.data = logits, .dtype = LOSSKIT_DTYPE_F32, .rank = 2, .shape = {ROWS, CLASSES}},
      .labels = {.data = labels, .dtype = LOSSKIT_DTYPE_I32, .rank = 1, .shape = {ROWS}},
  };
  const losskit_outputs outputs = {
      .size = sizeof outputs, .loss = &loss, .grad = logits_grad, .grad_len = LOGITS};
  const losskit_optimizer adam = {.size = sizeof adam, .method = LOSSKIT_METHOD_ADAM, .learning_rate = 0.1f};

  for (int step = 0; step < 100; step++) {
    check(losskit_dense_forward(ROWS, INPUTS, CLASSES, parameters, x, logits, &error));
    check(losskit_loss_softmax_cross_entropy(&batch, NULL, &outputs, &error));
    check(losskit_dense_backward(ROWS, INPUTS, CLASSES, x, logits_grad, grad, 0, &error));
    check(losskit_optimizer_update(&adam, parameters, grad, PARAMETERS, state, 2 * PARAMETERS + 2, &error));
  }

  size_t predicted[ROWS];
  int correct = 0;
  check(losskit_top_k(&batch.logits, 1, predicted, ROWS, &error));
  for (int row = 0; row < ROWS; row++) correct += predicted[row] == (size_t)labels[row];
  printf("losskit %s: loss %.4f, %d of %d correct\n", losskit_version(), loss, correct, ROWS);
  return !(correct == ROWS && loss < 0.05f);
}
