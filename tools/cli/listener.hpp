// Takes the layer's records from every process of a watched program, while it runs.
#pragma once

#include <functional>
#include <list>
#include <thread>

#include "common/json.hpp"

namespace zcopy::cli {

class Listener {
 public:
  // `take` runs on another thread, until stop() returns.
  explicit Listener(std::function<void(tools::Json)> take);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  // The value for watch::kLogVariable.
  std::string address() const { return name_ + ' ' + password_; }
  // Takes what has been sent so far. Returns how many processes could still send more.
  size_t stop();

 private:
  struct Sender {
    int fd;
    std::string unread{};
    bool is_trusted = false;
  };

  void serve();
  void take_waiting();
  // Returns whether the sender may have more later.
  bool read_from(Sender& sender);
  // Returns how many bytes were whole records.
  size_t take_records(std::string_view text);

  std::function<void(tools::Json)> take_;
  std::string name_;
  std::string password_;
  int socket_;
  int stop_signal_;
  std::list<Sender> senders_;
  std::thread thread_;
};

}  // namespace zcopy::cli
