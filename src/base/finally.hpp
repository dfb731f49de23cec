// An action that runs when the last reference to it goes.
#pragma once

#include <functional>

#include "base/error.hpp"

namespace zcopy::core {

struct Finally {
  explicit Finally(std::function<void()> given = nullptr) : action(std::move(given)) {}
  Finally(const Finally&) = delete;
  ~Finally() {
    if (action) logging_failure("running a callback", action);
  }

  std::function<void()> action;
};

}  // namespace zcopy::core
