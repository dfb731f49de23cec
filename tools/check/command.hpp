// One enqueued command. A hook says what the command does with each object and with host memory,
// which applies the rules, and then submits it.
#pragma once

#include "check/pending.hpp"

namespace zcopy::check {

class Command {
 public:
  Command(const char* name, cl_event* out_event) : use_{name}, out_event_(out_event) {}

  // These need State::mutex.
  void name_kernel(const std::string& kernel, const std::string& argument);
  const Use& use() const { return use_; }
  void reads(const std::shared_ptr<Object>& object, const Spans& spans);
  // `surely` is false for a kernel's argument that it is merely allowed to write.
  void writes(const std::shared_ptr<Object>& object, bool surely = true);
  // Transfers between an object and its own host memory.
  void fetches(const std::shared_ptr<Object>& object, const Spans& spans);
  void publishes(const std::shared_ptr<Object>& object, const Spans& spans);
  void check_maps(const std::shared_ptr<Object>& object, bool writes, bool surely = true);
  static void check_overlaps(const Object& object);
  void check_host_writes(const Object& object, const Spans& spans) const;
  // Transfers to and from any host addresses.
  void fills_host(const Spans& addresses);
  void borrows_host(const Object& object, const Spans& addresses);
  void then(Action action) { actions_.push_back(std::move(action)); }

  // Calls `enqueue(event)`, without State::mutex.
  cl_int submit(cl_bool blocking, const std::function<cl_int(cl_event*)>& enqueue);

 private:
  Use use_;
  cl_event* out_event_;
  std::vector<Action> actions_;
};

// Whether the driver has yet to write any of the addresses. Needs State::mutex.
bool is_incoming(const Spans& addresses);

}  // namespace zcopy::check
