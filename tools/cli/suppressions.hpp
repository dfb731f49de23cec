// Files that name the findings which a user has chosen to live with.
#pragma once

#include <string>
#include <vector>

#include "common/json.hpp"

namespace zcopy::cli {

// The pattern may have the shell's * and ?.
bool fits(const std::string& pattern, const std::string& name);
// As bits.
unsigned kinds_fitting(const std::string& pattern);

class Suppressions {
 public:
  // Throws a message that names the file and the line.
  explicit Suppressions(const std::vector<std::string>& paths);

  bool match(const tools::Json& entry) const;

 private:
  struct Rule {
    std::string kind;
    std::string site;
  };

  void read(const std::string& path);

  std::vector<Rule> rules_;
};

}  // namespace zcopy::cli
