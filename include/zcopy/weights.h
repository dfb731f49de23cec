/* A model's parameters, straight from their files. Link zcopy::weights, or pkg-config's
 * zcopy-weights. docs/weights.md lists the formats and their limits.
 *
 * Where the device can work on a file in place, the tensors are that file's pages, and take no
 * private memory. Elsewhere, and for tensors that are not aligned as kernels need, the bytes are
 * copied to the device once. Tensors that you prepare, or that are not aligned, can be kept in a
 * cache file, which later loads then use in the same way.
 *
 * Threads: any number of threads may use one zcopy_weights at once. Its release must be the last
 * call on the handle and on its buffers. Callbacks run on the thread that opens, and may call
 * zcopy.
 */
#ifndef ZCOPY_WEIGHTS_H
#define ZCOPY_WEIGHTS_H

#include <zcopy/buffer.h>

typedef struct zcopy_weights zcopy_weights;

/* A tensor as its file has it. This struct never grows. */
typedef struct zcopy_stored_tensor {
  const char* name;
  size_t name_bytes; /* Without the zero that ends it. */
  /* As NumPy and TVM name it, such as "float32" or "bfloat16", or as GGUF does, such as "q4_k". A
   * type that zcopy does not know is like "ggml_type_50" or "safetensors_type_F3". */
  const char* type;
  size_t axes;
  const int64_t* shape; /* Row-major, which is the reverse of GGUF's order. */
  uint64_t bytes;       /* For a GGUF type that zcopy does not know, with the padding after it. */
} zcopy_stored_tensor;

/* Bytes of a tensor, for kernels to read. It is all borrowed. This struct never grows. */
typedef struct zcopy_weight_piece {
  zcopy_buffer* buffer; /* Its cl_mem starts at the piece's first byte. */
  cl_mem mem;    /* The same bytes, in a cl_mem that tensors share and that is no sub-buffer. */
  size_t offset; /* In `mem`, and a multiple of the device's base alignment. */
  size_t bytes;
  uint64_t first_byte; /* Where the piece starts in its tensor. */
} zcopy_weight_piece;

/* zcopy owns this struct, and may add to its end. */
typedef struct zcopy_weight {
  zcopy_stored_tensor stored;
  int is_prepared; /* Non-zero if the pieces hold what your function made of it. */
  /* One, unless allow_pieces is set. That of an empty tensor has no cl_mem. */
  size_t piece_count;
  const zcopy_weight_piece* pieces;
} zcopy_weight;

/* In each callback, any status but ZCOPY_OK stops the load and becomes its result; see zcopy_fail.
 * What a callback is given lasts for that call. */

/* Says how many bytes the tensor has in your layout, or zero to leave it as it is stored. It is
 * called at every load, for each tensor that is not empty. */
typedef zcopy_status (*zcopy_prepared_bytes_callback)(const zcopy_stored_tensor* tensor,
                                                      uint64_t* out_bytes, void* user_data);

/* Writes the tensor in your layout. `to` starts as zeros. */
typedef zcopy_status (*zcopy_prepare_on_host_callback)(const zcopy_stored_tensor* tensor,
                                                       const void* from, void* to, size_t to_bytes,
                                                       void* user_data);

/* The same with kernels, which you enqueue on the workspace's queue and need not wait for. The
 * tensor is at the start of each cl_mem, and neither is a sub-buffer. If you give an event in
 * `out_done`, zcopy releases it, and the load fails if the event does. */
typedef zcopy_status (*zcopy_prepare_on_device_callback)(const zcopy_stored_tensor* tensor,
                                                         cl_mem from, cl_mem to, size_t to_bytes,
                                                         cl_event* out_done, void* user_data);

/* Tells how far a stage has come: "checking", "preparing" or "copying". It is called with none and
 * with all of the stage's bytes done, and at most a thousand times between. */
typedef zcopy_status (*zcopy_progress_callback)(const char* stage, uint64_t done_bytes,
                                                uint64_t all_bytes, void* user_data);

typedef struct zcopy_weights_options {
  size_t struct_size;
  /* Non-zero values of these three override the workspace's. */
  size_t kernel_alignment;
  int require_in_place;
  int force_staging;
  /* Non-zero: a tensor that is over the device's limit for one buffer comes in pieces, of whole
   * rows if a row fits. Otherwise such a tensor is ZCOPY_ERROR_TOO_LARGE. */
  int allow_pieces;

  /* Non-zero, or a folder, asks for the cache. If it cannot be used, the weights load without. */
  int use_cache;
  const char* cache_folder; /* The default is zcopy/weights in the user's folder for caches. */
  uint64_t cache_limit;     /* In bytes, for the whole folder. The default is 32 GiB. */

  /* Your own layout, from one of the two functions. The key names it in the cache, so change the
   * key whenever the function's results change. It may have up to 4,096 bytes. */
  const char* layout_key;
  zcopy_prepared_bytes_callback prepared_bytes; /* Null: every tensor, at its stored size. */
  zcopy_prepare_on_host_callback prepare_on_host;
  zcopy_prepare_on_device_callback prepare_on_device;
  /* For languages whose arrays can outlive a call. If set, it gives the two blocks that
   * prepare_on_host works in, or null. They stay yours, and must last until the load returns or,
   * after a failure of the cache, asks for another pair. */
  void* (*allocate_on_host)(size_t bytes, void* user_data);

  zcopy_progress_callback progress;
  void* user_data; /* For every callback. */
} zcopy_weights_options;

#define ZCOPY_WEIGHTS_OPTIONS_INIT                                                             \
  {                                                                                            \
    sizeof(zcopy_weights_options), 0, 0, 0, 0, 0, NULL, 0, NULL, NULL, NULL, NULL, NULL, NULL, \
        NULL                                                                                   \
  }

/* Opens a file, any part of a split GGUF file, an index of safetensors files, TVM's
 * tensor-cache.json, or a folder that holds one model. The path is UTF-8. It blocks until kernels
 * may read every tensor. The files must not change while the weights live, but others may take
 * their names. */
ZCOPY_CHECKED_API zcopy_status zcopy_weights_open(zcopy_workspace* workspace, const char* path,
                                                  const zcopy_weights_options* options,
                                                  zcopy_weights** out_weights);

/* A file that you have open or mapped already, or both. This struct never grows. */
typedef struct zcopy_weights_file {
  int fd; /* Open for reading, or -1. You may close it once the load has returned. */
  /* Null, or all of the file's bytes, which are then used in place of a mapping of zcopy's. They
   * must outlive the weights. With `fd`, the cache knows the model by that file, so if you have
   * changed a private mapping, give -1. Without, it reads all bytes at each load. */
  const void* mapping;
  size_t mapping_bytes;
} zcopy_weights_file;

/* The same for such files, which together are one model. Give every part of a split GGUF file. */
ZCOPY_CHECKED_API zcopy_status zcopy_weights_open_files(zcopy_workspace* workspace,
                                                        const zcopy_weights_file* files,
                                                        size_t file_count,
                                                        const zcopy_weights_options* options,
                                                        zcopy_weights** out_weights);

typedef ZCOPY_ENUM(zcopy_cache_outcome){
    ZCOPY_CACHE_UNUSED = 0,    /* It was not asked for, or no tensor would gain by it. */
    ZCOPY_CACHE_READ = 1,      /* An earlier load's file served. */
    ZCOPY_CACHE_WRITTEN = 2,   /* There was no file for this model and layout, and now there is. */
    ZCOPY_CACHE_REWRITTEN = 3, /* The same, in place of a file that was damaged. */
    ZCOPY_CACHE_FAILED = 4,    /* The weights were loaded without it. */
} zcopy_cache_outcome;

/* zcopy owns this struct, and may add to its end. */
typedef struct zcopy_weights_report {
  size_t tensor_count;
  /* In place only if every tensor is. Otherwise the reason says how much was copied, and the cure.
   */
  zcopy_placement placement;
  const char* placement_reason;
  zcopy_cache_outcome cache;
  const char* cache_reason; /* Names the cache's file, or says why there is none. */
} zcopy_weights_report;

/* These results are borrowed until the release. They are null for null, for an index past the last,
 * and for a name that the model lacks. Tensors are in the order of their files. */
ZCOPY_API const zcopy_weights_report* zcopy_weights_get_report(const zcopy_weights* weights);
ZCOPY_API const zcopy_weight* zcopy_weights_at(const zcopy_weights* weights, size_t index);
ZCOPY_API const zcopy_weight* zcopy_weights_find(const zcopy_weights* weights, const char* name);

/* Releases its buffers, and blocks as zcopy_buffer_release does. */
ZCOPY_API void zcopy_weights_release(zcopy_weights* weights);

/* A zcopy_progress_callback that draws a bar on standard error, if that is a terminal. */
ZCOPY_API zcopy_status zcopy_progress_bar(const char* stage, uint64_t done_bytes,
                                          uint64_t all_bytes, void* user_data);

#endif
