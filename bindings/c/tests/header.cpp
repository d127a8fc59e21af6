// C++ finds the library's symbols through the header, which it may include twice.
#include <losskit.h>
#include <losskit.h>

int main() {
  const float logits[] = {2, 2};
  const losskit_tensor tensor = {logits, LOSSKIT_DTYPE_F32, 1, {2}, 0, 0};
  float out[2];
  return losskit_softmax(&tensor, out, 2, nullptr) != LOSSKIT_OK || out[0] != 0.5f;
}
