#include "cli/values.hpp"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <map>

#include "common/text.hpp"

namespace zcopy::cli {
namespace {

using tools::refuse;

template <class T>
void set_as(cl::Kernel& kernel, const Parameter& parameter, const std::string& value) {
  std::vector<T> numbers;
  std::istringstream parts(value + ',');
  for (std::string part; std::getline(parts >> std::ws, part, ',');) {
    const char* end = part.data() + part.size();
    const auto result =
        std::from_chars(part.data() + (part.starts_with('+') ? 1 : 0), end, numbers.emplace_back());
    if (result.ec != std::errc() || result.ptr != end) {
      refuse("--scalar '", value, "' does not fit ", parameter.description(),
             "; give a plain decimal number in that type's range");
    }
  }
  const size_t wanted = parameter.is_triple ? 3 : parameter.width;
  if (numbers.size() != wanted) {
    refuse("--scalar '", value, "' has ", numbers.size(), " numbers, and ", parameter.description(),
           " takes ", wanted, "; put commas between numbers, and points inside them");
  }
  numbers.resize(parameter.width);
  kernel.setArg(parameter.index, numbers.size() * sizeof(T), numbers.data());
}

cl::Sampler sampler_for(const cl::Kernel& kernel, const Parameter& parameter,
                        const std::string& value) {
  if (value != "nearest" && value != "linear") {
    refuse("--scalar '", value, "' does not fit ", parameter.description(),
           "; give nearest or linear");
  }
  return {kernel.getInfo<CL_KERNEL_CONTEXT>(), CL_FALSE, CL_ADDRESS_CLAMP_TO_EDGE,
          cl_filter_mode(value == "linear" ? CL_FILTER_LINEAR : CL_FILTER_NEAREST)};
}

}  // namespace

std::vector<size_t> parse_sizes(const char* option, const std::string& given) {
  std::string words = given;
  std::ranges::replace_if(
      words, [](char c) { return std::strchr(",x()[]", c) != nullptr; }, ' ');
  std::istringstream stream(words);
  std::vector<size_t> sizes;
  for (std::string word; stream >> word;) {
    const char* end = word.data() + word.size();
    const auto result = std::from_chars(word.data(), end, sizes.emplace_back());
    if (result.ec != std::errc() || result.ptr != end) {
      refuse(option, " '", given, "' is not a list of whole numbers; write it like 2,3");
    }
  }
  return sizes;
}

cl::Sampler set_value(cl::Kernel& kernel, const Parameter& parameter, const std::string& value) {
  if (parameter.type == "sampler_t") {
    cl::Sampler sampler = sampler_for(kernel, parameter, value);
    kernel.setArg(parameter.index, sampler);
    return sampler;
  }
  static const std::map<std::string, decltype(&set_as<int>)> setters{
      {"char", set_as<cl_char>},    {"uchar", set_as<cl_uchar>}, {"short", set_as<int16_t>},
      {"ushort", set_as<uint16_t>}, {"int", set_as<int32_t>},    {"uint", set_as<uint32_t>},
      {"long", set_as<int64_t>},    {"ulong", set_as<uint64_t>}, {"float", set_as<float>},
      {"double", set_as<double>}};
  if (!setters.contains(parameter.scalar)) {
    refuse(parameter.description(),
           " cannot be given on the command line; pass it through a pointer, as an array");
  }
  setters.at(parameter.scalar)(kernel, parameter, value);
  return {};
}

}  // namespace zcopy::cli
