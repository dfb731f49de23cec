#include "check/kernels/compiler.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <filesystem>
#include <span>

#include "check/kernels/cache.hpp"
#include "check/report/journal.hpp"
#include "common/text.hpp"

namespace zcopy::checker {
namespace {

// A compiler may stop at the first macro that was guessed wrongly.
constexpr int kMostGuesses = 32;
// With this many, 1,024 work-items fit in an NVIDIA multiprocessor's registers.
constexpr const char* kFewRegisters = " -cl-nv-maxrregcount=64";

// Beside this library. It is found now, since the program may change its folder.
const std::filesystem::path& kInstrumenterFile = *new std::filesystem::path([] {
  Dl_info self{};
  dladdr(&kMostGuesses, &self);
  std::error_code error;
  return std::filesystem::canonical(self.dli_fname, error).replace_filename(ZCOPY_INSTRUMENT_FILE);
}());

const instrument::Instrumenter* instrumenter() {
  static const auto* const loaded = [] {
    void* library = dlopen(kInstrumenterFile.c_str(), RTLD_LAZY | RTLD_LOCAL);
    return static_cast<const instrument::Instrumenter*>(
        library != nullptr ? dlsym(library, "zcopy_instrumenter") : nullptr);
  }();
  return loaded;
}

instrument::Target guessed_target(cl_device_id device) {
  const auto query = [&](auto... rest) { return next.clGetDeviceInfo(device, rest...); };
  instrument::Target target{{}, info<cl_uint>(query, CL_DEVICE_ADDRESS_BITS)};
  std::istringstream extensions(text_info(query, CL_DEVICE_EXTENSIONS));
  for (std::string name; extensions >> name;) target.macros[name] = "1";
  for (const cl_name_version& feature :
       list_info<cl_name_version>(query, CL_DEVICE_OPENCL_C_FEATURES))
    target.macros[feature.name] = "1";
  if (info<cl_bool>(query, CL_DEVICE_IMAGE_SUPPORT) != CL_FALSE)
    target.macros["__IMAGE_SUPPORT__"] = "1";
  int major = 1, minor = 2;
  std::sscanf(text_info(query, CL_DEVICE_VERSION).c_str(), "OpenCL %d.%d", &major, &minor);
  target.macros["__OPENCL_VERSION__"] = tools::text(major * 100 + minor * 10);
  return target;
}

// Every macro that the driver was found to differ in stays corrected, for later programs.
auto& devices_mutex = *new std::mutex;
auto& learnt_targets = *new std::map<std::pair<cl_device_id, std::string>, instrument::Target>;
auto& own_queues =
    *new std::map<std::pair<cl_context, cl_device_id>, std::weak_ptr<_cl_command_queue>>;

// A driver's macros depend on the version of the language.
std::pair<cl_device_id, std::string> dialect_of(const instrument::Source& source,
                                                cl_device_id device) {
  const std::string& options = source.options.at(0);
  const size_t start = std::min(options.find("-cl-std="), options.size());
  return {device, options.substr(start, options.find(' ', start) - start)};
}

instrument::Target target_of(const instrument::Source& source, cl_device_id device) {
  const instrument::Target guess = guessed_target(device);
  const std::scoped_lock lock(devices_mutex);
  return learnt_targets.try_emplace(dialect_of(source, device), guess).first->second;
}

// It lasts only while kernels use it, since it keeps the program's context alive.
std::shared_ptr<_cl_command_queue> queue_for(cl_context context, cl_device_id device) {
  const std::scoped_lock lock(devices_mutex);
  std::erase_if(own_queues, [](const auto& entry) { return entry.second.expired(); });
  auto& known = own_queues[{context, device}];
  if (auto queue = known.lock()) return queue;
  cl_command_queue made = next.clCreateCommandQueue(context, device, 0, nullptr);
  if (made == nullptr) return nullptr;
  std::shared_ptr<_cl_command_queue> queue(made, next.clReleaseCommandQueue);
  known = queue;
  return queue;
}

std::string builders_of(cl_device_id device, bool few_registers) {
  std::error_code error;
  return tools::text(
      text_info(next.clGetDeviceInfo, device, CL_DEVICE_NAME), '\n',
      text_info(next.clGetDeviceInfo, device, CL_DEVICE_VERSION), '\n',
      text_info(next.clGetDeviceInfo, device, CL_DRIVER_VERSION), '\n',
      std::filesystem::last_write_time(kInstrumenterFile, error).time_since_epoch().count(), '\n',
      few_registers);
}

// Returns the log if it fails, and leaves no program.
std::string build(Instrumented& result, cl_program program, cl_device_id device) {
  if (program == nullptr) return "error: no program was made";
  result.program.reset(program, next.clReleaseProgram);
  if (next.clBuildProgram(program, 1, &device, result.kernel.options.c_str(), nullptr, nullptr) ==
      CL_SUCCESS)
    return "";
  std::string log = text_info(next.clGetProgramBuildInfo, program, device, CL_PROGRAM_BUILD_LOG);
  result.program = nullptr;
  return log;
}

std::string first_error(const std::string& log) {
  const size_t start = log.find("error");
  return start == std::string::npos ? "it gives no reason"
                                    : log.substr(start, log.find('\n', start) - start);
}

void build_from_cache(Instrumented& result, const CachedKernel& cached, cl_context context,
                      cl_device_id device) {
  result.kernel = cached.kernel;
  const size_t bytes = cached.binary.size();
  const auto* binary = reinterpret_cast<const unsigned char*>(cached.binary.data());
  build(result,
        next.clCreateProgramWithBinary(context, 1, &device, &bytes, &binary, nullptr, nullptr),
        device);
}

void build_from_source(Instrumented& result, const instrument::Source& source,
                       const std::string& name, cl_context context, cl_device_id device,
                       bool few_registers) {
  instrument::Target target = target_of(source, device);
  std::string log;
  for (int guess = 0; guess < kMostGuesses; ++guess) {
    result.kernel = instrumenter()->instrument(source, target, name);
    // Even a refusal may come of a wrong guess, which the text then shows.
    const bool is_refused = !result.kernel.refusal.empty();
    const auto vendors = target.macros.find("cl_nv_compiler_options");
    if (few_registers && vendors != target.macros.end()) result.kernel.options += kFewRegisters;
    const char* text = result.kernel.text.c_str();
    log =
        build(result, next.clCreateProgramWithSource(context, 1, &text, nullptr, nullptr), device);
    if (is_refused) result.program = nullptr;
    if (result.program || !instrumenter()->learn_macros(log, target.macros)) break;
    const std::scoped_lock lock(devices_mutex);
    learnt_targets[dialect_of(source, device)] = target;
  }
  result.kernel.text = {};
  if (!result.program && result.kernel.refusal.empty())
    result.kernel.refusal = "the driver rejects it once instrumented: " + first_error(log);
}

}  // namespace

Instrumented build_instrumented(const instrument::Source& source, const std::string& name,
                                cl_context context, cl_device_id device, bool few_registers) {
  Instrumented result{{}, nullptr, queue_for(context, device)};
  if (!result.queue) {
    result.kernel.refusal = "the driver would not make a queue for the checker";
    return result;
  }
  const std::string key = kernel_key(source, name, builders_of(device, few_registers));
  if (const auto cached = cached_kernel(key)) build_from_cache(result, *cached, context, device);
  if (result.program) return result;
  if (instrumenter() == nullptr) {
    result.kernel.refusal =
        tools::text(kInstrumenterFile.string(), " does not load; install zcopy again");
    return result;
  }
  const Suspicion crash(
      name,
      tools::text("a compiler crashed on its instrumented version; leave it out with --kernel '!(",
                  name, ")'"));
  build_from_source(result, source, name, context, device, few_registers);
  if (!result.program) return result;
  for (std::string& binary : binaries_of(result.program.get())) {
    if (!binary.empty()) remember_kernel(key, {result.kernel, std::move(binary)});
  }
  return result;
}

void capture_files(instrument::Source& source, cl_device_id device) {
  const auto may_include = [](const std::string& text) {
    return text.find("include") != std::string::npos;
  };
  const bool is_needed = std::ranges::any_of(source.units, may_include) ||
                         std::ranges::any_of(source.options, [](const std::string& text) {
                           return text.find("-include") != std::string::npos;
                         });
  if (is_needed && instrumenter() != nullptr)
    instrumenter()->capture_files(source, target_of(source, device));
}

std::vector<std::string> binaries_of(cl_program program) {
  std::vector<std::string> binaries;
  for (const size_t bytes :
       list_info<size_t>(next.clGetProgramInfo, program, CL_PROGRAM_BINARY_SIZES))
    binaries.emplace_back(bytes, '\0');
  std::vector<char*> places;
  places.reserve(binaries.size());
  for (std::string& binary : binaries) places.push_back(binary.empty() ? nullptr : binary.data());
  const cl_int code = next.clGetProgramInfo(program, CL_PROGRAM_BINARIES,
                                            std::span(places).size_bytes(), places.data(), nullptr);
  return code == CL_SUCCESS ? binaries : std::vector<std::string>();
}

}  // namespace zcopy::checker
