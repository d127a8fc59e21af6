/* The C library's math functions set errno, and Rust's copies of them do not. */
#include <errno.h>
#include <losskit.h>
#include <math.h>

int main(void) {
  volatile float zero = 0;
  float out;
  if (losskit_exp(&(float){0}, 1, &out, NULL) != LOSSKIT_OK) return 2;
  errno = 0;
  if (!isnan(sqrtf(zero - 1)) || errno != EDOM) return 1;
  errno = 0;
  return !isnan(fmodf(1, zero)) || errno != EDOM;
}
