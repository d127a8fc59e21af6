/* Counts the instructions of the flat calls on one example of twelve classes. */
#include "board.h"
#include <losskit.h>
#include <stdio.h>

/* No logit is far enough below the largest to take the short cut of an underflow. */
static const float logits[12] = {0.5f, -1.25f, 2, 0.125f, -3, 1.5f, 2.25f, -0.75f, 0, -2.5f, 1, 1.75f};
static const float weight = 0.5f;
static const int32_t label = 2;
static float loss, grad[12];
static losskit_tally state[LOSSKIT_CLASSIFIER_STATE_LEN];
static int failed;

static void cross_entropy(void) {
  failed |= losskit_classifier_loss(logits, &label, &weight, 1, 12, 0.1f, &loss, grad, NULL);
}

static void evaluate(void) {
  failed |= losskit_classifier_evaluate(logits, &label, &weight, 1, 12, state, LOSSKIT_CLASSIFIER_STATE_LEN,
                                        &loss, NULL);
}

static void measure(const char* name, void (*task)(void), unsigned long most_instructions) {
  const unsigned long stack = board_stack(task), instructions = board_instructions(task);
  printf("%s: %lu instructions, at most %lu; %lu bytes of stack, at most 1024\n", name, instructions,
         most_instructions, stack);
  failed |= instructions > most_instructions || stack > 1024;
}

int main(void) {
  measure("losskit_classifier_loss", cross_entropy, 1200);
  measure("losskit_classifier_evaluate", evaluate, 2400);
  return failed != 0;
}
