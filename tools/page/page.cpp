#include "page/page.hpp"

#include <filesystem>
#include <fstream>

#include "common/text.hpp"
#include "page/embedded.hpp"

namespace zcopy::page {
namespace {

using tools::Json;

// report_file.cpp knows an earlier page by its start. The policy lets nothing be fetched.
constexpr const char* kOpening = R"(<!DOCTYPE html>
<meta name="generator" content="zcopy">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'">
)";

// The lines around a location, by their numbers. Debugging information may name any file.
Json excerpt_at(const Json& location) {
  constexpr int kLinesAround = 3;
  constexpr uintmax_t kLargestFile = 16 << 20;
  constexpr size_t kLongestLine = 400;
  const std::string path = location.at("file");
  const int wanted = location.at("line");
  Json lines = Json::object();
  std::error_code error;
  if (wanted < 1 || std::filesystem::file_size(path, error) > kLargestFile) return lines;
  std::ifstream file(path);
  std::string line;
  for (int number = 1; number <= wanted + kLinesAround && std::getline(file, line); ++number) {
    if (line.ends_with('\r')) line.pop_back();
    if (number == 1 && line.starts_with("\xEF\xBB\xBF")) line.erase(0, 3);
    if (number >= wanted - kLinesAround) lines[tools::text(number)] = line.substr(0, kLongestLine);
  }
  return lines;
}

void add_excerpts(Json& report, std::initializer_list<const char*> lists) {
  for (const char* list : lists) {
    for (Json& entry : report.at(list)) {
      if (entry.contains("location") && !entry["location"].is_null())
        entry["excerpt"] = excerpt_at(entry["location"]);
    }
  }
}

// The data reaches the page only as JSON, and the scripts show its strings only as text. With no
// '<' in it, nothing in it can end its element.
void write_page(std::ostream& out, const char* title, const Json& data,
                std::initializer_list<const char*> scripts) {
  out << kOpening << "<title>" << title << "</title>\n<style>\n"
      << kStyle << "</style>\n<main></main>\n"
      << R"(<script type="application/json" id="data">)";
  for (const char c : tools::json_text(data, -1)) {
    if (c == '<') {
      out << "\\u003c";
    } else {
      out.put(c);
    }
  }
  out << "</script>\n";
  for (const char* script : scripts) out << "<script>\n" << script << "</script>\n";
}

}  // namespace

void write_advice(std::ostream& out, Json data) {
  add_excerpts(data.at("report"), {"allocations", "transfers", "waits"});
  write_page(
      out, "zcopy advise", data,
      {kChartLibrary, kCommonScript, kChartsScript, kMemoryScript, kTimelineScript, kAdviceScript});
}

void write_findings(std::ostream& out, Json data) {
  add_excerpts(data.at("report"), {"findings", "suppressed", "notes"});
  write_page(out, "zcopy check", data, {kCommonScript, kFindingsScript});
}

}  // namespace zcopy::page
