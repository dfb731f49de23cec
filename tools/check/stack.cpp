#include "check/stack.hpp"

#include <dlfcn.h>
#include <elfutils/libdwfl.h>
#include <execinfo.h>
#include <link.h>
#include <unistd.h>

#include <cxxabi.h>
#include <algorithm>
#include <memory>
#include <span>

#include "check/spans.hpp"
#include "common/text.hpp"

namespace zcopy::check {
namespace {

constexpr size_t kFramesShown = 4;

// The addresses of the layer's own code.
Span own_code() {
  Span found{address_of(reinterpret_cast<void*>(&own_code)), 0};
  dl_iterate_phdr(
      [](dl_phdr_info* module, size_t, void* data) {
        Span& span = *static_cast<Span*>(data);
        for (const auto& segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
          const size_t begin = module->dlpi_addr + segment.p_vaddr;
          if (segment.p_type == PT_LOAD && begin <= span.begin &&
              span.begin < begin + segment.p_memsz) {
            span = {begin, begin + segment.p_memsz};
            return 1;
          }
        }
        return 0;
      },
      &found);
  return found;
}

std::string base_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

// Without its parameters and template arguments, which can run to pages.
std::string function_name(const char* symbol) {
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr), &std::free);
  std::string name;
  int depth = 0;
  for (const char* c = demangled ? demangled.get() : symbol; *c != '\0'; ++c) {
    if (*c == '<' || *c == '(') ++depth;
    if (depth == 0) name += *c;
    if ((*c == '>' || *c == ')') && depth > 0) --depth;
  }
  return name.erase(0, name.find_first_not_of(':'));
}

Dwfl* modules() {
  // Only debugging information inside the program's own files is read; none is downloaded.
  static const Dwfl_Callbacks callbacks{
      dwfl_linux_proc_find_elf,
      [](Dwfl_Module*, void**, const char*, Dwarf_Addr, const char*, const char*, GElf_Word,
         char**) { return -1; },
      nullptr, nullptr};
  static Dwfl* const session = dwfl_begin(&callbacks);
  dwfl_report_begin(session);
  dwfl_linux_proc_report(session, getpid());
  dwfl_report_end(session, nullptr, nullptr);
  return session;
}

}  // namespace

Stack Stack::here() { return at_fault(0); }

Stack Stack::at_fault(size_t instruction) {
  static const Span own = own_code();
  std::array<void*, 32> callers{};
  const int depth = backtrace(callers.data(), callers.size());
  Stack stack;
  size_t used = 0;
  bool started = instruction == 0;
  for (void* caller : std::span(callers).first(depth)) {
    const size_t address = address_of(caller);
    started |= address == instruction;
    const bool is_own = own.begin <= address && address < own.end;
    if (!started || is_own || used == stack.frames_.size()) continue;
    // A return address lies just after the call.
    stack.frames_[used++] = address == instruction ? address : address - 1;
  }
  if (used == 0) stack.frames_[0] = instruction;
  return stack;
}

std::vector<std::string> Stack::describe() const {
  Dwfl* session = modules();
  std::vector<std::string> lines;
  for (const size_t address : frames_) {
    Dwfl_Module* module = address != 0 ? dwfl_addrmodule(session, address) : nullptr;
    if (module == nullptr || lines.size() == kFramesShown) continue;
    Dwarf_Addr start = 0;
    const std::string file = base_name(
        dwfl_module_info(module, nullptr, &start, nullptr, nullptr, nullptr, nullptr, nullptr));
    // The reader needs the program's own lines.
    if (file.starts_with("libOpenCL") || file.starts_with("libzcopy.") ||
        file.starts_with("libasan"))
      continue;

    const char* symbol = dwfl_module_addrname(module, address);
    const std::string function = symbol != nullptr ? function_name(symbol) : "?";
    int number = 0;
    Dwfl_Line* line = dwfl_module_getsrc(module, address);
    const char* source = line != nullptr
                             ? dwfl_lineinfo(line, nullptr, &number, nullptr, nullptr, nullptr)
                             : nullptr;
    lines.push_back(source != nullptr
                        ? tools::text(function, " (", base_name(source), ":", number, ")")
                        : tools::text(function, " (", file, "+0x", std::hex, address - start, ")"));
    if (function == "main") break;
  }
  return lines;
}

}  // namespace zcopy::check
