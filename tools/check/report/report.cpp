#include "check/report/report.hpp"

#include <algorithm>
#include <iomanip>
#include <utility>

#include "common/text.hpp"

namespace zcopy::checker {
namespace {

using tools::counted;

constexpr size_t kRowsShown = 20;

std::string object_text(const Json& object) {
  if (object.at("bytes") == 0) return shown(object, "type");
  if (word(object, "flags").empty())
    return tools::text(shown(object, "type"), " of ", object.at("bytes"), " bytes");
  return tools::text(shown(object, "type"), " of ", object.at("bytes"), " bytes, ",
                     shown(object, "flags"));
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

std::string gaps_text(const Json& gaps, const char* heading) {
  std::string out = gaps.empty() ? "" : heading;
  for (const Json& gap : gaps) {
    const uint64_t launches = gap.at("launches");
    out += tools::text("  ", shown(gap, "name"),
                       launches > 0 ? " (" + counted(launches, "launch", "launches") + ")" : "",
                       ": ", shown(gap, "reason"), '\n');
  }
  return out;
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

void Report::add(Json record) {
  const std::string type = word(record, "record");
  record.erase("record");
  record.erase("seen");
  if (type == "loaded") {
    ++processes_;
  } else if (type == "seen") {
    for (const char* name : kSeen) seen_[name] += record.at(name).get<uint64_t>();
    const std::string process = word(record, "process");
    if (record.at("is_busy")) {
      busy_processes_.insert(process);
    } else {
      busy_processes_.erase(process);
    }
  } else if (type == "gap") {
    gaps_.merge({record.at("name"), record.at("reason")}, record);
  } else if (type == "suspicion") {
    suspicions_[word(record, "id")] = record.at("finding");
  } else if (type == "acquittal") {
    suspicions_.erase(word(record, "id"));
  } else if (type == "traffic") {
    traffic_.merge(record.at("object"), record);
  } else {
    Json key = record;
    for (const char* detail : {"count", "other", "what", "access"}) key.erase(detail);
    (type == "finding" ? findings_ : notes_).merge(key, std::move(record));
  }
}

void Report::convict() {
  for (const auto& [id, finding] : std::exchange(suspicions_, {})) add(finding);
}

void Report::close(size_t processes_left) {
  if (processes_left > 0) {
    add({{"record", "gap"},
         {"name", "lost-records"},
         {"reason", "a process that uses OpenCL outlived the program; wait for it"},
         {"launches", 0}});
  }
  if (std::exchange(busy_processes_, {}).empty()) return;
  add({{"record", "gap"},
       {"name", "unfinished"},
       {"reason",
        "a process ended, or was cut off, before its last checks did; wait for its commands, and "
        "release its objects"},
       {"launches", 0}});
}

void Report::accept_gaps(const std::function<bool(const std::string&)>& matches) {
  for (const Json& gap : std::exchange(gaps_, {}).rows)
    (matches(word(gap, "name")) ? accepted_gaps_ : gaps_.rows).push_back(gap);
}

void Report::suppress(const std::function<bool(const Json&)>& matches) {
  for (Table* table : {&findings_, &notes_}) {
    const Table before = std::exchange(*table, {});
    for (const Json& row : before.rows) {
      if (!matches(row)) {
        table->rows.push_back(row);
      } else if (table == &findings_) {
        suppressed_.push_back(row);
      }
    }
  }
}

Json Report::json() const {
  Json all{{"layer_loaded", loaded()}, {"processes", processes_}};
  for (const char* name : kSeen) all[name] = seen_.at(name);
  all.update({{"findings", findings_.rows},
              {"suppressed", suppressed_},
              {"gaps", gaps_.rows},
              {"accepted_gaps", accepted_gaps_},
              {"notes", notes_.rows},
              {"traffic", traffic_.rows}});
  return all;
}

std::string Report::entry_text(const Json& entry) {
  std::ostringstream out;
  const auto line = [&](const char* label, const std::string& value) {
    if (!value.empty()) out << "  " << std::left << std::setw(10) << label << value << '\n';
  };
  const uint64_t count = entry.at("count");
  out << "zcopy check: " << shown(entry, "kind") << ": " << shown(entry, "what") << " ("
      << counted(count, "time", "times") << ")\n";
  line("object:", object_text(entry.at("object")));
  line("made at:", frames_text(entry.at("object").at("created")));
  line("command:", shown(entry, "command"));
  line("kernel:", shown(entry, "kernel"));
  line("argument:", shown(entry, "argument"));
  line("tensor:", shown(entry, "tensor"));
  if (entry.contains("source")) {
    const Json& source = entry.at("source");
    const Json& access = entry.at("access");
    const Json& item = access.at("work_item");
    line("line:",
         tools::text(shown(source, "file"), ':', source.at("line"), ": ", shown(source, "code")));
    line("access:", tools::text("at byte ", access.at("offset"), ", by work-item (", item[0], ", ",
                                item[1], ", ", item[2], ')'));
  }
  line("where:", frames_text(entry.at("where")));
  if (entry.contains("other")) {
    const Json& other = entry.at("other");
    const std::string kernel = shown(other, "kernel");
    line("against:", tools::text(shown(other, "command"), kernel.empty() ? "" : " of ", kernel,
                                 " at ", frames_text(other.at("where"))));
  }
  line("fix:", shown(entry, "fix"));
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
    out +=
        tools::text("  ", shown(note, "kind"), " (x", note.at("count"), "): ", shown(note, "what"),
                    ". ", shown(note, "fix"), "\n    ", object_text(note.at("object")),
                    ", made at ", frames_text(note.at("object").at("created")), '\n');
  }
  const uint64_t left_out_launches = seen_.at("left_out_launches");
  return tools::text(
      out, left_out(notes_.rows.size()), traffic_text(traffic_.rows),
      gaps_text(accepted_gaps_, "zcopy check: gaps that were accepted\n"),
      gaps_text(gaps_.rows, "zcopy check: gaps, which --accept-gap NAME accepts\n"),
      "zcopy check: saw ", counted(seen_.at("launches"), "launch", "launches"), " (",
      seen_.at("checked_launches"), " checked",
      left_out_launches > 0 ? tools::text(", ", left_out_launches, " left out by options") : "",
      ") and ", counted(seen_.at("objects"), "memory object", "memory objects"),
      "\nzcopy check: ", counted(findings_.rows.size(), "finding", "findings"),
      suppressed_.empty() ? "" : tools::text(", ", suppressed_.size(), " suppressed"),
      has_gaps() ? ", " + counted(gaps_.rows.size(), "gap", "gaps") : "", '\n');
}

}  // namespace zcopy::checker
