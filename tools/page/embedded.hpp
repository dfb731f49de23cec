// Files that the build puts into the command, so that it needs none beside it.
#pragma once

namespace zcopy::page {

extern const char* const kChartLibrary;  // Chart.js
extern const char* const kStyle;
extern const char* const kCommonScript;
extern const char* const kChartsScript;
extern const char* const kMemoryScript;
extern const char* const kTimelineScript;
extern const char* const kAdviceScript;
extern const char* const kFindingsScript;

}  // namespace zcopy::page
