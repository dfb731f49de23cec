/* Unloads the library while the driver still has to call into it, and loads it again. */
#include <dlfcn.h>
#include <stdio.h>
#include <zcopy/zcopy.h>

#define FIND(name)                 \
  __typeof__(&(name)) call_##name; \
  *(void**)&call_##name = dlsym(library, #name)

static void say_released(void* unused) {
  (void)unused;
  puts("released");
}

int main(int argc, char** argv) {
  for (int round = 0; round < 3; ++round) {
    void* library = dlopen(argv[argc - 1], RTLD_NOW);
    if (library == NULL) return 1;
    FIND(zcopy_workspace_create);
    FIND(zcopy_workspace_release);
    FIND(zcopy_buffer_allocate);
    FIND(zcopy_buffer_mem);
    FIND(zcopy_buffer_release);

    zcopy_workspace* workspace = NULL;
    zcopy_buffer* buffer = NULL;
    zcopy_buffer_options options = ZCOPY_BUFFER_OPTIONS_INIT;
    options.release_callback = say_released;
    if (call_zcopy_workspace_create(NULL, &workspace) != ZCOPY_OK ||
        call_zcopy_buffer_allocate(workspace, 4096, ZCOPY_READ_WRITE, &options, &buffer) !=
            ZCOPY_OK) {
      return 2;
    }
    cl_mem kept = call_zcopy_buffer_mem(buffer);
    clRetainMemObject(kept);
    call_zcopy_buffer_release(buffer);
    call_zcopy_workspace_release(workspace);
    dlclose(library);
    clReleaseMemObject(kept);
  }
  return 0;
}
