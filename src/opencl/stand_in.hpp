// What takes the place of an OpenCL function that the library lacks.
#pragma once

#include <zcopy/base.h>

#include <type_traits>

namespace zcopy::core {

template <class Function>
struct StandIn;

template <class Result, class... Parameters>
struct StandIn<Result(CL_API_CALL*)(Parameters...)> {
  static Result CL_API_CALL call(Parameters... arguments) {
    if constexpr (std::is_same_v<Result, cl_int>) {
      ((void)arguments, ...);
      return CL_INVALID_OPERATION;
    } else {
      // The last parameter of this type is the place for the status.
      cl_int* status = nullptr;
      const auto note = [&](auto argument) {
        if constexpr (std::is_same_v<decltype(argument), cl_int*>) status = argument;
      };
      (note(arguments), ...);
      if (status != nullptr) *status = CL_INVALID_OPERATION;
      return Result();
    }
  }
};

template <class Function>
Function or_stand_in(void* address) {
  return address != nullptr ? reinterpret_cast<Function>(address) : StandIn<Function>::call;
}

}  // namespace zcopy::core
