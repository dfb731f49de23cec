// A set of named bindings, and the runs that lend them to the device.
#pragma once

#include <string_view>

#include "io/binding.hpp"

namespace zcopy::core {

class Io {
 public:
  explicit Io(std::shared_ptr<Workspace> workspace);
  Io(const Io&) = delete;
  Io& operator=(const Io&) = delete;
  ~Io();

  void set_pointer(std::string_view name, bool is_output, const void* host, size_t bytes);
  void set_buffer(std::string_view name, bool is_output, std::shared_ptr<Buffer> buffer,
                  size_t used_bytes);
  // Null means the workspace's.
  void set_queue(const std::shared_ptr<Queue>& queue);
  void unbind(std::string_view name);
  const Choice& choice(std::string_view name);

  void begin();
  cl_mem mem(std::string_view name) const;
  std::shared_ptr<Buffer> buffer(std::string_view name) const;
  void set_kernel_argument(std::string_view name, cl_kernel kernel, cl_uint index) const;
  void end(Events after);
  Event end_async(Events after);
  void wait();

 private:
  // All that a run needs of one storage. Entries are reused, so that a steady run allocates
  // nothing.
  struct Entry {
    Storage* storage = nullptr;
    const Binding* first = nullptr;
    std::vector<Range> inputs;
    std::vector<Range> outputs;

    Loan loan() const { return {inputs, outputs}; }
  };

  const Binding* find(std::string_view name) const;
  const Binding& bound(std::string_view name) const;
  void check_settable(std::string_view name, bool is_output) const;
  void replace(std::string_view name, Binding next);
  void let_go(Binding& binding);
  void drop_pointer_storages();

  void plan();
  void reclaim_all(Event* last, bool may_block, FirstFailure& failure);
  void settle_all(const Event& pending, FirstFailure& failure);
  void require_run(const char* call) const;
  void require_no_run(const char* what) const;

  std::shared_ptr<Workspace> workspace_;
  std::shared_ptr<Queue> queue_;
  std::vector<Binding> bindings_;
  std::vector<Entry> entries_;
  size_t lent_ = 0;  // How many of the entries are lent.
  size_t planned_ = 0;
  bool in_run_ = false;
  Event in_flight_;
};

}  // namespace zcopy::core
