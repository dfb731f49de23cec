#include "cli/sarif.hpp"

#include <zcopy/zcopy.h>

#include <filesystem>

#include "check/report/report.hpp"
#include "common/text.hpp"

namespace zcopy::cli {
namespace {

using tools::Json;

// Relative to the working folder, if the file is in it.
std::string uri_of(const std::filesystem::path& file) {
  const std::string relative =
      file.lexically_normal().lexically_proximate(std::filesystem::current_path());
  const bool is_outside = file.is_absolute() && relative.starts_with("../");
  std::string uri = is_outside ? "file://" : "";
  for (const unsigned char c : is_outside ? file.lexically_normal().string() : relative) {
    constexpr std::string_view kDigits = "0123456789ABCDEF";
    const bool is_plain = std::isalnum(c) != 0 || std::strchr("/-._~", c) != nullptr;
    uri += is_plain ? std::string(1, static_cast<char>(c))
                    : std::string{'%', kDigits[c / 16], kDigits[c % 16]};
  }
  return uri;
}

// SARIF gives brackets and braces in a message a meaning.
Json message_of(std::string_view text) {
  std::string escaped;
  for (const char c : text) {
    if (c == '[' || c == ']') escaped += '\\';
    escaped.append(c == '{' || c == '}' ? 2 : 1, c);
  }
  return {{"text", escaped}};
}

Json result_of(const Json& entry, const char* level) {
  const std::string text = checker::Report::entry_text(entry);
  Json result{{"ruleId", entry.at("kind")},
              {"level", level},
              {"message", message_of(text.substr(text.find(": ") + 2))},
              {"occurrenceCount", entry.at("count")}};
  if (entry.contains("location")) {
    const Json& location = entry.at("location");
    Json& physical = result["locations"][0]["physicalLocation"];
    physical["artifactLocation"]["uri"] = uri_of(watch::word(location, "file"));
    if (location.at("line") > 0) physical["region"]["startLine"] = location.at("line");
  }
  return result;
}

}  // namespace

Json sarif_of(const Json& report) {
  Json run;
  Json& driver = run["tool"]["driver"] = {{"name", "zcopy check"}, {"version", zcopy_version()}};
  for (const auto& [id, fix] : checker::kKinds)
    driver["rules"].push_back({{"id", id}, {"help", {{"text", fix}}}});
  run["invocations"][0] = {
      {"executionSuccessful",
       report.at("launches") > 0 && report.at("objects") > 0 && report.at("gaps").empty()},
      {"exitCode", report.at("status")}};
  for (const Json& gap : report.at("gaps")) {
    run["invocations"][0]["toolExecutionNotifications"].push_back(
        {{"level", "error"},
         {"message", message_of(tools::text(watch::shown(gap, "name"),
                                            " was not checked: ", watch::shown(gap, "reason")))}});
  }
  Json& results = run["results"] = Json::array();
  for (const Json& entry : report.at("findings")) results.push_back(result_of(entry, "error"));
  for (const Json& entry : report.at("suppressed")) {
    results.push_back(result_of(entry, "error"));
    results.back()["suppressions"][0]["kind"] = "external";
  }
  for (const Json& entry : report.at("notes")) results.push_back(result_of(entry, "note"));
  return {{"version", "2.1.0"}, {"runs", Json::array({run})}};
}

}  // namespace zcopy::cli
