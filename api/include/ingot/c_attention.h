/* Attention, rotary positions and the multi-head layer, on the caller's float arrays, on the CPU.
 *
 * The rules of c_api.h hold. One thread at a time uses a handle, which keeps its working memory,
 * so a call allocates nothing at sizes that the handle has seen or exceeded. In every struct, zeros
 * are the defaults. Options' arrays are copied or packed when a handle is made.
 */
#ifndef INGOT_C_ATTENTION_H
#define INGOT_C_ATTENTION_H

#include "ingot/c_api.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Arrays */

typedef struct ingot_floats {
  const float* data;
  size_t size;
} ingot_floats;

/* The order of batch, sequence position, head and channel. In THD the tokens lie back to back. */
typedef enum ingot_layout {
  INGOT_LAYOUT_BSHD = 0,
  INGOT_LAYOUT_SBHD = 1,
  INGOT_LAYOUT_BHSD = 2,
  INGOT_LAYOUT_THD = 3
} ingot_layout;

/* In floats. All zeros mean a dense array. Channels are always adjacent, and THD has no batch. */
typedef struct ingot_strides {
  int64_t batch, position, head;
} ingot_strides;

typedef struct ingot_heads {
  const float* data;
  size_t size; /* the floats that may be read from `data` on */
  ingot_layout layout;
  ingot_strides strides;
} ingot_heads;

typedef struct ingot_result_heads {
  float* data;
  size_t size;
  ingot_layout layout;
  ingot_strides strides;
} ingot_result_heads;

typedef struct ingot_lengths {
  int64_t padded;         /* positions for each sequence, in a layout with a batch axis */
  const int64_t* lengths; /* NULL, or how many of its first positions each sequence uses */
  const int64_t* offsets; /* NULL, or each sequence's first token in THD, and then the end */
} ingot_lengths;

/* Dense [batch, heads, queries, keys]. An axis of 1 broadcasts, and the last two may be larger. */
typedef struct ingot_attention_bias {
  const float* data;
  int64_t shape[4];
} ingot_attention_bias;
typedef struct ingot_attention_mask {
  const uint8_t* data; /* a byte for each score: 0 hides the key */
  int64_t shape[4];
} ingot_attention_mask;

/* Rotary positions */

/* Pair i turns by position * position_scale * base^(-2i / dimensions). */
typedef struct ingot_rotary_options {
  bool interleaved;          /* pairs are neighbours, and not half of `dimensions` apart */
  int64_t dimensions;        /* how many of a head's first channels turn; 0: all */
  double base;               /* 0: 10000 */
  double position_scale;     /* 0: 1 */
  double amplitude;          /* multiplies the cosines and sines; 0: 1 */
  const double* frequencies; /* NULL, or one for each pair, in place of the powers of `base` */
  size_t frequency_count;
} ingot_rotary_options;

typedef struct ingot_rotary_arguments {
  size_t batch;
  ingot_lengths positions;
  const int64_t* starts; /* NULL, or each sequence's first position */
  ingot_heads input;
  ingot_result_heads result; /* may be the input; its padding is not written */
} ingot_rotary_arguments;

typedef struct ingot_rotary ingot_rotary;

INGOT_API ingot_status ingot_rotary_create(int64_t heads, int64_t head_size,
                                           const ingot_rotary_options* options, int threads,
                                           ingot_rotary** rotary);
INGOT_API void ingot_rotary_free(ingot_rotary* rotary);
INGOT_API ingot_status ingot_rotary_run(ingot_rotary* rotary,
                                        const ingot_rotary_arguments* arguments);

/* Attention */

/* The corner of the scores through which the diagonal runs. The causal mask, the window, ALiBi
 * and the queries' rotary positions all count from it. */
typedef enum ingot_alignment { INGOT_TOP_LEFT = 0, INGOT_BOTTOM_RIGHT = 1 } ingot_alignment;

/* How many keys a query sees on each side of its diagonal. -1 is no limit. */
typedef struct ingot_window {
  int64_t left, right;
} ingot_window;

typedef enum ingot_softmax {
  INGOT_SOFTMAX_PLAIN = 0,
  INGOT_SOFTMAX_OFF_BY_ONE = 1, /* adds 1 to the denominator */
  INGOT_SOFTMAX_SINK = 2        /* adds exp(sinks[head]) */
} ingot_softmax;

typedef enum ingot_norm_kind {
  INGOT_NORM_NONE = 0,
  INGOT_NORM_RMS = 1,
  INGOT_NORM_LAYER = 2,
  INGOT_NORM_L2 = 3
} ingot_norm_kind;

typedef struct ingot_head_norm {
  ingot_norm_kind kind;
  float epsilon;             /* 0: 1e-6 */
  ingot_floats weight, bias; /* empty, or one for each channel of a head */
} ingot_head_norm;

typedef struct ingot_attention_options {
  int64_t heads, head_size;     /* required */
  int64_t kv_heads, value_size; /* 0: the same as those */
  float scale;                  /* 0: 1 / sqrt(head_size) */
  float softcap;
  ingot_alignment alignment;
  bool causal;
  const ingot_window* window;
  bool bias_before_scale;
  bool alibi;
  ingot_floats slopes; /* empty for the usual ones */
  ingot_softmax softmax;
  ingot_floats sinks;
  ingot_head_norm query_norm, key_norm;
  const ingot_rotary_options* rotary; /* NULL for none. It follows the norms. */
  ingot_precision precision;
  int threads;
  const char* backend; /* NULL or "auto", "tiled", "split_keys" or "reference" */
} ingot_attention_options;

typedef struct ingot_attention_arguments {
  size_t batch;
  ingot_lengths queries, keys;
  ingot_heads query, key, value;
  ingot_result_heads result; /* overlaps no input; padding and rows that see no key get zeros */
  ingot_attention_bias bias;
  ingot_attention_mask mask;
  float* log_sum_exp; /* NULL, or [batch, heads, queries]; [heads, tokens] if the result is THD */
  size_t log_sum_exp_size;
  const int64_t* starts; /* NULL, or the rotary position of each sequence's first key */
} ingot_attention_arguments;

typedef struct ingot_attention ingot_attention;

INGOT_API ingot_status ingot_attention_create(const ingot_attention_options* options,
                                              ingot_attention** attention);
INGOT_API void ingot_attention_free(ingot_attention* attention);
/* Fails with the reason if a backend that was chosen by name declines a sequence. */
INGOT_API ingot_status ingot_attention_run(ingot_attention* attention,
                                           const ingot_attention_arguments* arguments);

/* Both texts last as long as the library. */
typedef struct ingot_attention_choice {
  ingot_text backend;
  ingot_text arithmetic; /* the narrowest that was tried: "f64", "f32", "int16" or "int8" */
} ingot_attention_choice;
/* How a sequence of the latest call ran. */
INGOT_API ingot_status ingot_attention_chosen(const ingot_attention* attention, size_t sequence,
                                              ingot_attention_choice* choice);

/* The multi-head layer */

typedef struct ingot_linear {
  ingot_floats weight; /* [outputs, inputs] */
  ingot_floats bias;   /* may be empty */
} ingot_linear;

typedef struct ingot_attention_layer_options {
  ingot_attention_options attention;
  int64_t width;
  int64_t source_width; /* of the tokens that give K and V; 0 for self-attention */
  int64_t output_width; /* 0: `width` */
  ingot_linear query, key, value, output;
} ingot_attention_layer_options;

/* Dense rows. The sequences' tokens lie back to back. */
typedef struct ingot_token_rows {
  ingot_floats rows;
  int64_t length;         /* of every sequence, */
  const int64_t* lengths; /* unless this gives each its own */
} ingot_token_rows;

typedef struct ingot_attention_layer_arguments {
  size_t batch;
  ingot_token_rows input, source;
  float* output;
  size_t output_size;
  /* NULL for no cache. Otherwise each sequence goes on from the earlier calls with its id. */
  const int64_t* ids;
  const int64_t* starts;     /* NULL, or the rotary position of each sequence's very first key */
  ingot_attention_bias bias; /* rows are this call's queries, and columns are all the keys */
  ingot_attention_mask mask;
} ingot_attention_layer_arguments;

typedef struct ingot_attention_layer ingot_attention_layer;

INGOT_API ingot_status ingot_attention_layer_create(const ingot_attention_layer_options* options,
                                                    ingot_attention_layer** layer);
INGOT_API void ingot_attention_layer_free(ingot_attention_layer* layer);
/* A call that fails leaves the cache as it was. */
INGOT_API ingot_status ingot_attention_layer_run(ingot_attention_layer* layer,
                                                 const ingot_attention_layer_arguments* arguments);
/* How many keys the cache holds under an id. */
INGOT_API int64_t ingot_attention_layer_cached(const ingot_attention_layer* layer, int64_t id);
/* Forgets a sequence, if there is one. Its pages go to later ones. */
INGOT_API ingot_status ingot_attention_layer_release(ingot_attention_layer* layer, int64_t id);

#ifdef __cplusplus
}
#endif

#endif /* INGOT_C_ATTENTION_H */
