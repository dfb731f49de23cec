#include "check/kernels/programs.hpp"

#include <filesystem>
#include <span>

#include "check/handles/leaks.hpp"
#include "check/kernels/cache.hpp"

namespace zcopy::checker {
namespace {

using Notify = void (*)(cl_program, void*);

auto& programs_mutex = *new Mutex;
auto& programs = *new std::map<cl_program, std::shared_ptr<Program>>;

// The one that it replaces is destroyed after the lock is free, as that calls the driver.
void set_program(cl_program handle, std::shared_ptr<Program> program) {
  const Lock lock(programs_mutex);
  if (handle == nullptr) return;
  std::swap(programs[handle], program);
  if (!programs[handle]) programs.erase(handle);
}

cl_program made_without_source(cl_program handle, const char* obstacle) {
  set_program(made(handle, "program"), std::make_shared<Program>(obstacle));
  return handle;
}

std::string text_of(cl_program handle) {
  return text_info(next.clGetProgramInfo, handle, CL_PROGRAM_SOURCE);
}

// Before the driver builds it, since a callback may make kernels at once. A binary keeps the source
// that it was made from.
void note_build(cl_program handle, const char* options,
                std::map<std::string, std::string> headers = {}) {
  std::string text = text_of(handle);
  const auto devices = list_info<cl_device_id>(next.clGetProgramInfo, handle, CL_PROGRAM_DEVICES);
  if (text.empty() || devices.empty()) return;
  std::error_code error;
  instrument::Source source{{std::move(text)},
                            {options != nullptr ? options : ""},
                            std::filesystem::current_path(error),
                            std::move(headers)};
  if (error) source.folder = "/";
  capture_files(source, devices[0]);
  set_program(handle, std::make_shared<Program>(std::move(source)));
}

cl_int compile_program(cl_program handle, cl_uint count, const cl_device_id* devices,
                       const char* options, cl_uint header_count, const cl_program* headers,
                       const char** names, Notify notify, void* data) {
  std::map<std::string, std::string> files;
  for (cl_uint i = 0; headers != nullptr && names != nullptr && i < header_count; ++i) {
    if (names[i] != nullptr)
      files.emplace(instrument::kEmbeddedHeaders + std::string(names[i]), text_of(headers[i]));
  }
  note_build(handle, options, std::move(files));
  return next.clCompileProgram(handle, count, devices, options, header_count, headers, names,
                               notify, data);
}

cl_program link_program(cl_context context, cl_uint count, const cl_device_id* devices,
                        const char* options, cl_uint part_count, const cl_program* parts,
                        Notify notify, void* data, cl_int* code) {
  cl_program handle =
      next.clLinkProgram(context, count, devices, options, part_count, parts, notify, data, code);
  if (handle == nullptr) return nullptr;
  instrument::Source all;
  for (cl_program part : std::span(parts, part_count)) {
    const std::optional<instrument::Source> source = program_of(part)->source();
    if (!source)
      return made_without_source(handle, "it was linked with a binary whose source is not known");
    all.units.insert(all.units.end(), source->units.begin(), source->units.end());
    all.options.insert(all.options.end(), source->options.begin(), source->options.end());
    all.folder = source->folder;
    all.files.insert(source->files.begin(), source->files.end());
  }
  set_program(made(handle, "program"), std::make_shared<Program>(std::move(all)));
  return handle;
}

cl_program create_from_binary(cl_context context, cl_uint count, const cl_device_id* devices,
                              const size_t* sizes, const unsigned char** binaries, cl_int* statuses,
                              cl_int* code) {
  cl_program handle =
      next.clCreateProgramWithBinary(context, count, devices, sizes, binaries, statuses, code);
  if (handle == nullptr) return nullptr;
  auto source = source_of_binary({reinterpret_cast<const char*>(binaries[0]), sizes[0]});
  if (!source) {
    return made_without_source(
        handle,
        "it is a binary that was not built under the checker; if the program "
        "keeps a cache of kernels, clear that once");
  }
  set_program(made(handle, "program"), std::make_shared<Program>(std::move(*source)));
  return handle;
}

// The program may load these binaries again, in this run or a later one.
cl_int program_info(cl_program handle, cl_program_info name, size_t capacity, void* out,
                    size_t* out_bytes) {
  const cl_int code = next.clGetProgramInfo(handle, name, capacity, out, out_bytes);
  if (code != CL_SUCCESS || name != CL_PROGRAM_BINARIES || out == nullptr) return code;
  const auto program = program_of(handle);
  const auto sizes = list_info<size_t>(next.clGetProgramInfo, handle, CL_PROGRAM_BINARY_SIZES);
  for (size_t i = 0; program->source() && i < sizes.size(); ++i) {
    const char* binary = static_cast<char**>(out)[i];
    if (binary != nullptr && sizes[i] > 0) remember_source({binary, sizes[i]}, *program->source());
  }
  return code;
}

}  // namespace

std::shared_ptr<const Instrumented> Program::instrumented(const std::string& kernel,
                                                          cl_context context, cl_device_id device,
                                                          bool few_registers) {
  const std::scoped_lock lock(mutex_);
  auto& known = kernels_[{kernel, device, few_registers}];
  if (known) return known;
  Instrumented built;
  built.kernel.refusal = obstacle_;
  if (source_) built = build_instrumented(*source_, kernel, context, device, few_registers);
  return known = std::make_shared<Instrumented>(std::move(built));
}

std::shared_ptr<Program> program_of(cl_program handle) {
  const Lock lock(programs_mutex);
  const auto found = programs.find(handle);
  return found != programs.end() ? found->second
                                 : std::make_shared<Program>("the checker did not see it built");
}

void install_program_hooks(cl_icd_dispatch& table) {
  table.clCreateProgramWithSource = [](auto... all) {
    return made(next.clCreateProgramWithSource(all...), "program");
  };
  table.clCreateProgramWithBinary = create_from_binary;
  table.clCreateProgramWithIL = [](auto... all) {
    return made_without_source(next.clCreateProgramWithIL(all...), "it was given as SPIR-V");
  };
  table.clCreateProgramWithBuiltInKernels = [](auto... all) {
    return made_without_source(next.clCreateProgramWithBuiltInKernels(all...),
                               "it is built into the device");
  };
  table.clBuildProgram = [](cl_program handle, auto count, auto devices, const char* options,
                            auto... rest) {
    note_build(handle, options);
    return next.clBuildProgram(handle, count, devices, options, rest...);
  };
  table.clCompileProgram = compile_program;
  table.clLinkProgram = link_program;
  table.clGetProgramInfo = program_info;
  table.clReleaseProgram = [](cl_program handle) {
    if (count_released(handle)) set_program(handle, nullptr);
    return next.clReleaseProgram(handle);
  };
}

}  // namespace zcopy::checker
