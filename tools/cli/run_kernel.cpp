// `zcopy run KERNEL.cl`: a user's kernel on .npy files.
#include <algorithm>
#include <charconv>
#include <deque>
#include <numeric>

#include "cli/commands.hpp"
#include "cli/report.hpp"
#include "cli/signature.hpp"
#include "npy/input.hpp"
#include "npy/output.hpp"

namespace zcopy::cli {
namespace {

namespace fs = std::filesystem;
using tools::refuse;
using tools::text;

// NumPy puts data at a multiple of 64 bytes, which suits every OpenCL type up to float16.
constexpr size_t kNpyAlignment = 64;
constexpr size_t kWidestType = 128;

struct Array {
  std::string path;
  npy::Header header;
  const npy::Input* input = nullptr;  // Null for an output.
  const Parameter* parameter = nullptr;
  char* data = nullptr;

  std::string name() const { return std::to_string(parameter->index); }
};

// Reads "2,3", "2x3", "(2, 3)" or "()".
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

const std::string* for_output(const char* option, const std::vector<std::string>& given,
                              size_t index, size_t outputs) {
  if (given.empty()) return nullptr;
  if (given.size() != 1 && given.size() != outputs) {
    refuse(option, " is given ", given.size(), " times for ", outputs,
           " outputs; give it once for all or once for each");
  }
  return &given[given.size() == 1 ? 0 : index];
}

npy::Header output_header(const RunArguments& arguments, size_t index, const npy::Input* first) {
  const size_t outputs = arguments.outputs.size();
  const std::string* type = for_output("--output-type", arguments.output_types, index, outputs);
  const std::string* shape = for_output("--output-shape", arguments.output_shapes, index, outputs);
  if (first == nullptr && (type == nullptr || shape == nullptr)) {
    refuse("there is no --input for the output to resemble; give --output-type and --output-shape");
  }
  npy::Header header;
  header.type = type != nullptr ? &npy::type_named(*type) : first->header().type;
  header.shape = shape != nullptr ? parse_sizes("--output-shape", *shape) : first->header().shape;
  return header;
}

void refuse_reused_paths(const RunArguments& arguments) {
  std::vector<std::string> taken = arguments.inputs;
  taken.push_back(arguments.source);
  for (const std::string& output : arguments.outputs) {
    for (const std::string& other : taken) {
      std::error_code missing;
      if (fs::equivalent(output, other, missing) ||
          fs::weakly_canonical(fs::absolute(output)) == fs::weakly_canonical(fs::absolute(other))) {
        refuse("the output ", output, " is the same file as ", other,
               "; give it a name of its own");
      }
    }
    taken.push_back(output);
  }
}

void match_parameters(UserKernel& user, const RunArguments& arguments, std::vector<Array>& arrays) {
  if (user.pointers.size() != arrays.size() || user.values.size() != arguments.scalars.size()) {
    refuse("kernel '", user.name, "' takes ", user.pointers.size(), " arrays and ",
           user.values.size(), " scalars as arguments, but got ", arrays.size(), " and ",
           arguments.scalars.size(),
           "; give one --input or --output for each pointer parameter, "
           "and one --scalar for each other parameter");
  }
  std::vector<size_t> plain(arrays.size());
  std::iota(plain.begin(), plain.end(), 0);
  const auto order = arguments.order.empty() ? plain : parse_sizes("--order", arguments.order);
  if (!std::ranges::is_permutation(order, plain)) {
    refuse("--order must list each number from 0 to ", arrays.size() - 1, " once");
  }
  for (size_t i = 0; i < order.size(); ++i) {
    Array& array = arrays[order[i]];
    array.parameter = &user.pointers[i];
    check_array(*array.parameter, array.path, array.header, array.input == nullptr);
  }
  for (size_t i = 0; i < user.values.size(); ++i) {
    set_value(user.kernel, user.values[i], arguments.scalars[i]);
  }
}

std::vector<size_t> global_size(const RunArguments& arguments, const Array& first_output) {
  if (!arguments.global.empty()) return parse_sizes("--global", arguments.global);
  // A kernel over float4 sees elements of four numbers.
  const size_t parts = first_output.header.type->parts;
  const size_t per_item = std::max(first_output.parameter->width, parts);
  const size_t scalars = first_output.header.elements() * parts;
  if (scalars % per_item != 0) {
    refuse(first_output.path, " has ", scalars,
           " numbers, which do not divide into the vectors of ",
           first_output.parameter->description(), "; pad the array, or set --global");
  }
  return {scalars / per_item};
}

// An empty input has no memory at all, so a work-item could only crash on it.
void refuse_empty_arrays(const std::vector<Array>& arrays) {
  for (const Array& array : arrays) {
    if (array.header.data_bytes() == 0) {
      refuse(array.path,
             " is empty, but the first output is not; if the kernel expects that, say "
             "how many work-items to run with --global");
    }
  }
}

void execute(const Workspace& workspace, Io& io, cl::Kernel& kernel,
             const std::vector<Array>& arrays, const std::vector<size_t>& global,
             const std::vector<size_t>& local) {
  Run run = io.begin();
  for (const Array& array : arrays) {
    cl_mem mem = run[array.name().c_str()];
    kernel.setArg(array.parameter->index, sizeof(cl_mem), &mem);
  }
  if (std::ranges::find(global, 0U) != global.end()) return run.end();
  cl_event launched = nullptr;
  const cl_int code = clEnqueueNDRangeKernel(
      workspace.queue(), kernel(), static_cast<cl_uint>(global.size()), nullptr, global.data(),
      local.empty() ? nullptr : local.data(), 0, nullptr, &launched);
  if (code != CL_SUCCESS) {
    refuse("the device will not launch the kernel (", zcopy_opencl_error_name(code),
           "); check that --local suits the kernel and divides --global");
  }
  run.end(Event(launched));
}

}  // namespace

int run_kernel(const std::string& device, const RunArguments& arguments) {
  const std::string source = read_source(arguments.source);
  if (arguments.outputs.empty()) refuse("there is no output; name one with --output OUT.npy");
  refuse_reused_paths(arguments);

  std::deque<npy::Input> inputs;
  std::vector<Array> arrays;
  for (const std::string& path : arguments.inputs) {
    const npy::Input& input = inputs.emplace_back(path);
    arrays.push_back({path, input.header(), &input, nullptr, input.data()});
  }
  for (size_t i = 0; i < arguments.outputs.size(); ++i) {
    arrays.push_back({arguments.outputs[i],
                      output_header(arguments, i, inputs.empty() ? nullptr : &inputs.front())});
  }

  WorkspaceOptions options;
  const bool wide =
      source.find("double16") != std::string::npos || source.find("long16") != std::string::npos;
  options.kernel_alignment = wide ? kWidestType : kNpyAlignment;
  const Workspace workspace = open_workspace(device, options);
  UserKernel user = load_kernel(workspace, source, arguments.kernel, arguments.build_options);
  match_parameters(user, arguments, arrays);

  const std::vector<size_t> global = global_size(arguments, arrays[inputs.size()]);
  const std::vector<size_t> local = parse_sizes("--local", arguments.local);
  if (global.empty() || global.size() > 3 || (!local.empty() && local.size() != global.size())) {
    refuse("--global takes one to three sizes, and --local as many");
  }
  if (arguments.global.empty() && global[0] > 0) refuse_empty_arrays(arrays);

  const auto limit = cl::Device(workspace.device(), true).getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>();
  std::deque<npy::Output> outputs;
  std::vector<const char*> unfinished;
  Io io(workspace);
  for (Array& array : arrays) {
    const size_t bytes = array.header.data_bytes();
    if (bytes > limit) {
      refuse(array.path, ": ", bytes, " bytes are over this device's limit of ", limit,
             " for one array; split the data");
    }
    if (array.input != nullptr) {
      if (!array.parameter->is_const) array.input->make_writable();
      io.set_input(array.name().c_str(), array.data, bytes);
    } else {
      const npy::Output& output = outputs.emplace_back(array.path, array.header);
      unfinished.push_back(output.temporary_path());
      io.set_output(array.name().c_str(), output.elements(), bytes);
    }
  }
  {
    const auto guard = os::guard_against_crashes(unfinished);
    execute(workspace, io, user.kernel, arrays, global, local);
    for (const npy::Output& output : outputs) output.sync();
  }
  std::vector<std::pair<Placement, bool>> outcomes;
  outcomes.reserve(arrays.size());
  for (const Array& array : arrays) {
    outcomes.emplace_back(io.placement(array.name().c_str()),
                          array.input != nullptr && array.input->converted());
  }
  // An output may replace an input, which Windows forbids while that is mapped.
  zcopy_io_release(io.detach());
  inputs.clear();
  for (npy::Output& output : outputs) output.commit();

  for (size_t i = 0; i < arrays.size(); ++i) {
    const Array& array = arrays[i];
    print_placement(text(array.input != nullptr ? "input " : "output ", array.path, ", ",
                         array.header.description()),
                    outcomes[i].first);
    if (outcomes[i].second) {
      std::cout << "  first copied into C order and the host's byte order ("
                << array.header.data_bytes() << " bytes)\n";
    }
  }
  print_traffic(workspace.counters());
  return 0;
}

}  // namespace zcopy::cli
