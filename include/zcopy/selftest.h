/* A test of zcopy on the device that a program really runs on. `zcopy selftest` calls it.
 *
 * Threads: any thread may call it.
 */
#ifndef ZCOPY_SELFTEST_H
#define ZCOPY_SELFTEST_H

#include <zcopy/base.h>

typedef struct zcopy_selftest_options {
  size_t struct_size;
  /* A selector, as for zcopy_device_select. */
  const char* device;
  /* How long one step may take before the driver counts as hung. The default is 15. */
  size_t step_seconds;
} zcopy_selftest_options;

#define ZCOPY_SELFTEST_OPTIONS_INIT \
  { sizeof(zcopy_selftest_options), NULL, 0 }

/* Checks the bytes of every route and kind of memory, times the routes, and writes a report with no
 * personal data to `report_path`. It blocks, usually for seconds, and makes a scratch file beside
 * the report. ZCOPY_OK means that the report is whole; `out_failures` counts its failed steps.
 *
 * Each step is noted in the file before it runs. If the driver crashes the process, call again with
 * the same file: the step is marked as failed, and the test goes on from there. If the driver
 * hangs, the call fails with ZCOPY_ERROR_COMMAND_FAILED; end the process with _Exit, and do the
 * same. A whole report is replaced, and a file that is no report is refused. */
ZCOPY_CHECKED_API zcopy_status zcopy_selftest(const char* report_path,
                                              const zcopy_selftest_options* options,
                                              size_t* out_failures);

#endif
