// What the command needs of the operating system. Failures throw a message for the user.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

namespace zcopy::os {

struct Unmap {
  size_t bytes;
  void operator()(char* address) const;
};
// Null if it has no bytes.
using Mapping = std::unique_ptr<char, Unmap>;

// Read-only at first. Nothing that is later written to it reaches the file.
Mapping map_privately(const std::filesystem::path& path);
void allow_writes(const Mapping& mapping);
Mapping map_zeros(size_t bytes);

// Whether the path stands for something that a process has open, as /dev/stdout does.
bool names_open_stream(const std::filesystem::path& path);

// Call it first. A write to a closed standard stream, or beyond the limit on file sizes, is then
// an error like any other.
void prepare_process();

// While the result lives, all that the process writes to its standard output is dropped.
[[nodiscard]] std::shared_ptr<void> mute_standard_output();

// In UTF-8.
std::vector<std::string> arguments(int argc, char** argv);

// Runs this command again with other arguments, and returns its exit status, which is over 128
// after a crash.
int run_self(const std::vector<std::string>& words);

// On a CPU a faulty kernel crashes the process. While the result lives, a crash or an interrupt
// says what happened, and that no output was written.
[[nodiscard]] std::shared_ptr<void> guard_against_crashes();

inline constexpr std::string_view kCrashed =
    "zcopy: the kernel crashed, and no output was written; check that it stays inside its arrays, "
    "and set --global or --output-shape if they differ in size\n";
inline constexpr std::string_view kInterrupted = "zcopy: interrupted, and no output was written\n";

}  // namespace zcopy::os
