/* Names one of the two learners, whose calls differ only in the type of their numbers. Define
   IN_INTEGERS for the one that needs no FPU. */
#include <losskit.h>

#ifdef IN_INTEGERS
typedef int32_t number;
#define NUMBER_DTYPE LOSSKIT_DTYPE_I32
#define LEARNER(suffix) losskit_integer_learner##suffix
#else
typedef float number;
#define NUMBER_DTYPE LOSSKIT_DTYPE_F32
#define LEARNER(suffix) losskit_learner##suffix
#endif
