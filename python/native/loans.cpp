#include "loans.hpp"

#include <zcopy/check.h>

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <unordered_map>

namespace zcopy::python {

// One cl_mem. The driver's callback hands its own reference to the interpreter, so this is always
// destroyed with the GIL.
struct LentMem {
  cl_mem mem;
  bool is_destroyed = false;  // Under the table's mutex.
  int holders = 0;            // The Loans that have it.
  // The last to take it over, which so knows without a search that it has it already.
  const Loans* taken_by = nullptr;
  // Under the quirk miscounted-maps, this has a reference while zcopy may, so that it can still ask
  // about the cl_mem afterwards.
  bool is_retained = false;
  // Each PyOpenCL object refers to this, so its count says whether any is left. After the last
  // holder it has the memory.
  nb::dict kept{};

  bool has_python_handles() const { return Py_REFCNT(kept.ptr()) > 1; }
};

namespace {

// The key in `kept` under which the memory is left.
constexpr const char* kMemory = "_zcopy_memory";

struct LentTable {
  std::mutex mutex;
  std::condition_variable changed;
  std::unordered_map<cl_mem, std::shared_ptr<LentMem>> by_handle;
};

// Drivers' threads may call back until the process is gone.
LentTable& table = *new LentTable;
bool may_miscount_maps = false;

void CL_CALLBACK note_destruction(cl_mem mem, void* /*user_data*/) {
  const std::scoped_lock lock(table.mutex);
  std::shared_ptr<LentMem> lent = std::move(table.by_handle.extract(mem).mapped());
  lent->is_destroyed = true;
  call_soon([last = std::move(lent)] {});
  table.changed.notify_all();
}

std::shared_ptr<LentMem> watch(cl_mem mem) {
  std::unique_lock lock(table.mutex);
  if (const auto found = table.by_handle.find(mem); found != table.by_handle.end())
    return found->second;
  lock.unlock();
  auto lent = std::make_shared<LentMem>(LentMem{mem});
  const cl_int code = clSetMemObjectDestructorCallback(mem, note_destruction, nullptr);
  if (code != CL_SUCCESS) {
    throw Error(ZCOPY_ERROR_OPENCL,
                "the driver will not report when a cl_mem goes; free some memory, and try again",
                code);
  }
  lent->is_retained = may_miscount_maps && clRetainMemObject(mem) == CL_SUCCESS;
  lock.lock();
  table.by_handle.emplace(mem, lent);
  return lent;
}

bool is_destroyed(const LentMem& lent) {
  const std::scoped_lock lock(table.mutex);
  return lent.is_destroyed;
}

// A driver's thread lets go of a command's buffers a moment after the command has ended, and the
// user's next line may close the memory. So this waits for that moment.
//
// A sub-buffer or an event can hold the cl_mem for much longer, and that looks the same. A loop
// must not pay for it in every step, so each wait in vain halves the next.
void await_destruction(const LentMem& lent) {
  constexpr std::chrono::microseconds kLongest{100'000};
  constexpr std::chrono::microseconds kShortest{50};
  static std::chrono::microseconds patience = kLongest;
  if (is_destroyed(lent)) return;
  const GilReleased unlocked;
  std::unique_lock lock(table.mutex);
  const bool has_gone = table.changed.wait_for(lock, patience, [&] { return lent.is_destroyed; });
  patience = has_gone ? kLongest : std::max(patience / 2, kShortest);
}

// Drops the reference that `is_retained` stands for. True if the cl_mem has been left with a count
// of maps that nothing can undo, and so will never be destroyed.
bool let_go_of(LentMem& lent) {
  if (!std::exchange(lent.is_retained, false)) return false;
  cl_uint maps = 0;
  clGetMemObjectInfo(lent.mem, CL_MEM_MAP_COUNT, sizeof maps, &maps, nullptr);
  clReleaseMemObject(lent.mem);
  return maps > 0;
}

// Whether no kernel can get the cl_mem any more. If only the record retains it, it is let go of.
bool is_over(const std::shared_ptr<LentMem>& lent) {
  cl_uint references = 0;
  if (lent->is_retained)
    clGetMemObjectInfo(lent->mem, CL_MEM_REFERENCE_COUNT, sizeof references, &references, nullptr);
  if (references != 1) return is_destroyed(*lent);
  const bool is_never_destroyed = let_go_of(*lent);
  return is_never_destroyed || is_destroyed(*lent);
}

// Null unless the program runs under `zcopy check`.
zcopy_check_ignore_function checkers_function() {
  cl_platform_id platform = nullptr;
  if (clGetPlatformIDs(1, &platform, nullptr) != CL_SUCCESS) return nullptr;
  return reinterpret_cast<zcopy_check_ignore_function>(
      clGetExtensionFunctionAddressForPlatform(platform, ZCOPY_CHECK_IGNORE_NAME));
}

// The memory is its user's again, and may get another cl_mem while the old one lies unused.
void tell_checker(const LentMem& lent) {
  static const zcopy_check_ignore_function ignore = checkers_function();
  if (ignore != nullptr && !is_destroyed(lent))
    ignore(lent.mem, ZCOPY_CHECK_OVERLAPPING_BUFFERS | ZCOPY_CHECK_WRITE_OUTSIDE_MAP);
}

// A pyopencl.Buffer or Image for the handle. It keeps nothing alive.
nb::object pyopencl_object_of(cl_mem mem) {
  static nb::handle make;
  if (!make) {
    make =
        nb::object(nb::module_::import_("pyopencl").attr("Buffer").attr("from_int_ptr")).release();
  }
  return make(to_int(mem));
}

}  // namespace

void prepare_loans_for(const Workspace& workspace) {
  // The checker would take a cl_mem that is retained past its replacement for an overlap.
  may_miscount_maps |= has_quirk(workspace, "miscounted-maps") && checkers_function() == nullptr;
}

nb::object Loans::lend(cl_mem mem, cl_mem base, nb::handle kept) {
  if (mem == nullptr) return nb::none();
  const nb::object attributes = base != nullptr ? nb::object(record_of(base)->kept) : nb::none();
  nb::object object = pyopencl_object_of(mem);
  if (!kept.is_none()) {
    // A tuple drops its last item first, and that one's release must still see this handle.
    nb::setattr(object, "_zcopy_kept", nb::make_tuple(attributes, kept));
  } else if (base != nullptr) {
    // A run makes such objects in every step. Sharing their __dict__ saves making one for each.
    if (PyObject_GenericSetDict(object.ptr(), attributes.ptr(), nullptr) != 0)
      throw nb::python_error();
  }
  return object;
}

void Loans::add(cl_mem base) {
  if (base != nullptr) record_of(base);
}

const std::shared_ptr<LentMem>& Loans::record_of(cl_mem base) {
  // A new cl_mem may have the address of one that has been destroyed.
  const auto found = std::ranges::find_if(
      lent_, [&](const auto& lent) { return lent->mem == base && !is_destroyed(*lent); });
  if (found != lent_.end()) return *found;
  std::erase_if(lent_, is_over);
  std::shared_ptr<LentMem> lent = watch(base);
  ++lent->holders;
  return lent_.emplace_back(std::move(lent));
}

void Loans::take(Loans& other) {
  for (std::shared_ptr<LentMem>& lent : other.lent_) {
    if (lent->taken_by == this) {
      --lent->holders;
      continue;
    }
    lent->taken_by = this;
    // One large array may have a cl_mem for each of many slices, so they are looked at only when
    // the list must grow.
    if (lent_.size() == lent_.capacity()) std::erase_if(lent_, is_over);
    lent_.push_back(std::move(lent));
  }
  other.lent_.clear();
}

void Loans::end(nb::handle memory) noexcept {
  if (lent_.empty()) return;
  const nb::error_scope raised_before;
  for (const std::shared_ptr<LentMem>& lent : std::exchange(lent_, {})) {
    --lent->holders;
    if (lent->taken_by == this) lent->taken_by = nullptr;
    if (lent->holders > 0) continue;
    const bool is_never_destroyed = let_go_of(*lent);
    if (is_destroyed(*lent)) continue;
    // Whatever an earlier holder left keeps the same memory.
    if (lent->kept.contains(kMemory)) continue;
    // With no room to note it, the memory must stay for good.
    if (PyDict_SetItemString(lent->kept.ptr(), kMemory, memory.ptr()) != 0) memory.inc_ref();
    if (is_never_destroyed) {
      // Only its PyOpenCL objects then keep the memory.
      lent->kept = nb::dict();
    } else if (!lent->has_python_handles()) {
      await_destruction(*lent);
    }
    tell_checker(*lent);
  }
  make_pending_calls();
}

}  // namespace zcopy::python
