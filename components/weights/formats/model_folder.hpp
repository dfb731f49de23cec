// How the files of one model are named.
#pragma once

#include <filesystem>
#include <vector>

namespace zcopy::weights {

// For a name like "m-00002-of-00003.gguf", all three paths in order. Otherwise none.
std::vector<std::filesystem::path> numbered_parts(const std::filesystem::path& path);

// The file to open for the one model in a folder, or all its parts if nothing else lists them.
std::vector<std::filesystem::path> model_in(const std::filesystem::path& folder);

}  // namespace zcopy::weights
