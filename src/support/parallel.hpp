// Loops that run on several threads.
#pragma once

#include "support/bytes.hpp"
#include "support/function_ref.hpp"
#include "support/machine.hpp"

#include <atomic>
#include <cstddef>

namespace ferry::detail {

/// The fewest items that are worth a task. Tests lower it so that small structures take the parallel paths.
inline std::atomic<std::size_t> parallel_grain{2048};

/// The threads that a call may use, from 1 to `most_threads`. Within a parallel task it is 1.
unsigned thread_budget() noexcept;

/// Runs `task(index, worker)` for each index below `tasks`, where `worker < most_threads` tells concurrent calls apart.
/// Tasks start in order, and the caller may be left to run them all, so one may wait only for an earlier one.
/// If tasks throw, later ones are dropped and the lowest one's exception is thrown.
void parallel_for(std::size_t tasks, function_ref<void(std::size_t, unsigned)> task);

/// How many tasks to cut that many items into. It is 1 for a small job.
std::size_t tasks_for(std::size_t items) noexcept;

/// Share `index` of `tasks` equal shares of `items`.
constexpr range share_of(std::size_t items, std::size_t tasks, std::size_t index) noexcept {
  return {items * index / tasks, items * (index + 1) / tasks};
}

/// Runs `work(share)` over shares of `[0, items)`.
template <class Work>
void parallel_shares(std::size_t items, const Work& work) {
  const std::size_t tasks = tasks_for(items);
  parallel_for(tasks, [&](std::size_t index, unsigned) { work(share_of(items, tasks, index)); });
}

}  // namespace ferry::detail
