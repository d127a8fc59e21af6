/* The losses that TensorFlow lacks. Each argument has a value that shows in the result. */
#include "expect.h"

#define SIZED(type, ...) (&(losskit_##type){.size = sizeof(losskit_##type), __VA_ARGS__})
#define ROW(...) MATRIX(LOSSKIT_DTYPE_F32, FLOATS(__VA_ARGS__), 1, COUNT(FLOATS(__VA_ARGS__)))
#define ID(id) VECTOR(LOSSKIT_DTYPE_I32, (int32_t[]){id}, 1)
#define GIVES(call, expected) \
  do {                        \
    OK(call);                 \
    NEAR(loss, expected);     \
  } while (0)

static float loss, grad[6], other[6], third[3], scratch[600];
static const losskit_outputs two = {.size = sizeof two, .loss = &loss, .grad = grad, .grad_len = 2};

static void one_input(void) {
  const losskit_batch* bits = SIZED(batch, .logits = ROW(0.5f, 2), .labels = ROW(1, 0));
  const losskit_batch* signs = SIZED(batch, .logits = ROW(0.5f, 2), .labels = ROW(1, -1));
  const losskit_batch* ids = SIZED(batch, .logits = ROW(0.5f, 2), .labels = ID(0));
  const losskit_loss_options* weighted = SIZED(loss_options, .class_weights = FLOATS(3, 1), .class_weights_len = 2);
  const double p = sigmoid(-1.5);
  GIVES(losskit_loss_log_cosh(bits, NULL, &two, &error), log(cosh(0.5) * cosh(2)) / 2);
  GIVES(losskit_loss_squared_hinge(bits, NULL, &two, &error), 9.25 / 2);
  GIVES(losskit_loss_soft_margin(signs, NULL, &two, &error), (softplus(-0.5) + softplus(2)) / 2);
  REFUSED(LABEL, "labels: is 0 at index 1, expected -1 or 1", losskit_loss_soft_margin(bits, NULL, &two, &error));
  GIVES(losskit_loss_hinge_embedding(signs, 3, NULL, &two, &error), 0.75);
  GIVES(losskit_loss_poisson(bits, 0.25f, 0, NULL, &two, &error), (2.5 - log(0.75)) / 2);
  GIVES(losskit_loss_nll(ids, 1, weighted, &two, &error), -1.5);
  GIVES(losskit_loss_softmax_focal(ids, 1, 3, weighted, &two, &error), -3 * pow(1 - p, 3) * log(p));
  GIVES(losskit_loss_multi_margin(ids, 1, 0.5f, 1, weighted, &two, &error), 6);
  GIVES(losskit_loss_multi_label_margin(bits, 1, NULL, &two, &error), 1.25);

  GIVES(losskit_loss_divergence(bits, 1, LOSSKIT_DIVERGENCE_KL, 2, 1, NULL, &two, &error), softplus(0.75));
  GIVES(losskit_loss_divergence(signs, 1, LOSSKIT_DIVERGENCE_REVERSE_KL, 1, 0, NULL, &two, &error),
        p * log(p / sigmoid(2)) + (1 - p) * log((1 - p) / sigmoid(-2)));
  GIVES(losskit_loss_divergence(bits, 1, LOSSKIT_DIVERGENCE_JENSEN_SHANNON, 1, 1, NULL, &two, &error),
        (p * log(p) - (1 + p) * log(1 + p)) / 2 + log(2));
  REFUSED(OPTION, "kind: is 3", losskit_loss_divergence(bits, 1, 3, 1, 1, NULL, &two, &error));

  GIVES(losskit_loss_dice(bits, NULL, NULL, &two, &error), 1 - 2 * sigmoid(0.5) / (sigmoid(0.5) + sigmoid(2) + 1));
  const losskit_dice_options* tversky = SIZED(dice_options, .axis = (int32_t[]){1}, .tversky = FLOATS(0, 1),
                                              .predictions = LOSSKIT_DICE_SOFTMAX, .per_batch = 1, .smoothing = 2);
  GIVES(losskit_loss_dice(ids, tversky, NULL, &two, &error), (1 - p) / 4);

  const losskit_cross_entropy_options* further = SIZED(cross_entropy_options, .term_weights = FLOATS(3, 1),
                                                 .term_weights_len = 2, .soft_cap = 4, .z_loss = 0.5f);
  const double own = 4 * tanh(0.125), whole = log(exp(own) + exp(4 * tanh(0.5)));
  GIVES(losskit_loss_extended_cross_entropy_ex(ids, NULL, 1, further, NULL, &two, &error),
        3 * (whole - own) + whole * whole / 2);
}

static void several_inputs(void) {
  const losskit_tensor second = ROW(4, 3), far = ROW(3, 16);
  const losskit_batch* signs = SIZED(batch, .logits = ROW(3, 4), .labels = ROW(1, -1));
  GIVES(losskit_loss_margin_ranking(signs, &second, 0.5f, NULL, &two, other, &error), 1.5);
  EXPECT(grad[0] == -0.5f && other[0] == 0.5f);
  GIVES(losskit_loss_gaussian_variance_nll(signs, &second, 4, 1, NULL, &two, NULL, &error),
        (2 * log(8 * acos(-1)) + 29.0 / 4) / 4);
  GIVES(losskit_loss_cosine_embedding(SIZED(batch, .logits = ROW(3, 4), .labels = ID(-1)), &second, 1, 0.5f, NULL,
                                      &two, other, &error),
        0.46);
  const losskit_batch* anchors = SIZED(batch, .logits = ROW(3, 4));
  GIVES(losskit_loss_triplet_margin(anchors, &far, &second, 1, 2, 1, NULL, &two, other, third, &error), 14 - sqrt(2));
  NEAR(other[1], 1);
  NEAR(third[1], sqrt(0.5));
  REFUSED(NULL, "second: is NULL", losskit_loss_margin_ranking(signs, NULL, 0, NULL, &two, NULL, &error));
  REFUSED(OVERLAP, "second_grad", losskit_loss_margin_ranking(signs, &second, 0, NULL, &two, grad, &error));

  const losskit_tensor keys = MATRIX(LOSSKIT_DTYPE_F32, FLOATS(3, -1), 2, 1);
  const losskit_batch* queries = SIZED(batch, .logits = MATRIX(LOSSKIT_DTYPE_F32, FLOATS(1, 0), 2, 1));
  const size_t len = losskit_info_nce_scratch_len(2, 1);
  GIVES(losskit_loss_info_nce(queries, &keys, 2, 0, NULL, &two, other, scratch, len, &error), (softplus(-2) + log(2)) / 2);
  NEAR(other[1], sigmoid(-2) / 4);
  REFUSED(LENGTH, "scratch", losskit_loss_info_nce(queries, &keys, 2, 0, NULL, &two, NULL, scratch, len - 1, &error));
}

static void speech(void) {
  const float logs[] = {logf(0.25f), logf(0.75f), logf(0.875f), logf(0.125f)};
  const losskit_tensor frames = {.data = logs, .dtype = LOSSKIT_DTYPE_F32, .rank = 3, .shape = {2, 1, 2}};
  const losskit_ctc_options* ctc = SIZED(ctc_options, .blank = 1, .log_probabilities = 1, .time_major = 1);
  const losskit_outputs* four = SIZED(outputs, .loss = &loss, .grad = grad, .grad_len = 4);
  size_t inputs = 2, labels = 1, ids[2], length;
  GIVES(losskit_loss_ctc(SIZED(batch, .logits = frames, .labels = ID(0)), &inputs, &labels, ctc, NULL, four, scratch,
                         losskit_ctc_scratch_len(1, 2, 2, 1), &error),
        -log(29.0 / 32));
  NEAR(grad[0], -8.0 / 29);
  OK(losskit_ctc_decode(&frames, &inputs, ctc, ids, 2, &length, &error));
  EXPECT(length == 1 && ids[0] == 0);
}

static void output_layer(void) {
  losskit_tensor weights = MATRIX(LOSSKIT_DTYPE_I8, ((int8_t[]){2, 0, -2, 4, 2, 0}), 2, 3);
  weights.scale = 0.5f;
  const losskit_projection* layer = SIZED(projection, .weights = weights, .bias = FLOATS(0, 1, 2), .transposed = 1);
  float y[3];
  OK(losskit_projection_forward(layer, 1, FLOATS(1, -1), y, &error));
  EXPECT(y[0] == -1 && y[1] == 0 && y[2] == 1);

  size_t len;
  OK(losskit_linear_cross_entropy_scratch_len(layer, 1, 1, &len, &error));
  GIVES(losskit_loss_linear_cross_entropy(SIZED(batch, .logits = ROW(1, -1), .labels = ID(1)), layer, NULL, NULL, &two,
                                          other, third, scratch, len, &error),
        log_sum_exp(y, 3));
  NEAR(third[0], exp(-1 - log_sum_exp(y, 3)));
  EXPECT(other[0] == third[0] && other[3] == -third[0]);
  OK(losskit_projection_backward_input(layer, 1, third, y, 0, &error));
  NEAR(y[1], grad[1]);
}

void test_torch_losses(void) {
  one_input();
  several_inputs();
  speech();
  output_layer();
}
