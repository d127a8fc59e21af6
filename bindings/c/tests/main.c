#include "expect.h"
#include <stdio.h>

losskit_error error;
static int checks, failures;

void expect(const char* file, int line, int holds, const char* condition) {
  checks++;
  if (holds) return;
  failures++;
  printf("%s:%d: %s\n", file, line, condition);
}

void expect_near(const char* file, int line, double found, double expected) {
  char text[80] = "";
  int holds = fabs(found - expected) <= 2e-6 * fabs(expected) + 1e-7;
  if (!holds) snprintf(text, sizeof text, "found %.9g, expected %.9g", found, expected);
  expect(file, line, holds, text);
}

void expect_status(const char* file, int line, losskit_status found, losskit_status expected,
                   const char* text) {
  char message[200] = "", report[240];
  int described = found == LOSSKIT_OK || losskit_error_message(&error, message, sizeof message) == LOSSKIT_OK;
  snprintf(report, sizeof report, "status %d, \"%s\"", (int)found, message);
  expect(file, line, described && found == expected && (!text || !strncmp(message, text, strlen(text))),
         report);
  memset(&error, 0, sizeof error);
}

/* Compiled programs depend on these. A struct with `size` may only grow at its end. */
static void test_offsets(void) {
  const size_t word = sizeof(size_t);
  EXPECT(sizeof(losskit_error) == 160);
  EXPECT(sizeof(losskit_tally) == 12);
  EXPECT(offsetof(losskit_head, ignore_label) == 8 * word + 16);
  EXPECT(sizeof(losskit_tensor) == 7 * word + 16);
  EXPECT(offsetof(losskit_batch, example_weights) == word + 3 * sizeof(losskit_tensor));
  EXPECT(offsetof(losskit_outputs, accumulate) == 12 * word);
  EXPECT(offsetof(losskit_loss_options, label_smoothing) == 5 * word + 8);
  EXPECT(offsetof(losskit_optimizer, bounds) == 4 * word + 16);
  EXPECT(offsetof(losskit_layout, grad_dtype) == 6 * word + sizeof(losskit_tensor));
}

int main(void) {
  test_offsets();
  test_kernels();
  test_integer();
  test_losses();
  test_model();
  test_learner();
  test_heads();
  test_layouts();
  test_refusals();
  test_saved();
  test_flat();
  test_torch_losses();
  test_quality();
  printf("%d checks, %d failed\n", checks, failures);
  return failures != 0;
}
