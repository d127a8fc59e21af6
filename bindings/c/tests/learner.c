/* Both learners, on a layer of 2 features and 2 classes whose results are worked out by hand. */
#include "expect.h"

/* At a scale of 1/16 and a zero point of -8, the features are 1 and -2. The layer's logits are equal. */
static const int8_t features[] = {8, -40}, stored[] = {127, 0, 127, 0};
static const float scales[] = {0.125f, 0.125f};
static const int32_t stored_bias[] = {128, 128};

static void in_floats(void) {
  float weights[4], bias[2], scratch[2], loss, back_scales[2];
  int8_t back[4];
  int32_t back_bias[2];
  losskit_learner learner = {sizeof learner, 2, 2, weights, bias, 0.0625f, -8};
  for (int is_int8 = 0; is_int8 <= 1; is_int8++) {
    OK(losskit_learner_import_int8(&learner, stored, scales, 1 + is_int8, stored_bias, &error));
    OK(losskit_learner_forward_int8(&learner, features, scratch, &error));
    EXPECT(!memcmp(scratch, FLOATS(16.875f, 16.875f), sizeof scratch));
    OK(is_int8 ? losskit_learner_step_int8(&learner, features, 1, 0.5f, scratch, &loss, &error)
               : losskit_learner_step(&learner, FLOATS(1, -2), 1, 0.5f, scratch, &loss, &error));
    NEAR(loss, log(2));
    EXPECT(!memcmp(weights, FLOATS(15.625f, 0.5f, 16.125f, -0.5f), sizeof weights));
    EXPECT(!memcmp(bias, FLOATS(0.75f, 1.25f), sizeof bias));
  }

  REFUSED(LABEL, "label", losskit_learner_step_int8(&learner, features, 2, 0.5f, scratch, NULL, &error));
  REFUSED(OPTION, "learning_rate", losskit_learner_step_int8(&learner, features, 0, -1, scratch, NULL, &error));
  REFUSED(UNSUPPORTED, "features", losskit_learner_step(&learner, FLOATS(1, NAN), 0, 1, scratch, NULL, &error));
  REFUSED(NULL, "scratch", losskit_learner_step_int8(&learner, features, 0, 1, NULL, NULL, &error));
  REFUSED(NULL, "learner", losskit_learner_forward_int8(NULL, features, scratch, &error));
  REFUSED(OVERLAP, "logits: overlaps learner.bias", losskit_learner_forward_int8(&learner, features, bias, &error));
  REFUSED(LENGTH, "scales", losskit_learner_import_int8(&learner, stored, scales, 0, NULL, &error));
  REFUSED(UNSUPPORTED, "scales", losskit_learner_import_int8(&learner, stored, FLOATS(1, NAN), 2, NULL, &error));

  OK(losskit_learner_export_int8(&learner, back, back_scales, 2, back_bias, &error));
  EXPECT(back[0] == 127 && back[1] == 4 && back[2] == 127 && back[3] == -4);
  EXPECT(back_bias[0] == 98 && back_bias[1] == 158);
  NEAR(back_scales[0], 15.625 / 127);
  NEAR(back_scales[1], 16.125 / 127);

  /* Float features need no scale. */
  learner.feature_scale = 0;
  REFUSED(OPTION, "feature_scale", losskit_learner_forward_int8(&learner, features, scratch, &error));
  OK(losskit_learner_step(&learner, FLOATS(1, -2), 1, 0.5f, scratch, NULL, &error));
  learner.inputs = SIZE_MAX / 2 + 2;
  REFUSED(OVERFLOW, "learner.weights", losskit_learner_step(&learner, bias, 1, 0.5f, scratch, NULL, &error));
}

static void in_integers(void) {
  int32_t weights[4], bias[2], scratch[2], back_bias[2];
  uint64_t loss;
  float back_scales[2];
  int8_t back[4];
  losskit_integer_learner learner = {sizeof learner, 2, 2, weights, bias, 0.0625f, -8};
  OK(losskit_integer_learner_import_int8(&learner, stored, scales, 2, stored_bias, &error));
  OK(losskit_integer_learner_forward_int8(&learner, features, scratch, &error));
  EXPECT(scratch[0] == 16.875 * 65536 && scratch[1] == scratch[0]);
  OK(losskit_integer_learner_step_int8(&learner, features, 1, 0.5f, scratch, &loss, &error));
  EXPECT(fabs(loss - log(2) * 65536) <= 2);

  REFUSED(LABEL, "label", losskit_integer_learner_step_int8(&learner, features, -1, 0.5f, scratch, NULL, &error));
  REFUSED(OPTION, "learning_rate", losskit_integer_learner_step_int8(&learner, features, 0, 1, scratch, NULL, &error));
  REFUSED(OVERLAP, "scratch", losskit_integer_learner_step_int8(&learner, features, 0, 0.5f, weights, NULL, &error));
  REFUSED(UNSUPPORTED, "scales", losskit_integer_learner_import_int8(&learner, stored, FLOATS(1), 1, NULL, &error));
  REFUSED(NULL, "bias", losskit_integer_learner_export_int8(&learner, back, back_scales, 2, NULL, &error));

  /* The gradient, which is 1/2, is within 2^-14. */
  for (int i = 0; i < 4; i++) EXPECT(fabs(ldexp(weights[i], -26) - FLOATS(15.625f, 0.5f, 16.125f, -0.5f)[i]) < 7e-5);
  for (int i = 0; i < 2; i++) EXPECT(fabs(ldexp(bias[i], -20) - FLOATS(0.75f, 1.25f)[i]) < 4e-5);
  OK(losskit_integer_learner_export_int8(&learner, back, back_scales, 1, back_bias, &error));
  EXPECT(back[0] == 123 && back[1] == 4 && back[2] == 127 && back[3] == -4);
  EXPECT(back_bias[0] == 95 && back_bias[1] == 158);
  EXPECT(fabs(back_scales[0] - 16.125 / 127) < 1e-6);

  /* This is the zero point of a uint8 model, whose features would be misread. */
  learner.feature_zero_point = 128;
  REFUSED(OPTION, "feature_zero_point", losskit_integer_learner_forward_int8(&learner, features, scratch, &error));
  learner.feature_zero_point = learner.outputs = 0;
  REFUSED(LENGTH, "bias", losskit_integer_learner_forward_int8(&learner, features, scratch, &error));
  learner.size = 0;
  REFUSED(OPTION, "learner", losskit_integer_learner_forward_int8(&learner, features, scratch, &error));
}

void test_learner(void) {
  in_floats();
  in_integers();
}
