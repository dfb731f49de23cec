// zcopy._native.Weights.
#include <optional>
#include <zcopy/weights.hpp>

#include "buffer.hpp"

namespace zcopy::python {
namespace {

struct PyWeights {
  PyWeights(Weights loaded, nb::handle mappings)
      : weights(std::move(loaded)), memory(nb::borrow(mappings)) {}
  PyWeights(const PyWeights&) = delete;
  ~PyWeights() {
    without_gil([&] { weights.reset(); });
    loans.end(memory);
  }

  std::optional<Weights> weights;
  nb::object memory;  // Keeps the caller's mappings open. None if there are none.
  Loans loans;
};

// kernel_alignment, require_in_place, allow_pieces, use_cache, cache_folder, cache_limit and
// layout_key.
using PlainOptions = std::tuple<size_t, bool, bool, bool, nb::bytes, uint64_t, std::string>;
// prepared_bytes, prepare_on_host, prepare_on_device and progress, each of which may be None.
using Functions = std::tuple<nb::object, nb::object, nb::object, nb::object>;

nb::bytes bytes_from(const std::string& text) { return nb::bytes(text.data(), text.size()); }

nb::tuple tuple_of_tensor(const StoredTensor& tensor) {
  return nb::make_tuple(bytes_from(tensor.name), text_of(tensor.type.c_str()), tensor.shape,
                        tensor.stored_bytes);
}

// The memory that a function on the host works in. It is NumPy's, so an array that the function
// keeps stays valid.
class HostBlocks {
 public:
  void* allocate(size_t bytes) {
    // The load has no more use for an earlier pair.
    if (holds_.size() == 2) holds_ = nb::list();
    const nb::object block = nb::module_::import_("numpy").attr("empty")(bytes, "uint8");
    holds_.append(hold_of(block));
    return first_element(block);
  }
  nb::object array(const void* data, size_t bytes, bool writable) const {
    return array_over(const_cast<void*>(data), bytes, writable, holds_);
  }

 private:
  nb::list holds_;
};

void set_functions(WeightsOptions& options, const Functions& functions, HostBlocks& blocks) {
  const nb::handle prepared_bytes = std::get<0>(functions);
  const nb::handle on_host = std::get<1>(functions);
  const nb::handle on_device = std::get<2>(functions);
  const nb::handle progress = std::get<3>(functions);
  if (!prepared_bytes.is_none()) {
    options.prepared_bytes = [=](const StoredTensor& tensor) {
      const GilHeld locked;
      return nb::cast<uint64_t>(prepared_bytes(tuple_of_tensor(tensor)));
    };
  }
  if (!on_host.is_none()) {
    options.allocate_on_host = [&blocks](size_t bytes) {
      const GilHeld locked;
      return blocks.allocate(bytes);
    };
    options.prepare_on_host = [on_host, &blocks](const StoredTensor& tensor, const void* from,
                                                 void* to, size_t bytes) {
      const GilHeld locked;
      on_host(tuple_of_tensor(tensor), blocks.array(from, tensor.stored_bytes, false),
              blocks.array(to, bytes, true));
    };
  }
  if (!on_device.is_none()) {
    options.prepare_on_device = [=](const StoredTensor& tensor, cl_mem from, cl_mem to, size_t) {
      const GilHeld locked;
      const nb::object done = on_device(tuple_of_tensor(tensor), Loans().lend(from, nullptr),
                                        Loans().lend(to, nullptr));
      if (done.is_none()) return Event();
      return retained(from_int<cl_event>(nb::cast<uintptr_t>(done.attr("int_ptr"))));
    };
  }
  options.progress = [=](const char* stage, uint64_t done_bytes, uint64_t all_bytes) {
    const GilHeld locked;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    if (!progress.is_none()) progress(stage, done_bytes, all_bytes);
  };
}

template <class Source>
Weights load(const Workspace& workspace, const Source& source, const PlainOptions& plain,
             const Functions& functions) {
  WeightsOptions options;
  nb::bytes folder;
  std::tie(options.kernel_alignment, options.require_in_place, options.allow_pieces,
           options.use_cache, folder, options.cache_limit, options.layout_key) = plain;
  options.cache_folder = folder.c_str();
  HostBlocks blocks;
  set_functions(options, functions, blocks);
  return without_gil([&] { return Weights(workspace, source, options); });
}

PyWeights* open_path(const Workspace& workspace, const nb::bytes& path, const PlainOptions& plain,
                     const Functions& functions) {
  return new PyWeights(load(workspace, std::string(path.c_str()), plain, functions), nb::none());
}

// Each source is a descriptor or an array. `kept` keeps the arrays' memory.
PyWeights* open_files(const Workspace& workspace, const nb::list& sources, nb::handle kept,
                      const PlainOptions& plain, const Functions& functions) {
  std::vector<zcopy_weights_file> files;
  for (const nb::handle source : sources) {
    if (nb::isinstance<nb::int_>(source)) {
      files.push_back({nb::cast<int>(source), nullptr, 0});
    } else {
      const std::span mapping = bytes_of(source);
      files.push_back({-1, mapping.data(), mapping.size()});
    }
  }
  auto made = std::make_unique<PyWeights>(load(workspace, files, plain, functions), kept);
  for (const Weight& tensor : *made->weights) {
    for (const WeightPiece& piece : tensor.pieces) made->loans.add(piece.mem);
  }
  return made.release();
}

// Each tensor as it is stored, whether it is prepared, and a buffer for each of its pieces.
nb::list tensors_of(nb::pointer_and_handle<PyWeights> self) {
  nb::list tensors;
  for (const Weight& tensor : *self.p->weights) {
    nb::list pieces;
    for (const WeightPiece& piece : tensor.pieces) {
      PyBuffer buffer(nb::none(), piece.buffer.view(0, piece.buffer.size()), false);
      buffer.parent = nb::borrow(self.h);
      pieces.append(std::move(buffer));
    }
    tensors.append(nb::make_tuple(tuple_of_tensor(tensor), tensor.is_prepared, pieces));
  }
  return tensors;
}

}  // namespace

void define_weights(nb::module_& module) {
  nb::class_<PyWeights>(module, "Weights")
      .def_static("open_path", open_path)
      .def_static("open_files", open_files)
      .def("tensors", tensors_of)
      .def("placement", [](const PyWeights& self) { return tuple_of(self.weights->placement()); })
      .def("cache",
           [](const PyWeights& self) {
             const auto& [outcome, reason] = self.weights->cache();
             return nb::make_tuple(static_cast<unsigned>(outcome), text_of(reason.c_str()));
           })
      .def("address", [](const PyWeights& self) { return to_int(&*self.weights); });
  module.def("progress_bar", progress_bar);
}

}  // namespace zcopy::python
