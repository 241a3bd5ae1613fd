// Timing and results. Each measurement is one Google Benchmark, whose time is the median of its own warm repetitions.
#pragma once

#include <cuda_runtime_api.h>

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>

namespace bench {

inline constexpr std::size_t kib = 1024;
inline constexpr std::size_t mib = 1024 * kib;
inline constexpr std::size_t gib = 1024 * mib;

struct settings {
  bool unified_memory = false;
  bool profile = false;
  double seconds = 0.06;  ///< for the repetitions of one measurement
  std::string source_dir;
  std::string model;
};
settings& options();

struct result {
  double seconds = 0;
  double bytes = 0;  ///< moved, or for a measurement of memory, used
};

/// Registers a measurement. A `std::exception` from it, such as a failed verification, fails the run.
void add(const std::string& name, std::function<result()> measure);
std::optional<result> result_of(const std::string& name);
bool any_failed();

void check(cudaError_t status);
void verify(bool holds, const char* what);

/// The stream that everything runs on, and buffers that hold the largest shape.
cudaStream_t stream();
std::byte* pinned_buffer();
std::byte* device_buffer();
inline void wait() { check(cudaStreamSynchronize(stream())); }

template <class Work>
double seconds_for(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

/// `run` returns the seconds that count. After one run to warm up, it runs for `options().seconds`, but at most 301
/// times and at least 11; or at least 3, once they have taken four times as long.
double median_of(const std::function<double()>& run);

inline constexpr int all_cores = 0;

/// While `measure` is in `median_of`, the process has only that many cores. Its set-up and its checks have them all.
double on_cores(int cores, const std::function<double()>& measure);

/// The GPU's own time for what `launch` puts on the stream.
double gpu_seconds_for(const std::function<void()>& launch);

/// The median time of `work` and of waiting for the stream.
inline double median_time(const std::function<void()>& work) {
  return median_of([&] { return seconds_for([&] { work(), wait(); }); });
}

/// Makes a fixture when its first measurement runs, and frees the one before, so that one shape is in memory at a time.
std::shared_ptr<void>& current_fixture(const std::string& name);

template <class Fixture, class... Arguments>
Fixture& fixture(const std::string& name, const Arguments&... arguments) {
  std::shared_ptr<void>& held = current_fixture(name);
  if (!held) held = std::make_shared<Fixture>(arguments...);
  return *static_cast<Fixture*>(held.get());
}

std::string size_name(std::size_t bytes);

/// Times spent in ferry's NVTX ranges on the main thread.
void start_profile();
void print_profile(const std::string& name, std::size_t runs);

void add_structures();
void add_variations();
void add_simulation_steps();
void add_flat_arrays();
void add_small_calls();
void add_process_costs();

/// What `add_process_costs` measures in fresh processes. `run_child` prints one number.
double cold_first_seconds(bool by_hand);
std::size_t peak_growth_of(const std::string& shape);
int run_child(const std::string& what);
/// Returns the number of targets missed.
int print_targets();

}  // namespace bench
