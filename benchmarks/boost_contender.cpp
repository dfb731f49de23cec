// The step with Boost.Compute's mapped_view.
#include "peers.hpp"
// After the header that sets the OpenCL version.
#include <boost/compute/container/mapped_view.hpp>

namespace zcopy::bench {
namespace {

namespace compute = boost::compute;

// The views are made once and stay mapped between steps, each with the cheapest flag. Its maps
// always block.
class MappedViews final : public OnArrays {
 public:
  MappedViews(const Rig& rig, size_t count)
      : OnArrays(count),
        rig_(rig),
        queue_(rig.queue()),
        input_(in_.data(), count, queue_.get_context()),
        output_(out_.data(), count, queue_.get_context()) {
    map();
  }
  ~MappedViews() override {
    unmap();
    queue_.finish();
  }

  void step() override {
    unmap();
    rig_.add_one(input_.get_buffer().get(), output_.get_buffer().get(), count());
    map();
  }

 private:
  void map() {
    output_.map(CL_MAP_READ, queue_);
    input_.map(CL_MAP_WRITE_INVALIDATE_REGION, queue_);
  }
  void unmap() {
    input_.unmap(queue_);
    output_.unmap(queue_);
  }

  const Rig& rig_;
  compute::command_queue queue_;
  compute::mapped_view<float> input_;
  compute::mapped_view<float> output_;
};

}  // namespace

Entry boost_entry() { return pointwise_entry<MappedViews>("Boost mapped_view"); }

}  // namespace zcopy::bench
