#include "advise/report/rows.hpp"

#include <algorithm>

#include "common/opencl.hpp"
#include "common/text.hpp"

namespace zcopy::advise {
namespace {

std::vector<Remedy> as_list(std::optional<Remedy> remedy) {
  if (!remedy) return {};
  return {std::move(*remedy)};
}

// The host's waits were for kernels, and for the transfers that it did not wait for by themselves.
double kernel_seconds_of(const Run& run, size_t device, const Rows& rows) {
  double seconds = seconds_of(run.devices[device].waited_nanoseconds);
  for (const Row& row : rows.transfers)
    seconds -= row.seconds - seconds_of(run.sites[row.site].tally.transfers.timed_nanoseconds);
  return std::max(seconds, 0.0);
}

Rows rows_on_device(const Run& run, size_t device, Trial* trial) {
  const auto case_of = [&](size_t site) {
    return Case{run, run.sites[site], run.devices[device], trial};
  };
  Rows rows;
  std::map<size_t, double> saved_by_objects;
  for (size_t site = 0; site < run.sites.size(); ++site) {
    if (run.sites[site].device != device) continue;
    const Case given = case_of(site);
    const Tally& tally = given.site.tally;
    if (tally.objects.count > 0) {
      const std::optional<Remedy> remedy = remedy_for_objects(given);
      if (remedy) saved_by_objects[site] = remedy->saved_seconds;
      rows.allocations.push_back({site, seconds_of(tally.objects.nanoseconds), as_list(remedy)});
    }
    if (tally.waits.count > 0) {
      rows.waits.push_back(
          {site, seconds_of(tally.waits.nanoseconds), as_list(remedy_for_waits(given))});
    }
    if (tally.transfers.count == 0) continue;
    if (is_in_place(given)) {
      rows.sites_in_place.push_back(site);
    } else {
      rows.transfers.push_back({site, transfer_seconds(given)});
    }
  }
  double kernel_seconds = kernel_seconds_of(run, device, rows);
  std::ranges::stable_sort(rows.transfers, std::greater(), &Row::seconds);
  for (Row& row : rows.transfers) {
    // The time of a call that makes and fills an object can be saved only once.
    const double seconds = std::max(row.seconds - saved_by_objects[row.site], 0.0);
    row.remedies = remedies_for_transfers(case_of(row.site), seconds, kernel_seconds);
  }
  return rows;
}

bool needs_trial(const Run& run, size_t device) {
  return std::ranges::any_of(run.sites, [&](const CallSite& site) {
    const Tally& tally = site.tally;
    return site.device == device &&
           tally.transfers.count + tally.objects.count + tally.waits.needless_count > 0;
  });
}

Rows tried_rows(const Run& run, size_t device) {
  std::string failure;
  try {
    Trial trial(run.devices[device]);
    return rows_on_device(run, device, &trial);
  } catch (const cl::Error& error) {
    failure = tools::text(error.what(), " failed with ", zcopy_opencl_error_name(error.err()));
  } catch (const std::exception& error) {
    failure = error.what();
  }
  Rows rows = rows_on_device(run, device, nullptr);
  rows.untried[device] = failure;
  return rows;
}

template <class Item>
void append(std::vector<Item>& all, const std::vector<Item>& more) {
  all.insert(all.end(), more.begin(), more.end());
}

void sort_by_saving(std::vector<Row>& rows) {
  std::ranges::stable_sort(rows, std::greater(), [](const Row& row) {
    double seconds = 0;
    uint64_t bytes = 0;
    for (const Remedy& remedy : row.remedies) {
      seconds += remedy.saved_seconds;
      bytes += remedy.saved_bytes;
    }
    return std::tuple(seconds, bytes, row.seconds);
  });
}

}  // namespace

Rows rows_of(const Run& run) {
  Rows all;
  for (size_t device = 0; device < run.devices.size(); ++device) {
    Rows rows =
        needs_trial(run, device) ? tried_rows(run, device) : rows_on_device(run, device, nullptr);
    append(all.allocations, rows.allocations);
    append(all.transfers, rows.transfers);
    append(all.waits, rows.waits);
    append(all.sites_in_place, rows.sites_in_place);
    all.untried.merge(rows.untried);
  }
  for (std::vector<Row>* rows : {&all.allocations, &all.transfers, &all.waits})
    sort_by_saving(*rows);
  return all;
}

}  // namespace zcopy::advise
