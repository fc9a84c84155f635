#include "jobs/inference/shared_rows.h"

#include <cstring>

#include "jobs/launch/failures.h"

namespace passl {
namespace {

/// Precedes each row on its way to rank 0.
struct RowHeader {
  int64_t sample = 0;
  size_t bytes = 0;
};

void write_rows(std::string_view packed, const RowHandlers& rows) {
  for (RowHeader header; !packed.empty(); packed.remove_prefix(sizeof header + header.bytes)) {
    std::memcpy(&header, packed.data(), sizeof header);
    rows.write(header.sample, packed.substr(sizeof header, header.bytes));
  }
}

}  // namespace

void require_same_inputs(const FeatureExtractor& extractor, const Dataset& dataset) {
  ProcessGroup& process_group = extractor.process_group();
  if (process_group.size() == 1) return;
  require_same_on_all_ranks(
      process_group,
      fmt::format("{} images with the fingerprint {:016x}", dataset.size(), dataset.fingerprint()),
      "Give every rank the same data.");
  require_same_on_all_ranks(process_group,
                            fmt::format("the weights {}", extractor.saved().fingerprint()),
                            "Name a checkpoint that no run is writing.");
}

DataCounts extract_rows(FeatureExtractor& extractor, const Dataset& dataset,
                        const RowHandlers& rows) {
  constexpr const char* kPurpose = "the collection of the rows";
  ProcessGroup& process_group = extractor.process_group();
  std::string own;
  const auto pack = [&](int64_t sample, std::span<const float> features) {
    const std::string row = rows.make(sample, features);
    const RowHeader header{.sample = sample, .bytes = row.size()};
    own.append(reinterpret_cast<const char*>(&header), sizeof header).append(row);
  };
  std::string received;
  const auto collect = [&] {
    const std::vector<int64_t> sizes = process_group.all_gather(std::ssize(own), kPurpose);
    for (int rank = 0; rank < process_group.size(); ++rank) {
      std::string& packed = rank == process_group.rank() ? own : received;
      packed.resize(sizes[rank]);
      if (rank > 0)
        process_group.broadcast(std::as_writable_bytes(std::span(packed)), rank, kPurpose);
      if (process_group.is_rank_zero()) write_rows(packed, rows);
    }
    own.clear();
  };
  return extractor.extract_checked(dataset, pack, collect);
}

}  // namespace passl
