#include "core/distributed/process_group.h"

#include <algorithm>
#include <cstring>

#include "core/support/error.h"

namespace passl {

std::vector<std::byte> ProcessGroup::all_gather_bytes(std::span<const std::byte> own,
                                                      std::string_view /*purpose*/) {
  return {own.begin(), own.end()};
}

std::vector<int64_t> ProcessGroup::all_gather(int64_t own, std::string_view purpose) {
  const std::vector<std::byte> bytes = all_gather_bytes(std::as_bytes(std::span(&own, 1)), purpose);
  std::vector<int64_t> all(size());
  std::memcpy(all.data(), bytes.data(), bytes.size());
  return all;
}

std::vector<std::string> ProcessGroup::all_gather(std::string own, std::string_view purpose) {
  const std::vector<int64_t> lengths = all_gather(std::ssize(own), purpose);
  own.resize(std::ranges::max(lengths) + 1);
  const std::vector<std::byte> bytes = all_gather_bytes(std::as_bytes(std::span(own)), purpose);
  std::vector<std::string> all(size());
  for (size_t i = 0; i < all.size(); ++i) {
    all[i].assign(reinterpret_cast<const char*>(&bytes[i * own.size()]), lengths[i]);
  }
  return all;
}

int64_t ProcessGroup::all_reduce_max(int64_t own, std::string_view purpose) {
  return std::ranges::max(all_gather(own, purpose));
}

void ProcessGroup::run_and_share_errors(std::string_view purpose,
                                        const std::function<void()>& action) {
  std::string refusal;
  try {
    action();
  } catch (const InputError& error) {
    refusal = error.what();
  }
  const std::vector<std::string> all = all_gather(refusal, purpose);
  const auto first = std::ranges::find_if_not(all, &std::string::empty);
  if (first == all.end()) return;
  if (std::ranges::count(all, *first) == size()) reject("{}", *first);
  reject("on rank {}, {}", first - all.begin(), *first);
}

void ProcessGroup::broadcast(std::span<std::byte> bytes, int from, std::string_view purpose) {
  if (size() == 1) return;
  const std::vector<std::byte> all = all_gather_bytes(bytes, purpose);
  std::ranges::copy(std::span(all).subspan(from * bytes.size(), bytes.size()), bytes.begin());
}

std::unique_ptr<ProcessGroup> ProcessGroup::split(int group) {
  return std::make_unique<Subgroup>(*this, group);
}

Subgroup::Subgroup(ProcessGroup& parent, int group) : parent_(parent) {
  place_ = parent.place();
  const std::vector<int64_t> groups = parent.all_gather(group, "the division of the ranks");
  for (int rank = 0; rank < parent.size(); ++rank) {
    if (rank == parent.rank()) place_.rank = static_cast<int>(members_.size());
    if (groups[rank] == group) members_.push_back(rank);
  }
  place_.size = static_cast<int>(members_.size());
}

std::vector<std::byte> Subgroup::all_gather_bytes(std::span<const std::byte> own,
                                                  std::string_view purpose) {
  std::vector<std::byte> padded(own.begin(), own.end());
  padded.resize(parent_.all_reduce_max(std::ssize(own), purpose));
  const std::vector<std::byte> all = parent_.all_gather_bytes(padded, purpose);
  std::vector<std::byte> ours;
  for (const int member : members_) {
    std::copy_n(all.data() + member * padded.size(), own.size(), std::back_inserter(ours));
  }
  return ours;
}

}  // namespace passl
