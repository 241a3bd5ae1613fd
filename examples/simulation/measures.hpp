// Where a step's time goes, and how much memory a run holds.
#pragma once

#include "world.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdio>
#include <fstream>
#include <numeric>
#include <span>
#include <vector>

namespace grazing {

enum phase { launching, output, waiting, pulling, births_and_deaths, pushing, phase_count };

struct StepRecord {
  std::array<double, phase_count> milliseconds{};
  double live_bytes = 0;    ///< without the grass, which would hide any waste
  double device_bytes = 0;  ///< likewise
  double host_bytes = 0;

  [[nodiscard]] double total_milliseconds() const { return std::reduce(milliseconds.begin(), milliseconds.end()); }
};

class Stopwatch {
 public:
  /// The milliseconds since the last call, or since construction.
  double lap() {
    const auto start = std::exchange(last_, std::chrono::steady_clock::now());
    return std::chrono::duration<double, std::milli>(last_ - start).count();
  }

 private:
  std::chrono::steady_clock::time_point last_ = std::chrono::steady_clock::now();
};

/// What the device must hold apart from the grass. That includes the room for events.
inline double live_bytes(const World& world) {
  std::size_t bytes = sizeof world + world.most_agents * (sizeof(Event) + world.snapshots.size() * sizeof(Place));
  for (const Agent& agent : world.agents) bytes += sizeof agent + agent.memory.size() * sizeof(Place);
  return static_cast<double>(bytes);
}

inline double resident_bytes() {
  double all_pages = 0;
  double resident_pages = 0;
  std::ifstream("/proc/self/statm") >> all_pages >> resident_pages;
  return resident_pages * static_cast<double>(sysconf(_SC_PAGESIZE));
}

template <class Figure>
std::vector<double> sorted(std::span<const StepRecord> steps, Figure figure) {
  std::vector<double> values(steps.size());
  std::ranges::transform(steps, values.begin(), figure);
  std::ranges::sort(values);
  return values;
}

template <class Figure>
double median(std::span<const StepRecord> steps, Figure figure) {
  return sorted(steps, figure)[steps.size() / 2];
}

inline void print_phases(std::span<const StepRecord> steps) {
  constexpr std::array<const char*, phase_count> names{
      "start the last snapshot's pull, and the kernel (on the host device, run it)",
      "wait for that snapshot and use it, beside the kernel",
      "wait for the rest of the kernel",
      "pull the agents and the events",
      "births and deaths, on the host",
      "push the agents and the events"};
  std::printf("A step takes %.3f ms (medians):\n", median(steps, &StepRecord::total_milliseconds));
  for (std::size_t index = 0; index != names.size(); ++index) {
    std::printf("  %8.3f ms  %s\n", median(steps, [&](const StepRecord& step) { return step.milliseconds[index]; }),
                names[index]);
  }
}

/// The median time of those steps, and the most memory that one of them ended with.
inline void print_steadiness(const char* name, std::span<const StepRecord> steps) {
  const auto most = [&](auto figure) { return sorted(steps, figure).back(); };
  std::printf("%s: %.3f ms a step; host %.1f MB; without the grass, device %.2f MB for %.2f MB of live data (%.2fx)\n",
              name, median(steps, &StepRecord::total_milliseconds), most(&StepRecord::host_bytes) / 1e6,
              most(&StepRecord::device_bytes) / 1e6, most(&StepRecord::live_bytes) / 1e6,
              most([](const StepRecord& step) { return step.device_bytes / step.live_bytes; }));
}

}  // namespace grazing
