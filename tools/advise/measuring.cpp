#include "advise/measuring.hpp"

#include <zcopy/check.h>

#include "advise/queues.hpp"

namespace zcopy::advise {
namespace {

thread_local int measuring_depth = 0;
auto& measurements_objects = *new std::vector<std::weak_ptr<Object>>;

void CL_API_CALL note_measuring(cl_bool begins) {
  measuring_depth += begins != CL_FALSE ? 1 : -1;
  if (measuring_depth > 0) return;
  const Lock lock(advice_mutex);
  // It may have enqueued on the program's queues.
  distrust_queues();
  for (const auto& made : std::exchange(measurements_objects, {})) {
    const std::shared_ptr<Object> object = made.lock();
    if (object && object->stage == Object::Stage::kUncounted && object->handles > 0)
      add_object(*object);
  }
}

void CL_API_CALL note_in_place(cl_mem mem) {
  const std::shared_ptr<Memory> memory = find_memory(mem);
  const Lock lock(advice_mutex);
  if (Object* object = memory ? object_of(*memory).get() : nullptr) object->is_in_place = true;
}

}  // namespace

bool is_measuring() { return measuring_depth > 0; }

void add_object_later(const std::shared_ptr<Object>& object) {
  measurements_objects.push_back(object);
}

void* function_for_zcopy(std::string_view name) {
  if (name == ZCOPY_CHECK_MEASURING_NAME) return reinterpret_cast<void*>(note_measuring);
  if (name == ZCOPY_CHECK_IN_PLACE_NAME) return reinterpret_cast<void*>(note_in_place);
  return nullptr;
}

}  // namespace zcopy::advise
