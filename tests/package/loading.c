/* Chooses OpenCL's functions as the arguments say, and prints where they came from and whether the
 * device has SVM. Usage: loading search | loading library NAME... | loading without FUNCTION */
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <zcopy/zcopy.h>

static void* find(const char* name, void* withheld) {
  return strcmp(name, withheld) == 0 ? NULL : dlsym(dlopen("libOpenCL.so.1", RTLD_NOW), name);
}

static zcopy_status choose(int argc, char** argv) {
  zcopy_status status = ZCOPY_OK;
  if (strcmp(argv[1], "without") == 0) return zcopy_use_opencl_functions(find, argv[2]);
  for (int i = 2; i < argc && status == ZCOPY_OK; ++i) status = zcopy_use_opencl_library(argv[i]);
  return status;
}

int main(int argc, char** argv) {
  const char* source = NULL;
  zcopy_workspace* workspace = NULL;
  zcopy_status status = choose(argc, argv);
  if (status == ZCOPY_OK) status = zcopy_load_opencl(&source);
  if (status == ZCOPY_OK) status = zcopy_workspace_create(NULL, &workspace);
  if (status != ZCOPY_OK) {
    printf("%s: %s\n", zcopy_status_name(status), zcopy_last_error());
    return 0;
  }
  printf("%s, %s\n", source,
         zcopy_workspace_has_route(workspace, ZCOPY_ROUTE_SVM_COARSE) ? "SVM" : "no SVM");
  zcopy_workspace_release(workspace);
  return 0;
}
