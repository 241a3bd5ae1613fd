// Sorts records by an address, in close to linear time and on all threads.
//
// Splitters drawn from a sample deal the records into buckets that fit a core's cache, however the addresses cluster.
// Within a bucket they are spread evenly enough for a counting sort on their leading bits.
#pragma once

#include "support/buffer.hpp"
#include "support/parallel.hpp"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <span>
#include <vector>

namespace ferry::detail {

/// The index of the last of the ascending `bounds` that is at most `key`, or 0. It has no branch to mispredict.
inline std::size_t last_at_most(std::span<const std::uint64_t> bounds, std::uint64_t key) noexcept {
  std::size_t index = 0;
  for (std::size_t left = bounds.size(); left > 1; left -= left / 2) {
    index += bounds[index + left / 2] <= key ? left / 2 : 0;
  }
  return index;
}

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
  if (std::ranges::is_sorted(records, {}, &T::key)) return;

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
  const bool crowded = *std::ranges::max_element(ends) > few;
  std::exclusive_scan(ends.begin(), ends.end(), ends.begin(), std::uint32_t{0});
  const buffer<T> unsorted(records.size());
  std::ranges::copy(records, unsorted.begin());
  for (const T& record : unsorted) records[ends[bin_of(record)]++] = record;

  for (std::size_t bin = 0, begin = 0; crowded && bin != ends.size(); begin = ends[bin++]) {
    if (ends[bin] - begin > few) sort_bucket(records.subspan(begin, ends[bin] - begin));
  }
  insertion_sort(records);
}

/// The least key of each bucket.
template <keyed T>
std::vector<std::uint64_t> choose_splitters(std::span<const std::span<T>> parts, std::size_t total) {
  constexpr std::size_t samples_per_bucket = 4;
  const std::size_t buckets = std::clamp<std::size_t>(total / (2 * parallel_grain), 1, 2048);
  const std::size_t stride = std::max<std::size_t>(total / (buckets * samples_per_bucket), 1);
  std::vector<std::uint64_t> samples;
  std::size_t next = 0;
  for (const std::span<T> part : parts) {
    for (; next < part.size(); next += stride) samples.push_back(part[next].key());
    next -= part.size();
  }
  std::ranges::sort(samples);
  std::vector<std::uint64_t> splitters{0};
  for (next = samples_per_bucket; next < samples.size(); next += samples_per_bucket) splitters.push_back(samples[next]);
  return splitters;
}

/// The records of all `parts`, in the order of their keys. Each part is one task.
template <keyed T>
buffer<T> sort_by_key(std::span<const std::span<T>> parts) {
  std::size_t total = 0;
  for (const std::span<T> part : parts) total += part.size();
  buffer<T> sorted(total);
  if (total < 4 * parallel_grain) {
    T* next = sorted.begin();
    for (const std::span<T> part : parts) next = std::ranges::copy(part, next).out;
    sort_bucket(std::span<T>(sorted));
    return sorted;
  }

  const std::vector<std::uint64_t> splitters = choose_splitters(parts, total);
  const std::size_t buckets = splitters.size();
  std::vector<std::size_t> cursors(parts.size() * buckets);
  std::vector<buffer<std::uint16_t>> bucket_of(parts.size());
  parallel_for(parts.size(), [&](std::size_t part, unsigned) {
    bucket_of[part] = buffer<std::uint16_t>(parts[part].size());
    std::uint16_t* bucket = bucket_of[part].data();
    std::size_t* const counts = &cursors[part * buckets];
    // Records that were made in the order of their addresses come in stretches that belong to one bucket.
    for (std::span<const T> rest = parts[part]; !rest.empty();) {
      const std::span<const T> some = rest.first(std::min<std::size_t>(rest.size(), 64));
      const std::size_t guess = last_at_most(splitters, some[0].key());
      const std::uint64_t width = (guess + 1 == buckets ? everything.end : splitters[guess + 1]) - splitters[guess];
      if (std::ranges::all_of(some, [&](const T& record) { return record.key() - splitters[guess] < width; })) {
        bucket = std::fill_n(bucket, some.size(), static_cast<std::uint16_t>(guess));
        counts[guess] += some.size();
      } else {
        for (const T& record : some)
          ++counts[*bucket++ = static_cast<std::uint16_t>(last_at_most(splitters, record.key()))];
      }
      rest = rest.subspan(some.size());
    }
  });

  std::vector<std::size_t> starts(buckets + 1);
  for (std::size_t bucket = 0, next = 0; bucket != buckets; starts[++bucket] = next) {
    for (std::size_t part = 0; part != parts.size(); ++part)
      next += std::exchange(cursors[part * buckets + bucket], next);
  }
  parallel_for(parts.size(), [&](std::size_t part, unsigned) {
    const std::uint16_t* bucket = bucket_of[part].data();
    std::size_t* const next = &cursors[part * buckets];
    for (const T& record : parts[part]) {
      T& to = sorted[next[*bucket++]++];
      __builtin_prefetch(bytes_at(reinterpret_cast<address>(&to) + 64), 1);
      to = record;
    }
  });
  parallel_for(buckets, [&](std::size_t bucket, unsigned) {
    sort_bucket(std::span<T>(sorted.data() + starts[bucket], sorted.data() + starts[bucket + 1]));
  });
  return sorted;
}

/// Runs `produce(part, emit)` twice for each part, to count its records and then to store them, part after part.
template <class T, class Produce>
buffer<T> collect(std::size_t parts, const Produce& produce) {
  std::vector<std::size_t> starts(parts + 1);
  parallel_for(parts, [&](std::size_t part, unsigned) {
    std::size_t count = 0;
    produce(part, [&](const T&) { ++count; });
    starts[part + 1] = count;
  });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  buffer<T> records(starts.back());
  parallel_for(parts, [&](std::size_t part, unsigned) {
    T* next = records.data() + starts[part];
    produce(part, [&](const T& record) { *next++ = record; });
  });
  return records;
}

}  // namespace ferry::detail
