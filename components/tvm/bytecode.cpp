#include "bytecode.hpp"

#include <algorithm>
#include <iterator>
#include <optional>
#include <set>
#include <sstream>
#include <vector>

namespace zcopy::tvm_plugin {
namespace {

// What a register holds: one of the call's allocations, a tuple, or something else.
struct Origin {
  int64_t allocation = -1;
  bool is_tuple = false;
  std::vector<Origin> fields{};
};

// Its results are empty if which allocations happen depends on the data.
class Tracer {
 public:
  // A function is "@name:" with indented lines, or "@name packed_func;".
  explicit Tracer(std::string listing) {
    std::ranges::replace(listing, ',', ' ');
    std::istringstream lines(listing);
    std::vector<Words>* body = nullptr;
    for (std::string line; std::getline(lines, line);) {
      std::istringstream stream(line);
      Words words{std::istream_iterator<std::string>(stream), {}};
      if (words.empty()) continue;
      if (line[0] != '@') {
        if (body != nullptr) body->push_back(std::move(words));
      } else if (words[0].ends_with(':')) {
        body = &bodies_[words[0].substr(1, words[0].size() - 2)];
      } else if (words.back() == "packed_func;") {
        packed_.insert(words[0].substr(1));
      }
    }
  }

  std::optional<Origin> function(const std::string& name, const std::vector<Origin>& arguments,
                                 int depth) {
    if (!bodies_.contains(name) || depth > 64) return std::nullopt;
    std::map<std::string, Origin> registers;
    for (size_t i = 0; i < arguments.size(); ++i) registers['%' + std::to_string(i)] = arguments[i];
    for (const Words& words : bodies_[name]) {
      if (words[0] == "ret") return registers[words.back()];
      // Anything but "call NAME in: OPERANDS dst: REGISTER" is a branch.
      if (words[0] != "call" || words.size() < 5) break;
      const Words operands(words.begin() + 3, words.end() - 2);
      std::vector<Origin> origins;
      for (const std::string& operand : operands) {
        // A function that is passed on may be called unseen.
        if (operand.starts_with("f[")) return std::nullopt;
        origins.push_back(registers[operand]);
      }
      std::optional<Origin> result = packed_.contains(words[1])
                                         ? packed_call(words[1], operands, std::move(origins))
                                         : function(words[1], origins, depth + 1);
      if (!result) break;
      registers[words.back()] = std::move(*result);
    }
    return std::nullopt;
  }

 private:
  using Words = std::vector<std::string>;

  std::optional<Origin> packed_call(const std::string& name, const Words& operands,
                                    std::vector<Origin> origins) {
    if (name == "vm.builtin.alloc_tensor") return Origin{allocations_++};
    if (name == "vm.builtin.make_tuple") return Origin{-1, true, std::move(origins)};
    if (name == "vm.builtin.invoke_closure") return std::nullopt;
    if (name == "vm.builtin.tuple_getitem" && origins.at(0).is_tuple)
      return origins[0].fields.at(std::stoul(operands.at(1).substr(1)));
    const bool keeps_memory = name == "vm.builtin.reshape" || name == "vm.builtin.copy" ||
                              name == "vm.builtin.ensure_zero_offset";
    return keeps_memory ? origins.at(0) : Origin();
  }

  std::map<std::string, std::vector<Words>> bodies_;
  std::set<std::string> packed_;
  int64_t allocations_ = 0;
};

void add_leaves(const Origin& origin, int64_t& index, std::map<int64_t, int64_t>& found) {
  if (origin.allocation >= 0) found[index] = origin.allocation;
  if (!origin.is_tuple) ++index;
  for (const Origin& field : origin.fields) add_leaves(field, index, found);
}

}  // namespace

std::map<int64_t, int64_t> result_allocations(const std::string& listing,
                                              const std::string& function) {
  std::map<int64_t, int64_t> found;
  int64_t index = 0;
  if (const auto returned = Tracer(listing).function(function, {}, 0))
    add_leaves(*returned, index, found);
  return found;
}

}  // namespace zcopy::tvm_plugin
