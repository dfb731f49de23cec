#include "opencl/proxy_events.hpp"

#include <algorithm>

#include "opencl/later.hpp"

namespace zcopy::core {

ProxyEvents::ProxyEvents(cl_context context, Events events)
    : context_(context), list_(events.begin(), events.end()) {
  for (cl_event& event : list_) {
    if (!is_user_event(event) || status_of(event) == CL_COMPLETE) continue;
    // The driver refuses another context's event, and the caller must hear of that.
    if (info<cl_context>(clGetEventInfo, event, CL_EVENT_CONTEXT) != context) continue;
    replaced_.push_back(Event::retain(event));
    proxies_.push_back(create_user_event(context));
    when_ended(replaced_.back(), [proxy = proxies_.back()] { end_user_event(proxy, true); });
    event = proxies_.back().get();
  }
}

Event ProxyEvents::with_failures(const Event& done) const {
  if (replaced_.empty()) return done;
  std::vector<Event> causes = replaced_;
  causes.push_back(done);
  Event result = create_user_event(context_);
  when_ended(done, [result, causes] {
    const auto failed = [](const Event& cause) { return has_failed(cause.get()); };
    end_user_event(result, std::ranges::none_of(causes, failed));
  });
  return result;
}

}  // namespace zcopy::core
