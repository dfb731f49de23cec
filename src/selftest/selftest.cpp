#include "selftest/selftest.hpp"

#include <filesystem>

#include "selftest/bench.hpp"
#include "selftest/report.hpp"

namespace zcopy::core::selftest {
namespace {

constexpr size_t kSize = 64 << 10;
constexpr size_t kTimedSize = 4 << 20;
constexpr size_t kMostHangs = 3;

using Check = std::function<std::string(const Bench&)>;

std::string passed(const Choice& choice) {
  return concat("ok, ", zcopy_placement_name(choice.placement), ", ",
                zcopy_route_name(choice.route));
}

Options by_route(zcopy_route route) {
  Options options{};
  options.route = route;
  return options;
}

// A route that is forced may say that it cannot serve the memory.
std::string unless_unsupported(const Bench& bench, const Request& request,
                               const std::function<std::string(const Buffer::Ptr&)>& work) {
  Buffer::Ptr buffer;
  try {
    buffer = open_buffer(bench.workspace(), request);
  } catch (const Error& error) {
    if (error.status() != ZCOPY_ERROR_UNSUPPORTED || request.policy.route == ZCOPY_ROUTE_AUTO)
      throw;
    return "not offered";
  }
  return work(buffer);
}

std::string check_new(const Bench& bench, const Options& options) {
  return unless_unsupported(bench,
                            allocate_request(*bench.workspace(), kSize, ZCOPY_READ_WRITE, options),
                            [&](const Buffer::Ptr& buffer) {
                              bench.check_use(buffer);
                              return passed(buffer->choice());
                            });
}

// `host` is the caller's way to the bytes of the request.
std::string check_existing(const Bench& bench, std::byte* host, const Request& request) {
  if (!request.host_is_read_only) std::ranges::copy(pattern(request.bytes, 0), host);
  return unless_unsupported(bench, request, [&](const Buffer::Ptr& buffer) {
    std::string outcome = passed(buffer->choice());
    if (request.is(kImage)) {
      bench.check_image(*buffer);
    } else {
      bench.check_contents(*buffer);
    }
    if (!writes(request.device_access)) return outcome;
    const Bytes last = bench.check_use(buffer);
    buffer->release();
    expect(host, last, "after the release");
    return outcome;
  });
}

// The block is longer, so that zcopy cannot take the bytes after them for its own padding.
Check wrapping(size_t offset, size_t bytes, zcopy_route route = ZCOPY_ROUTE_AUTO) {
  return [=](const Bench& bench) {
    const HostBlock block = allocate_host_block(2 * kSize);
    std::byte* host = block.get() + offset;
    return check_existing(
        bench, host,
        wrap_request(*bench.workspace(), host, bytes, ZCOPY_READ_WRITE, by_route(route)));
  };
}

Check sharing(bool by_descriptor) {
  return [=](const Bench& bench) {
    const Descriptor file = Descriptor::in_memory(2 * kSize);
    const std::shared_ptr<void> mapping = file.map(0, kSize, true);
    if (!mapping) throw std::bad_alloc();
    const zcopy_external_memory memory{0, ZCOPY_EXTERNAL_DMA_BUF, file.get(), nullptr, kSize, 0};
    return check_existing(
        bench, static_cast<std::byte*>(mapping.get()),
        by_descriptor
            ? import_request(*bench.workspace(), memory, ZCOPY_READ_WRITE, {})
            : wrap_request(*bench.workspace(), mapping.get(), kSize, ZCOPY_READ_WRITE, {}));
  };
}

std::string check_file(const Bench& bench, const std::string& path) {
  std::FILE* file = open_file(path.c_str(), "w");
  const bool written =
      file != nullptr && std::fwrite(pattern(kSize, 0).data(), kSize, 1, file) == 1;
  if (file == nullptr || std::fclose(file) != 0 || !written)
    fail(ZCOPY_ERROR_FILE, "'", path, "' cannot be written");
  return check_existing(bench, nullptr,
                        file_request(*bench.workspace(), path.c_str(), 0, kSize, {}));
}

std::string check_image(const Bench& bench) {
  if (info<cl_bool>(clGetDeviceInfo, bench.workspace()->device().id, CL_DEVICE_IMAGE_SUPPORT) ==
      CL_FALSE)
    return "not offered";
  const HostBlock block = allocate_host_block(kSize);
  const zcopy_image_layout layout{0, {CL_RGBA, CL_UNSIGNED_INT8}, 256, kSize / 1024, 0, 0};
  return check_existing(bench, block.get(),
                        image_request(*bench.workspace(), block.get(), layout, ZCOPY_READ, {}));
}

std::string time_route(const Bench& bench, zcopy_route route) {
  const size_t bytes = std::min(kTimedSize, bench.workspace()->device().max_allocation);
  return unless_unsupported(
      bench, allocate_request(*bench.workspace(), bytes, ZCOPY_READ_WRITE, by_route(route)),
      [&](const Buffer::Ptr& buffer) {
        const size_t speed = bench.speed(buffer);
        return concat(speed / 100, ".", speed / 10 % 10, speed % 10, " times that of plain copies");
      });
}

std::vector<std::pair<std::string, Check>> checks(const Device& device,
                                                  const std::string& scratch_path) {
  const auto binding = [](size_t offset, bool fresh) {
    return [=](const Bench& bench) { return passed(bench.check_pointers(offset, fresh)); };
  };
  std::vector<std::pair<std::string, Check>> list{
      {"aligned memory", wrapping(0, kSize)},
      {"memory of an odd size", wrapping(0, kSize + 5)},
      {"memory from malloc", wrapping(16, kSize)},
      {"misaligned memory", wrapping(1, kSize)},
      {"shared memory", sharing(false)},
      {"a descriptor of shared memory", sharing(true)},
      {"a file", [=](const Bench& bench) { return check_file(bench, scratch_path); }},
      {"an image", check_image},
      {"pointers bound once", binding(0, false)},
      {"fresh pointers", binding(16, true)}};
  for (unsigned use = 0; use <= ZCOPY_USE_INTERMEDIATE; ++use) {
    Options options{};
    options.use = static_cast<zcopy_use>(use);
    list.emplace_back(concat("new memory, ", zcopy_use_name(options.use)),
                      [=](const Bench& bench) { return check_new(bench, options); });
  }
  for (auto id = ZCOPY_ROUTE_USE_HOST_PTR; const Route* route = find_route(id);
       id = static_cast<zcopy_route>(id + 1)) {
    if ((route->sources(device) & kHostMemory) != 0)
      list.emplace_back(concat("aligned memory by ", route->name), wrapping(0, kSize, id));
    if ((route->sources(device) & kNew) == 0) continue;
    list.emplace_back(concat("new memory by ", route->name),
                      [=](const Bench& bench) { return check_new(bench, by_route(id)); });
    list.emplace_back(concat("speed of ", route->name),
                      [=](const Bench& bench) { return time_route(bench, id); });
  }
  return list;
}

void describe(Report& report, const Device& device) {
  report.fact("device", device.name);
  report.fact("platform", device.platform_name);
  report.fact("driver", concat(info_text(clGetDeviceInfo, device.id, CL_DRIVER_VERSION), ", ",
                               info_text(clGetDeviceInfo, device.id, CL_DEVICE_VERSION)));
  std::string quirks;
  for (size_t i = 0; i < quirk_table().size(); ++i) {
    if (device.quirks[i]) quirks += concat(quirks.empty() ? "" : ", ", quirk_table()[i].name);
  }
  report.fact("quirks", quirks.empty() ? "none" : quirks);
}

}  // namespace

size_t run(const char* report_path, const zcopy_selftest_options& options) {
  constexpr size_t kDay = 86400;
  Report report(
      report_path,
      std::chrono::seconds(options.step_seconds != 0 ? std::min(options.step_seconds, kDay) : 15));
  report.fact("zcopy", zcopy_version());
  report.fact("system", concat(system_name(), ", pages of ", page_size() / 1024, " KiB"));

  const auto bench = std::make_shared<std::optional<Bench>>();
  const size_t starts = report.count("\nstart ");
  const bool starts_well = report.count(concat("\nstart ", starts, ": FAILED")) == 0;
  if (starts_well && report.hangs() < kMostHangs) {
    report.step(concat("start ", starts + 1),
                [bench, device = std::string(options.device != nullptr ? options.device : "")] {
                  bench->emplace(device.c_str());
                  return "ok";
                });
  }
  const std::string scratch_path = concat(report_path, ".zcopy-scratch");
  if (*bench) {
    const Device& device = (*bench)->workspace()->device();
    describe(report, device);
    for (auto& [name, one] : checks(device, scratch_path))
      report.step(name, [bench, work = std::move(one)] { return work(**bench); });
  }
  std::error_code ignored;
  std::filesystem::remove(std::u8string(scratch_path.begin(), scratch_path.end()), ignored);
  report.fact("result", report.failures() == 0 ? "passed"
                                               : concat("failed in ", report.failures(), " steps",
                                                        *bench ? "" : ", and stopped early"));
  return report.failures();
}

}  // namespace zcopy::core::selftest
