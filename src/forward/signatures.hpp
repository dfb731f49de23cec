// Macros for defining an OpenCL function from its name and its number of parameters.
#pragma once

#include <zcopy/base.h>

#include <tuple>

namespace zcopy::forward {

template <class Function>
struct Parts;
template <class Returned, class... Parameters>
struct Parts<Returned(CL_API_CALL*)(Parameters...)> {
  using Result = Returned;
  template <size_t kIndex>
  using Parameter = std::tuple_element_t<kIndex, std::tuple<Parameters...>>;
};

}  // namespace zcopy::forward

// NOLINTBEGIN(bugprone-macro-parentheses): these make declarations.
#define ZCOPY_SIGNATURE(f, parameters)                                  \
  extern "C" zcopy::forward::Parts<decltype(&f)>::Result CL_API_CALL f( \
      ZCOPY_PARAMETERS_##parameters(f))
#define ZCOPY_PARAMETER(f, i) zcopy::forward::Parts<decltype(&f)>::Parameter<i> a##i
// NOLINTEND(bugprone-macro-parentheses)

#define ZCOPY_PARAMETERS_0(f)
#define ZCOPY_PARAMETERS_1(f) ZCOPY_PARAMETER(f, 0)
#define ZCOPY_PARAMETERS_2(f) ZCOPY_PARAMETERS_1(f), ZCOPY_PARAMETER(f, 1)
#define ZCOPY_PARAMETERS_3(f) ZCOPY_PARAMETERS_2(f), ZCOPY_PARAMETER(f, 2)
#define ZCOPY_PARAMETERS_4(f) ZCOPY_PARAMETERS_3(f), ZCOPY_PARAMETER(f, 3)
#define ZCOPY_PARAMETERS_5(f) ZCOPY_PARAMETERS_4(f), ZCOPY_PARAMETER(f, 4)
#define ZCOPY_PARAMETERS_6(f) ZCOPY_PARAMETERS_5(f), ZCOPY_PARAMETER(f, 5)
#define ZCOPY_PARAMETERS_7(f) ZCOPY_PARAMETERS_6(f), ZCOPY_PARAMETER(f, 6)
#define ZCOPY_PARAMETERS_8(f) ZCOPY_PARAMETERS_7(f), ZCOPY_PARAMETER(f, 7)
#define ZCOPY_PARAMETERS_9(f) ZCOPY_PARAMETERS_8(f), ZCOPY_PARAMETER(f, 8)
#define ZCOPY_PARAMETERS_10(f) ZCOPY_PARAMETERS_9(f), ZCOPY_PARAMETER(f, 9)
#define ZCOPY_PARAMETERS_11(f) ZCOPY_PARAMETERS_10(f), ZCOPY_PARAMETER(f, 10)
#define ZCOPY_PARAMETERS_12(f) ZCOPY_PARAMETERS_11(f), ZCOPY_PARAMETER(f, 11)
#define ZCOPY_PARAMETERS_13(f) ZCOPY_PARAMETERS_12(f), ZCOPY_PARAMETER(f, 12)
#define ZCOPY_PARAMETERS_14(f) ZCOPY_PARAMETERS_13(f), ZCOPY_PARAMETER(f, 13)

#define ZCOPY_ARGUMENTS_0
#define ZCOPY_ARGUMENTS_1 a0
#define ZCOPY_ARGUMENTS_2 ZCOPY_ARGUMENTS_1, a1
#define ZCOPY_ARGUMENTS_3 ZCOPY_ARGUMENTS_2, a2
#define ZCOPY_ARGUMENTS_4 ZCOPY_ARGUMENTS_3, a3
#define ZCOPY_ARGUMENTS_5 ZCOPY_ARGUMENTS_4, a4
#define ZCOPY_ARGUMENTS_6 ZCOPY_ARGUMENTS_5, a5
#define ZCOPY_ARGUMENTS_7 ZCOPY_ARGUMENTS_6, a6
#define ZCOPY_ARGUMENTS_8 ZCOPY_ARGUMENTS_7, a7
#define ZCOPY_ARGUMENTS_9 ZCOPY_ARGUMENTS_8, a8
#define ZCOPY_ARGUMENTS_10 ZCOPY_ARGUMENTS_9, a9
#define ZCOPY_ARGUMENTS_11 ZCOPY_ARGUMENTS_10, a10
#define ZCOPY_ARGUMENTS_12 ZCOPY_ARGUMENTS_11, a11
#define ZCOPY_ARGUMENTS_13 ZCOPY_ARGUMENTS_12, a12
#define ZCOPY_ARGUMENTS_14 ZCOPY_ARGUMENTS_13, a13
