/* Saving and loading, on a model of NOR flash. */
#include "expect.h"

enum { SLOT = 192, TAG = 7 };

typedef struct {
  uint8_t slots[2][SLOT];
  /* How many more bytes change before the power goes; negative for no cut. */
  int left;
} flash;

static int change(flash* chip, uint8_t* byte, uint8_t goal) {
  if (chip->left == 0) return 1;
  if (chip->left > 0) chip->left--;
  *byte = goal;
  return 0;
}

static int read_flash(void* context, size_t slot, size_t offset, uint8_t* bytes, size_t len) {
  memcpy(bytes, ((flash*)context)->slots[slot] + offset, len);
  return 0;
}

static int erase_flash(void* context, size_t slot) {
  flash* chip = context;
  for (size_t i = 0; i < SLOT; i++)
    if (change(chip, &chip->slots[slot][i], 0xff)) return 1;
  return 0;
}

static int write_flash(void* context, size_t slot, size_t offset, const uint8_t* bytes, size_t len) {
  flash* chip = context;
  uint8_t* stored = chip->slots[slot] + offset;
  for (size_t i = 0; i < len; i++)
    if (change(chip, &stored[i], stored[i] & bytes[i])) return -1;
  return 0;
}

static flash chip;
static const losskit_storage storage = {sizeof storage, SLOT, &chip, read_flash, erase_flash, write_flash};

static void erase_chip(void) {
  memset(chip.slots, 0xff, sizeof chip.slots);
  chip.left = -1;
}

static void test_a_head_and_its_weights(void) {
  const losskit_head head = {.size = sizeof head, .kind = LOSSKIT_HEAD_MULTI_CLASS, .dimension = 2};
  /* Each loss is exactly 0 or 200 on any CPU, so the bytes of the copy are known. */
  const losskit_batch batch = {.size = sizeof batch,
                               .logits = MATRIX(LOSSKIT_DTYPE_F32, FLOATS(200, 0, 200, 0), 2, 2),
                               .labels = VECTOR(LOSSKIT_DTYPE_I32, ((int32_t[]){0, 1}), 2)};
  losskit_tally state[8] = {{{0}}};
  float weights[2] = {1.5f, -2}, accuracy = 0;
  double scale = 0.1;
  int16_t counts[3] = {-1, 2, 3};
  losskit_part parts[] = {{weights, 2, LOSSKIT_DTYPE_F32},
                          {&scale, 1, LOSSKIT_DTYPE_F64},
                          {counts, 3, LOSSKIT_DTYPE_I16},
                          {state, 8, LOSSKIT_DTYPE_TALLY}};
  size_t len = 0;
  erase_chip();
  REFUSED(NOT_SAVED, "storage: holds no intact copy", losskit_load(&storage, TAG, parts, 4, &error));
  OK(losskit_head_evaluate(&head, &batch, state, 8, NULL, &error));
  OK(losskit_saved_len(parts, 4, &len, &error));
  OK(losskit_save(&storage, TAG, parts, 4, &error));
  EXPECT(len == SLOT && !memcmp(chip.slots[0] + SLOT - 8, "\xbe\x1e\x6d\xac", 4));

  memset(state, 0, sizeof state);
  scale = weights[1] = counts[0] = 0;
  REFUSED(MISMATCH, "saved tag: is 7", losskit_load(&storage, TAG + 1, parts, 4, &error));
  parts[2].dtype = LOSSKIT_DTYPE_U16;
  REFUSED(MISMATCH, "parts: \"type\" at index 2", losskit_load(&storage, TAG, parts, 4, &error));
  EXPECT(weights[1] == 0 && scale == 0 && !memcmp(state, (losskit_tally[8]){{{0}}}, sizeof state));
  parts[2].dtype = LOSSKIT_DTYPE_I16;
  OK(losskit_load(&storage, TAG, parts, 4, &error));
  OK(losskit_head_metric(&head, state, 8, LOSSKIT_METRIC_ACCURACY, 0, &accuracy, &error));
  EXPECT(weights[1] == -2 && scale == 0.1 && counts[0] == -1 && accuracy == 0.5f);

  memset(state, 0xff, sizeof state);
  REFUSED(STATE, "parts.data", losskit_save(&storage, TAG, parts, 4, &error));
  REFUSED(STATE, "parts.data", losskit_load(&storage, TAG, parts, 4, &error));
}

static void test_power_cuts(void) {
  int32_t value;
  const losskit_part part = {&value, 1, LOSSKIT_DTYPE_I32};
  int wrong = 0;
  /* A save erases a slot, and writes 64 bytes. */
  for (int cut = 0; cut <= SLOT + 64; cut++) {
    const int is_whole = cut == SLOT + 64;
    erase_chip();
    for (value = 1; value < 3; value++) wrong += losskit_save(&storage, TAG, &part, 1, NULL) != LOSSKIT_OK;
    chip.left = cut;
    wrong += losskit_save(&storage, TAG, &part, 1, NULL) != (is_whole ? LOSSKIT_OK : LOSSKIT_ERROR_STORAGE);
    value = 0;
    wrong += losskit_load(&storage, TAG, &part, 1, NULL) != LOSSKIT_OK || value != 2 + is_whole;
  }
  EXPECT(wrong == 0);
}

static void test_bad_arguments(void) {
  static const int8_t constant[SLOT] = {5};
  int8_t bytes[2] = {0};
  losskit_part parts[17] = {{(void*)constant, 2, LOSSKIT_DTYPE_I8},
                                               {bytes, 2, LOSSKIT_DTYPE_I8}};
  losskit_storage read_only = storage;
  read_only.write = NULL;
  erase_chip();
  OK(losskit_save(&storage, TAG, parts, 1, &error));
  OK(losskit_load(&read_only, TAG, parts + 1, 1, &error));
  EXPECT(bytes[0] == 5);
  REFUSED(NULL, "storage: lacks a function", losskit_save(&read_only, TAG, parts, 1, &error));
  REFUSED(NULL, "storage: is NULL", losskit_save(NULL, TAG, parts, 1, &error));
  REFUSED(OPTION, "parts.dtype: is 0", losskit_save(&storage, TAG, parts, 3, &error));
  REFUSED(OPTION, "parts_len: is 17", losskit_save(&storage, TAG, parts, COUNT(parts), &error));
  parts[0].len = SLOT;
  REFUSED(LENGTH, "saved length: is 256", losskit_save(&storage, TAG, parts, 1, &error));
  parts[0] = parts[1];
  REFUSED(OVERLAP, "parts.data: overlaps", losskit_load(&storage, TAG, parts, 2, &error));
  uint32_t words[2] = {0};
  parts[0] = (losskit_part){words, SIZE_MAX / 2, LOSSKIT_DTYPE_I32};
  REFUSED(OVERFLOW, "parts.data", losskit_save(&storage, TAG, parts, 1, &error));
  const losskit_part misaligned = {(char*)words + 2, 1, LOSSKIT_DTYPE_F32};
  REFUSED(MISALIGNED, "parts.data", losskit_save(&storage, TAG, &misaligned, 1, &error));
  REFUSED(MISALIGNED, "parts.data", losskit_load(&storage, TAG, &misaligned, 1, &error));
}

void test_saved(void) {
  EXPECT(sizeof(losskit_part) == 3 * sizeof(size_t));
  EXPECT(offsetof(losskit_storage, write) == 5 * sizeof(size_t));
  test_a_head_and_its_weights();
  test_power_cuts();
  test_bad_arguments();
}
