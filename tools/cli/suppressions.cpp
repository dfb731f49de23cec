#include "cli/suppressions.hpp"

#include <fnmatch.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <regex>

#include "check/report/report.hpp"
#include "common/text.hpp"

namespace zcopy::cli {
namespace {

constexpr size_t kLongestRuleFile = 1 << 20;
constexpr size_t kLongestRule = 1000;

// Editors on other systems add a byte order mark and end lines otherwise, and text that is pasted
// from a page has spaces that do not break.
std::string plain_text(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text(kLongestRuleFile + 1, '\0');
  text.resize(file.read(text.data(), std::ssize(text)).gcount());
  if (!file.is_open() || file.bad())
    tools::refuse(path, ": it cannot be read; name a file of suppressions");
  if (text.size() > kLongestRuleFile)
    tools::refuse(path, ": it is over 1 MiB; use patterns to make it shorter");
  if (text.find('\0') != std::string::npos)
    tools::refuse(path, ": it is UTF-16 or not text; save it as UTF-8");
  text = std::regex_replace(text, std::regex("\xEF\xBB\xBF"), "");
  return std::regex_replace(std::regex_replace(text, std::regex("\r\n?"), "\n"),
                            std::regex("\xC2\xA0|\t"), " ");
}

// "main (demo.c:12)" also goes by "main", "demo.c:12" and "demo.c".
void add_names(const std::string& frame, std::vector<std::string>& names) {
  const size_t open = frame.rfind(" (");
  const std::string place = frame.substr(open + 2, frame.size() - open - 3);
  names.insert(names.end(),
               {frame, frame.substr(0, open), place, place.substr(0, place.find_last_of(":+"))});
}

}  // namespace

bool fits(const std::string& pattern, const std::string& name) {
  return pattern == name || fnmatch(pattern.c_str(), name.c_str(), 0) == 0;
}

unsigned kinds_fitting(const std::string& pattern) {
  unsigned bits = 0;
  for (size_t i = 0; i < checker::kKinds.size(); ++i)
    bits |= fits(pattern, checker::kKinds[i].id) ? 1U << i : 0;
  return bits;
}

Suppressions::Suppressions(const std::vector<std::string>& paths) {
  for (const std::string& path : paths) read(path);
}

void Suppressions::read(const std::string& path) {
  std::istringstream lines(plain_text(path));
  size_t number = 0;
  for (std::string line; ++number, std::getline(lines, line);) {
    line.erase(std::min(line.find(" #"), line.size()));
    line.erase(line.find_last_not_of(' ') + 1);
    Rule rule;
    std::istringstream words(line);
    if (!(words >> rule.kind) || rule.kind.starts_with('#')) continue;
    std::getline(words >> std::ws, rule.site);
    if (line.size() > kLongestRule)
      tools::refuse(path, ':', number, ": the line is over 1000 bytes; use * to shorten it");
    if (kinds_fitting(rule.kind) == 0) {
      tools::refuse(path, ':', number, ": '", rule.kind,
                    "' is no kind of finding; use one from the report, such as stale-read, or *");
    }
    if (rule.site.empty()) {
      tools::refuse(path, ':', number, ": there is no call site after '", rule.kind,
                    "'; add a function, a file, file:line, a kernel, or *");
    }
    rules_.push_back(rule);
  }
}

bool Suppressions::match(const tools::Json& entry) const {
  std::vector<std::string> names{watch::word(entry, "kernel")};
  const tools::Json& where = entry.at("where");
  for (const tools::Json& frame : where.empty() ? entry.at("object").at("created") : where)
    add_names(frame, names);
  if (entry.contains("source")) {
    const std::string file =
        std::filesystem::path(watch::word(entry.at("source"), "file")).filename();
    names.insert(names.end(), {file, tools::text(file, ':', entry.at("source").at("line"))});
  }
  return std::ranges::any_of(rules_, [&](const Rule& rule) {
    return fits(rule.kind, watch::word(entry, "kind")) &&
           std::ranges::any_of(names, [&](const auto& name) { return fits(rule.site, name); });
  });
}

}  // namespace zcopy::cli
