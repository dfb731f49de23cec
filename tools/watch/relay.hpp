// Puts a handler between a program and a function that it has looked up by name.
#pragma once

#include <array>
#include <atomic>
#include <utility>

namespace zcopy::watch {

template <auto Handler>
class Relay;

// The handler takes the driver's function, and then the program's arguments. Each platform has a
// function of its own, so there is an entry point for each.
template <class Result, class... Arguments,
          Result (*Handler)(Result (*)(Arguments...), Arguments...)>
class Relay<Handler> {
 public:
  // Null if there are too many platforms.
  static void* to(void* drivers) { return to(drivers, std::make_index_sequence<kPlatforms>()); }

 private:
  static constexpr size_t kPlatforms = 6;
  using Function = Result (*)(Arguments...);

  template <size_t Slot>
  static Result enter(Arguments... arguments) {
    return Handler(reinterpret_cast<Function>(functions[Slot].load()), arguments...);
  }

  template <size_t... Slots>
  static void* to(void* drivers, std::index_sequence<Slots...> /*slots*/) {
    constexpr std::array<Function, kPlatforms> kEntries{enter<Slots>...};
    for (size_t slot = 0; slot < kPlatforms; ++slot) {
      void* held = nullptr;
      if (functions[slot].compare_exchange_strong(held, drivers) || held == drivers)
        return reinterpret_cast<void*>(kEntries[slot]);
    }
    return nullptr;
  }

  static inline std::array<std::atomic<void*>, kPlatforms> functions{};
};

}  // namespace zcopy::watch
