// Changing and looking up an Io's bindings.
#include <algorithm>

#include "io/io.hpp"

namespace zcopy::core {

void Io::set_pointer(std::string_view name, bool is_output, const void* host, size_t bytes) {
  check_settable(name, is_output);
  Binding next;
  next.is_output = is_output;
  next.bytes = bytes;
  next.host = static_cast<std::byte*>(const_cast<void*>(host));
  prepare_pointer(*workspace_, next);
  replace(name, std::move(next));
}

void Io::set_buffer(std::string_view name, bool is_output, std::shared_ptr<Buffer> buffer,
                    size_t used_bytes) {
  check_settable(name, is_output);
  Binding next;
  next.is_output = is_output;
  next.bytes = checked_range(0, used_bytes, buffer->size()).bytes;
  buffer->require_lasting();
  next.storage = buffer->storage();
  next.storage->require_whole_rows({buffer->offset(), used_bytes});
  if (next.storage->workspace().context() != workspace_->context()) {
    fail(ZCOPY_ERROR_WRONG_OWNER, "the buffer for '", name,
         "' belongs to another OpenCL context; make it in this io's workspace");
  }
  check_direction(*next.storage, is_output);
  next.storage->give_to_host(*buffer->queue());
  next.buffer = std::move(buffer);
  replace(name, std::move(next));
}

void Io::set_queue(const std::shared_ptr<Queue>& queue) {
  require_no_run("its stream cannot change");
  if (queue && queue->context() != workspace_->context()) {
    fail(ZCOPY_ERROR_WRONG_OWNER,
         "the stream belongs to another OpenCL context; make it in this io's workspace");
  }
  wait();
  queue_ = queue ? queue : workspace_->queue();
}

void Io::unbind(std::string_view name) {
  require_no_run("a name cannot be unbound");
  if (find(name) == nullptr) bound(name);
  const auto binding = std::ranges::find(bindings_, name, &Binding::name);
  let_go(*binding);
  bindings_.erase(binding);
}

const Choice& Io::choice(std::string_view name) {
  const Binding& binding = bound(name);
  if (!in_run_) {
    try {
      resolve_pointers(workspace_, bindings_);
      for (const Binding& other : bindings_) {
        if (other.is_pointer()) other.storage->give_to_host(*queue_);
      }
    } catch (...) {
      drop_pointer_storages();
      throw;
    }
  }
  return binding.storage->choice();
}

cl_mem Io::mem(std::string_view name) const {
  const Binding& binding = bound(name);
  require_run("zcopy_io_mem");
  return binding.is_pointer() ? binding.storage->expose() : binding.buffer->mem();
}

std::shared_ptr<Buffer> Io::buffer(std::string_view name) const {
  const Binding& binding = bound(name);
  require_run("zcopy_io_buffer");
  return Buffer::for_run(workspace_, queue_, binding.storage, {binding.offset(), binding.bytes},
                         binding.buffer);
}

void Io::set_kernel_argument(std::string_view name, cl_kernel kernel, cl_uint index) const {
  const Binding& binding = bound(name);
  require_run("zcopy_io_set_kernel_arg");
  if (!binding.is_pointer()) return binding.buffer->set_kernel_argument(kernel, index);
  binding.storage->set_kernel_argument(kernel, index, binding.storage->expose(), 0);
}

const Binding* Io::find(std::string_view name) const {
  const auto found = std::ranges::find(bindings_, name, &Binding::name);
  return found == bindings_.end() ? nullptr : &*found;
}

const Binding& Io::bound(std::string_view name) const {
  const Binding* binding = find(name);
  if (binding == nullptr) {
    std::string names;
    for (const Binding& other : bindings_) names += concat(" '", other.name, "'");
    fail(ZCOPY_ERROR_UNKNOWN_NAME, "nothing is bound as '", name,
         "'; bind it with zcopy_set_input or zcopy_set_output",
         names.empty() ? "" : ", or use one of", names);
  }
  if (binding->detached()) {
    fail(ZCOPY_ERROR_RELEASED, "the buffer that was bound as '", name,
         "' has been released; bind the name again");
  }
  return *binding;
}

void Io::check_settable(std::string_view name, bool is_output) const {
  require_no_run("a binding cannot change");
  const Binding* old = find(name);
  if (old != nullptr && old->is_output != is_output) {
    fail(ZCOPY_ERROR_INVALID_ARGUMENT, "'", name, "' is an ", old->is_output ? "output" : "input",
         " and cannot change direction; to update an array, bind it under a second name");
  }
}

void Io::replace(std::string_view name, Binding next) {
  const auto old = std::ranges::find(bindings_, name, &Binding::name);
  if (old == bindings_.end()) {
    next.name = name;
    bindings_.push_back(std::move(next));
    return;
  }
  if (next.is_pointer() && old->was_used_once()) {
    next.scratch = old->scratch ? old->scratch : std::make_shared<Scratch>();
  }
  let_go(*old);
  next.name = std::move(old->name);
  *old = std::move(next);
}

// Afterwards the binding's memory may be freed, so no other name may keep a cl_mem over it.
void Io::let_go(Binding& binding) {
  // The run's failure is reported through its event, and does not stop a new binding.
  ignoring_failure([&] { wait(); });
  if (!binding.is_pointer()) return;
  const Storage* storage = binding.storage.get();
  for (Binding& other : bindings_) {
    if (other.is_pointer() && other.storage.get() == storage) other.storage.reset();
  }
}

void Io::drop_pointer_storages() {
  for (Binding& binding : bindings_) {
    if (binding.is_pointer()) binding.storage.reset();
  }
}

}  // namespace zcopy::core
