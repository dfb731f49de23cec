#include "watch/stack.hpp"

#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <link.h>
#include <pthread.h>
#include <unistd.h>

#include <cxxabi.h>
#include <algorithm>
#include <future>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <utility>

#include "common/text.hpp"
#include "watch/spans.hpp"
#include "watch/unwind.hpp"
#include "watch/watch.hpp"

namespace zcopy::watch {
namespace {

constexpr size_t kFramesShown = 4;
constexpr size_t kStackForLines = 1 << 20;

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
  // A C function called f would pass for the type float.
  const bool is_mangled = std::string_view(symbol).starts_with("_Z");
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      is_mangled ? abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr) : nullptr, &std::free);
  std::string name;
  int depth = 0;
  for (const char* c = demangled ? demangled.get() : symbol; *c != '\0'; ++c) {
    if (*c == '<' || *c == '(') ++depth;
    if (depth == 0) name += *c;
    if ((*c == '>' || *c == ')') && depth > 0) --depth;
  }
  // Anonymous namespaces leave these.
  for (size_t gap = 0; (gap = name.find("::::")) != std::string::npos;) name.erase(gap, 2);
  return name.erase(0, name.find_first_not_of(':'));
}

Dwfl_Module* module_at(size_t address) {
  // Only debugging information inside the program's own files is read; none is downloaded.
  static const Dwfl_Callbacks callbacks{
      dwfl_linux_proc_find_elf,
      [](Dwfl_Module*, void**, const char*, Dwarf_Addr, const char*, const char*, GElf_Word,
         char**) { return -1; },
      nullptr, nullptr};
  static Dwfl* const session = dwfl_begin(&callbacks);
  // Reading the mappings takes a while. A library is seldom replaced by another so soon.
  constexpr double kSecondsKept = 0.1;
  static double read_at = 0;
  Dwfl_Module* known = dwfl_addrmodule(session, address);
  if (known != nullptr && seconds_running() < read_at + kSecondsKept) return known;
  read_at = seconds_running();
  dwfl_report_begin(session);
  dwfl_linux_proc_report(session, getpid());
  dwfl_report_end(session, nullptr, nullptr);
  return dwfl_addrmodule(session, address);
}

bool is_header(const std::string& path) {
  return (path.starts_with("/usr/") && path.find("/include/") != std::string::npos) ||
         path.ends_with("/CL/opencl.hpp");
}

// Where a library's header was inlined, this is the line that called it.
std::pair<std::string, int> source_line(Dwfl_Module* module, size_t address) {
  // Clang writes no index of its units' addresses, which libdw's own search needs.
  Dwarf_Addr bias = 0;
  Dwarf_Die* unit = dwfl_module_nextcu(module, nullptr, &bias);
  while (unit != nullptr && dwarf_haspc(unit, address - bias) != 1)
    unit = dwfl_module_nextcu(module, unit, &bias);
  Dwarf_Line* line = unit != nullptr ? dwarf_getsrc_die(unit, address - bias) : nullptr;
  const char* source = line != nullptr ? dwarf_linesrc(line, nullptr, nullptr) : nullptr;
  if (source == nullptr) return {};
  int number = 0;
  dwarf_lineno(line, &number);
  Dwarf_Attribute attribute;
  Dwarf_Files* files = nullptr;
  Dwarf_Die* scopes = nullptr;
  if (is_header(source) && dwarf_getsrcfiles(unit, &files, nullptr) == 0 &&
      dwarf_getscopes(unit, address - bias, &scopes) > 0) {
    Dwarf_Die innermost = scopes[0];
    std::free(std::exchange(scopes, nullptr));
    const int depth = dwarf_getscopes_die(&innermost, &scopes);
    for (int i = 0; i < depth && is_header(source); ++i) {
      Dwarf_Word file = 0;
      Dwarf_Word call_line = 0;
      if (dwarf_formudata(dwarf_attr(&scopes[i], DW_AT_call_file, &attribute), &file) != 0 ||
          dwarf_formudata(dwarf_attr(&scopes[i], DW_AT_call_line, &attribute), &call_line) != 0)
        continue;
      if (const char* caller = dwarf_filesrc(files, file, nullptr, nullptr)) {
        source = caller;
        number = static_cast<int>(call_line);
      }
    }
    std::free(scopes);
  }
  const char* folder = dwarf_formstring(dwarf_attr(unit, DW_AT_comp_dir, &attribute));
  return {*source != '/' && folder != nullptr ? tools::text(folder, '/', source) : source, number};
}

struct NativeFrame {
  Frame frame;
  bool is_main;
  bool is_interpreter;
};

// Nothing for the frames that a reader does not need.
std::optional<NativeFrame> look_up(size_t address) {
  Dwfl_Module* module = module_at(address);
  if (module == nullptr) return std::nullopt;
  Dwarf_Addr start = 0;
  const std::string file = base_name(
      dwfl_module_info(module, nullptr, &start, nullptr, nullptr, nullptr, nullptr, nullptr));
  for (const char* hidden : {"libOpenCL", "libzcopy.", "libzcopy_preload", "libasan"}) {
    if (file.starts_with(hidden)) return std::nullopt;
  }
  if (file.starts_with("python") || file.starts_with("libpython") || file.starts_with("libffi"))
    return NativeFrame{{tools::text("? (", file, ")"), ""}, false, true};

  const char* symbol = dwfl_module_addrname(module, address);
  const std::string function = symbol != nullptr ? function_name(symbol) : "?";
  Frame frame{tools::text(function, " (", file, "+0x", std::hex, address - start, ")"), ""};
  if (const auto [path, number] = source_line(module, address); !path.empty()) {
    const bool is_library =
        function.starts_with("cl::") || function.find("std::") != std::string::npos;
    if (is_header(path) && is_library) return std::nullopt;
    frame = {tools::text(function, " (", base_name(path), ":", number, ")"),
             is_header(path) ? "" : path, number};
  }
  return NativeFrame{frame, function == "main", false};
}

bool has_small_stack() {
  pthread_attr_t attributes;
  if (gettid() == getpid() || pthread_getattr_np(pthread_self(), &attributes) != 0) return false;
  size_t bytes = 0;
  pthread_attr_getstacksize(&attributes, &bytes);
  pthread_attr_destroy(&attributes);
  return bytes < kStackForLines;
}

// libdw takes about 200 KiB of stack to read a unit's lines, which some threads do not have.
std::optional<NativeFrame> look_up_with_room(size_t address) {
  if (!has_small_stack()) return look_up(address);
  using Job = std::packaged_task<std::optional<NativeFrame>()>;
  auto job = std::make_unique<Job>([address] { return look_up(address); });
  std::future found = job->get_future();
  // The caller may hold the lock that a report of the helper's frees would take. So the helper
  // holds a Mutex, which stops such reports, and the caller does not wait for its very end.
  const auto work = [](void* data) -> void* {
    Mutex own_doing;
    const Lock lock(own_doing);
    (*std::unique_ptr<Job>(static_cast<Job*>(data)))();
    return nullptr;
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackForLines);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_t thread{};
  const int error = pthread_create(&thread, &attributes, work, job.get());
  pthread_attr_destroy(&attributes);
  if (error != 0) return std::nullopt;
  std::ignore = job.release();
  return found.get();
}

}  // namespace

Stack Stack::here() { return at_fault(0); }

Stack Stack::at_fault(size_t instruction) {
  static const Span own = own_code();
  const Callers callers = instruction == 0 ? remembered_callers() : unwind();
  Stack stack;
  size_t used = 0;
  bool started = instruction == 0;
  for (const size_t address : std::span(callers.addresses).first(callers.count)) {
    started |= address == instruction;
    const bool is_own = own.begin <= address && address < own.end;
    if (!started || is_own || used == stack.callers_.size()) continue;
    // A return address lies just after the call.
    stack.callers_[used++] = address == instruction ? address : address - 1;
  }
  if (used == 0) stack.callers_[0] = instruction;
  stack.python_ = python_lines();
  return stack;
}

std::vector<Frame> Stack::frames() const {
  static auto& known = *new std::map<size_t, std::optional<NativeFrame>>;
  const bool in_python = python_[0].function != nullptr;
  std::vector<Frame> frames;
  const auto has_file = [](const Frame& frame) { return !frame.file.empty(); };
  for (const size_t address : callers_) {
    // Past a library's frames, one more is shown: the first that has a source file.
    const bool is_full = frames.size() >= kFramesShown;
    if (address == 0 || (is_full && std::ranges::any_of(frames, has_file))) break;
    const auto [place, is_new] = known.try_emplace(address);
    if (is_new) place->second = look_up_with_room(address);
    const std::optional<NativeFrame>& native = place->second;
    if (native && in_python && native->is_interpreter) break;
    // Under Python, frames with no source are the bindings'.
    if (native && (has_file(native->frame) || (!in_python && !is_full)))
      frames.push_back(native->frame);
    if (native && native->is_main) break;
  }
  for (const auto& [function, number] : python_) {
    if (function == nullptr) break;
    frames.push_back(
        {tools::text(function->name, " (", base_name(function->file), ":", number, ")"),
         function->is_library ? "" : function->file, number});
  }
  return frames;
}

std::vector<std::string> Stack::describe() const {
  std::vector<std::string> lines;
  for (const Frame& frame : frames()) lines.push_back(frame.text);
  return lines;
}

size_t Stack::hash() const {
  size_t hash = 0;
  for (const size_t address : callers_) hash = mixed(hash, address);
  for (const auto& [function, number] : python_) hash = mixed(hash, address_of(function) + number);
  return hash;
}

}  // namespace zcopy::watch
