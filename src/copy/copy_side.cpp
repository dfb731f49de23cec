#include "copy/copy_side.hpp"

#include "buffer/refusals.hpp"
#include "storage/commands.hpp"
#include "storage/imports.hpp"
#include "storage/mapping.hpp"
#include "storage/ordering.hpp"
#include "storage/overlap.hpp"

namespace zcopy::core {
namespace {

// Whether writing the rows leaves none of the old bytes that a map of the range hands over.
bool replaces_all(const Allocation& allocation, const Layout& rows, Range mapped) {
  if (mapped.bytes == rows.bytes()) return true;
  // The padding of an image is never handed over.
  const Layout* image = allocation.request.image();
  return image != nullptr && rows.span() == mapped && rows.pitch == image->pitch &&
         rows.row_bytes == image->row_bytes;
}

}  // namespace

CopySide::CopySide(const Location& location, cl_context context, bool is_target)
    : buffer_(location.buffer),
      host_(location.host),
      is_target_(is_target),
      is_in_other_context_(buffer_ != nullptr && buffer_->workspace().context() != context),
      layout_(location.layout) {
  if (buffer_ == nullptr) return;
  layout_.offset = buffer_->in_storage(layout_.span()).offset;
  map_range_ = buffer_->allocation().widen(layout_.span());
  if (is_target)
    map_access_ =
        replaces_all(buffer_->allocation(), layout_, map_range_) ? ZCOPY_OVERWRITE : ZCOPY_WRITE;
}

// A command can name no cl_mem of another context.
bool CopySide::needs_map() const {
  if (buffer_ == nullptr) return false;
  return is_in_other_context_ || !takes_commands(buffer_->storage(), is_target_);
}

void CopySide::widen_map_for(const CopySide& source) {
  if (buffer_ == nullptr || source.buffer_ == nullptr) return;
  if (&buffer_->storage() != &source.buffer_->storage()) return;
  if (!map_range_.overlaps(source.map_range_) || !needs_map()) return;
  map_range_ = map_range_.hull(source.map_range_);
  map_access_ = ZCOPY_READ_WRITE;
}

void CopySide::check() const {
  if (buffer_ == nullptr) {
    require_hosts({address_of(host_) + layout_.offset, layout_.span().bytes}, is_target_);
    return;
  }
  if (is_target_) require_writable(buffer_->storage(), layout_);
  if (needs_map()) {
    require_mappable(*buffer_, this, map_range_, map_access_);
  } else if (is_target_ && buffer_->storage().ownership().runs == 0) {
    // A run has been judged against the other imports as it began.
    OtherImports(buffer_->storage()).require_no_active_rival(buffer_->allocation().choice, true);
  }
}

Place CopySide::open(const Queue& copying) {
  if (buffer_ == nullptr) return {nullptr, 0, host_ + layout_.offset, layout_.pitch};
  Storage& storage = buffer_->storage();
  buffers_queue_ = buffer_->queue();
  queue_ = is_in_other_context_ ? buffers_queue_.get() : &copying;
  if (queue_ != buffers_queue_.get()) queue_->follow(*buffers_queue_);
  follow_other_imports(storage, *queue_);

  if (!needs_map()) {
    before_command(storage, *queue_, layout_);
    reach_ = Reach::kByCommand;
    return {storage.allocation().mem, layout_.offset, nullptr, layout_.pitch};
  }
  // Events do not cross contexts, so there the map blocks.
  Event ready;
  void* mapped = map(storage, {this, nullptr}, *queue_, map_range_, map_access_, {},
                     is_in_other_context_ ? nullptr : &ready);
  reach_ = Reach::kByMap;
  if (ready) copying.follow(ready.get());
  if (!is_target_) await_host_bytes(storage, *queue_);
  std::byte* first_row = static_cast<std::byte*>(mapped) + (layout_.offset - map_range_.offset);
  return {nullptr, 0, first_row, layout_.pitch};
}

void CopySide::close() {
  if (queue_ == nullptr) return;
  const Queue& queue = *std::exchange(queue_, nullptr);
  Storage& storage = buffer_->storage();
  FirstFailure failure;
  if (reach_ == Reach::kByCommand) {
    failure.attempt([&] { after_command(storage, queue, layout_, is_target_); });
  } else if (reach_ == Reach::kByMap) {
    if (is_in_flight_) failure.attempt([&] { after_command_on_map(storage, queue, is_target_); });
    if (is_target_) failure.attempt([&] { await_host_bytes(storage, queue); });
    failure.attempt([&] { abandon_map_in_use(storage, this, queue); });
  }
  if (&queue != buffers_queue_.get()) failure.attempt([&] { buffers_queue_->follow(queue); });
  failure.rethrow();
}

}  // namespace zcopy::core
