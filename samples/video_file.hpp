// The plain FFmpeg that the video sample needs: a file's pictures, one after another.
#pragma once

#include <functional>
#include <zcopy/ffmpeg.hpp>

extern "C" {
#include <libavformat/avformat.h>
}

template <class T, void (*Free)(T**)>
struct AvDeleter {
  void operator()(T* object) const { Free(&object); }
};
template <class T, void (*Free)(T**)>
using AvOwner = std::unique_ptr<T, AvDeleter<T, Free>>;

inline std::string av_message(int code) {
  std::array<char, AV_ERROR_MAX_STRING_SIZE> text{};
  return av_make_error_string(text.data(), text.size(), code);
}

class VideoFile {
 public:
  // `prepare` gets the decoder before it opens.
  VideoFile(std::string path, const std::function<void(AVCodecContext&)>& prepare)
      : path_(std::move(path)) {
    AVFormatContext* file = nullptr;
    // The prefix keeps a name with a colon from being taken for a protocol.
    require(avformat_open_input(&file, ("file:" + path_).c_str(), nullptr, nullptr),
            "cannot be opened as a video");
    file_.reset(file);
    require(avformat_find_stream_info(file, nullptr), "cannot be read");
    const AVCodec* codec = nullptr;
    stream_ = require(av_find_best_stream(file, AVMEDIA_TYPE_VIDEO, -1, -1, &codec, 0),
                      "has no video that can be decoded");
    decoder_.reset(avcodec_alloc_context3(codec));
    require(avcodec_parameters_to_context(decoder_.get(), file->streams[stream_]->codecpar),
            "cannot be read");
    prepare(*decoder_);
    require(avcodec_open2(decoder_.get(), codec, nullptr), "cannot be decoded");
  }

  // Null at the end. The picture lasts until the next call.
  const AVFrame* next() {
    int code = 0;
    while ((code = avcodec_receive_frame(decoder_.get(), picture_.get())) == AVERROR(EAGAIN))
      feed();
    if (code == AVERROR_EOF) return nullptr;
    require_whole(code >= 0 && picture_->decode_error_flags != 0 ? AVERROR_INVALIDDATA : code);
    ++pictures_;
    return picture_.get();
  }

  void rewind() {
    require(av_seek_frame(file_.get(), stream_, 0, AVSEEK_FLAG_BACKWARD), "cannot be rewound");
    avcodec_flush_buffers(decoder_.get());
    packets_ = pictures_ = 0;
  }

 private:
  void feed() {
    av_packet_unref(packet_.get());
    const int code = av_read_frame(file_.get(), packet_.get());
    if (code == AVERROR_EOF) {
      // Only a container with an index says how many there should be.
      if (packets_ < avformat_index_get_entries_count(file_->streams[stream_])) require_whole(code);
      return require_whole(avcodec_send_packet(decoder_.get(), nullptr));
    }
    require_whole((packet_->flags & AV_PKT_FLAG_CORRUPT) != 0 ? AVERROR_INVALIDDATA : code);
    if (packet_->stream_index != stream_) return;
    ++packets_;
    require_whole(avcodec_send_packet(decoder_.get(), packet_.get()));
  }

  int require(int code, const std::string& problem) const {
    if (code >= 0) return code;
    throw std::runtime_error("'" + path_ + "' " + problem + " (" + av_message(code) +
                             "); check that it is a whole video file");
  }
  void require_whole(int code) const {
    if (code < 0)
      require(code, "is cut short or damaged after " + std::to_string(pictures_) + " frames");
  }

  std::string path_;
  AvOwner<AVFormatContext, avformat_close_input> file_;
  AvOwner<AVCodecContext, avcodec_free_context> decoder_;
  AvOwner<AVPacket, av_packet_free> packet_{av_packet_alloc()};
  AvOwner<AVFrame, av_frame_free> picture_{av_frame_alloc()};
  int stream_ = 0;
  int64_t packets_ = 0;
  int64_t pictures_ = 0;
};
