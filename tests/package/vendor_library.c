/* Stands in for a Pixel phone's libOpenCL-pixel.so, which exports none of OpenCL's own names. */
#include <dlfcn.h>
#include <stdlib.h>

static void* real;

void enableOpenCL(void) { real = dlopen(getenv("REAL_OPENCL"), RTLD_NOW); }

void* loadOpenCLPointer(const char* name) { return real != NULL ? dlsym(real, name) : NULL; }
