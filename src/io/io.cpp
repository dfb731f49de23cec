#include "io/io.hpp"

#include "buffer/refusals.hpp"
#include "buffer/views.hpp"
#include "storage/binding.hpp"
#include "storage/ordering.hpp"
#include "storage/overlap.hpp"

namespace zcopy::core {
namespace {

std::string key_of_part(std::string_view name, size_t index) {
  return index == 0 ? std::string(name) : concat(name, std::string_view("\0", 1), index);
}

const char* name_of_direction(zcopy_access direction) {
  if (!writes(direction)) return "input";
  return reads(direction) ? "inout" : "output";
}

}  // namespace

Io::~Io() {
  if (runner_.is_in_run()) logging_failure("ending a released io's run", [&] { runner_.end({}); });
  runner_.wait_quietly();
}

void Io::set_pointer(std::string_view name, zcopy_access direction, const void* host,
                     size_t bytes) {
  set_host_memory(name, direction, Layout::of({address_of(host), bytes}), false);
}

void Io::set_rows(std::string_view name, zcopy_access direction, const void* host,
                  const Layout& rows) {
  set_host_memory(name, direction, rows.at(address_of(host)), true);
}

void Io::set_host_memory(std::string_view name, zcopy_access direction, const Layout& layout,
                         bool is_rows) {
  check_settable(name, direction);
  const auto old = bindings_.find(name);
  if (old != bindings_.end() && BoundPointers::is_unchanged(old->second, layout, is_rows))
    return runner_.wait_quietly();
  pointers_.admit(layout, is_rows, direction);
  pointers_.add(replace(name, direction, layout), is_rows);
}

void Io::set_buffer(std::string_view name, zcopy_access direction, Buffer::Ptr buffer,
                    Range range) {
  check_settable(name, direction);
  const Range used = buffer->in_storage(range);
  require_lasting(*buffer);
  require_whole_rows(*buffer, used);
  if (buffer->view().image && range.bytes != buffer->size()) {
    fail(ZCOPY_ERROR_INVALID_ARGUMENT, "the image for '", name,
         "' binds only as a whole; pass its zcopy_buffer_size");
  }
  check_bindable(name, direction, *buffer);
  buffer->bind();
  Binding& binding = replace(name, direction, Layout::of(range));
  binding.history.drop_scratch();
  binding.buffer = std::move(buffer);
}

void Io::set_buffers(std::string_view name, zcopy_access direction,
                     std::span<const Buffer::Ptr> parts) {
  check_settable(name, direction);
  for (const Buffer::Ptr& part : parts) {
    check_bindable(name, direction, *part);
    require_allowed(*part, ZCOPY_ACTION_BIND);
  }
  for (const Buffer::Ptr& part : parts) part->bind();
  for (size_t i = 0; i < parts.size(); ++i) {
    Binding& binding = replace(key_of_part(name, i), direction, Layout::of({0, parts[i]->size()}));
    binding.history.drop_scratch();
    binding.buffer = parts[i];
    bindings_.find(name)->second.further_parts = i;
  }
}

void Io::unbind(std::string_view name) {
  require_no_run("a name cannot be unbound");
  const auto found = bindings_.find(name);
  if (found == bindings_.end()) fail_unknown(name);
  clear(found->second);
  bindings_.erase(found);
}

void Io::set_queue(const std::shared_ptr<Queue>& queue) {
  require_no_run("its stream cannot change");
  if (queue && queue->context() != workspace_->context()) {
    fail(ZCOPY_ERROR_WRONG_OWNER,
         "the stream belongs to another OpenCL context; make it in this io's workspace");
  }
  runner_.set_queue(queue ? queue : workspace_->queue());
}

const Choice& Io::choice(std::string_view name) {
  Binding& binding = usable(name);
  if (binding.pointer && !runner_.is_in_run()) {
    try {
      pointers_.resolve(binding, queue());
      // The host may write the array before the next run.
      Storage& storage = binding.buffer->storage();
      if (start_on_host(storage, *queue())) {
        Locked state = storage.lock();
        wait_for_all(state, *queue());
      }
    } catch (...) {
      pointers_.drop_new_buffers();
      throw;
    }
    pointers_.keep_new_buffers();
  }
  // A frame reports the first of its parts that is not in place.
  const Choice* found = &binding.buffer->choice();
  for (size_t i = 1; i <= binding.further_parts && found->placement == ZCOPY_IN_PLACE; ++i)
    found = &bindings_.at(key_of_part(name, i)).buffer->choice();
  return *found;
}

void Io::prefer(std::string_view name, std::optional<zcopy_placement> placement) {
  require_no_run("a placement cannot change");
  Binding& binding = usable(name);
  if (binding.preferred == placement) return;
  binding.preferred = placement;
  if (!binding.pointer) return;
  runner_.wait_quietly();
  pointers_.drop_buffer(binding);
}

std::vector<Io::Name> Io::prepare_for_tuning() {
  require_no_run("it cannot be tuned");
  runner_.wait_quietly();
  pointers_.check_outputs();
  std::vector<Name> names;
  for (auto& [key, binding] : bindings_) {
    const bool is_further_part = key != binding.name;
    if (!is_further_part) names.push_back({key, binding.direction, binding.preferred, {}, {}});
    if (!binding.pointer) {
      names.back().buffers.push_back(usable(key).buffer);
      continue;
    }
    if (binding.history.scratch) pointers_.drop_buffer(binding);
    binding.history.is_rebound_often = false;
    choice(key);  // This makes the pointer's buffer.
    // The pointer may stand for a buffer that has been made the device's again.
    binding.buffer->bind();
    names.back().host_rows = binding.layout;
    // Other work may still be using the bytes, such as another io's run.
    for (const Claimant& other : open_claimants_of(binding.layout.span()))
      order_before(*other.storage, *queue());
  }
  queue()->wait();
  return names;
}

void Io::begin(Events after) {
  require_no_run("another cannot begin");
  runner_.begin(bindings_, pointers_, after);
}

const Buffer& Io::bound_buffer(std::string_view name, const char* call) {
  const Binding& binding = usable(name);
  require_run(call);
  return *binding.buffer;
}

Buffer::Ptr Io::run_buffer(std::string_view name) {
  const Binding& binding = usable(name);
  require_run("zcopy_io_buffer");
  return make_run_buffer(binding.buffer, binding.in_buffer(), queue());
}

void Io::end(Events after) {
  require_run("zcopy_io_end");
  runner_.end(after);
}

Event Io::end_async(Events after) {
  require_run("zcopy_io_end_async");
  return runner_.end_async(after);
}

bool Io::end_without_event() {
  require_run("zcopy_ring_submit");
  return runner_.end_without_event();
}

void Io::require_run(const char* call) const {
  if (!runner_.is_in_run())
    fail(ZCOPY_ERROR_NOT_IN_RUN, "no run has begun; call zcopy_io_begin before ", call);
}

void Io::require_no_run(const char* what) const {
  if (runner_.is_in_run())
    fail(ZCOPY_ERROR_IN_RUN, "a run has begun, so ", what, "; call zcopy_io_end first");
}

void Io::check_settable(std::string_view name, zcopy_access direction) const {
  require_no_run("a binding cannot change");
  const auto old = bindings_.find(name);
  if (old != bindings_.end() && old->second.direction != direction) {
    fail(ZCOPY_ERROR_INVALID_ARGUMENT, "'", name, "' is an ",
         name_of_direction(old->second.direction),
         " and cannot change direction; unbind it first, and to update an array use "
         "zcopy_set_inout");
  }
}

void Io::check_bindable(std::string_view name, zcopy_access direction, const Buffer& buffer) const {
  require_lasting(buffer);
  if (buffer.workspace().context() != workspace_->context()) {
    fail(ZCOPY_ERROR_WRONG_OWNER, "the buffer for '", name,
         "' belongs to another OpenCL context; make it in this io's workspace");
  }
  require_access(buffer, reads(direction), writes(direction));
}

void Io::fail_unknown(std::string_view name) const {
  constexpr size_t kLongestList = 200;
  std::string names;
  for (const auto& [key, binding] : bindings_) {
    if (names.size() >= kLongestList) break;
    if (key == binding.name) names += concat(" '", key, "'");
  }
  fail(ZCOPY_ERROR_UNKNOWN_NAME, "nothing is bound as '", name,
       "'; bind it with zcopy_set_input or zcopy_set_output",
       names.empty() ? "" : ", or use a name such as", names);
}

Binding& Io::usable(std::string_view name) {
  const auto found = bindings_.find(name);
  if (found == bindings_.end()) fail_unknown(name);
  Binding& binding = found->second;
  const bool can_get_buffer = binding.pointer && !runner_.is_in_run();
  if (!binding.has_buffer() && !can_get_buffer) {
    fail(ZCOPY_ERROR_RELEASED, "the buffer that was bound as '", name,
         "' has been released; bind the name again");
  }
  return binding;
}

Binding& Io::replace(std::string_view name, zcopy_access direction, const Layout& layout) {
  auto found = bindings_.find(name);
  if (found == bindings_.end()) {
    found = bindings_.emplace(name, Binding()).first;
    found->second.name = found->first.c_str();
  } else {
    clear(found->second);
  }
  Binding& binding = found->second;
  binding.direction = direction;
  binding.layout = layout;
  binding.history.rebind();
  return binding;
}

void Io::clear(Binding& binding) {
  runner_.wait_quietly();
  for (; binding.further_parts > 0; --binding.further_parts)
    bindings_.erase(key_of_part(binding.name, binding.further_parts));
  if (binding.pointer) pointers_.remove(binding);
  binding.buffer.reset();
}

}  // namespace zcopy::core
