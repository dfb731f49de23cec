// Labels the frames of a video or a camera with ResNet-18, through TVM and with no Python. One
// kernel converts, resizes and normalises each frame, and the model reads its result on the device.
// samples/python/export_resnet.py writes the model's folder.
#include <algorithm>
#include <filesystem>
#include <fstream>
#include <zcopy/tvm.hpp>

#include "preprocess.hpp"
#include "v4l2_camera.hpp"
#include "video_file.hpp"

class Classifier {
 public:
  explicit Classifier(const std::string& folder)
      : model_(zcopy::tvm::Model::load(folder + "/model.so")) {
    const zcopy::Weights weights(workspace_, folder + "/model.safetensors");
    model_.set_weights(weights);
    model_.set_input("image", zcopy::tvm::as_tensor(image_, {1, 3, kSide, kSide}, kFloat));
    model_.set_output_zero_copy(0, scores_.data(), {1, kClasses}, kFloat);

    std::ifstream names(folder + "/labels.txt");
    for (std::string line; std::getline(names, line);) labels_.push_back(line);
    labels_.resize(kClasses, "no label");
    std::cout << workspace_.device_name() << ": weights "
              << zcopy_placement_name(weights.placement().placement) << ", "
              << weights.placement().reason << std::endl;
    at_start_ = workspace_.counters();
  }

  // The frame is its producer's again when this returns.
  void label(const zcopy::Frame& frame, std::ostream& all_scores) {
    io_.set_input("frame", frame);
    auto run = io_.begin();
    preprocess_(workspace_.queue(), frame, image_.mem());
    run.end_async();
    model_.run();
    io_.unbind("frame");

    const auto best = std::max_element(scores_.begin(), scores_.end()) - scores_.begin();
    // The progress line is overwritten, and each new label keeps a line of its own.
    std::cout << (count_ == 0 || best == last_ ? "\r" : "\n") << "frame " << count_ << ": "
              << labels_[best] << std::flush;
    last_ = best;
    ++count_;
    for (const float score : scores_) all_scores << score << ' ';
    all_scores << '\n';
  }

  void report() const {
    const zcopy_counters now = workspace_.counters();
    std::cout << '\n'
              << count_ << " frames, " << now.bytes_uploaded - at_start_.bytes_uploaded
              << " bytes uploaded, " << now.bytes_downloaded - at_start_.bytes_downloaded
              << " downloaded\n";
  }

 private:
  static constexpr int64_t kSide = Preprocess::kSide;
  static constexpr int64_t kClasses = 1000;
  static constexpr DLDataType kFloat{kDLFloat, 32, 1};

  const zcopy::Workspace& workspace_ = zcopy::tvm::workspace();
  zcopy::Buffer image_ =
      zcopy::Buffer::allocate(workspace_, 3 * kSide * kSide * sizeof(float), ZCOPY_READ_WRITE,
                              zcopy::BufferOptions(ZCOPY_USE_INTERMEDIATE));
  zcopy::HostVector<float> scores_ = zcopy::HostVector<float>(kClasses);
  zcopy::tvm::Model model_;
  zcopy::Io io_{workspace_};
  Preprocess preprocess_{workspace_};
  std::vector<std::string> labels_;
  zcopy_counters at_start_{};
  ptrdiff_t last_ = 0;
  size_t count_ = 0;
};

static void from_file(Classifier& classifier, const char* path, std::ostream& scores) {
  zcopy::ffmpeg::FramePool pool(zcopy::tvm::workspace());
  VideoFile video(path, [&](AVCodecContext& decoder) { pool.attach(decoder); });
  while (const AVFrame* picture = video.next()) classifier.label(pool.frame(*picture), scores);
}

// It goes on until it is interrupted.
static void from_camera(Classifier& classifier, const char* path, std::ostream& scores) {
  Camera camera(zcopy::tvm::workspace(), path, 3);
  for (camera.start();;) {
    const unsigned index = camera.dequeue();
    classifier.label(camera.frame(index), scores);
    camera.requeue(index);
  }
}

int main(int argc, char** argv) {
  try {
    if (argc != 3 && argc != 4)
      throw std::runtime_error("usage: sample_classify MODEL-FOLDER VIDEO-OR-CAMERA [SCORES.txt]");
    Classifier classifier(argv[1]);
    std::ofstream scores;
    if (argc == 4 && (scores.open(argv[3]), !scores))
      throw std::runtime_error("the file for the scores cannot be written; name another");
    (std::filesystem::is_character_file(argv[2]) ? from_camera : from_file)(classifier, argv[2],
                                                                            scores);
    classifier.report();
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
