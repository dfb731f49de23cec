/* The smallest C program: a kernel reads one of your arrays and writes another. */
#include <stdio.h>
#include <stdlib.h>
#include <zcopy/zcopy.h>

#define COUNT 1024

static void check(zcopy_status status) {
  if (status != ZCOPY_OK) {
    fprintf(stderr, "%s\n", zcopy_last_error());
    exit(1);
  }
}

int main(void) {
  const char* source =
      "kernel void twice(global const float* x, global float* y) {"
      "  y[get_global_id(0)] = 2 * x[get_global_id(0)];"
      "}";
  const size_t count = COUNT;
  static float x[COUNT];
  static float y[COUNT];
  for (size_t i = 0; i < count; ++i) x[i] = (float)i;

  zcopy_workspace_options options = ZCOPY_WORKSPACE_OPTIONS_INIT;
  options.kernel_alignment = sizeof(float); /* All that this kernel needs. */
  zcopy_workspace* workspace = NULL;
  check(zcopy_workspace_create(&options, &workspace));

  cl_program program =
      clCreateProgramWithSource(zcopy_workspace_context(workspace), 1, &source, NULL, NULL);
  clBuildProgram(program, 0, NULL, NULL, NULL, NULL);
  cl_kernel kernel = clCreateKernel(program, "twice", NULL);

  zcopy_io* io = NULL;
  check(zcopy_io_create(workspace, &io));
  check(zcopy_set_input(io, "x", x, sizeof x));
  check(zcopy_set_output(io, "y", y, sizeof y));

  check(zcopy_io_begin(io));
  cl_mem x_mem = NULL;
  cl_mem y_mem = NULL;
  check(zcopy_io_mem(io, "x", &x_mem));
  check(zcopy_io_mem(io, "y", &y_mem));
  clSetKernelArg(kernel, 0, sizeof(cl_mem), &x_mem);
  clSetKernelArg(kernel, 1, sizeof(cl_mem), &y_mem);
  clEnqueueNDRangeKernel(zcopy_workspace_queue(workspace), kernel, 1, NULL, &count, NULL, 0, NULL,
                         NULL);
  check(zcopy_io_end(io));

  printf("%s: y[21] = %g\n", zcopy_workspace_device_name(workspace), y[21]);

  zcopy_io_release(io);
  clReleaseKernel(kernel);
  clReleaseProgram(program);
  zcopy_workspace_release(workspace);
  return y[21] == 42 ? 0 : 1;
}
