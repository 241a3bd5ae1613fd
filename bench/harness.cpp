#include "harness.hpp"

#include <benchmark/benchmark.h>
#include <malloc.h>
#include <sched.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <stdexcept>
#include <vector>

namespace bench {
namespace {

constexpr std::size_t buffer_size = gib + gib / 4;

std::map<std::string, result> results;
std::string running;
bool failed = false;
int timed_cores = all_cores;

/// Confines every thread of the process to that many cores, until the end of the scope.
class core_limit {
 public:
  explicit core_limit(int cores) {
    sched_getaffinity(0, sizeof all_, &all_);
    cpu_set_t some{};
    for (int core = 0; core != CPU_SETSIZE && CPU_COUNT(&some) != cores; ++core) {
      if (CPU_ISSET(core, &all_)) CPU_SET(core, &some);
    }
    confine(some);
  }
  core_limit(const core_limit&) = delete;
  core_limit& operator=(const core_limit&) = delete;
  ~core_limit() { confine(all_); }

 private:
  static void confine(const cpu_set_t& cores) {
    for (const auto& thread : std::filesystem::directory_iterator("/proc/self/task")) {
      sched_setaffinity(std::stoi(thread.path().filename()), sizeof cores, &cores);
    }
  }

  cpu_set_t all_{};
};

}  // namespace

settings& options() {
  static settings chosen;
  return chosen;
}

void add(const std::string& name, std::function<result()> measure) {
  const auto run = [name, measure = std::move(measure)](benchmark::State& state) {
    running = name;
    timed_cores = all_cores;
    for ([[maybe_unused]] auto once : state) {
      try {
        const result found = results[name] = measure();
        state.SetIterationTime(found.seconds);
        if (found.bytes != 0) state.counters["bytes"] = found.bytes;
        if (found.bytes != 0 && found.seconds != 0) state.counters["GB/s"] = found.bytes / found.seconds / 1e9;
      } catch (const std::exception& failure) {
        failed = true;
        state.SkipWithError(failure.what());
      }
    }
  };
  benchmark::RegisterBenchmark(name.c_str(), run)->Iterations(1)->UseManualTime()->Unit(benchmark::kMicrosecond);
}

std::optional<result> result_of(const std::string& name) {
  const auto found = results.find(name);
  return found != results.end() ? std::optional(found->second) : std::nullopt;
}

bool any_failed() { return failed; }

void check(cudaError_t status) {
  if (status != cudaSuccess) throw std::runtime_error(cudaGetErrorName(status));
}

void verify(bool holds, const char* what) {
  if (!holds) throw std::runtime_error(std::string("wrong result: ") + what);
}

cudaStream_t stream() {
  static cudaStream_t only = nullptr;
  if (only == nullptr) check(cudaStreamCreateWithFlags(&only, cudaStreamNonBlocking));
  return only;
}

std::byte* pinned_buffer() {
  static void* buffer = nullptr;
  if (buffer == nullptr) check(cudaMallocHost(&buffer, buffer_size));
  return static_cast<std::byte*>(buffer);
}

std::byte* device_buffer() {
  static void* buffer = nullptr;
  if (buffer == nullptr) check(cudaMalloc(&buffer, buffer_size));
  return static_cast<std::byte*>(buffer);
}

double median_of(const std::function<double()>& run) {
  std::optional<core_limit> limit;
  if (timed_cores != all_cores) limit.emplace(timed_cores);
  run();
  if (options().profile) start_profile();
  std::vector<double> times;
  const auto is_enough = [&](double total) {
    const double wanted = options().seconds;
    return times.size() >= (total < wanted ? 301 : total < 4 * wanted ? 11 : 3) && times.size() % 2 == 1;
  };
  for (double total = 0; !is_enough(total);) total += times.emplace_back(run());
  if (options().profile) print_profile(running, times.size());
  std::ranges::sort(times);
  return times[times.size() / 2];
}

double on_cores(int cores, const std::function<double()>& measure) {
  timed_cores = cores;
  const double seconds = measure();
  timed_cores = all_cores;
  return seconds;
}

double gpu_seconds_for(const std::function<void()>& launch) {
  static cudaEvent_t start = nullptr;
  static cudaEvent_t stop = nullptr;
  if (start == nullptr) check(cudaEventCreate(&start)), check(cudaEventCreate(&stop));
  check(cudaEventRecord(start, stream()));
  launch();
  check(cudaEventRecord(stop, stream())), check(cudaGetLastError()), wait();
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start, stop));
  return milliseconds / 1e3;
}

std::shared_ptr<void>& current_fixture(const std::string& name) {
  static std::string held_name;
  static auto& held = *new std::shared_ptr<void>;  // not destroyed after CUDA has shut down
  if (name != held_name) {
    held.reset();
    malloc_trim(0);  // so that each shape starts from a tidy heap, whatever ran before
  }
  held_name = name;
  return held;
}

std::string size_name(std::size_t bytes) {
  if (bytes >= gib) return std::to_string(bytes / gib) + "GiB";
  if (bytes >= mib) return std::to_string(bytes / mib) + "MiB";
  return bytes >= kib ? std::to_string(bytes / kib) + "KiB" : std::to_string(bytes) + "B";
}

}  // namespace bench
