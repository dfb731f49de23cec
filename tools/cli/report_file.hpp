// The files that --json, --html, --sarif, --trace and --report name. One slip on the command line
// makes a program or its data such a file, so a report replaces only an empty file or an earlier
// report.
//
// An empty path means that the option was not given, and these then do nothing.
#pragma once

#include <functional>
#include <ostream>
#include <string>
#include <vector>

namespace zcopy::cli {

// Refuses what write_report would, before the work has taken its time. It creates missing files.
void reserve_reports(const std::vector<std::string>& paths);

void write_report(const std::string& path, const std::string& report);
// For one that is too long to hold.
void write_report(const std::string& path, const std::function<void(std::ostream&)>& write);

}  // namespace zcopy::cli
