/* Ingot's C interface, which is all that libingot exports.
 *
 * Errors.    A function that can fail returns a status, and writes its results only on INGOT_OK.
 *            No exception leaves the library, and every handle stays usable after a failure.
 * Ownership. What a function gives through a pointer to a handle is the caller's, to pass to the
 *            matching `_free`, which accepts NULL. Handles may be freed in any order. A pointer
 *            that a function returns is borrowed from the handle that it was given. Arguments are
 *            read only during the call, but for a borrowed tensor's or model's memory, and what a
 *            thread watches to be cancelled.
 * Threads.   Models, tokenizers, encodings and tensors' handles never change, so threads may share
 *            them, and cancellers too. One thread at a time uses any other handle, such as a
 * session or an embedder. It need not be the thread that made it. Text       is UTF-8. Options may
 * be NULL, for the defaults.
 */
#ifndef INGOT_C_API_H
#define INGOT_C_API_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define INGOT_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/* Errors and messages */

typedef enum ingot_status {
  INGOT_OK = 0,
  INGOT_BAD_INPUT = 1,
  INGOT_OUT_OF_MEMORY = 2,
  INGOT_CANCELLED = 3,
  INGOT_INTERNAL_ERROR = 4
} ingot_status;

INGOT_API const char* ingot_version(void);
/* The message of this thread's latest failure. It is valid until the next one. */
INGOT_API const char* ingot_last_error(void);

/* `data` need not end in NUL, and may hold it. */
typedef struct ingot_text {
  const char* data;
  size_t size;
} ingot_text;
/* For a text that a function gave through an `ingot_text*`. Those do end in NUL. */
INGOT_API void ingot_text_free(ingot_text text);

typedef enum ingot_log_level { INGOT_LOG_DEBUG, INGOT_LOG_INFO, INGOT_LOG_WARNING } ingot_log_level;
/* Runs on any thread, one call at a time. It must not call the library. */
typedef void ingot_log_callback(void* context, ingot_log_level level, ingot_text message);
/* For the whole process. With NULL, as at the start, messages are dropped. */
INGOT_API void ingot_set_log_callback(ingot_log_callback* callback, void* context);

/* Cancelling
 *
 * A thread may watch a canceller and a poll. Every call that it then makes looks at both as it
 * plans, packs weights and computes, and ends with INGOT_CANCELLED when either says so. Its handles
 * work afterwards. On the CPU it looks between tiles of an operator, on a GPU between passes. */

/* A flag, which any number of threads may watch. */
typedef struct ingot_canceller ingot_canceller;

INGOT_API ingot_status ingot_canceller_create(ingot_canceller** canceller);
/* No thread may be watching it. */
INGOT_API void ingot_canceller_free(ingot_canceller* canceller);

/* Any thread may call these, and so may a signal handler. It stays cancelled until it is reset. */
INGOT_API void ingot_canceller_cancel(ingot_canceller* canceller);
INGOT_API void ingot_canceller_reset(ingot_canceller* canceller);
INGOT_API bool ingot_canceller_cancelled(const ingot_canceller* canceller);

/* Runs on the watching thread, in the middle of its call, and returns true to cancel that. It must
 * not use the call's model, nor any handle made from that model. */
typedef bool ingot_poll_callback(void* context);

typedef struct ingot_poll {
  ingot_poll_callback* callback;
  void* context;
  double interval_seconds; /* the least time before the first poll, and between two */
} ingot_poll;

/* These set what this thread watches, and return what it watched before. NULL is none. */
INGOT_API const ingot_canceller* ingot_watch_canceller(const ingot_canceller* canceller);
INGOT_API ingot_poll ingot_watch_poll(ingot_poll poll);

/* Tensors: dense, row-major, in host memory */

/* The numbers are ONNX's. */
typedef enum ingot_type {
  INGOT_FLOAT32 = 1,
  INGOT_UINT8 = 2,
  INGOT_INT8 = 3,
  INGOT_UINT16 = 4,
  INGOT_INT16 = 5,
  INGOT_INT32 = 6,
  INGOT_INT64 = 7,
  INGOT_BOOL = 9,
  INGOT_FLOAT16 = 10,
  INGOT_FLOAT64 = 11,
  INGOT_UINT32 = 12,
  INGOT_UINT64 = 13,
  INGOT_BFLOAT16 = 16
} ingot_type;

/* These give NULL and 0 for an unknown type. Names are NumPy's. */
INGOT_API const char* ingot_type_name(ingot_type type);
INGOT_API size_t ingot_type_size(ingot_type type);

typedef struct ingot_tensor ingot_tensor;

INGOT_API ingot_status ingot_tensor_zeros(ingot_type type, const int64_t* shape, size_t rank,
                                          ingot_tensor** tensor);
/* Uses the caller's memory, which must be aligned to the type's size and outlive the tensor.
 * The library does not write to it. */
INGOT_API ingot_status ingot_tensor_borrow(ingot_type type, const int64_t* shape, size_t rank,
                                           const void* data, ingot_tensor** tensor);
/* Another handle to the same elements, which keeps them alive. */
INGOT_API ingot_status ingot_tensor_share(const ingot_tensor* source, ingot_tensor** tensor);
/* A copy with each element converted. */
INGOT_API ingot_status ingot_tensor_convert(const ingot_tensor* source, ingot_type type,
                                            ingot_tensor** tensor);
/* Reads a serialised TensorProto, as in ONNX's test data. `name` may be NULL. */
INGOT_API ingot_status ingot_tensor_load_proto(const char* path, ingot_tensor** tensor,
                                               ingot_text* name);
INGOT_API void ingot_tensor_free(ingot_tensor* tensor);

INGOT_API ingot_type ingot_tensor_type(const ingot_tensor* tensor);
INGOT_API size_t ingot_tensor_rank(const ingot_tensor* tensor);
INGOT_API const int64_t* ingot_tensor_shape(const ingot_tensor* tensor);
INGOT_API size_t ingot_tensor_count(const ingot_tensor* tensor);
INGOT_API void* ingot_tensor_data(const ingot_tensor* tensor);

/* Models */

typedef enum ingot_precision {
  INGOT_PRECISION_HIGH = 0,
  INGOT_PRECISION_EXACT = 1,
  INGOT_PRECISION_FAST = 2
} ingot_precision;

typedef enum ingot_device { INGOT_DEVICE_CPU = 0, INGOT_DEVICE_CUDA = 1 } ingot_device;

/* Reports that `done` of the `total` bytes of a file have been downloaded. It runs on the loading
 * thread, at least once a second, and never for a file that is cached. False cancels the load. */
typedef bool ingot_download_callback(void* context, const char* file, uint64_t done,
                                     uint64_t total);

/* Zeros are the defaults. */
typedef struct ingot_model_options {
  ingot_precision precision;
  ingot_device device;
  int threads; /* 0: as many as this process may use */
  bool no_fusion;
  const char* file; /* which .onnx file of a folder */
  /* For a Hugging Face name: */
  const char* revision; /* a branch, tag or commit; NULL is "main" */
  bool offline;         /* use only the cache */
  ingot_download_callback* progress;
  void* progress_context;
} ingot_model_options;

/* An input or an output, as the file declares it. */
typedef struct ingot_port {
  const char* name;
  ingot_type type;
  int rank;                      /* -1 if not declared */
  const int64_t* shape;          /* -1 for a free size */
  const char* const* size_names; /* "" where there is none */
  bool has_default;
} ingot_port;

/* The bytes of an .onnx file. All but `data` and `size` may be zeros. */
typedef struct ingot_model_memory {
  const void* data;
  size_t size;
  /* With NULL the bytes are copied. Otherwise they are borrowed, and must not change until this is
   * called: once, when the load fails or the last handle that uses the model is freed. */
  void (*release)(void* context);
  void* context;
  /* Where external data, tokenizer.json, config.json and the like lie. With NULL no file is read:
   * external data is refused, and text jobs have only their options and `tokenizer_json`. */
  const char* folder;
  ingot_text tokenizer_json; /* takes the place of that file; it is copied */
} ingot_model_memory;

typedef struct ingot_model ingot_model;

/* `path` is an .onnx file, its folder or, if nothing is there, a Hugging Face name such as
 * "owner/model". The file is mapped, and must not change while in use. */
INGOT_API ingot_status ingot_model_load(const char* path, const ingot_model_options* options,
                                        ingot_model** model);
INGOT_API ingot_status ingot_model_load_memory(const ingot_model_memory* memory,
                                               const ingot_model_options* options,
                                               ingot_model** model);
INGOT_API void ingot_model_free(ingot_model* model);

INGOT_API const char* ingot_model_file(const ingot_model* model);
/* A hash, in hexadecimal, of the contents of all the files that decide the model's results. It is
 * the same wherever they lie, and in later releases. It guards against accidents, not forgery. */
INGOT_API ingot_status ingot_model_digest(const ingot_model* model, ingot_text* digest);
INGOT_API const ingot_port* ingot_model_inputs(const ingot_model* model, size_t* count);
INGOT_API const ingot_port* ingot_model_outputs(const ingot_model* model, size_t* count);
INGOT_API bool ingot_model_takes_tokens(const ingot_model* model);
/* Whether it has inputs for the keys and values of earlier tokens. */
INGOT_API bool ingot_model_takes_past(const ingot_model* model);
/* Compiles the model for ordinary sizes, and describes the result. */
INGOT_API ingot_status ingot_model_inspect(const ingot_model* model, ingot_text* json);

/* Sessions: tensors in, tensors out */

typedef struct ingot_session ingot_session;

INGOT_API ingot_status ingot_session_create(const ingot_model* model, ingot_session** session);
INGOT_API void ingot_session_free(ingot_session* session);

/* Takes a tensor for each of the model's inputs, in order; NULL leaves one to its default. Fills
 * `outputs` with a borrowed tensor for each of the model's outputs. The next run may take those as
 * inputs, and then reuses their memory, unless ingot_tensor_share has kept it. */
INGOT_API ingot_status ingot_session_run(ingot_session* session, const ingot_tensor* const* inputs,
                                         size_t input_count, const ingot_tensor** outputs,
                                         size_t output_count);

/* Tracers: the tensors inside a model, under their names in the file */

typedef struct ingot_inner_tensor {
  const char* name;
  const char* node;
  const char* operation;
  bool fused_away; /* so it was computed apart, from the nearest tensors that the plan does hold */
  const ingot_tensor* tensor;
} ingot_inner_tensor;

typedef struct ingot_tracer ingot_tracer;

/* A pattern is a tensor's name, or a shell pattern for its name or its node's. Only its own name
 * selects a constant. With no patterns: the float tensors that the fused plan itself computes. */
INGOT_API ingot_status ingot_tracer_create(const ingot_model* model, const ingot_text* patterns,
                                           size_t count, ingot_tracer** tracer);
INGOT_API void ingot_tracer_free(ingot_tracer* tracer);

/* These give the tensors in the order of evaluation, borrowed until the tracer's next call. The
 * first takes inputs, and computes, as a session does. */
INGOT_API ingot_status ingot_tracer_run(ingot_tracer* tracer, const ingot_tensor* const* inputs,
                                        size_t input_count, const ingot_inner_tensor** tensors,
                                        size_t* count);
/* Computes as the text jobs do, on the text cut to the model's positions. No tokens give none. */
INGOT_API ingot_status ingot_tracer_run_text(ingot_tracer* tracer, ingot_text text,
                                             const ingot_inner_tensor** tensors, size_t* count);

/* Comparing results with their references */

/* Limits on the error against f32. A result within `largest_error` keeps every level's promise. */
typedef struct ingot_promise {
  double largest_error; /* as a share of the largest value */
  double relative_l2;
  double mean_cosine_distance, worst_cosine_distance; /* of embeddings */
  double mean_kl;                                     /* of language models and classifiers */
} ingot_promise;

INGOT_API ingot_status ingot_precision_promise(ingot_precision precision, ingot_promise* promise);

/* A float tensor passes if each error is within absolute + relative * the expected size, or else
 * within the promise's `largest_error` or `relative_l2`. Zeros ask for equal values. */
typedef struct ingot_tolerance {
  double relative, absolute;
  bool has_promise;
  ingot_precision promise;
  bool nan_matches_nan;
} ingot_tolerance;

typedef struct ingot_difference {
  ingot_text fault; /* empty if it passes, else the worst element; for ingot_text_free */
  /* As in ingot_promise. Infinite if the types or shapes differ, or a value that is not finite. */
  double largest_error, relative_l2;
} ingot_difference;

/* Types, shapes, integers and booleans must be equal. */
INGOT_API ingot_status ingot_tensor_compare(const ingot_tensor* found, const ingot_tensor* expected,
                                            const ingot_tolerance* tolerance,
                                            ingot_difference* difference);
/* 1 - cosine. */
INGOT_API double ingot_cosine_distance(const float* found, const float* expected, size_t size);
/* Takes two rows of logits. */
INGOT_API double ingot_kl_divergence(const float* found, const float* expected, size_t size);

/* Tokenizers */

typedef struct ingot_token_ids {
  const int32_t* data;
  size_t size;
} ingot_token_ids;

/* In bytes of the text. The special tokens that were added have {0, 0}. */
typedef struct ingot_text_span {
  size_t begin, end;
} ingot_text_span;

/* Zeros are the defaults. */
typedef struct ingot_encode_options {
  bool no_special_tokens;
  bool offsets;
  size_t max_length; /* 0: no limit */
} ingot_encode_options;

typedef struct ingot_encoding {
  size_t size;
  const int32_t* ids;
  const int32_t* type_ids;
  const ingot_text_span* offsets; /* if asked for */
  bool truncated;
} ingot_encoding;

typedef struct ingot_tokenizer ingot_tokenizer;

/* `path` is a tokenizer.json, or a model's file, folder or Hugging Face name. */
INGOT_API ingot_status ingot_tokenizer_load(const char* path, ingot_tokenizer** tokenizer);
/* The same, following the options' `file` and those for a name. The model is not downloaded. */
INGOT_API ingot_status ingot_tokenizer_load_with(const char* path,
                                                 const ingot_model_options* options,
                                                 ingot_tokenizer** tokenizer);
/* Takes the contents of a tokenizer.json. */
INGOT_API ingot_status ingot_tokenizer_load_memory(ingot_text json, ingot_tokenizer** tokenizer);
INGOT_API void ingot_tokenizer_free(ingot_tokenizer* tokenizer);

INGOT_API size_t ingot_tokenizer_vocabulary_size(const ingot_tokenizer* tokenizer);
/* `second` is NULL but for a pair of texts. */
INGOT_API ingot_status ingot_tokenizer_encode(const ingot_tokenizer* tokenizer, ingot_text text,
                                              const ingot_text* second,
                                              const ingot_encode_options* options,
                                              const ingot_encoding** encoding);
INGOT_API void ingot_encoding_free(const ingot_encoding* encoding);
INGOT_API ingot_status ingot_tokenizer_decode(const ingot_tokenizer* tokenizer, ingot_token_ids ids,
                                              bool skip_special_tokens, ingot_text* text);

/* Embedders: a vector for each text */

typedef enum ingot_pooling {
  INGOT_POOLING_OF_MODEL = 0,
  INGOT_POOLING_MEAN = 1,
  INGOT_POOLING_CLS = 2,
  INGOT_POOLING_MAX = 3,
  INGOT_POOLING_LAST = 4,
  INGOT_POOLING_MEAN_SQRT_LENGTH = 5, /* the sum, over the root of the number of tokens */
  INGOT_POOLING_WEIGHTED_MEAN = 6     /* each token weighs its position, from 1 */
} ingot_pooling;

typedef enum ingot_choice { INGOT_DEFAULT = 0, INGOT_YES = 1, INGOT_NO = 2 } ingot_choice;

/* A zero leaves the setting to the model's files. The pooling is never guessed. */
typedef struct ingot_embed_options {
  ingot_pooling pooling;
  ingot_choice normalize;
  size_t max_length; /* in tokens; longer texts are cut */
  const char* prompt;
  const char* prompt_name;
  size_t dimensions; /* keep only the first ones */
  size_t batch_size; /* most texts to run together */
} ingot_embed_options;

typedef struct ingot_embedder ingot_embedder;

INGOT_API ingot_status ingot_embedder_create(const ingot_model* model,
                                             const ingot_embed_options* options,
                                             ingot_embedder** embedder);
INGOT_API void ingot_embedder_free(ingot_embedder* embedder);

INGOT_API size_t ingot_embedder_dimensions(const ingot_embedder* embedder);
/* 0 if the graph does not say. */
INGOT_API size_t ingot_embedder_vocabulary_size(const ingot_embedder* embedder);
/* These write `count` rows to `vectors`, some of them perhaps before they fail. `truncated`, which
 * may be NULL, gets the number of texts that were cut. */
INGOT_API ingot_status ingot_embedder_encode(ingot_embedder* embedder, const ingot_text* texts,
                                             size_t count, float* vectors, size_t* truncated);
INGOT_API ingot_status ingot_embedder_encode_tokens(ingot_embedder* embedder,
                                                    const ingot_token_ids* texts, size_t count,
                                                    float* vectors);

/* Rerankers: a score for each pair of a query and a text */

/* A zero leaves the setting to the model's files. */
typedef struct ingot_rerank_options {
  size_t max_length;  /* of a pair, in tokens; the longer of its texts is cut first */
  const char* prompt; /* goes before the query */
  const char* prompt_name;
  bool logits;       /* leave out the model's activation */
  size_t batch_size; /* most pairs to run together */
} ingot_rerank_options;

typedef struct ingot_reranker ingot_reranker;

INGOT_API ingot_status ingot_reranker_create(const ingot_model* model,
                                             const ingot_rerank_options* options,
                                             ingot_reranker** reranker);
INGOT_API void ingot_reranker_free(ingot_reranker* reranker);

/* Writes `count` scores in the texts' order, some of them perhaps before it fails. `truncated`,
 * which may be NULL, gets the number of pairs that were cut. */
INGOT_API ingot_status ingot_reranker_score(ingot_reranker* reranker, ingot_text query,
                                            const ingot_text* texts, size_t count, float* scores,
                                            size_t* truncated);

/* Classifiers: labels for each text, or for stretches of it */

typedef enum ingot_classifier_type {
  INGOT_CLASSIFIER_SINGLE_LABEL = 0, /* scores are a softmax */
  INGOT_CLASSIFIER_MULTI_LABEL = 1,  /* each score is a sigmoid */
  INGOT_CLASSIFIER_REGRESSION = 2,   /* scores are the model's outputs */
  INGOT_CLASSIFIER_TOKENS = 3        /* texts have entities, and no scores */
} ingot_classifier_type;

/* A zero leaves the setting to the model's files. */
typedef struct ingot_classify_options {
  size_t max_length; /* in tokens; longer texts are cut */
  size_t batch_size; /* most texts to run together */
} ingot_classify_options;

typedef struct ingot_entity {
  ingot_text label;  /* without its B- or I- */
  size_t start, end; /* in characters (code points) of the text */
  ingot_text_span bytes;
  float score; /* the mean probability of its tokens' labels */
} ingot_entity;

typedef struct ingot_classification {
  const float* scores; /* one for each label; NULL from a token classifier */
  size_t best;         /* the label with the highest score */
  const ingot_entity* entities;
  size_t entity_count;
  bool truncated;
} ingot_classification;

typedef struct ingot_classifier ingot_classifier;

INGOT_API ingot_status ingot_classifier_create(const ingot_model* model,
                                               const ingot_classify_options* options,
                                               ingot_classifier** classifier);
INGOT_API void ingot_classifier_free(ingot_classifier* classifier);

INGOT_API ingot_classifier_type ingot_classifier_get_type(const ingot_classifier* classifier);
INGOT_API const ingot_text* ingot_classifier_labels(const ingot_classifier* classifier,
                                                    size_t* count);
/* Gives `count` results, borrowed until the classifier's next call. */
INGOT_API ingot_status ingot_classifier_classify(ingot_classifier* classifier,
                                                 const ingot_text* texts, size_t count,
                                                 const ingot_classification** results);

/* Mask fillers */

typedef struct ingot_mask_candidate {
  size_t mask; /* which of the text's masks, from 0 */
  int32_t id;
  ingot_text token;
  float probability;
} ingot_mask_candidate;

typedef struct ingot_mask_filler ingot_mask_filler;

INGOT_API ingot_status ingot_mask_filler_create(const ingot_model* model,
                                                ingot_mask_filler** filler);
INGOT_API void ingot_mask_filler_free(ingot_mask_filler* filler);

/* Gives each mask's `top_k` best candidates, best first, borrowed until the filler's next call. */
INGOT_API ingot_status ingot_mask_filler_fill(ingot_mask_filler* filler, ingot_text text,
                                              size_t top_k, const ingot_mask_candidate** candidates,
                                              size_t* count);

/* Generators */

/* Start from ingot_generator_defaults, which follows the model's generation_config.json. */
typedef struct ingot_generate_options {
  size_t max_tokens;
  float temperature; /* 0 is greedy */
  size_t top_k;      /* 0 is all */
  float top_p;
  uint64_t seed;
  const ingot_text* stop; /* the text ends before the first of these */
  size_t stop_count;
  bool ignore_eos;
  size_t batch_size; /* most prompts to run together; 0 lets the library choose */
  /* A prompt's draws depend on the seed and on its number, which counts from this. */
  size_t first_prompt;
  float min_p;              /* drops tokens less likely than this share of the likeliest */
  float repetition_penalty; /* 1 is none */
  size_t max_length;        /* of the prompt and the new tokens together; 0 is no limit */
  /* Most positions in the cache of keys and values, over all prompts, rounded up to 64. Prompts
   * wait their turn for them. 0 allows half of the host's spare memory. */
  size_t cache_tokens;
} ingot_generate_options;

typedef enum ingot_finish {
  INGOT_FINISH_NOT_YET = 0,
  INGOT_FINISH_END_TOKEN = 1,
  INGOT_FINISH_STOP_STRING = 2,
  INGOT_FINISH_MAX_TOKENS = 3,
  INGOT_FINISH_LAST_POSITION = 4,
  INGOT_FINISH_CACHE_FULL = 5 /* this prompt alone has filled the cache */
} ingot_finish;

/* Each prompt's events come in order, and the last has a `finish`. Prompts interleave. */
typedef struct ingot_generation_event {
  size_t prompt;   /* its index in the call */
  int32_t token;   /* -1 for none; an end token is included */
  ingot_text text; /* whole characters, valid during the callback */
  ingot_finish finish;
} ingot_generation_event;

/* Runs on the caller's thread, and must not use the generator. Returning false ends the whole call
 * with INGOT_CANCELLED. */
typedef bool ingot_generation_callback(void* context, const ingot_generation_event* event);

typedef struct ingot_generator ingot_generator;

INGOT_API ingot_status ingot_generator_create(const ingot_model* model,
                                              ingot_generator** generator);
INGOT_API void ingot_generator_free(ingot_generator* generator);

/* Their stop strings last as long as the generator. */
INGOT_API ingot_generate_options ingot_generator_defaults(const ingot_generator* generator);
/* 0 if the graph does not say. */
INGOT_API size_t ingot_generator_vocabulary_size(const ingot_generator* generator);
/* All prompts are checked before the first event. */
INGOT_API ingot_status ingot_generator_generate(ingot_generator* generator,
                                                const ingot_text* prompts, size_t count,
                                                const ingot_generate_options* options,
                                                ingot_generation_callback* callback, void* context);
INGOT_API ingot_status ingot_generator_generate_tokens(ingot_generator* generator,
                                                       const ingot_token_ids* prompts, size_t count,
                                                       const ingot_generate_options* options,
                                                       ingot_generation_callback* callback,
                                                       void* context);
/* Gives float32 [ids.size, vocabulary], by the arithmetic that generates. */
INGOT_API ingot_status ingot_generator_logits(ingot_generator* generator, ingot_token_ids ids,
                                              ingot_tensor** logits);

/* Zeros are the defaults. */
typedef struct ingot_score_options {
  bool add_start_token; /* unless it is there, so that the text's first token is scored too */
  /* A text beyond the model's positions is read in windows this far apart. 0 refuses it. */
  size_t stride;
  size_t batch_size;   /* most texts to run together */
  size_t cache_tokens; /* as for generating */
  size_t first_text;   /* messages number the texts from this, plus 1 */
} ingot_score_options;

typedef struct ingot_text_score {
  ingot_token_ids ids;
  const float* log_probabilities; /* natural, of each id after the first */
  double log_probability;         /* their sum */
  double perplexity;              /* NaN if there are fewer than two ids */
} ingot_text_score;

/* These give `count` scores, valid until the generator scores again. */
INGOT_API ingot_status ingot_generator_score(ingot_generator* generator, const ingot_text* texts,
                                             size_t count, const ingot_score_options* options,
                                             const ingot_text_score** scores);
INGOT_API ingot_status ingot_generator_score_tokens(ingot_generator* generator,
                                                    const ingot_token_ids* texts, size_t count,
                                                    const ingot_score_options* options,
                                                    const ingot_text_score** scores);

/* Profilers: the time that each node takes */

typedef struct ingot_node_time {
  const char* node;
  const char* operation;
  const char* kernel;
  double start_seconds; /* from the start of its pass through the graph */
  double seconds;
} ingot_node_time;

typedef struct ingot_profiler ingot_profiler;

INGOT_API ingot_profiler* ingot_session_profiler(ingot_session* session);
INGOT_API ingot_profiler* ingot_embedder_profiler(ingot_embedder* embedder);
INGOT_API ingot_profiler* ingot_generator_profiler(ingot_generator* generator);

INGOT_API void ingot_profiler_start(ingot_profiler* profiler);
/* Gives what ran since the start, in order, borrowed until the next start. */
INGOT_API ingot_status ingot_profiler_stop(ingot_profiler* profiler, const ingot_node_time** times,
                                           size_t* count);

/* A node's work, and the least time that it could take at this processor's peak. */
typedef struct ingot_node_limit {
  double operations, bytes;
  double arithmetic_seconds, memory_seconds;
} ingot_node_limit;

/* Gives one for each time, borrowed until the next call. Measuring the processor takes about a
 * second. Fails for a model on another device. */
INGOT_API ingot_status ingot_profiler_measure_limits(ingot_profiler* profiler,
                                                     const ingot_node_limit** limits,
                                                     size_t* count);

#ifdef __cplusplus
}
#endif

#endif /* INGOT_C_API_H */
