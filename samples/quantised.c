/* A runtime in the manner of ggml. It repacks a GGUF model's Q4_0 matrices with a kernel, keeps
 * them in the cache, and multiplies a vector by each. The products must be those of the stored
 * matrices.
 *
 * Usage: sample_quantised MODEL CACHE-FOLDER
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <zcopy/weights.h>
#include <zcopy/zcopy.h>

#include "repack.h"

enum { kBlockWeights = 32, kBlockBytes = 18 };

/* Like ggml's kernels, these take a cl_mem and an offset. Each has a work-item for each row. */
static const char* source = REPACK_SOURCE
    "#pragma OPENCL FP_CONTRACT OFF\n"
    "float block_product(uchar16 values, float scale, uint block) {\n"
    "  uchar bytes[16];\n"
    "  vstore16(values, 0, bytes);\n"
    "  int sum = 0;\n"
    "  for (int i = 0; i < 32; ++i) {\n"
    "    const int x = (block * 32 + i) % 7;\n"
    "    sum += ((i < 16 ? bytes[i] & 15 : bytes[i - 16] >> 4) - 8) * x;\n"
    "  }\n"
    "  return scale * sum;\n"
    "}\n"
    "kernel void times_stored(global const uchar* w, ulong offset, uint blocks, global float* y) "
    "{\n"
    "  w += offset + get_global_id(0) * blocks * 18;\n"
    "  float sum = 0;\n"
    "  for (uint b = 0; b < blocks; ++b, w += 18)\n"
    "    sum += block_product(vload16(0, w + 2), vload_half(0, (global const half*)w), b);\n"
    "  y[get_global_id(0)] = sum;\n"
    "}\n"
    "kernel void times_repacked(global const uchar* w, ulong offset, uint blocks, global float* y) "
    "{\n"
    "  global const uchar16* values = (global const uchar16*)(w + offset);\n"
    "  global const half* scales = (global const half*)(values + get_global_size(0) * blocks);\n"
    "  const size_t first = get_global_id(0) * blocks;\n"
    "  float sum = 0;\n"
    "  for (uint b = 0; b < blocks; ++b)\n"
    "    sum += block_product(values[first + b], vload_half(first + b, scales), b);\n"
    "  y[get_global_id(0)] = sum;\n"
    "}\n";

typedef struct Runtime {
  zcopy_workspace* workspace;
  cl_kernel repack;
  cl_kernel times_stored;
  cl_kernel times_repacked;
  int repacked_count;
} Runtime;

static void check(zcopy_status status) {
  if (status == ZCOPY_OK) return;
  fprintf(stderr, "%s\n", zcopy_last_error());
  exit(1);
}

static zcopy_status status_of(cl_int code) {
  if (code == CL_SUCCESS) return ZCOPY_OK;
  return zcopy_fail(ZCOPY_ERROR_OPENCL, zcopy_opencl_error_name(code));
}

static cl_kernel kernel_named(cl_program program, const char* name) {
  cl_int code = CL_SUCCESS;
  cl_kernel kernel = clCreateKernel(program, name, &code);
  check(status_of(code));
  return kernel;
}

static void build_kernels(Runtime* runtime) {
  cl_context context = zcopy_workspace_context(runtime->workspace);
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  check(status_of(clBuildProgram(program, 0, NULL, "", NULL, NULL)));
  runtime->repack = kernel_named(program, "repack");
  runtime->times_stored = kernel_named(program, "times_stored");
  runtime->times_repacked = kernel_named(program, "times_repacked");
  clReleaseProgram(program);
}

static zcopy_status repacked_bytes(const zcopy_stored_tensor* tensor, uint64_t* out_bytes,
                                   void* runtime) {
  (void)runtime;
  *out_bytes = strcmp(tensor->type, "q4_0") == 0 ? tensor->bytes : 0;
  return ZCOPY_OK;
}

static zcopy_status repack(const zcopy_stored_tensor* tensor, cl_mem from, cl_mem to,
                           size_t to_bytes, cl_event* out_done, void* user_data) {
  Runtime* runtime = user_data;
  const size_t blocks = to_bytes / kBlockBytes;
  const cl_uint vectors = 1;
  clSetKernelArg(runtime->repack, 0, sizeof(cl_mem), &from);
  clSetKernelArg(runtime->repack, 1, sizeof(cl_mem), &to);
  clSetKernelArg(runtime->repack, 2, sizeof vectors, &vectors);
  (void)tensor;
  ++runtime->repacked_count;
  return status_of(clEnqueueNDRangeKernel(zcopy_workspace_queue(runtime->workspace),
                                          runtime->repack, 1, NULL, &blocks, NULL, 0, NULL,
                                          out_done));
}

static zcopy_weights* load_repacked(Runtime* runtime, const char* model, const char* folder) {
  zcopy_weights_options options = ZCOPY_WEIGHTS_OPTIONS_INIT;
  options.cache_folder = folder;
  options.layout_key = REPACK_KEY;
  options.prepared_bytes = repacked_bytes;
  options.prepare_on_device = repack;
  options.progress = zcopy_progress_bar;
  options.user_data = runtime;
  zcopy_weights* weights = NULL;
  check(zcopy_weights_open(runtime->workspace, model, &options, &weights));
  return weights;
}

/* The caller frees the result. */
static float* multiply(const Runtime* runtime, const zcopy_weight* matrix, size_t rows) {
  const cl_uint blocks = (cl_uint)(matrix->stored.bytes / kBlockBytes / rows);
  float* y = calloc(rows, sizeof(float));
  zcopy_buffer* result = NULL;
  check(zcopy_buffer_wrap(runtime->workspace, y, rows * sizeof(float), ZCOPY_WRITE, NULL, &result));

  cl_kernel kernel = matrix->is_prepared ? runtime->times_repacked : runtime->times_stored;
  const cl_ulong offset = matrix->pieces[0].offset;
  clSetKernelArg(kernel, 0, sizeof(cl_mem), &matrix->pieces[0].mem);
  clSetKernelArg(kernel, 1, sizeof offset, &offset);
  clSetKernelArg(kernel, 2, sizeof blocks, &blocks);
  check(zcopy_buffer_set_kernel_arg(result, kernel, 3));
  check(status_of(clEnqueueNDRangeKernel(zcopy_workspace_queue(runtime->workspace), kernel, 1, NULL,
                                         &rows, NULL, 0, NULL, NULL)));
  check(zcopy_buffer_release(result));
  return y;
}

/* Returns the sum of the squares of all products. */
static double compare_products(const Runtime* runtime, const zcopy_weights* repacked,
                               const zcopy_weights* stored) {
  double squares = 0;
  for (size_t i = 0; i < zcopy_weights_get_report(repacked)->tensor_count; ++i) {
    const zcopy_weight* matrix = zcopy_weights_at(repacked, i);
    if (!matrix->is_prepared) continue;
    const zcopy_stored_tensor* tensor = &matrix->stored;
    const size_t row_bytes = (size_t)tensor->shape[tensor->axes - 1] / kBlockWeights * kBlockBytes;
    const size_t rows = (size_t)tensor->bytes / row_bytes;
    float* found = multiply(runtime, matrix, rows);
    float* expected = multiply(runtime, zcopy_weights_find(stored, tensor->name), rows);
    if (memcmp(found, expected, rows * sizeof(float)) != 0)
      check(zcopy_fail(ZCOPY_ERROR_COMMAND_FAILED, "a repacked matrix gives another product"));
    for (size_t row = 0; row < rows; ++row) squares += (double)found[row] * found[row];
    free(found);
    free(expected);
  }
  return squares;
}

int main(int argc, char** argv) {
  if (argc != 3) {
    fprintf(stderr, "usage: sample_quantised MODEL CACHE-FOLDER\n");
    return 2;
  }
  Runtime runtime = {NULL, NULL, NULL, NULL, 0};
  check(zcopy_workspace_create(NULL, &runtime.workspace));
  build_kernels(&runtime);

  zcopy_weights* repacked = load_repacked(&runtime, argv[1], argv[2]);
  const zcopy_weights_report* report = zcopy_weights_get_report(repacked);
  printf("device: %s\nrepacked now: %d\ncache: %s\nweights: %s (%s)\n",
         zcopy_workspace_device_name(runtime.workspace), runtime.repacked_count,
         report->cache_reason, zcopy_placement_name(report->placement), report->placement_reason);

  zcopy_weights* stored = NULL;
  check(zcopy_weights_open(runtime.workspace, argv[1], NULL, &stored));
  printf("the products are the same, and their squares add up to %.9g\n",
         compare_products(&runtime, repacked, stored));

  zcopy_weights_release(stored);
  zcopy_weights_release(repacked);
  clReleaseKernel(runtime.repack);
  clReleaseKernel(runtime.times_stored);
  clReleaseKernel(runtime.times_repacked);
  zcopy_workspace_release(runtime.workspace);
  return 0;
}
