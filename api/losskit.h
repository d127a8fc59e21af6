#ifndef LOSSKIT_H
#define LOSSKIT_H
#include <stddef.h>
#include <stdint.h>
#define LOSSKIT_VERSION_NUMBER 101
#define LOSSKIT_DTYPE_NONE 0
#define LOSSKIT_DTYPE_F32 1
#define LOSSKIT_DTYPE_F16 2
#define LOSSKIT_DTYPE_BF16 3
#define LOSSKIT_DTYPE_I8 4
#define LOSSKIT_DTYPE_U8 5
#define LOSSKIT_DTYPE_I32 6
#define LOSSKIT_DTYPE_U32 7
#define LOSSKIT_DTYPE_I64 8
#define LOSSKIT_DTYPE_I16 9
#define LOSSKIT_DTYPE_U16 10
#define LOSSKIT_DTYPE_U64 11
#define LOSSKIT_DTYPE_BOOL 12
#define LOSSKIT_REDUCTION_DEFAULT 0
#define LOSSKIT_REDUCTION_SUM 1
#define LOSSKIT_REDUCTION_MEAN_BY_WEIGHT 2
#define LOSSKIT_REDUCTION_MEAN_BY_NONZERO 3
#define LOSSKIT_REDUCTION_MEAN_BY_COUNT 4
#define LOSSKIT_REDUCTION_DIVIDE_BY 5
#define LOSSKIT_CLASSIFIER_STATE_LEN 8
#define LOSSKIT_HEAD_BINARY 1
#define LOSSKIT_HEAD_MULTI_CLASS 2
#define LOSSKIT_HEAD_MULTI_LABEL 3
#define LOSSKIT_HEAD_REGRESSION 4
#define LOSSKIT_HEAD_POISSON 5
#define LOSSKIT_HEAD_LOGISTIC 6
#define LOSSKIT_METRIC_AVERAGE_LOSS 0
#define LOSSKIT_METRIC_ACCURACY 1
#define LOSSKIT_METRIC_ACCURACY_BASELINE 2
#define LOSSKIT_METRIC_PRECISION 3
#define LOSSKIT_METRIC_RECALL 4
#define LOSSKIT_METRIC_AUC 5
#define LOSSKIT_METRIC_AUC_PRECISION_RECALL 6
#define LOSSKIT_METRIC_LABEL_MEAN 7
#define LOSSKIT_METRIC_PREDICTION_MEAN 8
#define LOSSKIT_METRIC_TOP_K_ACCURACY 9
#define LOSSKIT_METRIC_ACCURACY_AT 10
#define LOSSKIT_METRIC_PRECISION_AT 11
#define LOSSKIT_METRIC_RECALL_AT 12
#define LOSSKIT_METRIC_CLASS_PROBABILITY_MEAN 13
#define LOSSKIT_METRIC_CLASS_AUC 14
#define LOSSKIT_METRIC_CLASS_AUC_PRECISION_RECALL 15
#define LOSSKIT_AVERAGE_MACRO -1
#define LOSSKIT_AVERAGE_WEIGHTED -2
#define LOSSKIT_METHOD_SGD 0
#define LOSSKIT_METHOD_MOMENTUM 1
#define LOSSKIT_METHOD_NESTEROV 2
#define LOSSKIT_METHOD_ADAGRAD 3
#define LOSSKIT_METHOD_ADAM 4
#define LOSSKIT_METHOD_ADAMW 5
#define LOSSKIT_COMPARISON_STATE_LEN 9
#define LOSSKIT_DTYPE_F64 13
#define LOSSKIT_DTYPE_TALLY 14
#define LOSSKIT_DIVERGENCE_KL 0
#define LOSSKIT_DIVERGENCE_REVERSE_KL 1
#define LOSSKIT_DIVERGENCE_JENSEN_SHANNON 2
#define LOSSKIT_DICE_SIGMOID 0
#define LOSSKIT_DICE_SOFTMAX 1
#define LOSSKIT_DICE_PROBABILITIES 2
typedef int32_t losskit_status;
typedef struct losskit_error {
  uint64_t opaque[20];
} losskit_error;
typedef struct losskit_exp_table {
  uint32_t mark;
  uint32_t opaque[258];
} losskit_exp_table;
typedef struct losskit_sigmoid_table {
  uint32_t mark;
  uint8_t opaque[256];
} losskit_sigmoid_table;
typedef struct losskit_tensor {
  const void *data;
  uint32_t dtype;
  uint32_t rank;
  size_t shape[6];
  float scale;
  int32_t zero_point;
} losskit_tensor;
typedef struct losskit_batch {
  size_t size;
  struct losskit_tensor logits;
  struct losskit_tensor labels;
  struct losskit_tensor weights;
  struct losskit_tensor example_weights;
} losskit_batch;
typedef struct losskit_ctc_options {
  size_t size;
  size_t blank;
  uint32_t zero_infinity;
  uint32_t log_probabilities;
  uint32_t time_major;
  uint32_t per_label;
} losskit_ctc_options;
typedef struct losskit_loss_options {
  size_t size;
  uint32_t reduction;
  float divisor;
  const float *class_weights;
  size_t class_weights_len;
  const int64_t *ignore_label;
  const float *alpha;
  float label_smoothing;
} losskit_loss_options;
typedef struct losskit_outputs {
  size_t size;
  float *loss;
  float *divisor;
  float *grad;
  size_t grad_len;
  float *losses;
  size_t losses_len;
  float *weight_grad;
  size_t weight_grad_len;
  const float *upstream;
  size_t upstream_len;
  const float *grad_scale;
  uint32_t accumulate;
} losskit_outputs;
typedef struct losskit_tally {
  uint32_t opaque[3];
} losskit_tally;
typedef struct losskit_head {
  size_t size;
  uint32_t kind;
  uint32_t reduction;
  float divisor;
  uint32_t confusion_matrix;
  size_t dimension;
  const float *thresholds;
  size_t thresholds_len;
  const size_t *top_k;
  size_t top_k_len;
  const size_t *class_metrics;
  size_t class_metrics_len;
  const int64_t *ignore_label;
} losskit_head;
typedef struct losskit_layout {
  size_t size;
  const size_t *logits_strides;
  const size_t *labels_strides;
  const size_t *weights_strides;
  struct losskit_tensor mask;
  void *grad;
  const size_t *grad_strides;
  uint32_t grad_dtype;
} losskit_layout;
typedef struct losskit_learner {
  size_t size;
  size_t inputs;
  size_t outputs;
  float *weights;
  float *bias;
  float feature_scale;
  int32_t feature_zero_point;
} losskit_learner;
typedef struct losskit_integer_learner {
  size_t size;
  size_t inputs;
  size_t outputs;
  int32_t *weights;
  int32_t *bias;
  float feature_scale;
  int32_t feature_zero_point;
} losskit_integer_learner;
typedef struct losskit_optimizer {
  size_t size;
  uint32_t method;
  float learning_rate;
  float momentum;
  float clip_norm;
  const float *betas;
  const float *epsilon;
  const float *initial_accumulator;
  const float *bounds;
  const float *weight_decay;
} losskit_optimizer;
typedef struct losskit_comparison_results {
  float perplexity[2];
  float base_perplexity[2];
  float kl_divergence[2];
  float top1_agreement;
} losskit_comparison_results;
typedef struct losskit_part {
  void *data;
  size_t len;
  uint32_t dtype;
} losskit_part;
typedef struct losskit_storage {
  size_t size;
  size_t slot_len;
  void *context;
  int (*read)(void *context, size_t slot, size_t offset, uint8_t *bytes, size_t len);
  int (*erase)(void *context, size_t slot);
  int (*write)(void *context, size_t slot, size_t offset, const uint8_t *bytes, size_t len);
} losskit_storage;
typedef struct losskit_dice_options {
  size_t size;
  const int32_t *axis;
  const float *tversky;
  uint32_t predictions;
  uint32_t per_batch;
  float smoothing;
} losskit_dice_options;
typedef struct losskit_projection {
  size_t size;
  struct losskit_tensor weights;
  const float *bias;
  uint32_t transposed;
} losskit_projection;
typedef struct losskit_cross_entropy_options {
  size_t size;
  const float *term_weights;
  size_t term_weights_len;
  float soft_cap;
  float z_loss;
} losskit_cross_entropy_options;
#define LOSSKIT_OK 0
#define LOSSKIT_ERROR_NULL 1
#define LOSSKIT_ERROR_MISALIGNED 2
#define LOSSKIT_ERROR_OVERLAP 3
#define LOSSKIT_ERROR_OVERFLOW 4
#define LOSSKIT_ERROR_LENGTH 5
#define LOSSKIT_ERROR_SHAPE 6
#define LOSSKIT_ERROR_LABEL 7
#define LOSSKIT_ERROR_OPTION 8
#define LOSSKIT_ERROR_UNSUPPORTED 9
#define LOSSKIT_ERROR_STATE 10
#define LOSSKIT_ERROR_UNDEFINED 11
#define LOSSKIT_ERROR_NOT_SAVED 12
#define LOSSKIT_ERROR_MISMATCH 13
#define LOSSKIT_ERROR_STORAGE 14
#ifdef __cplusplus
extern "C" {
#endif
const char *losskit_version(void);
const char *losskit_status_message(losskit_status status);
losskit_status losskit_error_message(const struct losskit_error *detail, char *text, size_t len);
losskit_status losskit_exp_table_init(struct losskit_exp_table *table,
                                      uint32_t dtype,
                                      float scale,
                                      int32_t zero_point,
                                      struct losskit_error *error);
losskit_status losskit_sigmoid_table_init(struct losskit_sigmoid_table *table,
                                          uint32_t dtype,
                                          float scale,
                                          int32_t zero_point,
                                          struct losskit_error *error);
losskit_status losskit_weighted_sum(const float *values,
                                    const float *weights,
                                    size_t len,
                                    float *sum,
                                    struct losskit_error *error);
losskit_status losskit_safe_mean(const float *values,
                                 size_t len,
                                 float divisor,
                                 float *mean,
                                 struct losskit_error *error);
losskit_status losskit_count_nonzero(const float *values,
                                     size_t len,
                                     size_t *count,
                                     struct losskit_error *error);
losskit_status losskit_softmax_cross_entropy(const float *logits,
                                             const float *labels,
                                             size_t len,
                                             float *loss,
                                             float *grad,
                                             struct losskit_error *error);
losskit_status losskit_sparse_softmax_cross_entropy(const float *logits,
                                                    int32_t label,
                                                    size_t len,
                                                    float *loss,
                                                    float *grad,
                                                    struct losskit_error *error);
losskit_status losskit_sigmoid_cross_entropy(const float *logits,
                                             const float *labels,
                                             const float *weights,
                                             size_t len,
                                             float *loss,
                                             float *grad,
                                             struct losskit_error *error);
losskit_status losskit_exp(const float *values, size_t len, float *out, struct losskit_error *error);
losskit_status losskit_log(const float *values, size_t len, float *out, struct losskit_error *error);
losskit_status losskit_log1p(const float *values, size_t len, float *out, struct losskit_error *error);
losskit_status losskit_softplus(const float *values, size_t len, float *out, struct losskit_error *error);
losskit_status losskit_sigmoid_backward(const float *logits,
                                        const float *upstream,
                                        size_t len,
                                        float *grad,
                                        struct losskit_error *error);
losskit_status losskit_softmax_backward(const float *logits,
                                        const float *upstream,
                                        size_t len,
                                        float *grad,
                                        struct losskit_error *error);
losskit_status losskit_log_softmax_backward(const float *logits,
                                            const float *upstream,
                                            size_t len,
                                            float *grad,
                                            struct losskit_error *error);
losskit_status losskit_softmax(const struct losskit_tensor *logits,
                               float *out,
                               size_t out_len,
                               struct losskit_error *error);
losskit_status losskit_softmax_to_int8(const struct losskit_tensor *logits,
                                       int8_t *out,
                                       size_t out_len,
                                       struct losskit_error *error);
losskit_status losskit_log_softmax(const struct losskit_tensor *logits,
                                   float *out,
                                   size_t out_len,
                                   struct losskit_error *error);
losskit_status losskit_sigmoid(const struct losskit_tensor *logits,
                               float *out,
                               size_t out_len,
                               struct losskit_error *error);
losskit_status losskit_log_sum_exp(const struct losskit_tensor *logits,
                                   float *out,
                                   size_t out_len,
                                   struct losskit_error *error);
losskit_status losskit_top_k(const struct losskit_tensor *logits,
                             size_t k,
                             size_t *out,
                             size_t out_len,
                             struct losskit_error *error);
losskit_status losskit_softmax_int8(const struct losskit_exp_table *table,
                                    const int8_t *logits,
                                    size_t rows,
                                    size_t classes,
                                    int8_t *out,
                                    struct losskit_error *error);
losskit_status losskit_softmax_uint8(const struct losskit_exp_table *table,
                                     const uint8_t *logits,
                                     size_t rows,
                                     size_t classes,
                                     uint8_t *out,
                                     struct losskit_error *error);
losskit_status losskit_softmax_int16(const struct losskit_exp_table *table,
                                     const int16_t *logits,
                                     size_t rows,
                                     size_t classes,
                                     int16_t *out,
                                     struct losskit_error *error);
losskit_status losskit_log_softmax_int8(const struct losskit_exp_table *table,
                                        const int8_t *logits,
                                        size_t rows,
                                        size_t classes,
                                        int8_t *out,
                                        struct losskit_error *error);
losskit_status losskit_log_softmax_uint8(const struct losskit_exp_table *table,
                                         const uint8_t *logits,
                                         size_t rows,
                                         size_t classes,
                                         uint8_t *out,
                                         struct losskit_error *error);
losskit_status losskit_log_softmax_int16(const struct losskit_exp_table *table,
                                         const int16_t *logits,
                                         size_t rows,
                                         size_t classes,
                                         int16_t *out,
                                         struct losskit_error *error);
losskit_status losskit_sigmoid_int8(const struct losskit_sigmoid_table *table,
                                    const int8_t *logits,
                                    size_t len,
                                    int8_t *out,
                                    struct losskit_error *error);
losskit_status losskit_sigmoid_uint8(const struct losskit_sigmoid_table *table,
                                     const uint8_t *logits,
                                     size_t len,
                                     uint8_t *out,
                                     struct losskit_error *error);
losskit_status losskit_sigmoid_int16(const struct losskit_exp_table *table,
                                     const int16_t *logits,
                                     size_t len,
                                     int16_t *out,
                                     struct losskit_error *error);
losskit_status losskit_sparse_softmax_cross_entropy_int8(const struct losskit_exp_table *table,
                                                         const int8_t *logits,
                                                         const int32_t *labels,
                                                         size_t rows,
                                                         size_t classes,
                                                         uint64_t *loss,
                                                         int16_t *grad,
                                                         struct losskit_error *error);
losskit_status losskit_sparse_softmax_cross_entropy_uint8(const struct losskit_exp_table *table,
                                                          const uint8_t *logits,
                                                          const int32_t *labels,
                                                          size_t rows,
                                                          size_t classes,
                                                          uint64_t *loss,
                                                          int16_t *grad,
                                                          struct losskit_error *error);
losskit_status losskit_sparse_softmax_cross_entropy_int16(const struct losskit_exp_table *table,
                                                          const int16_t *logits,
                                                          const int32_t *labels,
                                                          size_t rows,
                                                          size_t classes,
                                                          uint64_t *loss,
                                                          int16_t *grad,
                                                          struct losskit_error *error);
losskit_status losskit_sigmoid_cross_entropy_int8(const struct losskit_exp_table *table,
                                                  const int8_t *logits,
                                                  const uint8_t *labels,
                                                  size_t len,
                                                  uint64_t *loss,
                                                  int16_t *grad,
                                                  struct losskit_error *error);
losskit_status losskit_sigmoid_cross_entropy_uint8(const struct losskit_exp_table *table,
                                                   const uint8_t *logits,
                                                   const uint8_t *labels,
                                                   size_t len,
                                                   uint64_t *loss,
                                                   int16_t *grad,
                                                   struct losskit_error *error);
losskit_status losskit_sigmoid_cross_entropy_int16(const struct losskit_exp_table *table,
                                                   const int16_t *logits,
                                                   const uint8_t *labels,
                                                   size_t len,
                                                   uint64_t *loss,
                                                   int16_t *grad,
                                                   struct losskit_error *error);
size_t losskit_ctc_scratch_len(size_t sequences, size_t frames, size_t classes, size_t longest_target);
losskit_status losskit_loss_ctc(const struct losskit_batch *batch,
                                const size_t *input_lengths,
                                const size_t *target_lengths,
                                const struct losskit_ctc_options *ctc,
                                const struct losskit_loss_options *options,
                                const struct losskit_outputs *outputs,
                                float *scratch,
                                size_t scratch_len,
                                struct losskit_error *error);
losskit_status losskit_ctc_decode(const struct losskit_tensor *logits,
                                  const size_t *input_lengths,
                                  const struct losskit_ctc_options *ctc,
                                  size_t *ids,
                                  size_t ids_len,
                                  size_t *lengths,
                                  struct losskit_error *error);
losskit_status losskit_classifier_loss(const float *logits,
                                       const int32_t *labels,
                                       const float *weights,
                                       size_t rows,
                                       size_t classes,
                                       float label_smoothing,
                                       float *loss,
                                       float *grad,
                                       struct losskit_error *error);
losskit_status losskit_classifier_evaluate(const float *logits,
                                           const int32_t *labels,
                                           const float *weights,
                                           size_t rows,
                                           size_t classes,
                                           struct losskit_tally *state,
                                           size_t state_len,
                                           float *loss,
                                           struct losskit_error *error);
losskit_status losskit_classifier_metrics(const struct losskit_tally *state,
                                          size_t state_len,
                                          size_t classes,
                                          float *average_loss,
                                          float *accuracy,
                                          float *confusion,
                                          struct losskit_error *error);
losskit_status losskit_head_loss(const struct losskit_head *head,
                                 const struct losskit_batch *batch,
                                 const struct losskit_outputs *outputs,
                                 struct losskit_error *error);
losskit_status losskit_head_loss_ex(const struct losskit_head *head,
                                    const struct losskit_batch *batch,
                                    const struct losskit_layout *layout,
                                    int32_t axis,
                                    const struct losskit_outputs *outputs,
                                    struct losskit_error *error);
losskit_status losskit_head_predict(const struct losskit_head *head,
                                    const struct losskit_tensor *logits,
                                    float *out,
                                    size_t out_len,
                                    struct losskit_error *error);
losskit_status losskit_head_predict_ex(const struct losskit_head *head,
                                       const struct losskit_tensor *logits,
                                       const size_t *logits_strides,
                                       int32_t axis,
                                       float *out,
                                       size_t out_len,
                                       struct losskit_error *error);
losskit_status losskit_head_top_k(const struct losskit_head *head,
                                  const struct losskit_tensor *logits,
                                  size_t k,
                                  size_t *out,
                                  size_t out_len,
                                  struct losskit_error *error);
losskit_status losskit_head_top_k_ex(const struct losskit_head *head,
                                     const struct losskit_tensor *logits,
                                     const size_t *logits_strides,
                                     int32_t axis,
                                     size_t k,
                                     size_t *out,
                                     size_t out_len,
                                     struct losskit_error *error);
losskit_status losskit_loss_margin_ranking(const struct losskit_batch *batch,
                                           const struct losskit_tensor *second,
                                           float margin,
                                           const struct losskit_loss_options *options,
                                           const struct losskit_outputs *outputs,
                                           float *second_grad,
                                           struct losskit_error *error);
losskit_status losskit_loss_gaussian_variance_nll(const struct losskit_batch *batch,
                                                  const struct losskit_tensor *variance,
                                                  float epsilon,
                                                  uint32_t full,
                                                  const struct losskit_loss_options *options,
                                                  const struct losskit_outputs *outputs,
                                                  float *variance_grad,
                                                  struct losskit_error *error);
losskit_status losskit_loss_cosine_embedding(const struct losskit_batch *batch,
                                             const struct losskit_tensor *second,
                                             int32_t axis,
                                             float margin,
                                             const struct losskit_loss_options *options,
                                             const struct losskit_outputs *outputs,
                                             float *second_grad,
                                             struct losskit_error *error);
losskit_status losskit_loss_triplet_margin(const struct losskit_batch *batch,
                                           const struct losskit_tensor *positives,
                                           const struct losskit_tensor *negatives,
                                           int32_t axis,
                                           float margin,
                                           uint32_t swap,
                                           const struct losskit_loss_options *options,
                                           const struct losskit_outputs *outputs,
                                           float *positives_grad,
                                           float *negatives_grad,
                                           struct losskit_error *error);
size_t losskit_info_nce_scratch_len(size_t examples, size_t width);
losskit_status losskit_loss_info_nce(const struct losskit_batch *batch,
                                     const struct losskit_tensor *keys,
                                     float temperature,
                                     uint32_t normalize,
                                     const struct losskit_loss_options *options,
                                     const struct losskit_outputs *outputs,
                                     float *keys_grad,
                                     float *scratch,
                                     size_t scratch_len,
                                     struct losskit_error *error);
losskit_status losskit_learner_step(const struct losskit_learner *learner,
                                    const float *features,
                                    int32_t label,
                                    float learning_rate,
                                    float *scratch,
                                    float *loss,
                                    struct losskit_error *error);
losskit_status losskit_learner_step_int8(const struct losskit_learner *learner,
                                         const int8_t *features,
                                         int32_t label,
                                         float learning_rate,
                                         float *scratch,
                                         float *loss,
                                         struct losskit_error *error);
losskit_status losskit_learner_forward_int8(const struct losskit_learner *learner,
                                            const int8_t *features,
                                            float *logits,
                                            struct losskit_error *error);
losskit_status losskit_learner_import_int8(const struct losskit_learner *learner,
                                           const int8_t *weights,
                                           const float *scales,
                                           size_t scales_len,
                                           const int32_t *bias,
                                           struct losskit_error *error);
losskit_status losskit_learner_export_int8(const struct losskit_learner *learner,
                                           int8_t *weights,
                                           float *scales,
                                           size_t scales_len,
                                           int32_t *bias,
                                           struct losskit_error *error);
losskit_status losskit_integer_learner_step_int8(const struct losskit_integer_learner *learner,
                                                 const int8_t *features,
                                                 int32_t label,
                                                 float learning_rate,
                                                 int32_t *scratch,
                                                 uint64_t *loss,
                                                 struct losskit_error *error);
losskit_status losskit_integer_learner_forward_int8(const struct losskit_integer_learner *learner,
                                                    const int8_t *features,
                                                    int32_t *logits,
                                                    struct losskit_error *error);
losskit_status losskit_integer_learner_import_int8(const struct losskit_integer_learner *learner,
                                                   const int8_t *weights,
                                                   const float *scales,
                                                   size_t scales_len,
                                                   const int32_t *bias,
                                                   struct losskit_error *error);
losskit_status losskit_integer_learner_export_int8(const struct losskit_integer_learner *learner,
                                                   int8_t *weights,
                                                   float *scales,
                                                   size_t scales_len,
                                                   int32_t *bias,
                                                   struct losskit_error *error);
losskit_status losskit_loss_precomputed(const struct losskit_batch *batch,
                                        const struct losskit_loss_options *options,
                                        const struct losskit_outputs *outputs,
                                        struct losskit_error *error);
losskit_status losskit_loss_softmax_cross_entropy(const struct losskit_batch *batch,
                                                  const struct losskit_loss_options *options,
                                                  const struct losskit_outputs *outputs,
                                                  struct losskit_error *error);
losskit_status losskit_loss_softmax_cross_entropy_ex(const struct losskit_batch *batch,
                                                     const struct losskit_layout *layout,
                                                     int32_t axis,
                                                     const struct losskit_loss_options *options,
                                                     const struct losskit_outputs *outputs,
                                                     struct losskit_error *error);
losskit_status losskit_loss_sigmoid_cross_entropy(const struct losskit_batch *batch,
                                                  const struct losskit_loss_options *options,
                                                  const struct losskit_outputs *outputs,
                                                  struct losskit_error *error);
losskit_status losskit_loss_sigmoid_cross_entropy_ex(const struct losskit_batch *batch,
                                                     const struct losskit_layout *layout,
                                                     int32_t axis,
                                                     const struct losskit_loss_options *options,
                                                     const struct losskit_outputs *outputs,
                                                     struct losskit_error *error);
losskit_status losskit_loss_sigmoid_focal(const struct losskit_batch *batch,
                                          float gamma,
                                          const struct losskit_loss_options *options,
                                          const struct losskit_outputs *outputs,
                                          struct losskit_error *error);
losskit_status losskit_loss_sigmoid_focal_ex(const struct losskit_batch *batch,
                                             const struct losskit_layout *layout,
                                             float gamma,
                                             const struct losskit_loss_options *options,
                                             const struct losskit_outputs *outputs,
                                             struct losskit_error *error);
losskit_status losskit_loss_squared_error(const struct losskit_batch *batch,
                                          const struct losskit_loss_options *options,
                                          const struct losskit_outputs *outputs,
                                          struct losskit_error *error);
losskit_status losskit_loss_absolute_difference(const struct losskit_batch *batch,
                                                const struct losskit_loss_options *options,
                                                const struct losskit_outputs *outputs,
                                                struct losskit_error *error);
losskit_status losskit_loss_huber(const struct losskit_batch *batch,
                                  float delta,
                                  const struct losskit_loss_options *options,
                                  const struct losskit_outputs *outputs,
                                  struct losskit_error *error);
losskit_status losskit_loss_hinge(const struct losskit_batch *batch,
                                  const struct losskit_loss_options *options,
                                  const struct losskit_outputs *outputs,
                                  struct losskit_error *error);
losskit_status losskit_loss_log_loss(const struct losskit_batch *batch,
                                     float epsilon,
                                     const struct losskit_loss_options *options,
                                     const struct losskit_outputs *outputs,
                                     struct losskit_error *error);
losskit_status losskit_loss_log_poisson(const struct losskit_batch *batch,
                                        uint32_t full,
                                        const struct losskit_loss_options *options,
                                        const struct losskit_outputs *outputs,
                                        struct losskit_error *error);
losskit_status losskit_loss_cosine_distance(const struct losskit_batch *batch,
                                            int32_t axis,
                                            const struct losskit_loss_options *options,
                                            const struct losskit_outputs *outputs,
                                            struct losskit_error *error);
losskit_status losskit_loss_cosine_distance_ex(const struct losskit_batch *batch,
                                               const struct losskit_layout *layout,
                                               int32_t axis,
                                               const struct losskit_loss_options *options,
                                               const struct losskit_outputs *outputs,
                                               struct losskit_error *error);
losskit_status losskit_loss_multi_class_hinge(const struct losskit_batch *batch,
                                              const struct losskit_loss_options *options,
                                              const struct losskit_outputs *outputs,
                                              struct losskit_error *error);
losskit_status losskit_loss_multi_class_hinge_ex(const struct losskit_batch *batch,
                                                 const struct losskit_layout *layout,
                                                 int32_t axis,
                                                 const struct losskit_loss_options *options,
                                                 const struct losskit_outputs *outputs,
                                                 struct losskit_error *error);
losskit_status losskit_loss_kl_divergence(const struct losskit_batch *batch,
                                          float temperature,
                                          const struct losskit_loss_options *options,
                                          const struct losskit_outputs *outputs,
                                          struct losskit_error *error);
losskit_status losskit_loss_kl_divergence_ex(const struct losskit_batch *batch,
                                             const struct losskit_layout *layout,
                                             int32_t axis,
                                             float temperature,
                                             const struct losskit_loss_options *options,
                                             const struct losskit_outputs *outputs,
                                             struct losskit_error *error);
losskit_status losskit_loss_pairwise_squared_error(const struct losskit_batch *batch,
                                                   const struct losskit_loss_options *options,
                                                   const struct losskit_outputs *outputs,
                                                   struct losskit_error *error);
losskit_status losskit_loss_pairwise_squared_error_ex(const struct losskit_batch *batch,
                                                      const struct losskit_layout *layout,
                                                      const struct losskit_loss_options *options,
                                                      const struct losskit_outputs *outputs,
                                                      struct losskit_error *error);
losskit_status losskit_loss_l1_l2(const struct losskit_batch *batch,
                                  float l1,
                                  float l2,
                                  const struct losskit_loss_options *options,
                                  const struct losskit_outputs *outputs,
                                  struct losskit_error *error);
losskit_status losskit_loss_n_pairs(const struct losskit_batch *batch,
                                    const float *positives,
                                    float regularization,
                                    const struct losskit_loss_options *options,
                                    const struct losskit_outputs *outputs,
                                    float *positives_grad,
                                    float *scratch,
                                    size_t scratch_len,
                                    struct losskit_error *error);
losskit_status losskit_head_state_len(const struct losskit_head *head,
                                      size_t *len,
                                      struct losskit_error *error);
losskit_status losskit_head_evaluate(const struct losskit_head *head,
                                     const struct losskit_batch *batch,
                                     struct losskit_tally *state,
                                     size_t state_len,
                                     float *loss,
                                     struct losskit_error *error);
losskit_status losskit_head_evaluate_ex(const struct losskit_head *head,
                                        const struct losskit_batch *batch,
                                        const struct losskit_layout *layout,
                                        int32_t axis,
                                        struct losskit_tally *state,
                                        size_t state_len,
                                        float *loss,
                                        struct losskit_error *error);
losskit_status losskit_head_metric(const struct losskit_head *head,
                                   const struct losskit_tally *state,
                                   size_t state_len,
                                   uint32_t metric,
                                   size_t index,
                                   float *value,
                                   struct losskit_error *error);
losskit_status losskit_head_confusion_matrix(const struct losskit_head *head,
                                             const struct losskit_tally *state,
                                             size_t state_len,
                                             float *out,
                                             size_t out_len,
                                             struct losskit_error *error);
losskit_status losskit_head_class_scores(const struct losskit_head *head,
                                         const struct losskit_tally *state,
                                         size_t state_len,
                                         int64_t which,
                                         float *out,
                                         size_t out_len,
                                         struct losskit_error *error);
losskit_status losskit_head_merge(struct losskit_tally *state,
                                  const struct losskit_tally *other,
                                  size_t state_len,
                                  struct losskit_error *error);
losskit_status losskit_dense_forward(size_t rows,
                                     size_t inputs,
                                     size_t outputs,
                                     const float *parameters,
                                     const float *x,
                                     float *y,
                                     struct losskit_error *error);
losskit_status losskit_dense_backward(size_t rows,
                                      size_t inputs,
                                      size_t outputs,
                                      const float *x,
                                      const float *dy,
                                      float *grad,
                                      uint32_t accumulate,
                                      struct losskit_error *error);
losskit_status losskit_dense_backward_input(size_t rows,
                                            size_t inputs,
                                            size_t outputs,
                                            const float *parameters,
                                            const float *dy,
                                            float *dx,
                                            uint32_t accumulate,
                                            struct losskit_error *error);
losskit_status losskit_linear_forward(size_t rows,
                                      size_t inputs,
                                      size_t outputs,
                                      const float *weights,
                                      const float *bias,
                                      const float *x,
                                      float *y,
                                      struct losskit_error *error);
losskit_status losskit_linear_backward(size_t rows,
                                       size_t inputs,
                                       size_t outputs,
                                       const float *x,
                                       const float *dy,
                                       float *weight_grad,
                                       float *bias_grad,
                                       uint32_t accumulate,
                                       struct losskit_error *error);
losskit_status losskit_linear_backward_input(size_t rows,
                                             size_t inputs,
                                             size_t outputs,
                                             const float *weights,
                                             const float *dy,
                                             float *dx,
                                             uint32_t accumulate,
                                             struct losskit_error *error);
losskit_status losskit_optimizer_update(const struct losskit_optimizer *optimizer,
                                        float *parameters,
                                        const float *grad,
                                        size_t len,
                                        float *state,
                                        size_t state_len,
                                        struct losskit_error *error);
losskit_status losskit_calibration_update(const struct losskit_batch *batch,
                                          struct losskit_tally *state,
                                          size_t state_len,
                                          struct losskit_error *error);
losskit_status losskit_calibration_update_top_class(const struct losskit_batch *batch,
                                                    struct losskit_tally *state,
                                                    size_t state_len,
                                                    struct losskit_error *error);
losskit_status losskit_calibration_merge(struct losskit_tally *state,
                                         const struct losskit_tally *other,
                                         size_t state_len,
                                         struct losskit_error *error);
losskit_status losskit_calibration_value(const struct losskit_tally *state,
                                         size_t state_len,
                                         float *value,
                                         struct losskit_error *error);
losskit_status losskit_fit_temperature(const struct losskit_batch *batch,
                                       float *temperature,
                                       struct losskit_error *error);
losskit_status losskit_fit_binary_temperature(const struct losskit_batch *batch,
                                              float *temperature,
                                              struct losskit_error *error);
losskit_status losskit_comparison_update(const struct losskit_batch *batch,
                                         const struct losskit_tensor *base,
                                         const int64_t *ignore_label,
                                         struct losskit_tally *state,
                                         size_t state_len,
                                         struct losskit_error *error);
losskit_status losskit_comparison_merge(struct losskit_tally *state,
                                        const struct losskit_tally *other,
                                        size_t state_len,
                                        struct losskit_error *error);
losskit_status losskit_comparison_read(const struct losskit_tally *state,
                                       size_t state_len,
                                       struct losskit_comparison_results *results,
                                       struct losskit_error *error);
losskit_status losskit_saved_len(const struct losskit_part *parts,
                                 size_t parts_len,
                                 size_t *len,
                                 struct losskit_error *error);
losskit_status losskit_save(const struct losskit_storage *storage,
                            uint32_t tag,
                            const struct losskit_part *parts,
                            size_t parts_len,
                            struct losskit_error *error);
losskit_status losskit_load(const struct losskit_storage *storage,
                            uint32_t tag,
                            const struct losskit_part *parts,
                            size_t parts_len,
                            struct losskit_error *error);
losskit_status losskit_loss_log_cosh(const struct losskit_batch *batch,
                                     const struct losskit_loss_options *options,
                                     const struct losskit_outputs *outputs,
                                     struct losskit_error *error);
losskit_status losskit_loss_squared_hinge(const struct losskit_batch *batch,
                                          const struct losskit_loss_options *options,
                                          const struct losskit_outputs *outputs,
                                          struct losskit_error *error);
losskit_status losskit_loss_soft_margin(const struct losskit_batch *batch,
                                        const struct losskit_loss_options *options,
                                        const struct losskit_outputs *outputs,
                                        struct losskit_error *error);
losskit_status losskit_loss_hinge_embedding(const struct losskit_batch *batch,
                                            float margin,
                                            const struct losskit_loss_options *options,
                                            const struct losskit_outputs *outputs,
                                            struct losskit_error *error);
losskit_status losskit_loss_poisson(const struct losskit_batch *batch,
                                    float epsilon,
                                    uint32_t full,
                                    const struct losskit_loss_options *options,
                                    const struct losskit_outputs *outputs,
                                    struct losskit_error *error);
losskit_status losskit_loss_nll(const struct losskit_batch *batch,
                                int32_t axis,
                                const struct losskit_loss_options *options,
                                const struct losskit_outputs *outputs,
                                struct losskit_error *error);
losskit_status losskit_loss_softmax_focal(const struct losskit_batch *batch,
                                          int32_t axis,
                                          float gamma,
                                          const struct losskit_loss_options *options,
                                          const struct losskit_outputs *outputs,
                                          struct losskit_error *error);
losskit_status losskit_loss_multi_margin(const struct losskit_batch *batch,
                                         int32_t axis,
                                         float margin,
                                         uint32_t squared,
                                         const struct losskit_loss_options *options,
                                         const struct losskit_outputs *outputs,
                                         struct losskit_error *error);
losskit_status losskit_loss_multi_label_margin(const struct losskit_batch *batch,
                                               int32_t axis,
                                               const struct losskit_loss_options *options,
                                               const struct losskit_outputs *outputs,
                                               struct losskit_error *error);
losskit_status losskit_loss_divergence(const struct losskit_batch *batch,
                                       int32_t axis,
                                       uint32_t kind,
                                       float temperature,
                                       uint32_t teacher_probabilities,
                                       const struct losskit_loss_options *options,
                                       const struct losskit_outputs *outputs,
                                       struct losskit_error *error);
losskit_status losskit_loss_dice(const struct losskit_batch *batch,
                                 const struct losskit_dice_options *dice,
                                 const struct losskit_loss_options *options,
                                 const struct losskit_outputs *outputs,
                                 struct losskit_error *error);
losskit_status losskit_projection_forward(const struct losskit_projection *layer,
                                          size_t rows,
                                          const float *x,
                                          float *y,
                                          struct losskit_error *error);
losskit_status losskit_projection_backward_input(const struct losskit_projection *layer,
                                                 size_t rows,
                                                 const float *dy,
                                                 float *dx,
                                                 uint32_t accumulate,
                                                 struct losskit_error *error);
losskit_status losskit_loss_extended_cross_entropy_ex(const struct losskit_batch *batch,
                                                      const struct losskit_layout *layout,
                                                      int32_t axis,
                                                      const struct losskit_cross_entropy_options *entropy,
                                                      const struct losskit_loss_options *options,
                                                      const struct losskit_outputs *outputs,
                                                      struct losskit_error *error);
losskit_status losskit_linear_cross_entropy_scratch_len(const struct losskit_projection *layer,
                                                        size_t tokens,
                                                        uint32_t with_gradient,
                                                        size_t *len,
                                                        struct losskit_error *error);
losskit_status losskit_loss_linear_cross_entropy(const struct losskit_batch *batch,
                                                 const struct losskit_projection *layer,
                                                 const struct losskit_cross_entropy_options *entropy,
                                                 const struct losskit_loss_options *options,
                                                 const struct losskit_outputs *outputs,
                                                 float *layer_grad,
                                                 float *bias_grad,
                                                 float *scratch,
                                                 size_t scratch_len,
                                                 struct losskit_error *error);
#ifdef __cplusplus
}
#endif
#endif
#ifndef LOSSKIT_EXP_TABLE
#define LOSSKIT_EXP_TABLE(name, dtype, scale, zero_point) \
  LOSSKIT_ENUM_ {LOSSKIT_OPTIONS_(name##_lk, dtype, (float)(scale), zero_point, 16) \
                 LOSSKIT_256_(LOSSKIT_EXP_STEPS_, name##_lk)}; \
  static const losskit_exp_table name = { \
      0x6c6b0100u + (dtype), \
      {(uint32_t)(((LOSSKIT_SCALED_(name##_lk, 1) >> (31 - name##_lkbits)) + 1) >> 1), (uint32_t)name##_lkzero, \
       LOSSKIT_256_(LOSSKIT_EXP_ENTRY_, name##_lk)}}
#define LOSSKIT_SIGMOID_TABLE(name, dtype, scale, zero_point) \
  LOSSKIT_ENUM_ {LOSSKIT_OPTIONS_(name##_lk, dtype, (float)(scale), zero_point, 8) \
                 LOSSKIT_256_(LOSSKIT_SIGMOID_STEPS_, name##_lk)}; \
  static const losskit_sigmoid_table name = {0x6c6b0200u + (dtype), {LOSSKIT_256_(LOSSKIT_SIGMOID_ENTRY_, name##_lk)}}
#ifdef __GNUC__
#define LOSSKIT_ENUM_ __extension__ enum
#else
#define LOSSKIT_ENUM_ enum
#endif
#define LOSSKIT_16_(g, n, h) \
  g(n, h##0) g(n, h##1) g(n, h##2) g(n, h##3) g(n, h##4) g(n, h##5) g(n, h##6) g(n, h##7) \
  g(n, h##8) g(n, h##9) g(n, h##a) g(n, h##b) g(n, h##c) g(n, h##d) g(n, h##e) g(n, h##f)
#define LOSSKIT_256_(each, n) \
  LOSSKIT_16_(each, n, 0x0) LOSSKIT_16_(each, n, 0x1) LOSSKIT_16_(each, n, 0x2) LOSSKIT_16_(each, n, 0x3) \
  LOSSKIT_16_(each, n, 0x4) LOSSKIT_16_(each, n, 0x5) LOSSKIT_16_(each, n, 0x6) LOSSKIT_16_(each, n, 0x7) \
  LOSSKIT_16_(each, n, 0x8) LOSSKIT_16_(each, n, 0x9) LOSSKIT_16_(each, n, 0xa) LOSSKIT_16_(each, n, 0xb) \
  LOSSKIT_16_(each, n, 0xc) LOSSKIT_16_(each, n, 0xd) LOSSKIT_16_(each, n, 0xe) LOSSKIT_16_(each, n, 0xf)
#define LOSSKIT_OPTIONS_(n, dtype, scale, zero_point, widest) \
  n##bits = (dtype) == LOSSKIT_DTYPE_I16 ? 16 : (dtype) == LOSSKIT_DTYPE_I8 || (dtype) == LOSSKIT_DTYPE_U8 ? 8 : 24, \
  n##min = (dtype) == LOSSKIT_DTYPE_U8 ? 0 : -(1 << (n##bits - 1)), \
  n##zero = (zero_point), \
  n##fits = (int)(scale > 0 && scale < (n##bits == 8 ? 256.0f : 1.0f)), \
  n##dtype_is_supported = (int)sizeof(char[n##bits <= widest ? 1 : -1]), \
  n##scale_is_in_range = (int)sizeof(char[n##fits == 1 ? 1 : -1]), \
  n##zero_point_is_in_range = (int)sizeof(char[n##zero >= n##min && n##zero < n##min + (1 << n##bits) ? 1 : -1]), \
  n##high = (int)(scale * 1048576.0f), \
  n##low = (int)((scale * 1048576.0f - (float)(int)n##high) * 268435456.0f),
#define LOSSKIT_SCALED_(n, distance) ((((uint64_t)n##high << 28) + (uint64_t)n##low) * (uint64_t)(distance))
#define LOSSKIT_PRODUCT_(a, b) ((int)(((int64_t)(a) * (b) + 0x40000000) >> 31))
#define LOSSKIT_FACTOR_(a, quarters, factor) LOSSKIT_PRODUCT_(a, (quarters) ? (int64_t)factor : (int64_t)1 << 31)
#define LOSSKIT_EXP_(n, i, x) \
  n##q##i = (int)(((x) - 1) >> 25 & 127), \
  n##o##i = 0x10000000 - 16 * ((int)(((x) - 1) & 0x1ffffff) + 1), \
  n##s##i = LOSSKIT_PRODUCT_(n##o##i, n##o##i), \
  n##c##i = ((LOSSKIT_PRODUCT_(n##s##i, n##s##i) + 2) >> 2) + LOSSKIT_PRODUCT_(n##s##i, n##o##i), \
  n##t##i = n##o##i + ((LOSSKIT_PRODUCT_(715827883, n##c##i) + n##s##i + 1) >> 1), \
  n##u##i = LOSSKIT_FACTOR_(1895147668 + LOSSKIT_PRODUCT_(1895147668, n##t##i), n##q##i & 1, 1672461947), \
  n##v##i = LOSSKIT_FACTOR_(LOSSKIT_FACTOR_(n##u##i, n##q##i & 2, 1302514674), n##q##i & 4, 790015084), \
  n##w##i = LOSSKIT_FACTOR_(LOSSKIT_FACTOR_(n##v##i, n##q##i & 8, 290630308), n##q##i & 16, 39332535), \
  n##e##i = (x) == 0 ? 0x7fffffff : (x) > 0xffffffffu ? 0 : \
            LOSSKIT_FACTOR_(LOSSKIT_FACTOR_(n##w##i, n##q##i & 32, 720401), n##q##i & 64, 242),
#define LOSSKIT_EXP_STEPS_(n, i) \
  n##d##i = n##bits == 8 || i < 64 ? i : i < 96 ? (i & 31) << 6 : i < 128 ? (i & 31) << 11 : 0, \
  LOSSKIT_EXP_(n, i, (LOSSKIT_SCALED_(n, n##d##i) + 0x1fffff) >> 22 << 1)
#define LOSSKIT_EXP_ENTRY_(n, i) (uint32_t)n##e##i,
#define LOSSKIT_REFINE_(half, x) x + 4 * LOSSKIT_PRODUCT_(x, 0x20000000 - LOSSKIT_PRODUCT_(half, x))
#define LOSSKIT_SIGMOID_STEPS_(n, i) \
  n##a##i = (n##min < 0 && i > 127 ? i - 256 : i) - n##zero, \
  n##d##i = n##a##i < 0 ? -n##a##i : (int)n##a##i, \
  LOSSKIT_EXP_(n, i, (LOSSKIT_SCALED_(n, n##d##i) + (n##a##i < 0 ? 0xfffffu : 0x100000u)) >> 21) \
  n##h##i = 0x40000000 + n##e##i / 2, \
  n##j##i = 1515870810 + LOSSKIT_PRODUCT_(n##h##i, -1010580540), \
  n##k##i = LOSSKIT_REFINE_(n##h##i, n##j##i), \
  n##l##i = LOSSKIT_REFINE_(n##h##i, n##k##i), \
  n##m##i = LOSSKIT_REFINE_(n##h##i, n##l##i), \
  n##p##i = n##m##i >= 0x40000000 ? 0x7fffffff : 2 * n##m##i, \
  n##r##i = (int)(((n##a##i < 0 ? 0x7fffffff - (int64_t)n##p##i : (int64_t)n##p##i) + 0x400000) >> 23), \
  n##z##i = (int)(n##high >= 2 << 20 && n##d##i >= (n##high < 4 << 20 ? 3 : 1)),
#define LOSSKIT_SIGMOID_ENTRY_(n, i) \
  (uint8_t)((n##min + (n##r##i >= 255 - n##z##i ? 255 : n##r##i <= n##z##i ? 0 : (int)n##r##i)) & 255),
#endif
