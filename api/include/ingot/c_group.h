/* Context parallelism: processes that split each text's tokens, and its cache, between them.
 *
 * The rules of c_api.h hold. The functions of a handle that was made with a group are collective:
 * every rank calls them in the same order. Such a call fails on all ranks or on none. One thread at
 * a time uses a group and all the handles that were made with it, and these keep it alive.
 */
#ifndef INGOT_C_GROUP_H
#define INGOT_C_GROUP_H

#include "ingot/c_attention.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A transport. MPI is one, and a host may bring its own. */

typedef enum ingot_transfer_state {
  INGOT_TRANSFER_PENDING = 0,
  INGOT_TRANSFER_DONE = 1,
  INGOT_TRANSFER_FAILED = 2
} ingot_transfer_state;

/* Every rank starts the same transfers in the same order, and polls each until it is done before it
 * starts the next. Sizes are in bytes, and may be 0. Only the thread that called Ingot calls these.
 * If a transfer fails, its memory stays valid for as long as the process lives. */
typedef struct ingot_exchange {
  int rank, size;
  void* context;
  /* Sends to the next rank and receives from the one before, round a ring. */
  void (*start_pass)(void* context, const void* out, size_t out_size, void* in, size_t in_size);
  /* `all` gets each rank's `size` bytes in turn. */
  void (*start_gather)(void* context, const void* own, size_t size, void* all);
  void (*start_broadcast)(void* context, void* data, size_t size, int root);
  /* Moves the transfer on, without waiting. It fails, now and from then on, and sets `*failure`, if
   * the transport has failed, a rank has left with a failure, or one left before this transfer. */
  ingot_transfer_state (*poll)(void* context, const char** failure);
  /* The last call. `failure` is NULL, or what the other ranks' polls are to give. */
  void (*leave)(void* context, const char* failure);
} ingot_exchange;

/* Groups */

typedef struct ingot_group ingot_group;

/* Both are collective. The first loads libingot_mpi.so. `communicator` points to an MPI_Comm, or is
 * NULL for MPI_COMM_WORLD. If the host has not initialised MPI, this does, and finalises it at
 * exit. */
INGOT_API ingot_status ingot_group_create_mpi(const void* communicator, ingot_group** group);
INGOT_API ingot_status ingot_group_create(const ingot_exchange* exchange, ingot_group** group);
/* Does not wait for the others. If they go on to call the group, they fail. */
INGOT_API void ingot_group_free(ingot_group* group);

INGOT_API int ingot_group_rank(const ingot_group* group);
INGOT_API int ingot_group_size(const ingot_group* group);
/* The cores that this rank may use, less what it owes to the other ranks on its host. */
INGOT_API int ingot_group_threads(const ingot_group* group);
/* After a failure in the middle of a transfer, every call fails. Other failures do no harm. */
INGOT_API bool ingot_group_is_broken(const ingot_group* group);

/* Collective. Copies the root's bytes to the other ranks, which give the same size. */
INGOT_API ingot_status ingot_group_broadcast(ingot_group* group, void* data, size_t size, int root);
/* For a rank that cannot make its next collective call: the others' fails with this message. It
 * does nothing if the latest call failed, so every rank may call it for any failure. */
INGOT_API ingot_status ingot_group_report(ingot_group* group, const char* failure);

/* The positions that one rank takes: an early chunk, then a late one. Either may be empty. */
typedef struct ingot_chunk {
  int64_t start, count;
} ingot_chunk;
typedef struct ingot_share {
  ingot_chunk early, late;
} ingot_share;
INGOT_API ingot_status ingot_share_of(int64_t length, int rank, int ranks, ingot_share* share);

/* Handles for a group. To make or free one is not collective, and `group` may be NULL for none. */

/* Every rank gives the same texts and options, and gets every result. Rank 0's draws count. The
 * model's threads should be ingot_group_threads. */
INGOT_API ingot_status ingot_generator_create_split(const ingot_model* model, ingot_group* group,
                                                    ingot_generator** generator);

/* Each rank gives its share of every sequence's queries, and of its keys and values, and gets its
 * share of the result. Lengths count the rank's own positions. A bias or a mask has rows for the
 * rank's queries, and columns for all the keys. 0 threads mean ingot_group_threads. */
INGOT_API ingot_status ingot_attention_create_split(const ingot_attention_options* options,
                                                    ingot_group* group,
                                                    ingot_attention** attention);
/* The same for each call's new tokens. A cache stays split between the ranks. */
INGOT_API ingot_status
ingot_attention_layer_create_split(const ingot_attention_layer_options* options, ingot_group* group,
                                   ingot_attention_layer** layer);
/* For a few tokens after many: every rank gives all the new tokens, and gets all the output. No
 * keys travel. Without a group, this is ingot_attention_layer_run. */
INGOT_API ingot_status ingot_attention_layer_step(ingot_attention_layer* layer,
                                                  const ingot_attention_layer_arguments* arguments);

#ifdef __cplusplus
}
#endif

#endif /* INGOT_C_GROUP_H */
