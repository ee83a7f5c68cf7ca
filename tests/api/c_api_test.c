/* The C interface, from C: each job, the statuses, and the rules of ownership. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <ingot/c_api.h>

#define TINY INGOT_SOURCE_DIR "/models/tiny/"
#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define OK(call) EXPECT((call) == INGOT_OK)
#define REFUSED(call, cause) EXPECT((call) == INGOT_BAD_INPUT && strstr(ingot_last_error(), cause))

static void expect(bool holds, const char* condition, int line) {
  if (holds) return;
  fprintf(stderr, "line %d: %s\nlast error: %s\n", line, condition, ingot_last_error());
  exit(EXIT_FAILURE);
}

static ingot_text text_of(const char* text) { return (ingot_text){text, strlen(text)}; }

static ingot_model* load(const char* path) {
  const ingot_model_options options = {.precision = INGOT_PRECISION_EXACT};
  ingot_model* model = NULL;
  OK(ingot_model_load(path, &options, &model));
  return model;
}

static void a_session_outlives_its_model_and_gives_the_recorded_output(void) {
  ingot_model* model = load(TINY "vit");
  size_t count = 0;
  const ingot_port* port = ingot_model_inputs(model, &count);
  EXPECT(count == 1 && strcmp(port->name, "pixel_values") == 0 && port->rank == 4);
  EXPECT(port->type == INGOT_FLOAT32 && port->shape[0] == -1 && !ingot_model_takes_tokens(model));
  ingot_session* session = NULL;
  OK(ingot_session_create(model, &session));
  ingot_model_free(model);

  ingot_tensor *input = NULL, *expected = NULL, *kept = NULL;
  OK(ingot_tensor_load_proto(TINY "vit/test_data_set_0/input_0.pb", &input, NULL));
  OK(ingot_tensor_load_proto(TINY "vit/test_data_set_0/output_0.pb", &expected, NULL));
  const ingot_tensor *inputs[] = {input}, *missing[] = {NULL}, *output = NULL;
  REFUSED(ingot_session_run(session, inputs, 0, &output, 1), "1 inputs");
  REFUSED(ingot_session_run(session, missing, 1, &output, 1), "pixel_values");
  OK(ingot_session_run(session, inputs, 1, &output, 1));
  OK(ingot_tensor_share(output, &kept));
  ingot_session_free(session);

  EXPECT(ingot_tensor_count(kept) == ingot_tensor_count(expected));
  const float *ours = ingot_tensor_data(kept), *theirs = ingot_tensor_data(expected);
  for (size_t i = 0; i < ingot_tensor_count(kept); ++i) EXPECT(fabsf(ours[i] - theirs[i]) < 1e-4F);
  ingot_tensor_free(input);
  ingot_tensor_free(expected);
  ingot_tensor_free(kept);
}

static void bad_arguments_give_a_status_and_no_result(void) {
  ingot_model* model = NULL;
  const ingot_model_options negative = {.threads = -1}, unknown = {.precision = 3};
  REFUSED(ingot_model_load(NULL, NULL, &model), "path");
  REFUSED(ingot_model_load(TINY "vit", NULL, NULL), "model");
  REFUSED(ingot_model_load(TINY "absent", NULL, &model), "absent");
  REFUSED(ingot_model_load(TINY "vit", &negative, &model), "threads");
  REFUSED(ingot_model_load(TINY "vit", &unknown, &model), "precision");
  EXPECT(model == NULL);
  ingot_model_free(NULL);

  ingot_tensor* tensor = NULL;
  const int64_t values[] = {1, -1};
  REFUSED(ingot_tensor_zeros(INGOT_FLOAT32, values, 2, &tensor), "negative");
  REFUSED(ingot_tensor_zeros((ingot_type)8, values, 1, &tensor), "type");
  REFUSED(ingot_tensor_borrow(INGOT_INT64, values, 1, NULL, &tensor), "data");
  REFUSED(ingot_tensor_borrow(INGOT_INT64, values, 1, (const char*)values + 1, &tensor), "aligned");
  EXPECT(tensor == NULL && ingot_type_name((ingot_type)8) == NULL);
}

static void tokens_decode_to_their_text(void) {
  ingot_tokenizer* tokenizer = NULL;
  OK(ingot_tokenizer_load(TINY "gpt2", &tokenizer));
  const ingot_text text = {"the\0mill", 8};
  const ingot_encoding* encoding = NULL;
  REFUSED(ingot_tokenizer_encode(tokenizer, text_of("\xFF"), NULL, NULL, &encoding), "UTF-8");
  OK(ingot_tokenizer_encode(tokenizer, text, NULL, NULL, &encoding));
  ingot_text decoded;
  const ingot_token_ids ids = {encoding->ids, encoding->size};
  OK(ingot_tokenizer_decode(tokenizer, ids, true, &decoded));
  EXPECT(decoded.size == text.size && memcmp(decoded.data, text.data, text.size + 1) == 0);
  ingot_text_free(decoded);
  ingot_encoding_free(encoding);
  ingot_tokenizer_free(tokenizer);
}

static void an_embedder_gives_a_unit_vector(void) {
  ingot_model* model = load(TINY "bert-opset11");
  ingot_embedder* embedder = NULL;
  const ingot_embed_options options = {.dimensions = 2, .max_length = 3};
  OK(ingot_embedder_create(model, &options, &embedder));
  const ingot_text text = text_of("the river runs past the mill");
  float vector[2];
  size_t truncated = 0;
  OK(ingot_embedder_encode(embedder, NULL, 0, NULL, NULL));
  OK(ingot_embedder_encode(embedder, &text, 1, vector, &truncated));
  EXPECT(truncated == 1 && fabsf(hypotf(vector[0], vector[1]) - 1) < 1e-6F);
  ingot_model_free(model);
  ingot_embedder_free(embedder);
}

static void a_reranker_scores_each_pair(void) {
  ingot_model* model = load(TINY "bert-reranker");
  ingot_reranker* reranker = NULL;
  const ingot_rerank_options options = {.max_length = 8};
  OK(ingot_reranker_create(model, &options, &reranker));
  ingot_model_free(model);
  const ingot_text texts[] = {text_of("a"), text_of("the river runs past the mill"), text_of("a")};
  float scores[3];
  size_t truncated = 0;
  OK(ingot_reranker_score(reranker, text_of(""), NULL, 0, NULL, NULL));
  REFUSED(ingot_reranker_score(reranker, text_of("\xFF"), texts, 3, scores, NULL), "query");
  OK(ingot_reranker_score(reranker, text_of("the"), texts, 3, scores, &truncated));
  EXPECT(truncated == 1 && scores[0] == scores[2] && scores[0] != scores[1]);
  ingot_reranker_free(reranker);
}

static void an_entity_is_placed_in_characters_and_in_bytes(void) {
  ingot_model* model = load(TINY "bert-entities");
  ingot_classifier* classifier = NULL;
  OK(ingot_classifier_create(model, NULL, &classifier));
  ingot_model_free(model);
  EXPECT(ingot_classifier_get_type(classifier) == INGOT_CLASSIFIER_TOKENS);
  const ingot_text texts[] = {text_of("\xC2\xA0the river runs past the mill"), text_of("\xFF")};
  const ingot_classification* results = NULL;
  REFUSED(ingot_classifier_classify(classifier, texts, 2, &results), "text 2");
  OK(ingot_classifier_classify(classifier, texts, 1, &results));
  EXPECT(results[0].scores == NULL && results[0].entity_count > 0);
  const ingot_entity entity = results[0].entities[0];
  EXPECT(entity.bytes.begin == entity.start + 1 && entity.bytes.end == entity.end + 1);
  ingot_classifier_free(classifier);
}

static bool count_down(void* context, const ingot_generation_event* event) {
  EXPECT(event->prompt == 0 && event->token >= 0);
  return --*(int*)context > 0;
}

static void a_callback_cancels_and_the_generator_goes_on(void) {
  ingot_model* model = load(TINY "gpt2");
  ingot_generator* generator = NULL;
  OK(ingot_generator_create(model, &generator));
  ingot_generate_options options = ingot_generator_defaults(generator);
  options.max_tokens = 8;
  options.ignore_eos = true;
  const ingot_text prompt = text_of("the mill");
  int left = 3;
  EXPECT(ingot_generator_generate(generator, &prompt, 1, &options, count_down, &left) ==
         INGOT_CANCELLED);
  EXPECT(left == 0);
  left = 10;
  OK(ingot_generator_generate(generator, &prompt, 1, &options, count_down, &left));
  EXPECT(left == 2);
  ingot_generator_free(generator);
  ingot_model_free(model);
}

static void count_message(void* context, ingot_log_level level, ingot_text message) {
  *(int*)context += level == INGOT_LOG_INFO && message.size > 0;
}

static void messages_go_to_the_callback_while_it_is_set(void) {
  int count = 0;
  ingot_set_log_callback(count_message, &count);
  ingot_model_free(load(TINY "vit"));
  ingot_set_log_callback(NULL, NULL);
  ingot_model_free(load(TINY "vit"));
  EXPECT(count == 1);
}

static ingot_text contents_of(const char* path) {
  enum { kRoom = 1 << 20 };
  FILE* file = fopen(path, "rb");
  char* data = malloc(kRoom);
  EXPECT(file != NULL && data != NULL);
  const size_t size = fread(data, 1, kRoom, file);
  EXPECT(feof(file) && fclose(file) == 0);
  return (ingot_text){data, size};
}

static void count_release(void* context) { ++*(int*)context; }

static void borrowed_memory_is_released_once_by_the_last_handle_or_a_failure(void) {
  const ingot_text file = contents_of(TINY "bert-opset11/model.onnx");
  const ingot_text json = contents_of(TINY "bert-opset11/tokenizer.json");
  int releases = 0;
  ingot_model_memory memory = {file.data, file.size, count_release, &releases, NULL, json};
  ingot_model* model = NULL;
  ingot_embedder* embedder = NULL;
  OK(ingot_model_load_memory(&memory, NULL, &model));
  REFUSED(ingot_embedder_create(model, NULL, &embedder), "pool");
  const ingot_embed_options options = {.pooling = INGOT_POOLING_MEAN, .normalize = INGOT_YES};
  OK(ingot_embedder_create(model, &options, &embedder));
  ingot_model_free(model);
  const ingot_text text = text_of("the mill");
  float vector[32], squares = 0;
  OK(ingot_embedder_encode(embedder, &text, 1, vector, NULL));
  for (int i = 0; i < 32; ++i) squares += vector[i] * vector[i];
  EXPECT(fabsf(squares - 1) < 1e-5F && releases == 0);
  ingot_embedder_free(embedder);
  EXPECT(releases == 1);

  memory.size /= 2;
  REFUSED(ingot_model_load_memory(&memory, NULL, &model), "<memory>: truncated");
  REFUSED(ingot_model_load_memory(&memory, NULL, NULL), "model");
  EXPECT(releases == 3);

  ingot_tokenizer* tokenizer = NULL;
  OK(ingot_tokenizer_load_memory(json, &tokenizer));
  free((void*)file.data);
  free((void*)json.data);
  EXPECT(ingot_tokenizer_vocabulary_size(tokenizer) > 0);
  ingot_tokenizer_free(tokenizer);
}

static bool cancel_third_poll(void* context) { return ++*(int*)context == 3; }

static void a_watched_canceller_or_poll_ends_a_call(void) {
  ingot_model* model = load(TINY "bert-opset11");
  ingot_embedder* embedder = NULL;
  ingot_canceller* canceller = NULL;
  OK(ingot_embedder_create(model, NULL, &embedder));
  OK(ingot_canceller_create(&canceller));
  const ingot_text text = text_of("the mill");
  float vector[32];

  EXPECT(ingot_watch_canceller(canceller) == NULL);
  ingot_canceller_cancel(canceller);
  EXPECT(ingot_canceller_cancelled(canceller));
  EXPECT(ingot_embedder_encode(embedder, &text, 1, vector, NULL) == INGOT_CANCELLED);
  ingot_canceller_reset(canceller);
  OK(ingot_embedder_encode(embedder, &text, 1, vector, NULL));
  EXPECT(ingot_watch_canceller(NULL) == canceller);

  int polls = 0;
  const ingot_poll before = ingot_watch_poll((ingot_poll){cancel_third_poll, &polls, 3600});
  OK(ingot_embedder_encode(embedder, &text, 1, vector, NULL));
  EXPECT(polls == 0);
  ingot_watch_poll((ingot_poll){cancel_third_poll, &polls, 0});
  EXPECT(ingot_embedder_encode(embedder, &text, 1, vector, NULL) == INGOT_CANCELLED && polls == 3);
  EXPECT(ingot_watch_poll(before).context == &polls);
  ingot_canceller_free(canceller);
  ingot_embedder_free(embedder);
  ingot_model_free(model);
}

int main(void) {
  borrowed_memory_is_released_once_by_the_last_handle_or_a_failure();
  a_watched_canceller_or_poll_ends_a_call();
  a_session_outlives_its_model_and_gives_the_recorded_output();
  bad_arguments_give_a_status_and_no_result();
  tokens_decode_to_their_text();
  an_embedder_gives_a_unit_vector();
  a_reranker_scores_each_pair();
  an_entity_is_placed_in_characters_and_in_bytes();
  a_callback_cancels_and_the_generator_goes_on();
  messages_go_to_the_callback_while_it_is_set();
  return EXIT_SUCCESS;
}
