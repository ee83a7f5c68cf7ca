/* call_cost_c MODEL RUNS TEXT...: prints the seconds of each run that embeds the texts from C. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <ingot/c_api.h>

static void check(ingot_status status) {
  if (status == INGOT_OK) return;
  fprintf(stderr, "%s\n", ingot_last_error());
  exit(EXIT_FAILURE);
}

static double seconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + 1e-9 * now.tv_nsec;
}

int main(int count, char** words) {
  if (count < 4) return EXIT_FAILURE;
  const size_t text_count = count - 3;
  const ingot_embed_options options = {.pooling = INGOT_POOLING_MEAN};
  ingot_model* model = NULL;
  ingot_embedder* embedder = NULL;
  check(ingot_model_load(words[1], NULL, &model));
  check(ingot_embedder_create(model, &options, &embedder));
  ingot_text* texts = calloc(text_count, sizeof *texts);
  float* vectors = calloc(text_count * ingot_embedder_dimensions(embedder), sizeof *vectors);
  for (long runs = strtol(words[2], NULL, 10); texts && vectors && runs > 0; --runs) {
    const double start = seconds_now();
    for (size_t i = 0; i < text_count; ++i) {
      texts[i] = (ingot_text){words[3 + i], strlen(words[3 + i])};
    }
    check(ingot_embedder_encode(embedder, texts, text_count, vectors, NULL));
    printf("%.9f\n", seconds_now() - start);
  }
  free(vectors);
  free(texts);
  ingot_embedder_free(embedder);
  ingot_model_free(model);
  return EXIT_SUCCESS;
}
