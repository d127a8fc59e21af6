/* Each rank evaluates a classifier's last layer on its own shard. MPI merges the loss, the gradient and the
 * metrics, and every rank compares them with those of the whole batch. */
#include <losskit.h>
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum { ROWS = 100, INPUTS = 5, CLASSES = 4, PARAMETERS = (INPUTS + 1) * CLASSES, CELLS = CLASSES * CLASSES };
enum { STATE_LEN = LOSSKIT_CLASSIFIER_STATE_LEN + CELLS };

static const losskit_head head = {
    .size = sizeof head, .kind = LOSSKIT_HEAD_MULTI_CLASS, .dimension = CLASSES, .confusion_matrix = 1};
static float parameters[PARAMETERS], x[ROWS * INPUTS], weights[ROWS];
static int32_t labels[ROWS];
static losskit_error error;

typedef struct {
  float loss, divisor, grad[PARAMETERS];
  losskit_tally state[STATE_LEN];
} results;

/* Stops all ranks, since the others would wait for this one for ever. */
static void check(losskit_status status) {
  char text[160];
  if (status == LOSSKIT_OK) return;
  losskit_error_message(&error, text, sizeof text);
  fprintf(stderr, "%s (%s)\n", losskit_status_message(status), text);
  MPI_Abort(MPI_COMM_WORLD, 1);
}

/* Every rank makes the same numbers. A real job would read only its shard. */
static void make_data(void) {
  for (int i = 0; i < PARAMETERS; i++) parameters[i] = sinf((float)(i * i));
  for (int i = 0; i < ROWS * INPUTS; i++) x[i] = 2 * cosf((float)(i * i));
  for (int row = 0; row < ROWS; row++) {
    labels[row] = row * 7 / 3 % CLASSES;
    weights[row] = row % 5 == 0 ? 0 : 0.25f * (float)(1 + row % 7);
  }
}

/* What one process does without MPI: the weighted mean loss of some rows, its gradient, and their metrics. */
static results evaluate(size_t first, size_t rows) {
  static float logits[ROWS * CLASSES], logits_grad[ROWS * CLASSES];
  const float *own_x = x + first * INPUTS;
  results own = {0};
  const losskit_batch batch = {
      .size = sizeof batch,
      .logits = {.data = logits, .dtype = LOSSKIT_DTYPE_F32, .rank = 2, .shape = {rows, CLASSES}},
      .labels = {.data = labels + first, .dtype = LOSSKIT_DTYPE_I32, .rank = 1, .shape = {rows}},
      .example_weights = {.data = weights + first, .dtype = LOSSKIT_DTYPE_F32, .rank = 1, .shape = {rows}},
  };
  const losskit_loss_options mean = {.size = sizeof mean, .reduction = LOSSKIT_REDUCTION_MEAN_BY_WEIGHT};
  const losskit_outputs outputs = {.size = sizeof outputs,
                                   .loss = &own.loss,
                                   .divisor = &own.divisor,
                                   .grad = logits_grad,
                                   .grad_len = rows * CLASSES};
  check(losskit_dense_forward(rows, INPUTS, CLASSES, parameters, own_x, logits, &error));
  check(losskit_loss_softmax_cross_entropy(&batch, &mean, &outputs, &error));
  check(losskit_dense_backward(rows, INPUTS, CLASSES, own_x, logits_grad, own.grad, 0, &error));
  check(losskit_head_evaluate(&head, &batch, own.state, STATE_LEN, NULL, &error));
  return own;
}

static void merge_states(void *others, void *states, int *count, MPI_Datatype *type) {
  (void)type;
  for (int i = 0; i < *count; i++) {
    const losskit_tally *other = (losskit_tally *)others + i * STATE_LEN;
    check(losskit_head_merge((losskit_tally *)states + i * STATE_LEN, other, STATE_LEN, &error));
  }
}

static void all_sum(float *values, int len) {
  MPI_Allreduce(MPI_IN_PLACE, values, len, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
}

/* Turns this rank's results into those of all shards. */
static results all_reduce(results own) {
  /* A rank's mean counts by its share of the divisor, not by one over the number of ranks. */
  const float own_divisor = own.divisor;
  all_sum(&own.divisor, 1);
  const float share = own.divisor == 0 ? 0 : own_divisor / own.divisor;
  own.loss *= share;
  for (int i = 0; i < PARAMETERS; i++) own.grad[i] *= share;
  all_sum(&own.loss, 1);
  all_sum(own.grad, PARAMETERS);

  /* A state is one element of a type of its own, so that MPI never hands over a part of it. */
  MPI_Datatype state;
  MPI_Op merge;
  MPI_Type_contiguous(sizeof own.state, MPI_BYTE, &state);
  MPI_Type_commit(&state);
  MPI_Op_create(merge_states, 1, &merge);
  MPI_Allreduce(MPI_IN_PLACE, own.state, 1, state, merge, MPI_COMM_WORLD);
  MPI_Op_free(&merge);
  MPI_Type_free(&state);
  return own;
}

static float metric(const results *of, uint32_t which) {
  float value = 0;
  check(losskit_head_metric(&head, of->state, STATE_LEN, which, 0, &value, &error));
  return value;
}

/* The sums are taken in another order, so the last bits may differ. */
static int is_close(float found, float expected) {
  return fabsf(found - expected) <= 1e-6f * (1 + fabsf(expected));
}

static int differs(const char *name, float found, float expected) {
  if (is_close(found, expected)) return 0;
  fprintf(stderr, "%s is %.9g, but %.9g in a single process\n", name, found, expected);
  return 1;
}

static int count_differences(const results *merged, const results *whole) {
  int count = differs("the loss", merged->loss, whole->loss);
  for (int i = 0; i < PARAMETERS; i++) count += differs("the gradient", merged->grad[i], whole->grad[i]);
  for (uint32_t which = LOSSKIT_METRIC_AVERAGE_LOSS; which <= LOSSKIT_METRIC_ACCURACY; which++) {
    count += differs("a metric", metric(merged, which), metric(whole, which));
  }
  float found[CELLS], expected[CELLS];
  check(losskit_head_confusion_matrix(&head, merged->state, STATE_LEN, found, CELLS, &error));
  check(losskit_head_confusion_matrix(&head, whole->state, STATE_LEN, expected, CELLS, &error));
  for (int i = 0; i < CELLS; i++) count += differs("the confusion matrix", found[i], expected[i]);
  return count;
}

/* The shards grow with the rank: two ranks get 25 and 75 rows. */
static size_t first_row(int rank, int ranks) { return (size_t)ROWS * rank * rank / ranks / ranks; }

int main(int argc, char **argv) {
  int rank, ranks;
  MPI_Init(&argc, &argv);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &ranks);
  make_data();

  const size_t first = first_row(rank, ranks);
  const results own = evaluate(first, first_row(rank + 1, ranks) - first);
  const results merged = all_reduce(own), whole = evaluate(0, ROWS);
  int faults = count_differences(&merged, &whole);

  /* If the usual mistake gave the right loss, as it does on one rank, the comparison would show nothing. */
  float mean_of_means = own.loss / (float)ranks;
  all_sum(&mean_of_means, 1);
  if (is_close(mean_of_means, whole.loss)) {
    fprintf(stderr, "the shards do not differ; start two ranks or more\n");
    faults++;
  }

  if (rank == 0) {
    printf("one process: loss %.5f, accuracy %.5f\n", whole.loss, metric(&whole, LOSSKIT_METRIC_ACCURACY));
    printf("%d ranks:     loss %.5f, accuracy %.5f\n", ranks, merged.loss,
           metric(&merged, LOSSKIT_METRIC_ACCURACY));
    printf("the mean of the ranks' means would be %.5f\n", mean_of_means);
  }
  MPI_Finalize();
  return faults != 0;
}
