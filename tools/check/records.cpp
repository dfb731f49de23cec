#include "check/records.hpp"

#include <algorithm>
#include <iomanip>

#include "common/text.hpp"

namespace zcopy::check {
namespace {

constexpr size_t kRowsShown = 20;

std::string word(const Json& object, const char* key) { return object.at(key).get<std::string>(); }

std::string object_text(const Json& object) {
  return tools::text(word(object, "type"), " of ", object.at("bytes"), " bytes, ",
                     word(object, "flags"));
}

std::string frames_text(const Json& frames) {
  std::string result;
  for (const Json& frame : frames)
    result += (result.empty() ? "" : " < ") + frame.get<std::string>();
  return result;
}

uint64_t total_of(const Json& row) {
  uint64_t total = 0;
  for (const char* flow : kFlows) total += row.at(flow).get<uint64_t>();
  return total;
}

std::string left_out(size_t rows) {
  return rows > kRowsShown
             ? tools::text("  ... and ", rows - kRowsShown, " more, which --json lists\n")
             : "";
}

std::string traffic_text(const Json& traffic) {
  if (traffic.empty()) return "";
  std::vector<Json> rows(traffic.begin(), traffic.end());
  std::ranges::stable_sort(rows, std::greater(), total_of);
  std::ostringstream out;
  out << "zcopy check: bytes moved, on a driver that keeps device copies\n";
  for (const char* flow : kFlows) out << std::setw(10) << flow;
  out << "  object\n";
  for (size_t i = 0; i < std::min(rows.size(), kRowsShown); ++i) {
    for (const char* flow : kFlows) out << std::setw(10) << tools::size_text(rows[i].at(flow));
    const Json& object = rows[i].at("object");
    out << "  " << object_text(object) << ", made at " << frames_text(object.at("created")) << '\n';
  }
  return out.str() + left_out(rows.size());
}

}  // namespace

void Report::Table::merge(const Json& key, Json record) {
  const auto [place, is_new] = index.try_emplace(tools::json_text(key, -1), rows.size());
  if (is_new) return rows.push_back(std::move(record));
  for (const auto& [name, value] : record.items()) {
    Json& sum = rows[place->second][name];
    if (value.is_number()) sum = sum.get<uint64_t>() + value.get<uint64_t>();
  }
}

void Report::add(Json record) {
  const std::string type = word(record, "record");
  record.erase("record");
  record.erase("seen");
  if (type == "loaded") {
    ++processes_;
  } else if (type == "traffic") {
    traffic_.merge(record.at("object"), record);
  } else {
    Json key = record;
    key.erase("count");
    key.erase("what");
    (type == "finding" ? findings_ : notes_).merge(key, std::move(record));
  }
}

Json Report::json() const {
  return {{"layer_loaded", loaded()},
          {"processes", processes_},
          {"findings", findings_.rows},
          {"notes", notes_.rows},
          {"traffic", traffic_.rows}};
}

std::string Report::entry_text(const Json& entry) {
  std::ostringstream out;
  const auto line = [&](const char* label, const std::string& value) {
    if (!value.empty()) out << "  " << std::left << std::setw(10) << label << value << '\n';
  };
  const uint64_t count = entry.at("count");
  out << "zcopy check: " << word(entry, "kind") << ": " << word(entry, "what") << " (" << count
      << (count == 1 ? " time)\n" : " times)\n");
  line("object:", object_text(entry.at("object")));
  line("made at:", frames_text(entry.at("object").at("created")));
  line("command:", word(entry, "command"));
  line("kernel:", word(entry, "kernel"));
  line("argument:", word(entry, "argument"));
  line("where:", frames_text(entry.at("where")));
  line("fix:", word(entry, "fix"));
  return out.str();
}

std::string Report::text(bool findings_shown) const {
  std::string out;
  for (const Json& finding : findings_.rows) {
    if (!findings_shown) {
      out += entry_text(finding);
    } else if (finding.at("count") > 1) {
      out += tools::text("zcopy check: the finding at ", frames_text(finding.at("where")),
                         " happened ", finding.at("count"), " times\n");
    }
  }
  if (!notes_.rows.empty()) out += "zcopy check: notes, which are not failures\n";
  for (size_t i = 0; i < std::min(notes_.rows.size(), kRowsShown); ++i) {
    const Json& note = notes_.rows[i];
    out += tools::text("  ", word(note, "kind"), " (x", note.at("count"), "): ", word(note, "what"),
                       ". ", word(note, "fix"), "\n    ", object_text(note.at("object")),
                       ", made at ", frames_text(note.at("object").at("created")), '\n');
  }
  const size_t found = findings_.rows.size();
  return tools::text(out, left_out(notes_.rows.size()), traffic_text(traffic_.rows),
                     "zcopy check: ", found, found == 1 ? " finding\n" : " findings\n");
}

}  // namespace zcopy::check
