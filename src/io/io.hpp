// What a zcopy_io is: named bindings, and the rules for changing and using them. BoundPointers
// makes the buffers of pointers, and Runner does the runs.
#pragma once

#include "io/runner.hpp"

namespace zcopy::core {

class Io {
 public:
  explicit Io(std::shared_ptr<Workspace> workspace)
      : workspace_(std::move(workspace)),
        pointers_(workspace_),
        runner_(workspace_->device(), workspace_->queue()) {}
  ~Io();

  // The direction is ZCOPY_READ for an input, ZCOPY_OVERWRITE for an output, or ZCOPY_READ_WRITE.
  void set_pointer(std::string_view name, zcopy_access direction, const void* host, size_t bytes);
  void set_rows(std::string_view name, zcopy_access direction, const void* host,
                const Layout& rows);
  void set_buffer(std::string_view name, zcopy_access direction, Buffer::Ptr buffer, Range range);
  // Binds all of them, whole, or none.
  void set_buffers(std::string_view name, zcopy_access direction,
                   std::span<const Buffer::Ptr> parts);
  void unbind(std::string_view name);

  const Device& device() const { return workspace_->device(); }
  const std::shared_ptr<Queue>& queue() const { return runner_.queue(); }
  // Null means the workspace's.
  void set_queue(const std::shared_ptr<Queue>& queue);

  // Outside a run this makes a pointer's buffer, and so may block.
  const Choice& choice(std::string_view name);
  // With no placement, zcopy chooses.
  void prefer(std::string_view name, std::optional<zcopy_placement> placement);

  // What tuning must know of a name.
  struct Name {
    std::string text;
    zcopy_access direction;
    std::optional<zcopy_placement> preferred;
    Layout host_rows;                  // For a pointer: its bytes, at their addresses.
    std::vector<Buffer::Ptr> buffers;  // Otherwise: a buffer, or the parts of a frame.
  };
  // Waits until the host may use every pointer's bytes, and treats each as one that stays bound.
  std::vector<Name> prepare_for_tuning();

  void begin(Events after = {});
  // These are for use inside a run. The first is the whole of what was bound.
  const Buffer& bound_buffer(std::string_view name, const char* call);
  Buffer::Ptr run_buffer(std::string_view name);
  void require_run(const char* call) const;
  // As in Runner.
  void end(Events after);
  Event end_async(Events after);
  bool end_without_event();
  void wait() { runner_.wait(); }

 private:
  void set_host_memory(std::string_view name, zcopy_access direction, const Layout& layout,
                       bool is_rows);
  void require_no_run(const char* what) const;
  void check_settable(std::string_view name, zcopy_access direction) const;
  void check_bindable(std::string_view name, zcopy_access direction, const Buffer& buffer) const;
  [[noreturn]] void fail_unknown(std::string_view name) const;
  Binding& usable(std::string_view name);
  // Gives the name's binding with no memory, adding one if need be.
  Binding& replace(std::string_view name, zcopy_access direction, const Layout& layout);
  void clear(Binding& binding);

  std::shared_ptr<Workspace> workspace_;
  Bindings bindings_;
  BoundPointers pointers_;
  Runner runner_;
};

}  // namespace zcopy::core
