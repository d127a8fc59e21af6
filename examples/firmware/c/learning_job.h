/* The job whose flash, RAM and instructions docs/costs.md states. */
#include "learner_kind.h"

enum { FEATURES = 64, CLASSES = 12 };

struct int8_layer {
  int8_t weights[CLASSES * FEATURES];
  float scales[CLASSES];
  int32_t bias[CLASSES];
};

extern int8_t job_features[FEATURES];
extern number job_logits[CLASSES];

losskit_status job_import(const struct int8_layer* layer);
losskit_status job_step(int32_t label);
losskit_status job_forward(void);
losskit_status job_export(struct int8_layer* layer);
losskit_status job_save(const losskit_storage* storage);
losskit_status job_load(const losskit_storage* storage);
