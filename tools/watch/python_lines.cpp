#include "watch/python_lines.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <map>
#include <memory>
#include <thread>

#include "watch/watch.hpp"

namespace zcopy::watch {
namespace {

// The functions of CPython 3.10 and later, from the program itself.
struct Python {
  bool is_whole = true;

  template <class Type>
  Type* find(const char* name) {
    void* function = dlsym(RTLD_DEFAULT, name);
    is_whole &= function != nullptr;
    return reinterpret_cast<Type*>(function);
  }
#define ZCOPY_PYTHON(name, ...) std::add_pointer_t<__VA_ARGS__> name = find<__VA_ARGS__>(#name);
  ZCOPY_PYTHON(Py_IsInitialized, int())
  ZCOPY_PYTHON(Py_DecRef, void(void*))
  ZCOPY_PYTHON(PyGILState_GetThisThreadState, void*())
  ZCOPY_PYTHON(PyGILState_Check, int())
  ZCOPY_PYTHON(PyGILState_Ensure, int())
  ZCOPY_PYTHON(PyGILState_Release, void(int))
  ZCOPY_PYTHON(PyInterpreterState_Main, void*())
  ZCOPY_PYTHON(PyInterpreterState_ThreadHead, void*(void*))
  ZCOPY_PYTHON(PyThreadState_Next, void*(void*))
  ZCOPY_PYTHON(PyThreadState_GetFrame, void*(void*))
  ZCOPY_PYTHON(PyFrame_GetBack, void*(void*))
  ZCOPY_PYTHON(PyFrame_GetCode, void*(void*))
  ZCOPY_PYTHON(PyFrame_GetLineNumber, int(void*))
  ZCOPY_PYTHON(PyObject_GetAttrString, void*(void*, const char*))
  ZCOPY_PYTHON(PyUnicode_AsUTF8, const char*(void*))
  ZCOPY_PYTHON(PyErr_Fetch, void(void**, void**, void**))
  ZCOPY_PYTHON(PyErr_Restore, void(void*, void*, void*))
  ZCOPY_PYTHON(PyGC_Disable, int())
  ZCOPY_PYTHON(PyGC_Enable, int())
};

const Python& python() {
  static const Python functions;
  return functions;
}

std::string attribute(void* object, const char* name) {
  void* value = python().PyObject_GetAttrString(object, name);
  const char* text = value != nullptr ? python().PyUnicode_AsUTF8(value) : nullptr;
  std::string copy = text != nullptr ? text : "?";
  python().Py_DecRef(value);
  return copy;
}

// The first reference to each code object is kept, so that its address names it for good.
const PythonFunction* function_of(void* frame) {
  static auto& functions = *new std::map<void*, PythonFunction>;
  static Mutex mutex;
  void* code = python().PyFrame_GetCode(frame);
  const Lock lock(mutex);
  const auto [place, is_new] = functions.try_emplace(code);
  if (is_new) {
    const std::string file = attribute(code, "co_filename");
    place->second = {attribute(code, "co_name"), file,
                     file.starts_with('<') || file.find("/lib/python3") != std::string::npos ||
                         file.find("-packages/") != std::string::npos};
  } else {
    python().Py_DecRef(code);
  }
  return &place->second;
}

// Needs the interpreter's lock. No code of the program's may run, and a pending exception must
// stay.
PythonLines lines_of(void* thread) {
  const Python& py = python();
  std::array<void*, 3> error{};
  py.PyErr_Fetch(&error[0], &error[1], &error[2]);
  const bool collects = py.PyGC_Disable() != 0;
  PythonLines lines{}, innermost{};
  size_t used = 0;
  void* frame = py.PyThreadState_GetFrame(thread);
  for (size_t depth = 0; frame != nullptr && used < lines.size(); ++depth) {
    const PythonFunction* function = function_of(frame);
    if (depth < innermost.size()) innermost[depth] = {function, py.PyFrame_GetLineNumber(frame)};
    if (depth == 0 || !function->is_library)
      lines[used++] = {function, py.PyFrame_GetLineNumber(frame)};
    py.Py_DecRef(std::exchange(frame, py.PyFrame_GetBack(frame)));
  }
  py.Py_DecRef(frame);
  if (collects) py.PyGC_Enable();
  py.PyErr_Restore(error[0], error[1], error[2]);
  return used > 1 ? lines : innermost;
}

// The thread that has the interpreter's lock may be waiting for a lock that the caller holds. So a
// third thread asks for it, and the caller can give up.
PythonLines lines_from_helper(void* thread) {
  struct Request {
    std::mutex mutex;
    std::condition_variable answered;
    PythonLines lines{};
    bool is_over = false;
  };
  static std::atomic<int> failures_in_a_row{0};
  if (failures_in_a_row > 3) return {};
  const auto request = std::make_shared<Request>();
  std::thread([request, thread] {
    const int before = python().PyGILState_Ensure();
    {
      const std::scoped_lock lock(request->mutex);
      if (!std::exchange(request->is_over, true)) request->lines = lines_of(thread);
    }
    request->answered.notify_one();
    python().PyGILState_Release(before);
  }).detach();
  std::unique_lock lock(request->mutex);
  request->answered.wait_for(lock, std::chrono::milliseconds(50), [&] { return request->is_over; });
  failures_in_a_row = std::exchange(request->is_over, true) ? 0 : failures_in_a_row + 1;
  return request->lines;
}

}  // namespace

PythonLines python_lines() {
  const Python& py = python();
  void* thread =
      py.is_whole && py.Py_IsInitialized() != 0 ? py.PyGILState_GetThisThreadState() : nullptr;
  if (thread == nullptr) return {};
  const bool is_alone = py.PyInterpreterState_ThreadHead(py.PyInterpreterState_Main()) == thread &&
                        py.PyThreadState_Next(thread) == nullptr;
  if (!is_alone && py.PyGILState_Check() == 0) return lines_from_helper(thread);
  const int before = py.PyGILState_Ensure();
  const PythonLines lines = lines_of(thread);
  py.PyGILState_Release(before);
  return lines;
}

}  // namespace zcopy::watch
