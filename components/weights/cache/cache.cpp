#include "weights/cache/cache.hpp"

#include "weights/cache/folder.hpp"
#include "weights/cache/hash.hpp"
#include "weights/cache/header.hpp"
#include "weights/piece_reader.hpp"

namespace zcopy::weights {
namespace {

namespace fs = std::filesystem;

// Why the cache cannot be used, where no call of the system's has failed.
struct CacheRefusal {
  std::string reason;
};

// `read` fills a span from a position.
template <class Read>
void add_range(Hash& hash, uint64_t first, uint64_t end, Progress& progress, Read read) {
  std::vector<char> chunk;
  for (uint64_t at = first; at < end; at += chunk.size()) {
    chunk.resize(static_cast<size_t>(std::min<uint64_t>(256 << 10, end - at)));
    read(at, chunk);
    hash.add_bytes(chunk);
    progress.add(chunk.size());
  }
}

bool is_known_by_stamp(FileReader& file) {
  return file.file() != nullptr && file.file()->stamp_shows_writes();
}

// Any change to the model changes this. It reads a file only if the stamp cannot be trusted.
std::string source_hash(const Request& request, Model& model) {
  Hash hash;
  for (const Entry& tensor : model.tensors()) {
    hash.add(tensor.name);
    hash.add(tensor.type);
    hash.add(tensor.shape.size());
    for (const int64_t extent : tensor.shape) hash.add(static_cast<uint64_t>(extent));
    for (const uint64_t number : {uint64_t{tensor.file}, tensor.offset, tensor.bytes})
      hash.add(number);
  }
  std::vector<size_t> to_read;
  uint64_t bytes = 0;
  for (size_t index = 0; index < model.file_count(); ++index) {
    FileReader& file = model.file(index);
    if (is_known_by_stamp(file)) {
      hash.add(file.stamp());
      // A private mapping that its owner has changed must not spoil what others get from the file.
      hash.add(file.mapping() != nullptr ? 1 : 0);
    } else {
      to_read.push_back(index);
      bytes += file.size;
    }
  }
  Progress progress(request, "checking", bytes);
  for (const size_t index : to_read) {
    FileReader& file = model.file(index);
    file.free_window();
    file.seek(0);
    add_range(hash, 0, file.size, progress, [&](uint64_t, std::span<char> to) { file.read(to); });
  }
  return hash.text();
}

CacheLabels labels_of(const Request& request, const Model& model) {
  CacheLabels labels{"", request.prepares() ? request.options.layout_key : "",
                     request.workspace.device_name()};
  // In a Hugging Face cache the file is a link, and only the link has a name that people know.
  if (const fs::path& path = model.path(); !path.empty())
    labels.model =
        text_of(fs::weakly_canonical(fs::absolute(path).parent_path()) / path.filename());
  return labels;
}

std::vector<std::string_view> names_of(const Model& model, std::span<const Piece> pieces,
                                       std::span<const size_t> chosen) {
  std::vector<std::string_view> names;
  for (const size_t index : chosen) {
    const Piece& piece = pieces[index];
    names.emplace_back(piece.first_byte == 0 ? model.tensors()[piece.tensor].name.c_str() : "");
  }
  return names;
}

// The one entry that can serve a load.
class Cache {
 public:
  Cache(const Request& request, Model& model, std::span<const Piece> pieces,
        std::span<const size_t> chosen)
      : request_(request),
        model_(model),
        pieces_(pieces),
        folder_(request.options.cache_folder),
        // That of long16, the widest type.
        alignment_(std::max<uint64_t>(request.view_alignment, 128)),
        extents_(packed(pieces, chosen, alignment_)),
        header_(labels_of(request, model), alignment_, extents_, names_of(model, pieces, chosen)),
        file_bytes_(header_.size() + round_up(extents_.back().end(), alignment_)),
        source_(source_hash(request, model)),
        path_(folder_.path_of_entry(entry_name())) {}

  CachedPieces open(CacheReport& report) {
    const std::string shown = in_quotes(text_of(path_));
    report = {ZCOPY_CACHE_WRITTEN, "wrote " + shown};
    if (std::optional<File> found = open_entry()) {
      const std::optional<CacheHeader::Hashes> hashes = read_hashes(*found);
      if (hashes && hashes->source != source_) {
        report.reason += ", since the model has changed or was touched";
      } else if (hashes && has_checksum(*found, hashes->checksum)) {
        CacheFolder::mark_used(path_);
        report = {ZCOPY_CACHE_READ, "read " + shown};
        return pieces_in(std::move(*found));
      } else {
        report = {ZCOPY_CACHE_REWRITTEN, "wrote " + shown + " again, since it was damaged"};
      }
    }
    make_room();
    return pieces_in(write());
  }

 private:
  // A new version of the model, with the same path and tensors, gets the same name and replaces the
  // old entry. Any other goes when the folder reaches its limit.
  std::string entry_name() const {
    Hash hash;
    hash.add(header_.bytes({model_.path().empty() ? source_ : "", ""}));
    for (const Extent& extent : extents_) {
      const Piece& piece = pieces_[extent.piece];
      hash.add(piece.tensor);
      hash.add(piece.first_byte);
      hash.add(piece.is_prepared ? 1 : 0);
    }
    return hash.text();
  }

  std::optional<File> open_entry() const {
    if (!fs::exists(path_)) return std::nullopt;
    try {
      File file = File::open(path_);
      if (file.has_trusted_owner()) return file;
    } catch (const std::system_error& error) {
      // Another process has just removed it.
      if (error.code() == std::errc::no_such_file_or_directory) return std::nullopt;
      throw;
    }
    throw CacheRefusal{in_quotes(text_of(path_)) + " is another user's; use a folder of your own"};
  }

  // Empty if the file is damaged.
  std::optional<CacheHeader::Hashes> read_hashes(const File& file) const {
    if (file.stamp().size != file_bytes_) return std::nullopt;
    std::string found(header_.size(), '\0');
    file.read(0, found);
    return header_.hashes_in(found);
  }

  bool has_checksum(const File& file, const std::string& checksum) const {
    if (CacheFolder::is_noted(path_, file)) return true;
    // Any write from here on changes the stamp, and any earlier one is in the sum.
    const Stamp stamp = file.stamp();
    if (file.stamp_shows_writes()) file.settle();
    Hash hash;
    Progress progress(request_, "checking", file_bytes_ - header_.size());
    add_range(hash, header_.size(), file_bytes_, progress,
              [&](uint64_t position, std::span<char> to) { file.read(position, to); });
    if (hash.text() != checksum) return false;
    CacheFolder::note(path_, stamp);
    return true;
  }

  uint64_t limit() const {
    return request_.options.cache_limit != 0 ? request_.options.cache_limit : kDefaultCacheLimit;
  }

  void make_room() const {
    CacheFolder::remove(path_);
    if (file_bytes_ > limit()) {
      throw CacheRefusal{concat("its file would have ", file_bytes_, " bytes, and its limit is ",
                                limit(), "; raise cache_limit")};
    }
    fs::create_directories(folder_.path());
    // Other entries make way only once this one has been written.
    folder_.trim_to(limit());
    // A cache should not be what fills the disk for every other program.
    const fs::space_info space = fs::space(folder_.path());
    const uint64_t spare = std::min<uint64_t>(space.capacity / 20, 1 << 30);
    if (space.capacity > 0 && space.available < file_bytes_ + spare) {
      throw CacheRefusal{
          concat("its file would have ", file_bytes_, " bytes, and the disk of ",
                 in_quotes(text_of(folder_.path())), " has only ", space.available,
                 " free; free some, as `zcopy cache clear` does, or choose another folder")};
    }
  }

  File write() const {
    Draft draft(path_, file_bytes_);
    // Any write from here on changes the model's stamps, and any earlier one is in what is read.
    for (size_t index = 0; index < model_.file_count(); ++index) {
      if (FileReader& file = model_.file(index); is_known_by_stamp(file)) file.file()->settle();
    }
    const std::string checksum = write_pieces(draft.file());
    require_model_unchanged();
    draft.file().write(0, header_.bytes({source_, checksum}));
    draft.file().write_to_disk();
    File file = draft.commit();

    // With an earlier time, even a write in this very tick of the clock changes the stamp.
    std::error_code failed;
    fs::last_write_time(path_, fs::file_time_type::clock::now() - std::chrono::seconds(1), failed);
    if (!failed) CacheFolder::note(path_, file.stamp());
    CacheFolder::mark_used(path_);
    folder_.trim_to(limit());
    return file;
  }

  std::string write_pieces(const File& file) const {
    Hash hash;
    Progress progress(request_, "preparing", file_bytes_ - header_.size());
    PieceReader(request_, model_, pieces_)
        .read_in_chunks(extents_, file_bytes_ - header_.size(),
                        [&](uint64_t offset, std::span<const char> bytes) {
                          hash.add_bytes(bytes);
                          file.write(header_.size() + offset, bytes);
                          progress.add(bytes.size());
                        });
    return hash.text();
  }

  void require_model_unchanged() const {
    bool has_changed = source_hash(request_, model_) != source_;
    // That hash has the stamps from when the files were opened.
    for (size_t index = 0; index < model_.file_count(); ++index) {
      FileReader& file = model_.file(index);
      if (is_known_by_stamp(file) && file.file()->stamp() != file.stamp()) has_changed = true;
    }
    if (has_changed)
      throw CacheRefusal{"the model changed while it was being prepared; load it again"};
  }

  CachedPieces pieces_in(File file) const {
    std::vector<Extent> extents = extents_;
    for (Extent& extent : extents) extent.offset += header_.size();
    return {std::move(file), std::move(extents)};
  }

  const Request& request_;
  Model& model_;
  std::span<const Piece> pieces_;
  CacheFolder folder_;
  uint64_t alignment_;
  std::vector<Extent> extents_;  // From the end of the header.
  CacheHeader header_;
  uint64_t file_bytes_;
  std::string source_;
  fs::path path_;
};

}  // namespace

std::optional<CachedPieces> open_cache(const Request& request, Model& model,
                                       std::span<const Piece> pieces,
                                       std::span<const size_t> chosen, CacheReport& report) {
  std::string trouble;
  try {
    return Cache(request, model, pieces, chosen).open(report);
  } catch (const CacheRefusal& refusal) {
    trouble = refusal.reason;
  } catch (const std::system_error& error) {
    const char* chosen_folder = request.options.cache_folder;
    trouble = concat(chosen_folder != nullptr ? in_quotes(chosen_folder) : "the default folder",
                     " cannot be used (", error.code().message(),
                     "); choose a folder that you may write, on a disk with room");
  }
  if (report.outcome == ZCOPY_CACHE_REWRITTEN) trouble = "its file was damaged, and " + trouble;
  report = {ZCOPY_CACHE_FAILED, trouble};
  return std::nullopt;
}

}  // namespace zcopy::weights
