/* Adapts an int8 model on the device. Its sensor has slipped, so that every digit is one pixel to the
   right. The program imports the model's last layer, trains it, saves it, restores it as after a
   restart, and gives it back as int8. docs/learning.md says how to run it. */
#include "digits_model.h"
#include "learner_kind.h"
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Each image's pixels, from 0 to 16, and then its digit. Every fifth image is held out. */
static const uint8_t images[][PIXELS + 1] = {
#include "digits.inc"
};
enum { IMAGES = sizeof images / sizeof images[0], HELD_OUT = IMAGES / 5, EPOCHS = 4 };

/* The inference engine's part: the model's last layer, in RAM so that it can be replaced. */
static int8_t model_weights[CLASSES * FEATURES];
static float model_scales[CLASSES];
static int32_t model_bias[CLASSES];

static int32_t int8_dot(const int8_t* row, const int8_t* x, int len, int zero_point) {
  int32_t sum = 0;
  for (int i = 0; i < len; i++) sum += row[i] * (x[i] - zero_point);
  return sum;
}

static int8_t quantize(float steps, int zero_point) {
  int32_t level = (steps > 0 ? (int32_t)(steps + 0.5f) : 0) + zero_point;
  return level < 127 ? level : 127;
}

/* Runs the frozen layer. */
static void extract(const uint8_t* image, int shift, int8_t* features) {
  int8_t x[PIXELS];
  for (int i = 0; i < PIXELS; i++) {
    int pixel = i % 8 < shift ? 0 : image[i - shift];
    x[i] = quantize(pixel * (1 / (16 * HIDDEN_INPUT_SCALE)), HIDDEN_INPUT_ZERO_POINT);
  }
  for (int i = 0; i < FEATURES; i++) {
    int32_t sum = hidden_bias[i] + int8_dot(hidden_weights + i * PIXELS, x, PIXELS, HIDDEN_INPUT_ZERO_POINT);
    features[i] = quantize(sum * hidden_scales[i] * (HIDDEN_INPUT_SCALE / LAST_INPUT_SCALE), LAST_INPUT_ZERO_POINT);
  }
}

/* Prints and returns how many held-out digits the int8 model gets right. */
static int score(const char* title, int shift) {
  int correct = 0;
  for (int index = 4; index < IMAGES; index += 5) {
    int8_t features[FEATURES];
    extract(images[index], shift, features);
    int best = 0;
    float top = -INFINITY;
    for (int digit = 0; digit < CLASSES; digit++) {
      int32_t sum = int8_dot(model_weights + digit * FEATURES, features, FEATURES, LAST_INPUT_ZERO_POINT);
      float logit = (sum + model_bias[digit]) * model_scales[digit];
      if (logit > top) top = logit, best = digit;
    }
    correct += best == images[index][PIXELS];
  }
  printf("%-18s%4d of %d, %.1f%%\n", title, correct, HELD_OUT, 100.0 * correct / HELD_OUT);
  return correct;
}

/* The flash driver's part: two sectors, which RAM stands in for. */
static uint8_t sectors[2][4096];

static int read_flash(void* context, size_t slot, size_t offset, uint8_t* bytes, size_t len) {
  (void)context;
  memcpy(bytes, sectors[slot] + offset, len);
  return 0;
}

static int erase_flash(void* context, size_t slot) {
  (void)context;
  memset(sectors[slot], 0xFF, sizeof sectors[slot]);
  return 0;
}

static int write_flash(void* context, size_t slot, size_t offset, const uint8_t* bytes, size_t len) {
  (void)context;
  memcpy(sectors[slot] + offset, bytes, len);
  return 0;
}

static const losskit_storage flash = {.size = sizeof flash,
                                      .slot_len = sizeof sectors[0],
                                      .read = read_flash,
                                      .erase = erase_flash,
                                      .write = write_flash};

/* losskit's part. */
static number weights[CLASSES * FEATURES], bias[CLASSES];
static const LEARNER() learner = {.size = sizeof learner,
                                  .inputs = FEATURES,
                                  .outputs = CLASSES,
                                  .weights = weights,
                                  .bias = bias,
                                  .feature_scale = LAST_INPUT_SCALE,
                                  .feature_zero_point = LAST_INPUT_ZERO_POINT};
static const losskit_part parts[] = {{weights, CLASSES* FEATURES, NUMBER_DTYPE}, {bias, CLASSES, NUMBER_DTYPE}};
/* Change it with the frozen layers, so that a layer that was learned on other features is refused. */
enum { MODEL_TAG = 1 };
static losskit_error error;

static void check(losskit_status status) {
  if (status == LOSSKIT_OK) return;
  char message[120];
  losskit_error_message(&error, message, sizeof message);
  puts(message);
  exit(1);
}

/* Takes the saved layer, or else the one that the model came with, and hands it to the engine. */
static void start(void) {
  losskit_status status = losskit_load(&flash, MODEL_TAG, parts, 2, &error);
  if (status == LOSSKIT_ERROR_NOT_SAVED) {
    status = LEARNER(_import_int8)(&learner, last_weights, last_scales, CLASSES, last_bias, &error);
  }
  check(status);
  check(LEARNER(_export_int8)(&learner, model_weights, model_scales, CLASSES, model_bias, &error));
}

static void adapt(void) {
  for (int epoch = 0; epoch < EPOCHS; epoch++) {
    for (int index = 0; index < IMAGES; index++) {
      if (index % 5 == 4) continue;
      int8_t features[FEATURES];
      number scratch[CLASSES];
      extract(images[index], 1, features);
      float rate = 0.1f * (1 - (float)(epoch * IMAGES + index) / (EPOCHS * IMAGES));
      check(LEARNER(_step_int8)(&learner, features, images[index][PIXELS], rate, scratch, NULL, &error));
    }
    check(losskit_save(&flash, MODEL_TAG, parts, 2, &error));
  }
}

int main(void) {
  erase_flash(NULL, 0);
  erase_flash(NULL, 1);
  start();
  /* Until it has learned, the layer comes back as the converter wrote it. TFLite also rounds the
     logits, which can decide a near tie. */
  int as_converted = !memcmp(model_weights, last_weights, sizeof last_weights);
  as_converted &= abs(score("as trained", 0) - TFLITE_CORRECT) <= 3;
  as_converted &= abs(score("shifted", 1) - TFLITE_CORRECT_SHIFTED) <= 3;

  adapt();
  /* The power fails, and RAM forgets. */
  memset(weights, 0, sizeof weights);
  memset(bias, 0, sizeof bias);
  start();
  return !(100 * score("shifted, adapted", 1) >= 90 * HELD_OUT && as_converted);
}
