// Sorts records by an address, in close to linear time and on all threads.
//
// Splitters drawn from a sample deal the records into buckets that fit a core's cache, however the addresses cluster.
// Within a bucket they are spread evenly enough for a counting sort on their leading bits.
#pragma once

#include "support/boundaries.hpp"
#include "support/buffer.hpp"
#include "support/parallel.hpp"
#include "support/thread_bins.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <numeric>
#include <span>
#include <vector>

namespace ferry::detail {

template <class T>
concept keyed = requires(const T& record) { std::uint64_t{record.key()}; };

/// Quick when no record is far from its place.
template <keyed T>
void insertion_sort(std::span<T> records) noexcept {
  for (std::size_t next = 1; next < records.size(); ++next) {
    if (records[next - 1].key() <= records[next].key()) continue;
    const T moved = records[next];
    std::size_t at = next;
    for (; at != 0 && records[at - 1].key() > moved.key(); --at) records[at] = records[at - 1];
    records[at] = moved;
  }
}

template <keyed T>
void sort_bucket(std::span<T> records) {
  constexpr std::size_t few = 24;
  if (records.size() <= few) return insertion_sort(records);
  if (std::ranges::is_sorted(records, {}, [](const T& record) { return record.key(); })) return;

  std::uint64_t least = records[0].key();
  std::uint64_t most = least;
  for (const T& record : records) {
    least = std::min(least, record.key());
    most = std::max(most, record.key());
  }
  const auto shift = std::bit_width((most - least) / (2 * records.size()));
  const auto bin_of = [&](const T& record) { return (record.key() - least) >> shift; };

  const buffer<std::uint32_t> ends(((most - least) >> shift) + 1);
  std::ranges::fill(ends, 0);
  for (const T& record : records) ++ends[bin_of(record)];
  std::uint32_t before = 0;
  std::uint32_t fullest = 0;
  for (std::uint32_t& bin : ends) {
    fullest = std::max(fullest, bin);
    bin = std::exchange(before, before + bin);
  }
  const buffer<T> unsorted(records.size());
  std::ranges::copy(records, unsorted.begin());
  for (const T& record : unsorted) records[ends[bin_of(record)]++] = record;

  for (std::size_t bin = 0, begin = 0; fullest > few && bin != ends.size(); begin = ends[bin++]) {
    if (ends[bin] - begin > few) sort_bucket(records.subspan(begin, ends[bin] - begin));
  }
  insertion_sort(records);
}

/// Divides the keys among buckets that each fit a core's cache.
class splitters {
 public:
  /// A key that stands for `weight` records.
  struct sample {
    std::uint64_t value;
    std::size_t weight;

    [[nodiscard]] std::uint64_t key() const noexcept { return value; }
  };

  /// How many samples that many records are worth. It is 0 if one bucket will do.
  static std::size_t samples_for(std::size_t records) noexcept {
    return records < 4 * parallel_grain ? 0 : samples_per_bucket * buckets_for(records);
  }

  explicit splitters(std::span<sample> samples) {
    sort_bucket(samples);
    const std::size_t records = std::transform_reduce(samples.begin(), samples.end(), std::size_t{0}, std::plus(),
                                                      [](const sample& s) { return s.weight; });
    const std::size_t share = records / buckets_for(records);
    std::size_t filled = 0;
    std::vector<std::uint64_t> least{0};
    for (const sample& next : samples) {
      if (filled >= share && next.value != least.back()) least.push_back(next.value), filled = 0;
      filled += next.weight;
    }
    least_ = boundaries(std::move(least));
  }

  [[nodiscard]] std::size_t buckets() const noexcept { return least_.starts().size(); }
  [[nodiscard]] std::size_t bucket_of(std::uint64_t key) const noexcept { return least_.index_of(key); }
  [[nodiscard]] range keys_of(std::size_t bucket) const noexcept {
    return {least_.starts()[bucket], bucket + 1 == buckets() ? everything.end : least_.starts()[bucket + 1]};
  }

 private:
  static constexpr std::size_t samples_per_bucket = 4;

  static std::size_t buckets_for(std::size_t records) noexcept {
    return std::max(tasks_for(records), std::min<std::size_t>(records / (4 * parallel_grain), 1024));
  }

  boundaries least_;
};

/// A sort in two rounds: threads deal records into buckets, and then each bucket is sorted by one thread.
template <keyed T>
class bucket_sort {
 public:
  class filler {
   public:
    explicit filler(const splitters& bounds)
        : bounds_(bounds), bins_(bounds.buckets()), latest_keys_(bounds.keys_of(0)) {}

    /// The place for a record with that key.
    [[gnu::always_inline]] T& deal(std::uint64_t key) {
      // Records that were made in the order of their addresses come in ranges that belong to one bucket.
      if (key - latest_keys_.begin >= latest_keys_.size()) {
        latest_ = bounds_.bucket_of(key);
        latest_keys_ = bounds_.keys_of(latest_);
      }
      return bins_.add(latest_, store_);
    }

    [[nodiscard]] std::size_t latest_bucket() const noexcept { return latest_; }

   private:
    friend bucket_sort;

    const splitters& bounds_;
    bin_chunk_store<T> store_;
    thread_bins<T> bins_;
    std::size_t latest_ = 0;
    range latest_keys_;
  };

  explicit bucket_sort(const splitters& bounds) : bounds_(bounds) {}

  filler& filler_for(unsigned worker) {
    if (!fillers_[worker]) fillers_[worker] = std::make_unique<filler>(bounds_);
    return *fillers_[worker];
  }

  [[nodiscard]] std::size_t size(std::size_t bucket) const noexcept {
    std::size_t records = 0;
    for (const std::unique_ptr<filler>& one : fillers_) records += one ? one->bins_.size(bucket) : 0;
    return records;
  }

  /// Moves the bucket's records to `out`, in order.
  std::span<T> sort_into(std::size_t bucket, T* out) {
    for (const std::unique_ptr<filler>& one : fillers_) {
      if (one) one->bins_.expect(bucket);
    }
    T* next = out;
    for (const std::unique_ptr<filler>& one : fillers_) {
      if (one) one->bins_.drain(bucket, nullptr, [&](auto some) { next = std::ranges::copy(some, next).out; });
    }
    sort_bucket(std::span(out, next));
    return {out, next};
  }

 private:
  const splitters& bounds_;
  std::array<std::unique_ptr<filler>, most_threads> fillers_;
};

/// A copy of the records, in the order of their keys.
template <keyed T>
buffer<T> sort_by_key(std::span<const T> records) {
  std::vector<splitters::sample> samples(splitters::samples_for(records.size()));
  for (std::size_t index = 0; index != samples.size(); ++index) {
    const range share = share_of(records.size(), samples.size(), index);
    samples[index] = {records[share.begin].key(), share.size()};
  }
  const splitters bounds(samples);
  bucket_sort<T> buckets(bounds);
  const std::size_t tasks = tasks_for(records.size());
  parallel_for(tasks, [&](std::size_t task, unsigned worker) {
    const range share = share_of(records.size(), tasks, task);
    auto& filler = buckets.filler_for(worker);
    for (const T& record : records.subspan(share.begin, share.size())) filler.deal(record.key()) = record;
  });

  std::vector<std::size_t> starts(bounds.buckets());
  for (std::size_t bucket = 1; bucket != starts.size(); ++bucket) {
    starts[bucket] = starts[bucket - 1] + buckets.size(bucket - 1);
  }
  buffer<T> sorted(records.size());
  parallel_for(starts.size(),
               [&](std::size_t bucket, unsigned) { buckets.sort_into(bucket, sorted.data() + starts[bucket]); });
  return sorted;
}

}  // namespace ferry::detail
