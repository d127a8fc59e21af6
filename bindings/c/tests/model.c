/* The layers and the optimizers, against results worked out from their formulas. */
#include "expect.h"

static void dense(void) {
  const float parameters[] = {1, 2, 3, 4, 5, 6, 10, 20, 30}, x[] = {1, -1, 2, 0}, dy[] = {1, 0, 2, 0, 3, 1};
  float y[6], grad[9], dx[4];
  OK(losskit_dense_forward(2, 2, 3, parameters, x, y, &error));
  EXPECT(!memcmp(y, FLOATS(7, 17, 27, 12, 24, 36), sizeof y));
  for (uint32_t accumulate = 0; accumulate <= 1; accumulate++) {
    OK(losskit_dense_backward(2, 2, 3, x, dy, grad, accumulate, &error));
    for (int i = 0; i < 9; i++) NEAR(grad[i], (1 + accumulate) * FLOATS(1, 6, 4, -1, 0, -2, 1, 3, 3)[i]);
    OK(losskit_dense_backward_input(2, 2, 3, parameters, dy, dx, accumulate, &error));
    for (int i = 0; i < 4; i++) NEAR(dx[i], (1 + accumulate) * FLOATS(7, 16, 9, 21)[i]);
  }
  REFUSED(OVERFLOW, "x", losskit_dense_forward(SIZE_MAX / 2 + 2, 2, 3, parameters, x, y, &error));
  REFUSED(OVERFLOW, "parameters", losskit_dense_forward(1, SIZE_MAX, 3, parameters, x, y, &error));
  REFUSED(OVERLAP, "y: overlaps x", losskit_dense_forward(2, 2, 3, parameters, y, y, &error));
  REFUSED(OPTION, "accumulate: is 2", losskit_dense_backward(2, 2, 3, x, dy, grad, 2, &error));
}

/* The same layer with a row for each output. */
static void linear(void) {
  const float weights[] = {1, 4, 2, 5, 3, 6}, bias[] = {10, 20, 30};
  const float x[] = {1, -1, 2, 0}, dy[] = {1, 0, 2, 0, 3, 1};
  float y[6], grad[9], dx[4];
  OK(losskit_linear_forward(2, 2, 3, weights, bias, x, y, &error));
  EXPECT(!memcmp(y, FLOATS(7, 17, 27, 12, 24, 36), sizeof y));
  OK(losskit_linear_forward(2, 2, 3, weights, NULL, x, y, &error));
  EXPECT(!memcmp(y, FLOATS(-3, -3, -3, 2, 4, 6), sizeof y));
  for (uint32_t accumulate = 0; accumulate <= 1; accumulate++) {
    OK(losskit_linear_backward(2, 2, 3, x, dy, grad, grad + 6, accumulate, &error));
    for (int i = 0; i < 9; i++) NEAR(grad[i], (1 + accumulate) * FLOATS(1, -1, 6, 0, 4, -2, 1, 3, 3)[i]);
    OK(losskit_linear_backward_input(2, 2, 3, weights, dy, dx, accumulate, &error));
    for (int i = 0; i < 4; i++) NEAR(dx[i], (1 + accumulate) * FLOATS(7, 16, 9, 21)[i]);
  }
  OK(losskit_linear_backward(1, 2, 3, x, dy, grad, NULL, 0, &error));
  for (int i = 0; i < 9; i++) NEAR(grad[i], FLOATS(1, -1, 0, 0, 2, -2, 2, 6, 6)[i]);
  REFUSED(OVERLAP, "bias_grad: overlaps weight_grad",
          losskit_linear_backward(2, 2, 3, x, dy, grad, grad + 5, 0, &error));
}

/* A parameter of 1 after two steps with gradients 2 and then 1, at a learning rate of 1/8. */
static float two_steps(losskit_optimizer optimizer, size_t state_len) {
  float parameter = 1, state[4] = {0};
  optimizer.size = sizeof optimizer;
  optimizer.learning_rate = 0.125f;
  OK(losskit_optimizer_update(&optimizer, &parameter, FLOATS(2), 1, state, state_len, &error));
  OK(losskit_optimizer_update(&optimizer, &parameter, FLOATS(1), 1, state, state_len, &error));
  return parameter;
}

#define STEPS(state_len, ...) two_steps((losskit_optimizer){__VA_ARGS__}, state_len)

static void optimizers(void) {
  NEAR(STEPS(0, .method = LOSSKIT_METHOD_SGD), 1 - 3 / 8.);
  NEAR(STEPS(0, .clip_norm = 1.5f), 1 - 2.5 / 8);
  NEAR(STEPS(0, .bounds = FLOATS(0.7f, 2)), 0.7);
  NEAR(STEPS(1, .method = LOSSKIT_METHOD_MOMENTUM, .momentum = 0.5f), 1 - (2 + 2) / 8.);
  NEAR(STEPS(1, .method = LOSSKIT_METHOD_NESTEROV, .momentum = 0.5f), 1 - (3 + 2) / 8.);
  NEAR(STEPS(1, .method = LOSSKIT_METHOD_ADAGRAD), 1 - (2 / sqrt(4.1) + 1 / sqrt(5.1)) / 8);
  NEAR(STEPS(1, .method = LOSSKIT_METHOD_ADAGRAD, .initial_accumulator = FLOATS(0)),
       1 - (1 + 1 / sqrt(5)) / 8);
  NEAR(STEPS(4, .method = LOSSKIT_METHOD_ADAM), 1 - (1 + 0.28 / 0.19 / sqrt(0.004996 / 0.001999)) / 8);
  NEAR(STEPS(4, .method = LOSSKIT_METHOD_ADAM, .betas = FLOATS(0, 0.75f), .epsilon = FLOATS(1)),
       1 - (0.5 + sqrt(0.4375) / 2) / 8);

  float parameter = 1, state[4] = {0};
  losskit_optimizer adam = {.size = sizeof adam, .method = LOSSKIT_METHOD_ADAM, .learning_rate = 1};
  REFUSED(LENGTH, "state: length is 3, expected 4",
          losskit_optimizer_update(&adam, &parameter, FLOATS(1), 1, state, 3, &error));
  EXPECT(losskit_optimizer_update(&adam, &parameter, FLOATS(NAN), 1, state, 4, NULL) != LOSSKIT_OK);
  adam.momentum = 0.9f;
  REFUSED(OPTION, "momentum", losskit_optimizer_update(&adam, &parameter, FLOATS(1), 1, state, 4, &error));
  adam.momentum = 0, adam.method = 6;
  REFUSED(OPTION, "method: is 6",
          losskit_optimizer_update(&adam, &parameter, FLOATS(1), 1, state, 4, &error));
  EXPECT(parameter == 1 && !memcmp(state, FLOATS(0, 0, 0, 0), sizeof state));
}

static void extreme_gradients(void) {
  losskit_optimizer adam = {.size = sizeof adam, .method = LOSSKIT_METHOD_ADAM, .learning_rate = 0.01f};
  losskit_optimizer clipped = {.size = sizeof clipped, .learning_rate = 1, .clip_norm = 5};
  float by_adam[2] = {0}, by_clipped[2] = {0}, state[6] = {0};
  OK(losskit_optimizer_update(&adam, by_adam, FLOATS(1e30f, -0.5f), 2, state, 6, &error));
  NEAR(by_adam[0], -0.01);
  NEAR(by_adam[1], 0.009999993);
  OK(losskit_optimizer_update(&clipped, by_clipped, FLOATS(2.4e38f, -3.2e38f), 2, state, 0, &error));
  NEAR(by_clipped[0], -3);
  NEAR(by_clipped[1], 4);
}

/* A save that stops after any whole value leaves the rest erased, or as the zeros that it was. */
static void torn_state(void) {
  losskit_optimizer adam = {.size = sizeof adam, .method = LOSSKIT_METHOD_ADAM, .learning_rate = 1};
  float parameters[2] = {0}, saved[6] = {0}, state[6], before[8];
  OK(losskit_optimizer_update(&adam, parameters, FLOATS(1, 2), 2, saved, 6, &error));
  for (int erased = 0; erased <= 1; erased++) {
    for (size_t kept = !erased; kept < 6; kept++) {
      memset(state, erased ? 0xFF : 0, sizeof state);
      memcpy(state, saved, kept * sizeof *state);
      memcpy(before, state, sizeof state);
      memcpy(before + 6, parameters, sizeof parameters);
      REFUSED(UNSUPPORTED, "state: is",
              losskit_optimizer_update(&adam, parameters, FLOATS(1, 2), 2, state, 6, &error));
      EXPECT(!memcmp(before, state, sizeof state) && !memcmp(before + 6, parameters, sizeof parameters));
    }
  }
}

void test_model(void) {
  dense();
  linear();
  optimizers();
  extreme_gradients();
  torn_state();
}
