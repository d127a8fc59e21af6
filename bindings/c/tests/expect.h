/* Assertions that carry on after a failure, and shorthand for arguments. */
#ifndef EXPECT_H
#define EXPECT_H

#include <losskit.h>
#include <math.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define FLOATS(...) ((float[]){__VA_ARGS__})
#define VECTOR(type, values, n)                                \
  {                                                            \
    .data = (values), .dtype = (type), .rank = 1, .shape = {n} \
  }
#define MATRIX(type, values, m, n)                                \
  {                                                               \
    .data = (values), .dtype = (type), .rank = 2, .shape = {m, n} \
  }

#define EXPECT(condition) expect(__FILE__, __LINE__, (condition), #condition)
#define NEAR(found, expected) expect_near(__FILE__, __LINE__, (found), (expected))
/* These two want `&error` as the call's last argument. */
#define OK(call) expect_status(__FILE__, __LINE__, (call), LOSSKIT_OK, NULL)
#define REFUSED(status, text, call) expect_status(__FILE__, __LINE__, (call), LOSSKIT_ERROR_##status, text)

extern losskit_error error;

void expect(const char* file, int line, int holds, const char* condition);
void expect_near(const char* file, int line, double found, double expected);
/* Unless `text` is NULL, the message must begin with it. */
void expect_status(const char* file, int line, losskit_status found, losskit_status expected,
                   const char* text);

void test_kernels(void);
void test_integer(void);
void test_losses(void);
void test_model(void);
void test_learner(void);
void test_heads(void);
void test_layouts(void);
void test_refusals(void);
void test_saved(void);
void test_flat(void);
void test_torch_losses(void);
void test_quality(void);

static inline double softplus(double x) { return log1p(exp(x)); }
static inline double sigmoid(double x) { return 1 / (1 + exp(-x)); }
static inline double log_sum_exp(const float* x, size_t n) {
  double sum = 0;
  for (size_t i = 0; i < n; i++) sum += exp(x[i]);
  return log(sum);
}

#endif
