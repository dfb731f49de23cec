// Rewrites one kernel of an OpenCL C program so that each of its accesses checks itself. This is a
// library of its own, with Clang inside, which the checker loads when it first needs it.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace zcopy::instrument {

// All that a build reads.
struct Source {
  std::vector<std::string> units;    // Several if the program was linked.
  std::vector<std::string> options;  // Of each unit.
  std::string folder;                // Where relative paths start.
  // Included files by their absolute paths. The disk is read for any other.
  std::map<std::string, std::string> files;
};

// Where the headers that were given to clCompileProgram lie in Source::files.
inline constexpr const char* kEmbeddedHeaders = "/zcopy-headers/";

// What the driver's compiler is believed to define. No value means that it does not.
using Macros = std::map<std::string, std::optional<std::string>>;

struct Target {
  Macros macros;
  unsigned address_bits = 64;
};

enum class Space { kGlobal, kConstant, kLocal, kGeneric, kImage, kPrivate };

struct Parameter {
  std::string declaration;  // Such as "float* out".
  Space space = Space::kPrivate;
  size_t alignment = 1;  // Of the type that it points to.
  bool may_read = false;
  bool may_write = false;
};

// Memory whose bounds the kernel keeps: a parameter's, or a local or constant variable.
struct Region {
  int parameter = -1;
  std::string name;
  size_t bytes = 0;  // Of a variable.
};

// A place in the source that accesses memory. They are numbered from 1.
struct Site {
  std::string file;
  unsigned line = 0;
  std::string code;
  size_t bytes = 0;  // Of one element, if it copies many.
  size_t alignment = 1;
  bool writes = false;
};

struct Kernel {
  // Why it cannot be rewritten. The text then has no kernel.
  std::string refusal;
  // It has one more parameter, for its record. The text does not build if Target::macros is wrong.
  std::string text;
  std::string options;
  std::vector<Parameter> parameters;
  std::vector<Region> regions;  // Those of parameters come first.
  std::vector<Site> sites;
  size_t sink_bytes = 0;
  bool synchronises = false;  // A work-item may lawfully read what another has written.
  bool may_escape = false;    // It may follow pointers to memory that is no argument.
};

struct Instrumenter {
  Kernel (*instrument)(const Source& source, const Target& target, const std::string& kernel);
  // Adds the files that it includes, so that it means the same after they have changed.
  void (*capture_files)(Source& source, const Target& target);
  // Corrects the macros from the log of a text that did not build. Returns whether any changed.
  bool (*learn_macros)(const std::string& log, Macros& macros);
};

}  // namespace zcopy::instrument

extern "C" [[gnu::visibility("default")]] const zcopy::instrument::Instrumenter zcopy_instrumenter;
