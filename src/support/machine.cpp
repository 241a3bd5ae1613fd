#include "support/machine.hpp"

#include <ferry/error.hpp>
#include <ferry/options.hpp>
#include <ferry/resources.hpp>

#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <fstream>
#include <string>
#include <string_view>

namespace ferry::detail {
namespace {

constexpr std::size_t default_staging = 64 * mib;
constexpr std::size_t least_staging = 16 * kib;

std::atomic<unsigned> thread_cap{0};
std::atomic<std::size_t> staging_cap{0};

// libgomp's workers do not survive a fork, and a child that waits for them hangs.
std::atomic<bool> forked{false};
[[maybe_unused]] const int fork_handler = pthread_atfork(nullptr, nullptr, [] { forked = true; });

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

/// With `OMP_PROC_BIND` the caller is bound to one place, so its own mask says nothing of the team's.
unsigned allowed_cores() {
  cpu_set_t mask;
  if (omp_get_proc_bind() != omp_proc_bind_false || sched_getaffinity(0, sizeof mask, &mask) != 0) return most_threads;
  return static_cast<unsigned>(CPU_COUNT(&mask));
}

void append(std::vector<range>& ranges, range next) {
  if (!ranges.empty() && ranges.back().end == next.begin) {
    ranges.back().end = next.end;
  } else {
    ranges.push_back(next);
  }
}

}  // namespace

unsigned thread_budget() noexcept {
  if (forked || omp_get_active_level() >= omp_get_max_active_levels()) return 1;
  if (const unsigned cap = thread_cap; cap != 0) return std::min(cap, most_threads);
  static const unsigned quota = cgroup_cores();
  return std::min({most_threads, quota, allowed_cores(), static_cast<unsigned>(omp_get_max_threads())});
}

std::size_t staging_budget() noexcept {
  const std::size_t cap = staging_cap;
  return cap == 0 ? default_staging : std::max(cap, least_staging);
}

std::size_t host_memory_size() noexcept {
  static const std::size_t size = [] {
    struct sysinfo info{};
    sysinfo(&info);
    return (info.totalram + info.totalswap) * info.mem_unit;
  }();
  return size;
}

memory_map::memory_map() {
  std::ifstream maps("/proc/self/maps");
  if (!maps) throw error(errc::unsupported, {}, "check_pointers needs /proc/self/maps; mount /proc or turn it off");
  for (std::string line; std::getline(maps, line);) {  // "begin-end rwxp ..."
    char* rest = nullptr;
    range mapping;
    mapping.begin = std::strtoull(line.c_str(), &rest, 16);
    mapping.end = std::strtoull(rest + 1, &rest, 16);
    if (rest[1] == 'r') append(readable_, mapping);
    if (rest[1] == 'r' && rest[2] == 'w') append(writable_, mapping);
  }
}

std::size_t memory_map::accessible_from(address first, bool for_writing) const noexcept {
  const std::vector<range>& ranges = for_writing ? writable_ : readable_;
  const auto found = std::partition_point(ranges.begin(), ranges.end(), [&](range r) { return r.end <= first; });
  return found != ranges.end() && found->contains(first) ? found->end - first : 0;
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

limits get_limits() noexcept { return {detail::thread_budget(), detail::staging_budget()}; }

}  // namespace ferry
