// Sorts a list of which only a few records are out of place, in little more time than a copy takes.
#pragma once

#include "support/sort.hpp"

#include <algorithm>
#include <array>
#include <span>
#include <vector>

namespace ferry::detail {

/// For each of some equal shares of the records, the least key that it is likely to have once they are sorted. These
/// ascend, and one more at the end is above all keys.
template <keyed T>
std::vector<std::uint64_t> likely_bounds_of(std::span<const T> records, std::size_t shares) {
  std::vector<std::uint64_t> bounds(shares + 1, everything.end);
  const std::size_t step = records.size() / shares / 32;
  for (std::size_t index = shares - 1; index != 0; --index) {
    const std::size_t first = share_of(records.size(), shares, index).begin;
    std::array keys{records[first - step].key(), records[first].key(), records[first + step].key()};
    std::ranges::sort(keys);
    bounds[index] = std::min(keys[1], bounds[index + 1]);
  }
  bounds[0] = 0;
  return bounds;
}

/// A copy of the records, in the order of their keys. Those that are out of place are sorted apart, and merged in
/// again.
template <keyed T>
buffer<T> sort_nearly_sorted(std::span<const T> records) {
  buffer<T> sorted(records.size());
  const std::size_t shares = records.size() / (2 * parallel_grain);
  if (shares < 2) {
    std::ranges::copy(records, sorted.begin());
    sort_bucket(std::span(sorted));
    return sorted;
  }

  const std::vector<std::uint64_t> bounds = likely_bounds_of(records, shares);
  std::vector<std::vector<std::size_t>> misplaced(shares);
  parallel_for(shares, [&](std::size_t task, unsigned) {
    const range share = share_of(records.size(), shares, task);
    range expected{bounds[task], bounds[task + 1]};
    std::vector<std::size_t> found;
    for (std::size_t index = share.begin; index != share.end; ++index) {
      const std::uint64_t key = records[index].key();
      if (expected.contains(key) && key <= records[std::min(index + 1, share.end - 1)].key()) {
        expected.begin = key;
      } else {
        found.push_back(index);
      }
    }
    misplaced[task] = std::move(found);
  });

  std::vector<std::size_t> misplaced_before(shares + 1);
  for (std::size_t task = 0; task != shares; ++task)
    misplaced_before[task + 1] = misplaced_before[task] + misplaced[task].size();
  if (misplaced_before.back() > records.size() / 8) return sorted = {}, sort_by_key(records);
  buffer<T> others(misplaced_before.back());
  for (T* next = others.data(); const std::vector<std::size_t>& some : misplaced)
    next = std::ranges::transform(some, next, [&](std::size_t index) { return records[index]; }).out;
  others = sort_by_key<T>(others);

  parallel_for(shares, [&](std::size_t task, unsigned) {
    const auto first_from = [&](std::uint64_t key) {
      return std::ranges::partition_point(others, [&](const T& record) { return record.key() < key; });
    };
    const T* other = first_from(bounds[task]);
    const T* const last_other = first_from(bounds[task + 1]);
    range left = share_of(records.size(), shares, task);
    T* out = sorted.data() + (left.begin - misplaced_before[task]) + (other - others.data());
    const auto merge_up_to = [&](std::size_t end) {
      for (const T& record : records.subspan(left.begin, end - left.begin)) {
        while (other != last_other && other->key() < record.key()) *out++ = *other++;
        *out++ = record;
      }
      left.begin = end + 1;
    };
    std::ranges::for_each(misplaced[task], merge_up_to);
    merge_up_to(left.end);
    std::copy(other, last_other, out);
  });
  return sorted;
}

}  // namespace ferry::detail
