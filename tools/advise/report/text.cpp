// The adviser's report for a terminal.
#include <algorithm>

#include "advise/report/report.hpp"
#include "common/text.hpp"
#include "watch/records.hpp"

namespace zcopy::advise {
namespace {

using tools::counted;
using tools::size_text;
using tools::text;
using watch::shown;

constexpr const char* kPrefix = "zcopy advise: ";
constexpr size_t kRowsShown = 20;
constexpr size_t kPartsShown = 8;
// Of the run's time or of its memory.
constexpr double kLeastShareShown = 0.001;

std::string time_text(double seconds) {
  if (seconds >= 10) return text(std::fixed, std::setprecision(1), seconds, " s");
  return text(std::fixed, std::setprecision(seconds < 0.01 ? 2 : 1), seconds * 1e3, " ms");
}

struct Listed {
  const Json* row;
  std::string figures;
  std::vector<Json> advice{};
  double saved_seconds = 0;
  uint64_t saved_bytes = 0;
  double gain = 0;  // The larger of those, as a share of the run's.
};

Listed listed(const Json& row, std::string figures) {
  Listed one{&row, std::move(figures)};
  if (!row.at("advice").is_null()) one.advice.push_back(row.at("advice"));
  for (const Json& more : row.at("more_advice")) one.advice.push_back(more);
  for (const Json& advice : one.advice) {
    if (advice.at("saved_seconds").is_null()) continue;
    one.saved_seconds += advice.at("saved_seconds").get<double>();
    one.saved_bytes += advice.at("saved_bytes").get<uint64_t>();
  }
  return one;
}

// Every transfer, and the other rows that have advice. Those that gain the largest part of the
// run's time or of its memory come first.
std::vector<Listed> listed_rows(const Json& report) {
  std::vector<Listed> rows;
  for (const Json& row : report.at("transfers")) {
    rows.push_back(
        listed(row, text(counted(row.at("count"), "transfer", "transfers"), ", ",
                         size_text(row.at("bytes")), ", ", time_text(row.at("seconds")))));
  }
  for (const Json& row : report.at("allocations")) {
    if (row.at("advice").is_null()) continue;
    rows.push_back(listed(row, text(counted(row.at("count"), "object", "objects"), ", at most ",
                                    size_text(row.at("peak_bytes")), " at once")));
  }
  for (const Json& row : report.at("waits")) {
    if (row.at("advice").is_null()) continue;
    rows.push_back(listed(
        row, text(counted(row.at("count"), "wait", "waits"), ", ", time_text(row.at("seconds")))));
  }
  const double seconds = std::max(report.at("seconds").get<double>(), 1e-9);
  const uint64_t peak = report.at("memory").at("host").at("peak_bytes");
  for (Listed& one : rows)
    one.gain = std::max(one.saved_seconds / seconds, ratio(one.saved_bytes, peak));
  std::ranges::stable_sort(rows, std::greater(), &Listed::gain);
  return rows;
}

std::string saving_text(const Json& advice) {
  if (advice.at("saved_seconds").is_null()) return "no estimate, as the trial could not run";
  const double seconds = advice.at("saved_seconds");
  const uint64_t bytes = advice.at("saved_bytes");
  return text(bytes > 0 ? "about " + size_text(bytes) : "no memory", ", and ",
              seconds > 0 ? "about " + time_text(seconds) : "no time");
}

void print_row(std::ostream& out, const Listed& one) {
  out << kPrefix << shown(*one.row, "command") << ": " << one.figures
      << "\n  where:    " << watch::frames_text(one.row->at("where")) << '\n';
  for (const char* label = "cause:    "; const Json& advice : one.advice) {
    out << "  " << std::exchange(label, "then:     ") << shown(advice, "kind") << ": "
        << shown(advice, "what") << "\n  change:   " << shown(advice, "change") << '\n';
    if (!advice.at("call").get_ref<const std::string&>().empty())
      out << "  call:     " << shown(advice, "call") << '\n';
    out << "  saves:    " << saving_text(advice) << '\n';
  }
}

bool is_worth_showing(const Listed& one, const Json& report) {
  if (one.gain >= kLeastShareShown || !report.at("untried_devices").empty()) return true;
  const Json kind = one.advice.empty() ? Json() : one.advice[0].at("kind");
  // The first grows with the run, and the others gain more on other drivers.
  if (kind == "leak" || kind == "never-used" || kind == "made-early") return true;
  return one.row->contains("transfer") &&
         ratio(one.row->at("bytes"), report.at("bytes_moved")) >= 10 * kLeastShareShown;
}

void print_rows(std::ostream& out, const std::vector<Listed>& rows, const Json& report) {
  size_t count = 0;
  for (const Listed& one : rows) {
    if (count == kRowsShown || !is_worth_showing(one, report)) continue;
    print_row(out, one);
    ++count;
  }
  if (count < rows.size()) {
    out << kPrefix << "... and " << counted(rows.size() - count, "row", "rows")
        << " with less to gain, which --json and --html list\n";
  }
}

void print_part(std::ostream& out, uint64_t bytes, const std::string& what) {
  if (bytes > 0) out << std::setw(12) << size_text(bytes) << "  " << what << '\n';
}

void print_peak(std::ostream& out, const char* name, const Json& peak, uint64_t object_bytes) {
  out << kPrefix << name << " peaked at " << size_text(peak.at("peak_bytes")) << ", after "
      << time_text(peak.at("at_seconds")) << '\n';
  const Json& sites = peak.at("sites");
  for (size_t i = 0; i < std::min(sites.size(), kPartsShown); ++i) {
    const Json& part = sites[i];
    if (ratio(part.at("bytes"), peak.at("peak_bytes")) < kLeastShareShown) break;
    print_part(out, part.at("bytes"),
               text(shown(part, "command"), " at ", watch::frames_text(part.at("where"))));
    object_bytes = minus_or_zero(object_bytes, part.at("bytes"));
  }
  print_part(out, object_bytes, "objects from other call sites");
}

void print_memory(std::ostream& out, const Json& memory) {
  const Json& host = memory.at("host");
  const Json& device = memory.at("device");
  const bool is_shared = device.at("is_hosts");
  print_peak(out, is_shared ? "memory, which host and device share," : "the host's memory", host,
             host.at("object_bytes"));
  print_part(out, host.at("file_bytes"), "libraries and mapped files");
  print_part(out, host.at("other_bytes"), "the rest of the program, and the driver");
  if (const uint64_t untouched = host.at("untouched_bytes"))
    out << "  At least " << size_text(untouched) << " of those objects had not been touched.\n";
  if (!is_shared) print_peak(out, "the device's memory", device, device.at("peak_bytes"));
}

void print_gain(std::ostream& out, const char* name, const Json& peak) {
  if (peak.at("peak_bytes_after").is_null()) return;
  const std::string before = size_text(peak.at("peak_bytes"));
  const std::string after = size_text(peak.at("peak_bytes_after"));
  if (after != before)
    out << kPrefix << name << " can fall from " << before << " to about " << after << '\n';
}

void print_summary(std::ostream& out, const Json& report, const std::vector<Listed>& rows) {
  out << kPrefix << "saw " << counted(report.at("launches"), "launch", "launches") << " and "
      << counted(report.at("objects"), "memory object", "memory objects") << '\n'
      << kPrefix << size_text(report.at("bytes_moved")) << " were moved";
  if (const uint64_t in_place = report.at("bytes_in_place"))
    out << ", and " << size_text(in_place) << " handed over in place";
  out << '\n';
  if (!report.at("untried_devices").empty()) return;
  double saved = 0;
  for (const Listed& one : rows) saved += one.saved_seconds;
  out << kPrefix << "the run took " << time_text(report.at("seconds")) << ", and about "
      << time_text(saved)
      << (report.at("processes") > 1 ? " can be saved in all of its processes\n"
                                     : " can be saved\n");
  print_gain(out, "the host's peak", report.at("memory").at("host"));
  print_gain(out, "the device's peak", report.at("memory").at("device"));
}

}  // namespace

std::string report_text(const Json& report) {
  std::ostringstream out;
  print_memory(out, report.at("memory"));
  const std::vector<Listed> rows = listed_rows(report);
  print_rows(out, rows, report);
  for (const Json& note : report.at("notes"))
    out << kPrefix << tools::printable(note.get<std::string>()) << '\n';
  for (const auto& [device, reason] : report.at("untried_devices").items()) {
    out << kPrefix << "there is no estimate, as no trial could run on " << tools::printable(device)
        << ": " << tools::printable(reason.get<std::string>()) << '\n';
  }
  print_summary(out, report, rows);
  for (const Json& limit : report.at("limits")) {
    if (limit.at("is_exceeded") == false) continue;
    const uint64_t over = limit.at("bytes").get<uint64_t>() - limit.at("limit").get<uint64_t>();
    out << kPrefix << size_text(limit.at("bytes")) << " is " << size_text(over) << " more than "
        << shown(limit, "option") << " allows\n";
  }
  return out.str();
}

}  // namespace zcopy::advise
