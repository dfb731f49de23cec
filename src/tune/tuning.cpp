#include "tune/tuning.hpp"

#include "tune/saved_arrays.hpp"

namespace zcopy::core {
namespace {

// An io as the search sees it. An array is the names that start at one address, since those share a
// cl_mem, or else one name.
class IoSubject final : public Subject {
 public:
  IoSubject(Io& io, std::vector<Io::Name> names, const Tuning::Job& job)
      : io_(io), job_(job), names_(std::move(names)), saved_(names_), started_(job.clock()) {
    std::map<size_t, size_t> array_at;  // By address.
    for (size_t name = 0; name < names_.size(); ++name) {
      size_t array = first_names_.size();
      if (is_pointer(names_[name]))
        array = array_at.try_emplace(names_[name].host_rows.offset, array).first->second;
      array_of_name_.push_back(array);
      if (array < first_names_.size()) continue;
      first_names_.push_back(name);
      start_.push_back(placement_of(array));
    }
  }

  const Mix& start() const { return start_; }

  // If no run could begin, the arrays may be in somebody else's, and must be left alone.
  void restore_arrays() const {
    if (has_run_) saved_.restore_all();
  }

  std::vector<zcopy_placement> placements_of(size_t array) override {
    std::vector<zcopy_placement> allowed{start_[array]};
    if (!is_pointer(names_[first_names_[array]])) return allowed;
    for (const zcopy_placement placement : {ZCOPY_IN_PLACE, ZCOPY_MIRRORED, ZCOPY_STAGED}) {
      if (placement == start_[array]) continue;
      // One that the driver refuses, or has no memory for, is not allowed.
      logging_failure("trying a placement", [&] {
        if (place(array, placement) == placement) allowed.push_back(placement);
      });
    }
    place(array, start_[array]);
    return allowed;
  }

  void apply(const Mix& mix) override {
    for (size_t array = 0; array < mix.size(); ++array) place(array, mix[array]);
  }

  double run() override {
    if (has_run_) saved_.restore_inputs();
    const double before = job_.clock();
    io_.begin();
    has_run_ = true;
    FirstFailure failure;
    failure.attempt(job_.step);
    failure.attempt([&] { io_.end({}); });
    failure.rethrow();
    return job_.clock() - before;
  }

  bool is_out_of_time() override {
    return job_.max_microseconds > 0 && job_.clock() - started_ > job_.max_microseconds;
  }

  Mix for_each_name(const Mix& mix) const {
    Mix placements;
    for (const size_t array : array_of_name_) placements.push_back(mix[array]);
    return placements;
  }

 private:
  static bool is_pointer(const Io::Name& name) { return !name.host_rows.span().empty(); }

  zcopy_placement placement_of(size_t array) {
    return io_.choice(names_[first_names_[array]].text).placement;
  }

  // For the placement that it started with, a name gets back the preference that it had.
  zcopy_placement place(size_t array, zcopy_placement placement) {
    for (size_t i = 0; i < names_.size(); ++i) {
      if (array_of_name_[i] != array) continue;
      io_.prefer(names_[i].text, placement == start_[array] ? names_[i].preferred : placement);
    }
    // Of arrays that overlap, the later to get its cl_mem is staged. Asking makes this one's now,
    // so that they never change roles.
    return placement_of(array);
  }

  Io& io_;
  const Tuning::Job& job_;
  std::vector<Io::Name> names_;
  SavedArrays saved_;
  bool has_run_ = false;
  double started_;
  std::vector<size_t> array_of_name_;
  std::vector<size_t> first_names_;  // Of each array.
  Mix start_;
};

}  // namespace

Tuning::Tuning(Io& io, const Job& job) {
  std::vector<Io::Name> names = io.prepare_for_tuning();
  const OwnMeasurement own(io.device());
  for (const Io::Name& name : names) names_.push_back(name.text);
  IoSubject subject(io, std::move(names), job);
  FirstFailure failure;
  failure.attempt([&] {
    const Search search(subject, subject.start());
    subject.apply(search.trials()[search.best()].mix);
    trials_ = search.trials();
    for (Trial& trial : trials_) trial.mix = subject.for_each_name(trial.mix);
    write_report(search.best());
  });
  failure.attempt([&] { subject.restore_arrays(); });
  if (failure) logging_failure("restoring the placements", [&] { subject.apply(subject.start()); });
  failure.rethrow();
}

void Tuning::write_report(size_t kept) {
  for (const std::string& name : names_) report_names_.push_back(name.c_str());
  for (const Trial& trial : trials_) {
    report_trials_.push_back({trial.mix.data(), trial.median(), trial.times.size(),
                              trial.failure.empty() ? nullptr : trial.failure.c_str()});
  }
  report_ = {sizeof report_,        report_names_.data(),  report_names_.size(),
             report_trials_.data(), report_trials_.size(), &report_trials_[kept]};
}

}  // namespace zcopy::core
