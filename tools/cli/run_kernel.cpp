// `zcopy run KERNEL.cl`: a user's kernel on .npy files.
#include <algorithm>
#include <deque>
#include <numeric>

#include "cli/bounds.hpp"
#include "cli/commands.hpp"
#include "cli/images.hpp"
#include "cli/report.hpp"
#include "cli/values.hpp"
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
  bool is_written = true;

  const char* role() const {
    return !is_written ? "input " : input != nullptr ? "inout " : "output ";
  }
  std::string name() const { return std::to_string(parameter->index); }
};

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
  std::vector<std::string> written = arguments.outputs;
  written.insert(written.end(), arguments.inouts.begin(), arguments.inouts.end());
  // A missing file or a pipe has no such path, and is refused when it is opened.
  std::error_code ignored;
  const auto real = [&](const std::string& path) {
    return fs::weakly_canonical(fs::absolute(path, ignored), ignored);
  };
  for (const std::string& output : written) {
    for (const std::string& other : taken) {
      if (fs::equivalent(output, other, ignored) || (real(output) == real(other) && !ignored)) {
        refuse("the output ", output, " is the same file as ", other,
               "; give it a name of its own, or update a file with --inout alone");
      }
    }
    taken.push_back(output);
  }
}

void set_local_memory(UserKernel& user, const RunArguments& arguments) {
  if (user.locals.size() != arguments.local_bytes.size()) {
    refuse("kernel '", user.name, "' has ", user.locals.size(),
           " pointers to local memory, but got ", arguments.local_bytes.size(),
           " sizes; give one --local-bytes for each");
  }
  const auto device = user.kernel.getInfo<CL_KERNEL_CONTEXT>().getInfo<CL_CONTEXT_DEVICES>().at(0);
  const cl_ulong limit = device.getInfo<CL_DEVICE_LOCAL_MEM_SIZE>();
  cl_ulong left = limit;
  for (size_t i = 0; i < user.locals.size(); ++i) {
    const size_t bytes = arguments.local_bytes[i];
    if (bytes == 0 || bytes > left)
      refuse("--local-bytes ", bytes, " does not fit; give at least 1, and at most ", limit,
             " in all");
    left -= bytes;
    user.kernel.setArg(user.locals[i].index, cl::Local(bytes));
  }
}

std::vector<cl::Sampler> match_parameters(UserKernel& user, const RunArguments& arguments,
                                          std::vector<Array>& arrays) {
  if (user.arrays.size() != arrays.size() || user.values.size() != arguments.scalars.size()) {
    refuse("kernel '", user.name, "' takes ", user.arrays.size(), " arrays and ",
           user.values.size(), " scalars as arguments, but got ", arrays.size(), " and ",
           arguments.scalars.size(),
           "; give one --input, --output or --inout for each pointer or image, "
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
    array.parameter = &user.arrays[i];
    check_array(*array.parameter, array.path, array.header, array.is_written);
  }
  set_local_memory(user, arguments);
  std::vector<cl::Sampler> samplers;
  for (size_t i = 0; i < user.values.size(); ++i)
    samplers.push_back(set_value(user.kernel, user.values[i], arguments.scalars[i]));
  return samplers;
}

std::vector<size_t> global_size(const RunArguments& arguments, const Array& first_output) {
  if (!arguments.global.empty()) return parse_sizes("--global", arguments.global);
  const std::vector<size_t>& shape = first_output.header.shape;
  if (first_output.parameter->is_image && shape.size() >= 2) return {shape[1], shape[0]};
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

std::vector<size_t> local_size(const RunArguments& arguments, const Workspace& workspace,
                               const cl::Kernel& kernel, size_t axes) {
  const auto required = kernel.getWorkGroupInfo<CL_KERNEL_COMPILE_WORK_GROUP_SIZE>(
      cl::Device(workspace.device(), true));
  if (!arguments.local.empty() || required[0] == 0) return parse_sizes("--local", arguments.local);
  if (axes < (required[2] > 1 ? 3U : required[1] > 1 ? 2U : 1U)) {
    refuse("the kernel needs work-groups of ", required[0], ',', required[1], ',', required[2],
           "; give --global a size for each of those axes");
  }
  return {required.begin(), required.begin() + static_cast<ptrdiff_t>(std::min<size_t>(axes, 3))};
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

void require_device_takes(const Workspace& workspace, const std::vector<Array>& arrays) {
  const auto limit = cl::Device(workspace.device(), true).getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>();
  for (const Array& array : arrays) {
    const size_t bytes = array.header.data_bytes();
    if (bytes > limit) {
      refuse(array.path, ": ", bytes, " bytes are over this device's limit of ", limit,
             " for one array; split the data");
    }
  }
}

struct Launch {
  const Workspace& workspace;
  cl::Kernel& kernel;
  const std::vector<Array>& arrays;
  std::vector<size_t> global;
  std::vector<size_t> local;

  Event operator()(const Run& run) const {
    std::vector<cl_mem> mems;
    mems.reserve(arrays.size());
    for (const Array& array : arrays) mems.push_back(run[array.name().c_str()]);
    return enqueue(mems);
  }

  // The event is null if there are no work-items.
  Event enqueue(const std::vector<cl_mem>& mems) const {
    for (size_t i = 0; i < arrays.size(); ++i)
      kernel.setArg(arrays[i].parameter->index, sizeof(cl_mem), &mems[i]);
    if (std::ranges::find(global, 0U) != global.end()) return {};
    cl_event launched = nullptr;
    const cl_int code = clEnqueueNDRangeKernel(
        workspace.queue(), kernel(), static_cast<cl_uint>(global.size()), nullptr, global.data(),
        local.empty() ? nullptr : local.data(), 0, nullptr, &launched);
    if (code != CL_SUCCESS) {
      refuse("the device will not launch the kernel (", zcopy_opencl_error_name(code),
             "); check that --local suits the kernel and divides --global");
    }
    return Event(launched);
  }
};

void require_inside_arrays(const Launch& launch, const Run& run, const std::string& build_options) {
  std::vector<Operand> operands;
  operands.reserve(launch.arrays.size());
  for (const Array& array : launch.arrays)
    operands.push_back({array.path, array.parameter, &array.header, run[array.name().c_str()]});
  check_bounds(launch.workspace, build_options, operands, launch.global,
               [&](const std::vector<cl_mem>& mems) { return launch.enqueue(mems); });
}

// A placement as one word for the command line.
std::string word_for(zcopy_placement placement) {
  std::string word = zcopy_placement_name(placement);
  std::ranges::replace(word, ' ', '-');
  return word;
}

void set_placements(Io& io, const std::vector<Array>& arrays,
                    const std::vector<std::string>& words) {
  if (!words.empty() && words.size() != arrays.size()) {
    refuse("--placements has ", words.size(), " for ", arrays.size(),
           " arrays; give one for each input, output and inout");
  }
  for (size_t i = 0; i < words.size(); ++i) {
    for (const zcopy_placement placement : {ZCOPY_IN_PLACE, ZCOPY_MIRRORED, ZCOPY_STAGED}) {
      if (words[i] == word_for(placement)) io.set_placements({{arrays[i].name(), placement}});
    }
  }
}

void tune(Io& io, const Launch& launch) {
  std::vector<std::pair<std::string, std::string>> labels;
  labels.reserve(launch.arrays.size());
  for (const Array& array : launch.arrays)
    labels.emplace_back(array.name(), text("array ", labels.size()));
  const Tuning tuning = io.tune(launch);
  print_tuning(tuning, labels);
  std::cout << "to skip the tuning next time: --placements";
  for (const Array& array : launch.arrays) {
    std::cout << (&array == launch.arrays.data() ? ' ' : ',')
              << word_for(tuning.placements.at(array.name()));
  }
  std::cout << '\n';
}

}  // namespace

int run_kernel(const std::string& device, const RunArguments& arguments) {
  const std::string source = read_source(arguments.source);
  if (arguments.outputs.empty() && arguments.inouts.empty())
    refuse("there is no output; name one with --output OUT.npy");
  refuse_reused_paths(arguments);

  std::deque<npy::Input> inputs;
  std::vector<Array> arrays;
  for (const std::string& path : arguments.inputs) {
    const npy::Input& input = inputs.emplace_back(path);
    arrays.push_back({path, input.header(), &input, nullptr, input.data(), false});
  }
  for (const std::string& path : arguments.inouts) inputs.emplace_back(path);
  for (size_t i = 0; i < arguments.outputs.size(); ++i) {
    arrays.push_back({arguments.outputs[i],
                      output_header(arguments, i, inputs.empty() ? nullptr : &inputs.front())});
  }
  for (size_t i = 0; i < arguments.inouts.size(); ++i) {
    const npy::Input& input = inputs[arguments.inputs.size() + i];
    arrays.push_back({arguments.inouts[i], input.header(), &input});
  }

  WorkspaceOptions options;
  // A header may hide the widest types.
  const bool wide =
      std::ranges::any_of(std::array{"double16", "long16", "include"},
                          [&](const char* word) { return source.find(word) != std::string::npos; });
  options.kernel_alignment = wide ? kWidestType : kNpyAlignment;
  const Workspace workspace = open_workspace(device, options);
  require_device_takes(workspace, arrays);
  // These come before the compiler, which says little if it is the first to meet a full disk.
  std::deque<npy::Output> outputs;
  for (Array& array : arrays) {
    if (array.is_written) array.data = outputs.emplace_back(array.path, array.header).elements();
  }
  UserKernel user = load_kernel(workspace, source, arguments.kernel, arguments.build_options);
  const std::vector<cl::Sampler> samplers = match_parameters(user, arguments, arrays);

  const std::vector<size_t> global = global_size(arguments, arrays[arguments.inputs.size()]);
  const std::vector<size_t> local = local_size(arguments, workspace, user.kernel, global.size());
  if (global.empty() || global.size() > 3 || (!local.empty() && local.size() != global.size())) {
    refuse("--global takes one to three sizes, and --local as many");
  }
  if (arguments.global.empty() && global[0] > 0) refuse_empty_arrays(arrays);

  std::vector<Buffer> images;
  Io io(workspace);
  for (const Array& array : arrays) {
    const size_t bytes = array.header.data_bytes();
    zcopy_image_layout layout{};
    if (array.parameter->is_image)
      layout = image_layout(array.path, array.header, arguments.integer_images, source);
    if (array.is_written) {
      if (array.input != nullptr) std::copy_n(array.input->data(), bytes, array.data);
    } else if (!array.parameter->is_const) {
      array.input->make_writable();
    }
    // An output is an inout, so that it starts as zeros under every placement. So is an input that
    // the kernel may use as scratch, if tuning must restore it for each run.
    const bool is_inout = array.is_written || (arguments.tune && !array.parameter->is_const);
    const auto bind = [&](const auto&... memory) {
      const std::string name = array.name();
      is_inout ? io.set_inout(name.c_str(), memory...) : io.set_input(name.c_str(), memory...);
    };
    if (array.parameter->is_image) {
      const zcopy_access access = array.parameter->is_const ? ZCOPY_READ : ZCOPY_READ_WRITE;
      bind(images.emplace_back(Buffer::wrap_image(workspace, array.data, layout, access)));
    } else {
      bind(array.data, bytes);
    }
  }
  set_placements(io, arrays, arguments.placements);
  zcopy_counters before = ZCOPY_COUNTERS_INIT;
  {
    const auto guard = os::guard_against_crashes();
    const Launch launch{workspace, user.kernel, arrays, global, local};
    Run run = io.begin();
    if (!arguments.no_bounds_check) require_inside_arrays(launch, run, arguments.build_options);
    if (arguments.tune) {
      run.end();
      tune(io, launch);
      before = workspace.counters();
      run = io.begin();
    }
    run.end(launch(run));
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
  images.clear();
  inputs.clear();
  for (npy::Output& output : outputs) output.commit();

  for (size_t i = 0; i < arrays.size(); ++i) {
    const Array& array = arrays[i];
    print_placement(text(array.role(), array.path, ", ", array.header.description()),
                    outcomes[i].first);
    if (outcomes[i].second) {
      std::cout << "  first copied into C order and the host's byte order ("
                << array.header.data_bytes() << " bytes)\n";
    }
  }
  print_traffic(before, workspace.counters());
  return 0;
}

}  // namespace zcopy::cli
