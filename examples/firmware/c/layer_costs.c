/* Counts the instructions of the layers and of Adam for one example of 64 inputs and 12 outputs, beside
   plain loops that check nothing. With an FPU, it fails if one is over its ceiling. */
#include "board.h"
#include <losskit.h>
#include <math.h>
#include <stdio.h>

enum { INPUTS = 64, OUTPUTS = 12, WEIGHTS = INPUTS * OUTPUTS, COUNT = WEIGHTS + OUTPUTS };

static float parameters[COUNT], grad[COUNT], state[2 * COUNT + 2], x[INPUTS], dx[INPUTS];
static float y[OUTPUTS], dy[OUTPUTS];
static losskit_status refusals;

static void dense_forward(void) {
  refusals |= losskit_dense_forward(1, INPUTS, OUTPUTS, parameters, x, y, NULL);
}
static void dense_backward(void) {
  refusals |= losskit_dense_backward(1, INPUTS, OUTPUTS, x, dy, grad, 0, NULL);
}
static void dense_backward_input(void) {
  refusals |= losskit_dense_backward_input(1, INPUTS, OUTPUTS, parameters, dy, dx, 0, NULL);
}
static void linear_forward(void) {
  refusals |= losskit_linear_forward(1, INPUTS, OUTPUTS, parameters, parameters + WEIGHTS, x, y, NULL);
}
static void linear_backward(void) {
  refusals |= losskit_linear_backward(1, INPUTS, OUTPUTS, x, dy, grad, grad + WEIGHTS, 0, NULL);
}
static void linear_backward_input(void) {
  refusals |= losskit_linear_backward_input(1, INPUTS, OUTPUTS, parameters, dy, dx, 0, NULL);
}
static void adam(void) {
  static const losskit_optimizer rule = {
      .size = sizeof rule, .method = LOSSKIT_METHOD_ADAM, .learning_rate = 0.001f};
  refusals |= losskit_optimizer_update(&rule, parameters, grad, COUNT, state, 2 * COUNT + 2, NULL);
}

static void plain_forward(void) {
  for (int output = 0; output < OUTPUTS; output++) {
    float sum = parameters[WEIGHTS + output];
    for (int input = 0; input < INPUTS; input++) sum += parameters[output * INPUTS + input] * x[input];
    y[output] = sum;
  }
}
static void plain_backward(void) {
  for (int output = 0; output < OUTPUTS; output++) {
    for (int input = 0; input < INPUTS; input++) grad[output * INPUTS + input] = dy[output] * x[input];
    grad[WEIGHTS + output] = dy[output];
  }
}

/* Prints the instructions for each parameter, and returns whether they are over the ceiling. */
static int exceeds(const char* name, void (*task)(void), double ceiling) {
  double each = (double)board_instructions(task) / COUNT;
#ifndef __ARM_FP
  ceiling = INFINITY;
#endif
  printf("%-24s%7.1f instructions per parameter", name, each);
  printf(isinf(ceiling) ? "\n" : ", at most %g\n", ceiling);
  return each > ceiling;
}
#define EXCEEDS(task, ceiling) exceeds(#task, task, ceiling)

int main(void) {
  for (int i = 0; i < COUNT; i++) parameters[i] = 0.3f * sinf(i + 1);
  for (int i = 0; i < INPUTS; i++) x[i] = 1.1f + cosf(i + 1);
  for (int i = 0; i < OUTPUTS; i++) dy[i] = 0.1f * sinf(3 * i + 1);
  int over = EXCEEDS(plain_forward, INFINITY) + EXCEEDS(plain_backward, INFINITY);
  over += EXCEEDS(dense_forward, 7) + EXCEEDS(dense_backward, 8) + EXCEEDS(dense_backward_input, 10);
  over += EXCEEDS(linear_forward, 7) + EXCEEDS(linear_backward, 7) + EXCEEDS(linear_backward_input, 9);
  over += exceeds("adam, first step", adam, 50);
  over += exceeds("adam, later steps", adam, 50);
  return over || refusals;
}
