// The list of steps, and the start and the end of a sequence.
#include "model/world.hpp"

namespace zcopy::model {
namespace {

constexpr size_t kBlocks = 4;
constexpr size_t kBlockStride = 65536;

// The second block is as badly aligned as one from malloc, the third is shared memory where there
// is any, and the last cannot be written.
uint8_t* block(size_t index) {
  if (index == 2 && kHasDescriptors) {
    static uint8_t* const shared = make_shared_pages(kBlockStride);
    return shared;
  }
  static auto* const pages = [] {
    auto* made = new HostVector<uint8_t>((kBlocks + 1) * kBlockStride);
    uint8_t* last = made->data() + (kBlocks - 1) * kBlockStride;
    std::ranges::copy(test::pattern(kBytes, kBlocks - 1), last);
    test::set_writable(last, kBlockStride, false);
    return made;
  }();
  return pages->data() + index * kBlockStride + (index == 1 ? 16 : 0);
}

}  // namespace

const std::vector<World::Entry>& World::entries() {
  static const std::vector<Entry> list{{{"set_up", 0}, &World::set_up},
                                       {{"gate", 6}, &World::gate},
                                       {{"open_gates", 1}, &World::open_gates},
                                       {{"import_fence", 2}, &World::import_fence},
                                       {{"export_fence", 2}, &World::export_fence},
                                       {{"settle", 1}, &World::settle},
                                       {{"touch_host", 6}, &World::touch_host},
                                       {{"renew_stream", 1}, &World::renew_stream},
                                       {{"renew_workspace", 1}, &World::renew_workspace},
                                       {{"join", 1}, &World::join},
                                       {{"wrap", 7}, &World::wrap},
                                       {{"allocate", 3}, &World::allocate},
                                       {{"open_file", 1}, &World::open_file},
                                       {{"adopt", 1}, &World::adopt},
                                       {{"view", 4}, &World::view},
                                       {{"wrap_image", 2}, &World::wrap_image},
                                       {{"allocate_image", 1}, &World::allocate_image},
                                       {{"view_image", 4}, &World::view_image},
                                       {{"wrap_frame", 2}, &World::wrap_frame},
                                       {{"view_frame", 3}, &World::view_frame},
                                       {{"import_frame", 1}, &World::import_frame},
                                       {{"import", 3}, &World::import_memory},
                                       {{"release", 7}, &World::release},
                                       {{"set_backing", 1}, &World::set_backing},
                                       {{"set_same_backing", 1}, &World::set_same_backing},
                                       {{"move", 2}, &World::move},
                                       {{"take", 2}, &World::take},
                                       {{"launch", 10}, &World::launch},
                                       {{"map", 7}, &World::map},
                                       {{"touch_map", 2}, &World::touch_map},
                                       {{"unmap", 7}, &World::unmap},
                                       {{"copy", 6}, &World::copy},
                                       {{"copy_in_run", 4}, &World::copy_in_run},
                                       {{"transfer", 3}, &World::transfer},
                                       {{"pipeline", 2}, &World::pipeline},
                                       {{"bind", 10}, &World::bind},
                                       {{"bind_range", 3}, &World::bind_range},
                                       {{"bind_rows", 2}, &World::bind_rows},
                                       {{"side_by_side", 1}, &World::bind_side_by_side},
                                       {{"unbind_name", 2}, &World::unbind_name},
                                       {{"unbind_buffer", 2}, &World::unbind_buffer},
                                       {{"run", 8}, &World::run},
                                       {{"whole_run", 8}, &World::whole_run},
                                       {{"wait_io", 1}, &World::wait_io},
                                       {{"set_stream", 2}, &World::set_stream},
                                       {{"release_io", 1}, &World::release_io},
                                       {{"query_placement", 1}, &World::query_placement},
                                       {{"place", 3}, &World::place},
                                       {{"tune", 1}, &World::tune},
                                       {{"promise", 4}, &World::promise},
                                       {{"ring_submit", 4}, &World::ring_submit},
                                       {{"ring_collect", 2}, &World::ring_collect},
                                       {{"ring_wait", 1}, &World::ring_wait},
                                       {{"release_ring", 1}, &World::release_ring}};
  return list;
}

std::vector<Kind> World::kinds() {
  std::vector<Kind> list;
  for (const Entry& entry : entries()) list.push_back(entry.kind);
  return list;
}

void World::play(const Sequence& sequence, std::chrono::seconds patience, std::ostream* log) {
  // After a failure the driver may still use anything, so the world is then left as it is.
  auto* world = new World(patience, log);
  for (const Step& step : sequence) {
    const auto entry =
        std::ranges::find(entries(), step.kind, [](const Entry& e) { return e.kind.name; });
    if (entry == entries().end()) refuse("there is no step '", step.kind, "'");
    world->random_.seed(step.seed);
    (world->*entry->take)();
    world->check_queries();
  }
  world->random_.seed(0);
  world->finish();
  delete world;
}

World::World(std::chrono::seconds patience, std::ostream* log) : patience_(patience), log_(log) {
  for (size_t i = 0; i < kBlocks; ++i) {
    const Bytes first = test::pattern(kBytes, i);
    if (i + 1 < kBlocks) std::ranges::copy(first, block(i));
    memories_.push_back({{first.begin(), first.end()}, block(i), i + 1 == kBlocks});
    blocks_.push_back(&memories_.back());
  }
  if (imports_memory()) {
    static const SharedMemory shared = make_shared_memory(kBytes + test::kQcomPadding);
    const Bytes first = test::pattern(kBytes, kBlocks);
    std::ranges::copy(first, shared.host);
    memories_.push_back({{first.begin(), first.end()}, shared.host, false, shared.fd});
    descriptor_ = &memories_.back();
  }
  second_ = new_workspace();
  for (Stream& stream : streams_) stream = new_stream();
  pool_ = new_pool();
}

void World::set_up() {
  if (one_in(3)) {
    main_ = rig_.out_of_order.get();
    note("the main workspace's queue is out of order");
  }
  // With fewer blocks to choose from, more calls meet on the same bytes.
  const size_t first = below(kBlocks);
  std::rotate(blocks_.begin(), blocks_.begin() + static_cast<ptrdiff_t>(first), blocks_.end());
  blocks_.resize(1 + below(kBlocks));
  for (Memory* memory : one_in(3) ? blocks_ : std::vector<Memory*>()) {
    promised_.push_back({memory, 0, kBytes});
    note("register " + name_of(promised_.back()));
    check(zcopy_host_register(memory->host, kBytes));
  }
}

void World::finish() {
  note("-- the end");
  while (!promised_.empty()) end_promise();
  release_ring();
  for (Io& io : ios_) release(io);
  for (Handle* handle : slots_) {
    if (handle == nullptr) continue;
    // Memory that zcopy owns has nothing to write back to, so its bytes are read first.
    if (handle->buffer != nullptr && handle->attached() && handle->span.memory->host == nullptr &&
        regions_of(handle->object()).empty()) {
      void* bytes = nullptr;
      call(text("map ", name_of(*handle)), {}, Blocks::kMaybe,
           [&] { return zcopy_buffer_map(handle->buffer, ZCOPY_READ, &bytes); });
      compare(name_of(*handle), static_cast<uint8_t*>(bytes), handle->span.expected(),
              handle->span.bytes);
      check(zcopy_buffer_unmap(handle->buffer));
    }
    release(*handle);
  }
  settle();
  for (const Witness& witness : witnesses_) {
    compare(witness.what, witness.read().data(), witness.expected.data(), witness.expected.size());
  }
  for (Memory& memory : memories_) compare_host("the released", {&memory, 0, kBytes});
  for (const Callback& callback : callbacks_) {
    if (callback.calls != (callback.allowed ? 1 : 0) || callback.early)
      refuse("a release callback ran ", callback.calls, " times, or too early");
  }
  rig_.forget_launches();
}

}  // namespace zcopy::model
