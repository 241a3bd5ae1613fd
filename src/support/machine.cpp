#include "support/machine.hpp"

#include <ferry/error.hpp>
#include <ferry/options.hpp>
#include <ferry/resources.hpp>

#include "support/bytes.hpp"

#include <sys/sysinfo.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdlib>
#include <fstream>
#include <span>
#include <string>
#include <string_view>

namespace ferry::detail {

// OpenMP's functions, which are null unless the program has brought a runtime of its own.
[[gnu::weak]] int openmp_binding() __asm__("omp_get_proc_bind");
[[gnu::weak]] int openmp_place_count() __asm__("omp_get_num_places");
[[gnu::weak]] int openmp_place_size(int place) __asm__("omp_get_place_num_procs");
[[gnu::weak]] void openmp_place_cores(int place, int* numbers) __asm__("omp_get_place_proc_ids");

namespace {

constexpr std::size_t default_staging = 64 * mib;
constexpr std::size_t least_staging = 16 * kib;

std::atomic<unsigned> thread_cap{0};
std::atomic<std::size_t> staging_cap{0};

/// Keeps the result of `compute`, which is never 0. A static's guard would hang a child that was forked while another
/// thread held it.
template <class T>
T computed_once(std::atomic<T>& kept, T (*compute)()) {
  if (kept == 0) kept = compute();
  return kept;
}

unsigned cores_in(long quota, long period) {
  return quota > 0 && period > 0 ? static_cast<unsigned>((quota + period - 1) / period) : most_threads;
}

/// The least CPU quota, in cores, on the way from this process's cgroup to the root.
unsigned cgroup_cores() {
  long quota = 0;
  long period = 0;
  std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") >> quota;
  std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_period_us") >> period;
  unsigned cores = cores_in(quota, period);

  std::ifstream groups("/proc/self/cgroup");
  std::string line;
  while (std::getline(groups, line) && !line.starts_with("0::/")) line.clear();
  for (std::string group = line.empty() ? "/" : line.substr(3) + "/"; !group.empty();) {
    group.erase(group.rfind('/'));
    quota = 0;
    std::ifstream("/sys/fs/cgroup" + group + "/cpu.max") >> quota >> period;
    cores = std::min(cores, cores_in(quota, period));
  }
  return cores;
}

/// The variable may be a list, whose first number is for the outermost level.
unsigned threads_by_environment() {
  const char* setting = std::getenv("OMP_NUM_THREADS");  // NOLINT(concurrency-mt-unsafe)
  const long wanted = setting != nullptr ? std::strtol(setting, nullptr, 10) : 0;
  return wanted > 0 && wanted < long{most_threads} ? static_cast<unsigned>(wanted) : most_threads;
}

/// An OpenMP runtime that binds threads binds the program's first one too, whose own mask then says nothing of the
/// cores that the process was given. The runtime's places do.
void add_openmp_places(cpu_set_t& cores) noexcept {
  if (openmp_binding == nullptr || openmp_place_count == nullptr || openmp_binding() == 0) return;
  std::array<int, CPU_SETSIZE> numbers;
  for (int place = openmp_place_count(); place-- > 0;) {
    const auto size = static_cast<std::size_t>(openmp_place_size(place));
    if (size > numbers.size()) continue;
    openmp_place_cores(place, numbers.data());
    for (const int core : std::span(numbers).first(size)) CPU_SET(core, &cores);
  }
}

}  // namespace

cpu_allowance callers_allowance() noexcept {
  cpu_allowance allowed{std::min(thread_cap.load(), most_threads), {}};
  if (sched_getaffinity(0, sizeof allowed.cores, &allowed.cores) == 0) add_openmp_places(allowed.cores);
  if (allowed.threads != 0) return allowed;
  static std::atomic<unsigned> by_process{0};
  allowed.threads = computed_once(by_process, +[] { return std::min(cgroup_cores(), threads_by_environment()); });
  const auto cores = static_cast<unsigned>(CPU_COUNT(&allowed.cores));
  if (cores != 0) allowed.threads = std::min(allowed.threads, cores);
  return allowed;
}

unsigned machine_cores() noexcept {
  static std::atomic<unsigned> cores{0};
  return computed_once(cores, +[] { return static_cast<unsigned>(get_nprocs()); });
}

std::size_t staging_budget() noexcept {
  const std::size_t cap = staging_cap;
  return cap == 0 ? default_staging : std::max(cap, least_staging);
}

std::size_t host_memory_size() noexcept {
  static std::atomic<std::size_t> size{0};
  return computed_once(
      size, +[]() -> std::size_t {
        struct sysinfo info{};
        sysinfo(&info);
        return (info.totalram + info.totalswap) * info.mem_unit;
      });
}

bool check_pointers_by_default() noexcept {
  const char* setting = std::getenv("FERRY_CHECK_POINTERS");  // NOLINT(concurrency-mt-unsafe)
  if (setting == nullptr) return false;
  const std::string_view value = setting;
  return !value.empty() && value != "0" && value != "off" && value != "OFF" && value != "false" && value != "no";
}

}  // namespace ferry::detail

namespace ferry {

void set_limits(const limits& caps) noexcept {
  detail::thread_cap = caps.threads;
  detail::staging_cap = caps.staging_bytes;
}

limits get_limits() noexcept { return {detail::callers_allowance().threads, detail::staging_budget()}; }

}  // namespace ferry
