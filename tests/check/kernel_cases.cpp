// One kernel for each way to reach memory. With `stray` at 1, the line that says so leaves its
// memory. Each case prints its results, and is right if the bytes around them are untouched.
#include <algorithm>
#include <iostream>
#include <numeric>

#include "cases.hpp"

namespace {

constexpr size_t kItems = 64;
constexpr size_t kGroup = 16;
constexpr size_t kAround = 1024;  // Elements before and after the output.

constexpr const char* kStart = R"(
#define ARGUMENTS global const int* in, global int* out, local int* scratch, constant int* table, int stray
#define ID ((int)get_global_id(0))
#define LOCAL_ID ((int)get_local_id(0))
)";

struct Example {
  const char* source;
  const char* options = "";
};

const std::map<std::string, Example> kExamples{
    {"read", {R"(kernel void k(ARGUMENTS) {
      out[ID] = in[ID + stray];  // strays
    })"}},
    {"read_far_away", {R"(kernel void k(ARGUMENTS) {
      out[ID] = in[ID + ((long)stray << 50)];  // strays
    })"}},
    {"read_constant_argument", {R"(kernel void k(ARGUMENTS) {
      out[ID] = table[ID - stray];  // strays
    })"}},
    {"read_constant_table", {R"(int square(int i);
    kernel void k(ARGUMENTS) { out[ID] = square(ID % 4 + stray) + "text"[ID % 4]; }
    constant int squares[] = {0, 1, 4, 9};
    int square(int i) {
      return squares[i];  // strays
    })"}},
    {"write_local_argument", {R"(kernel void k(ARGUMENTS) {
      scratch[LOCAL_ID + stray] = in[ID];  // strays
      barrier(CLK_LOCAL_MEM_FENCE);
      out[ID] = scratch[15 - LOCAL_ID];
    })"}},
    {"write_local_array", {R"(kernel void k(ARGUMENTS) {
      local int tile[4][4], total;
      if (LOCAL_ID == 0) total = 3;
      tile[LOCAL_ID / 4 + stray][LOCAL_ID % 4] = in[ID];  // strays
      barrier(CLK_LOCAL_MEM_FENCE);
      if (ID % 3 == 0) return;
      out[ID] = tile[LOCAL_ID % 4][LOCAL_ID / 4] + total;
    })"}},
    // Unrolled, the addresses are constants that are made of the array's.
    {"read_local_components", {R"(kernel void k(ARGUMENTS) {
      local int2 pairs[16];
      pairs[LOCAL_ID] = (int2)(ID, in[ID]);
      barrier(CLK_LOCAL_MEM_FENCE);
      #pragma unroll
      for (int i = 0; i < 16; ++i) out[ID] += pairs[i].x * pairs[i].y;
      out[ID] += pairs[15 + stray].y;  // strays
    })"}},
    {"write_after_conditional_barrier", {R"(kernel void k(ARGUMENTS) {
      if (get_group_id(0) == 0) return;
      scratch[LOCAL_ID] = in[ID];
      barrier(CLK_LOCAL_MEM_FENCE);
      if (LOCAL_ID == 15) out[ID + stray] = scratch[1];  // strays
    })"}},
    {"write_in_tail_of_two_paths", {R"(kernel void k(ARGUMENTS) {
      if (get_group_id(0) != 0) {
        scratch[LOCAL_ID] = in[ID];
        for (int half_size = 8; half_size > 0; half_size /= 2) {
          barrier(CLK_LOCAL_MEM_FENCE);
          if (LOCAL_ID < half_size) scratch[LOCAL_ID] += scratch[LOCAL_ID + half_size];
        }
        if (LOCAL_ID == 0) out[ID] = scratch[0];
      }
      out[ID + stray] += 1;  // strays
    })"}},
    {"write_through_structure", {R"(typedef struct { global int* data; int length; } view;
    kernel void k(ARGUMENTS) {
      const view all = {out, 64};
      all.data[ID + stray * 100000] = all.length;  // strays
    })"}},
    {"write_in_helper", {R"(global int* at(global int* row, int i) { return row + i; }
    inline void put(global int* to, int value) {
      *to = value;  // strays
    }
    static void relay(global int* to, int i, private int* value) { put(at(to, i), *value); }
    kernel void k(ARGUMENTS) { int value = in[ID]; relay(out, ID + stray, &value); })"}},
    {"write_in_called_kernel", {R"(kernel void inner(global int* to, int i) {
      to[i] = i;  // strays
    }
    kernel void k(ARGUMENTS) { inner(out, ID + stray); })"}},
    {"write_in_macro",
     {R"(#define STORE(to, i) for (int n = 0; n < TIMES; ++n) (to)[i] += as_int(1.0f) % 7
    kernel void k(ARGUMENTS) {
      #pragma unroll TIMES
      STORE(out, ID + stray);  // strays
    })",
      "-D TIMES=2 -Werror"}},
    {"write_walking_pointer", {R"(kernel void k(ARGUMENTS) {
      global int* to = &out[ID / 2 * 2];
      for (int i = 0; ID % 2 == 0 && i < 2 + (ID == 62) * stray; ++i)
        *to++ = i;  // strays
    })"}},
    {"write_either_pointer", {R"(kernel void k(ARGUMENTS) {
      local int other[16];
      local int* both[2] = {scratch, other};
      global int* to = ID < 0 ? (global int*)in : out;
      both[ID % 2][LOCAL_ID] = ID;
      to[ID + stray] = both[ID % 2][LOCAL_ID];  // strays
    })"}},
    {"write_member", {R"(typedef struct { short a, b[1]; } pair;
    struct __attribute__((packed)) odd { char c; short s; char d; };
    kernel void k(ARGUMENTS) {
      const pair copy = ((global const pair*)in)[ID];
      ((global pair*)out + ID + stray)->b[0] = copy.a;  // strays
      ((global struct odd*)out)[ID].s += ((global const struct odd*)in)[ID].c;
    })"}},
    {"write_component", {R"(kernel void k(ARGUMENTS) {
      if (ID != 0) return;
      global int2* last = (global int2*)(out + 62);
      last->x = ((global const int3*)in)[15].z;
      ((global int8*)out)[6].hi.lo = (int2)(2, 3);
      ((global int4*)out)[15 + stray].w = 1;  // strays
    })"}},
    {"read_vload", {R"(kernel void k(ARGUMENTS) {
      out[ID] = vload3(20, in + 1 + stray).z + vload2(ID % 4, table).y;  // strays
    })"}},
    {"write_vstore", {R"(kernel void k(ARGUMENTS) {
      int own[4] = {1, 2, 3, 4};
      if (ID < 16) vstore4(vload4(0, own) + (int4){1, 0, 1, 0}, ID, out + stray);  // strays
    })"}},
    {"write_vstore_half", {R"(kernel void k(ARGUMENTS) {
      vstore_half2_rte((float2)(ID, 1), ID + stray, (global half*)out);  // strays
    })"}},
    {"write_atomic", {R"(kernel void k(ARGUMENTS) {
      atomic_add(out + 63 + stray, in[ID]);  // strays
    })"}},
    {"write_math_result", {R"(kernel void k(ARGUMENTS) {
      frexp((float)ID, &out[ID - stray]);  // strays
    })"}},
    {"read_async_copy", {R"(kernel void k(ARGUMENTS) {
      event_t copied = async_work_group_copy(scratch, in + get_group_id(0) * 16 + stray, 16, 0);  // strays
      wait_group_events(1, &copied);
      out[ID] = scratch[LOCAL_ID];
    })"}},
    // A driver that is handed another branch than it would take gives other results.
    {"write_under_drivers_macros", {R"(kernel void k(ARGUMENTS) {
      int value = 0;
    #if defined(__NV_CL_C_VERSION) || defined(__x86_64__) || defined(POCL_DEVICE_ADDRESS_BITS)
      value += 1;
    #endif
    #ifdef __SPIR__
      value += 2;
    #endif
    #if FLT_DIG == 6 && __OPENCL_C_VERSION__ >= CL_VERSION_1_1
      value += 4;
    #endif
    #if __clang_major__ != 15
      value += 8;
    #endif
      out[ID + stray] = value + CLK_GLOBAL_MEM_FENCE * 16;  // strays
    })"}},
    {"write_generic_pointer",
     {R"(#if __OPENCL_C_VERSION__ == 200 || defined(__opencl_c_generic_address_space)
    #define ANY
    #else
    #define ANY global
    #endif
    void put(ANY int* to, int value) {
      *to = value;  // strays
    }
    kernel void k(ARGUMENTS) { put(out + ID + stray, in[ID]); })",
      "-cl-std=CL3.0"}},
};

class KernelCase : CaseSetup {
 public:
  using CaseSetup::CaseSetup;

  bool run(const Example& example) {
    const cl::Program program = built(std::string(kStart) + example.source, example.options);
    std::iota(x_.begin(), x_.end(), 1);
    const cl::Buffer in(context_, CL_MEM_COPY_HOST_PTR, kItems * sizeof(int), x_.data());
    const cl::Buffer table(context_, CL_MEM_COPY_HOST_PTR, kItems * sizeof(int), x_.data());
    cl::Buffer all(context_, CL_MEM_COPY_HOST_PTR, kBytes, y_.data());
    const cl_buffer_region inside{kAround * sizeof(int), kItems * sizeof(int)};
    const cl::Buffer out = all.createSubBuffer(0, CL_BUFFER_CREATE_TYPE_REGION, &inside);
    cl::KernelFunctor<cl::Buffer, cl::Buffer, cl::LocalSpaceArg, cl::Buffer, int>(program, "k")(
        {queue_, cl::NDRange(kItems), cl::NDRange(kGroup)}, in, out,
        cl::Local(kGroup * sizeof(int)), table, faulty_ ? 1 : 0);
    queue_.enqueueReadBuffer(all, CL_TRUE, 0, kBytes, y_.data());
    for (size_t i = kAround; i < kAround + kItems; ++i) std::cout << std::exchange(y_[i], 0) << ' ';
    return std::ranges::count(y_, 0) == kCount;
  }
};

}  // namespace

CaseTable kernel_cases() {
  CaseTable cases;
  for (const auto& example : kExamples) {
    cases["kernel_" + example.first] = [&](bool faulty) {
      return KernelCase(faulty).run(example.second);
    };
  }
  return cases;
}
