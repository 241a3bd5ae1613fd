#pragma once

#include "support/buffer.hpp"
#include "support/parallel.hpp"

#include <cstddef>
#include <numeric>
#include <span>
#include <vector>

namespace ferry::detail {

/// Runs `produce(part, emit)` for each part to count its records, and again if there are any, to store them in order.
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
  parallel_for(records.empty() ? 0 : parts, [&](std::size_t part, unsigned) {
    if (starts[part] == starts[part + 1]) return;
    T* next = records.data() + starts[part];
    produce(part, [&](const T& record) { *next++ = record; });
  });
  return records;
}

/// The records for which `is_wanted` is true, in order. Each test is worth `cost` of the items that size a task.
template <class T, class IsWanted>
buffer<T> those_where(std::span<const T> records, const IsWanted& is_wanted, std::size_t cost = 1) {
  const std::size_t tasks = tasks_for(cost * records.size());
  return collect<T>(tasks, [&](std::size_t task, const auto& emit) {
    const range share = share_of(records.size(), tasks, task);
    for (const T& record : records.subspan(share.begin, share.size())) {
      if (is_wanted(record)) emit(record);
    }
  });
}

}  // namespace ferry::detail
