/* All that a device keeps and calls to learn a layer of 64 features and 12 classes. The int8 layer
   belongs to the inference engine, and the storage to the flash driver. */
#include "learning_job.h"

static number weights[CLASSES * FEATURES], bias[CLASSES];
int8_t job_features[FEATURES];
number job_logits[CLASSES];

static const LEARNER() learner = {sizeof learner, FEATURES, CLASSES, weights, bias, 0.03f, -128};
static const losskit_part parts[] = {{weights, CLASSES* FEATURES, NUMBER_DTYPE}, {bias, CLASSES, NUMBER_DTYPE}};

losskit_status job_import(const struct int8_layer* layer) {
  return LEARNER(_import_int8)(&learner, layer->weights, layer->scales, CLASSES, layer->bias, NULL);
}

losskit_status job_step(int32_t label) {
  return LEARNER(_step_int8)(&learner, job_features, label, 0.01f, job_logits, NULL, NULL);
}

losskit_status job_forward(void) { return LEARNER(_forward_int8)(&learner, job_features, job_logits, NULL); }

losskit_status job_export(struct int8_layer* layer) {
  return LEARNER(_export_int8)(&learner, layer->weights, layer->scales, CLASSES, layer->bias, NULL);
}

losskit_status job_save(const losskit_storage* storage) { return losskit_save(storage, 1, parts, 2, NULL); }

losskit_status job_load(const losskit_storage* storage) { return losskit_load(storage, 1, parts, 2, NULL); }
