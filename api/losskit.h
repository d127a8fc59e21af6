#ifndef LOSSKIT_H
#define LOSSKIT_H
#include <stddef.h>
#include <stdint.h>
#define LOSSKIT_VERSION_NUMBER 100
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
#define LOSSKIT_METHOD_SGD 0
#define LOSSKIT_METHOD_MOMENTUM 1
#define LOSSKIT_METHOD_NESTEROV 2
#define LOSSKIT_METHOD_ADAGRAD 3
#define LOSSKIT_METHOD_ADAM 4
typedef int32_t losskit_status;
typedef struct losskit_error {
  uint64_t opaque[20];
} losskit_error;
typedef struct losskit_tensor {
  const void *data;
  uint32_t dtype;
  uint32_t rank;
  size_t shape[6];
  float scale;
  int32_t zero_point;
} losskit_tensor;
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
typedef struct losskit_batch {
  size_t size;
  struct losskit_tensor logits;
  struct losskit_tensor labels;
  struct losskit_tensor weights;
  struct losskit_tensor example_weights;
} losskit_batch;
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
typedef struct losskit_tally {
  uint32_t opaque[3];
} losskit_tally;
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
} losskit_optimizer;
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
#ifdef __cplusplus
extern "C" {
#endif
const char *losskit_version(void);
const char *losskit_status_message(losskit_status status);
losskit_status losskit_error_message(const struct losskit_error *detail, char *text, size_t len);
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
losskit_status losskit_optimizer_update(const struct losskit_optimizer *optimizer,
                                        float *parameters,
                                        const float *grad,
                                        size_t len,
                                        float *state,
                                        size_t state_len,
                                        struct losskit_error *error);
#ifdef __cplusplus
}
#endif
#endif
