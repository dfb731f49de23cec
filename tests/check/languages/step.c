/* One OpenCL step on wrapped memory, for programs in other languages. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

enum { kCount = 8192 };
static int values[kCount] __attribute__((aligned(4096)));
static cl_command_queue queue;
static cl_kernel kernel;
static cl_mem buffer;

/* Leaves the results on the device, and the host's pages stale. */
void step_launch(void) {
  const size_t items = kCount;
  if (queue == NULL) {
    const char* source = "kernel void next(global int* y) { y[get_global_id(0)] += 1; }";
    cl_device_id device = NULL;
    cl_context context = clCreateContextFromType(NULL, CL_DEVICE_TYPE_ALL, NULL, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clGetContextInfo(context, CL_CONTEXT_DEVICES, sizeof(cl_device_id), &device, NULL);
    clBuildProgram(program, 0, NULL, "", NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    kernel = clCreateKernel(program, "next", NULL);
    buffer = clCreateBuffer(context, CL_MEM_USE_HOST_PTR, sizeof values, values, NULL);
    clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffer);
  }
  clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL);
  clFinish(queue);
}

int step_result(int too_early) {
  const int early = too_early ? values[kCount / 2] : 0;
  clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof values, values, 0, NULL, NULL);
  return too_early ? early : values[kCount / 2];
}

/* JNI passes its environment and the class first. */
void Java_Steps_launch(void* environment, void* type) {
  (void)environment, (void)type;
  step_launch();
}

int Java_Steps_result(void* environment, void* type, unsigned char too_early) {
  (void)environment, (void)type;
  return step_result(too_early);
}
