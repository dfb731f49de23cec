/* A program that forks before it uses OpenCL can use zcopy in both processes. */
#include <sys/wait.h>
#include <unistd.h>
#include <zcopy/zcopy.h>

int main(void) {
  const pid_t child = fork();
  zcopy_workspace* workspace = NULL;
  zcopy_buffer* buffer = NULL;
  void* mapped = NULL;
  int failed = zcopy_workspace_create(NULL, &workspace) != ZCOPY_OK ||
               zcopy_buffer_allocate(workspace, 64, ZCOPY_READ_WRITE, NULL, &buffer) != ZCOPY_OK ||
               zcopy_buffer_map(buffer, ZCOPY_READ, &mapped) != ZCOPY_OK;
  zcopy_buffer_release(buffer);
  zcopy_workspace_release(workspace);
  if (child > 0 && !failed) waitpid(child, &failed, 0);
  return failed != 0;
}
