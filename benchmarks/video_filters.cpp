// FFmpeg's own way to run an OpenCL kernel on a picture.
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "video.hpp"

extern "C" {
#include <libavfilter/avfilter.h>
#include <libavfilter/buffersink.h>
#include <libavfilter/buffersrc.h>
}

namespace zcopy::bench {
namespace {

void require(int code) {
  if (code < 0) throw std::runtime_error(av_message(code));
}

class Filters final : public VideoStep {
 public:
  Filters(const Workspace& workspace, const AVFrame& like) {
    AVDictionary* wanted = nullptr;
    av_dict_set(&wanted, "device_name", workspace.device_name(), 0);
    AVBufferRef* opened = nullptr;
    const int code = av_hwdevice_ctx_create(&opened, AV_HWDEVICE_TYPE_OPENCL, nullptr, wanted, 0);
    av_dict_free(&wanted);
    require(code);
    const AvOwner<AVBufferRef, av_buffer_unref> device(opened);

    const auto source = std::filesystem::temp_directory_path() /
                        ("zcopy-invert-" + std::to_string(getpid()) + ".cl");
    std::ofstream(source) << kInvertImage;
    const std::string format = av_get_pix_fmt_name(static_cast<AVPixelFormat>(like.format));
    first_ = add("buffer", "time_base=1/25:pix_fmt=" + format + ":video_size=" +
                               std::to_string(like.width) + "x" + std::to_string(like.height));
    add("hwupload", "")->hw_device_ctx = av_buffer_ref(device.get());
    add("program_opencl", "kernel=invert:source=" + source.string());
    add("hwdownload", "");
    add("format", format);
    add("buffersink", "");
    int status = avfilter_graph_config(graph_.get(), nullptr);
    // The filter reads its source at the first picture.
    if (status >= 0) status = push(like);
    std::filesystem::remove(source);
    require(status);
  }

  void take(const AVFrame& picture) override { require(push(picture)); }

  void read_result(const std::function<void(const Rows&)>& read) override {
    read([&](int plane, int row) {
      return result_->data[plane] + ptrdiff_t{row} * result_->linesize[plane];
    });
  }

 private:
  AVFilterContext* add(const char* name, const std::string& options) {
    AVFilterContext* filter = nullptr;
    require(avfilter_graph_create_filter(&filter, avfilter_get_by_name(name), name,
                                         options.empty() ? nullptr : options.c_str(), nullptr,
                                         graph_.get()));
    if (last_ != nullptr) require(avfilter_link(last_, 0, filter, 0));
    return last_ = filter;
  }

  int push(const AVFrame& picture) {
    const Picture next(av_frame_clone(&picture));
    next->pts = count_++;
    av_frame_unref(result_.get());
    const int code = av_buffersrc_add_frame(first_, next.get());
    return code < 0 ? code : av_buffersink_get_frame(last_, result_.get());
  }

  AvOwner<AVFilterGraph, avfilter_graph_free> graph_{avfilter_graph_alloc()};
  AVFilterContext* first_ = nullptr;
  AVFilterContext* last_ = nullptr;
  Picture result_{av_frame_alloc()};
  int64_t count_ = 0;
};

}  // namespace

std::unique_ptr<VideoStep> ffmpeg_filters(const Workspace& workspace, const AVFrame& like) {
  return std::make_unique<Filters>(workspace, like);
}

}  // namespace zcopy::bench
