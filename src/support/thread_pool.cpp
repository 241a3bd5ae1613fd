#include "support/thread_pool.hpp"

#include "support/assert.hpp"
#include "support/threads.hpp"
#include "support/wake_counter.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <span>

namespace ferry::detail {
namespace {

/// Threads that wait for work. Only the caller that has reserved the team may use it.
///
/// For each piece of work the caller opens some places, and closes those that are still open when it has finished its
/// own share. So it never waits for a thread that is asleep or has no core.
class thread_team {
 public:
  bool try_reserve() noexcept { return !reserved_.exchange(true, std::memory_order_acquire); }
  void release() noexcept { reserved_.store(false, std::memory_order_release); }

  /// Whether it can serve that allowance without ending any thread.
  [[nodiscard]] bool suits(const cpu_allowance& allowed) const noexcept {
    return size_ == 0 || (size_ < allowed.threads && CPU_EQUAL(&cores_, &allowed.cores));
  }

  void run(const cpu_allowance& allowed, unsigned helpers, function_ref<void(unsigned)> work) noexcept {
    if (!suits(allowed)) end_threads();
    start_threads(allowed);
    const auto places = static_cast<int>(std::min(helpers, size_));
    std::uint32_t finished = finished_.value();
    work_ = &work;
    open_places_ = places;
    rounds_.increment();
    work(0);
    const int taken = places - std::max(open_places_.exchange(0), 0);
    for (const std::uint32_t all = finished + static_cast<std::uint32_t>(taken); finished != all;) {
      finished = finished_.wait_past(finished);
    }
  }

 private:
  struct member {
    thread_team* team = nullptr;
    unsigned worker = 0;
    pthread_t thread{};
  };

  void start_threads(const cpu_allowance& allowed) noexcept {
    const auto body = [](void* started) -> void* {
      const auto* const self = static_cast<const member*>(started);
      self->team->serve(self->worker);
      return nullptr;
    };
    for (; size_ + 1 < allowed.threads; ++size_) {
      cores_ = allowed.cores;
      member& next = members_[size_] = {this, size_ + 1};
      const std::optional<pthread_t> thread = start_thread(body, &next, cores_);
      if (!thread) return;
      next.thread = *thread;
    }
  }

  void end_threads() noexcept {
    ending_ = true;
    rounds_.increment();
    for (; size_ != 0; --size_) pthread_join(members_[size_ - 1].thread, nullptr);
    ending_ = false;
  }

  void serve(unsigned worker) noexcept {
    for (std::uint32_t round = rounds_.value(); !ending_; round = rounds_.wait_past(round)) {
      if (open_places_.fetch_sub(1) <= 0) continue;
      (*work_)(worker);
      finished_.increment();
    }
  }

  wake_counter rounds_;
  wake_counter finished_;
  std::atomic<int> open_places_{0};  // below zero when threads have come too late
  std::atomic<bool> ending_{false};
  const function_ref<void(unsigned)>* work_ = nullptr;
  alignas(2 * cache_line) std::atomic<bool> reserved_{false};
  unsigned size_ = 0;
  cpu_set_t cores_{};
  std::array<member, most_threads - 1> members_{};
};

/// They have no destructor, so a static object's destructor can still use them. Their threads end with the process.
constinit std::array<thread_team, 16> all_teams;

/// A child has none of its parent's threads, and starts its own.
[[maybe_unused]] const int teams_fork_handler = pthread_atfork(nullptr, nullptr, [] { std::construct_at(&all_teams); });

/// Null if all are busy. There are enough teams to fill the machine, and one more so that a long transfer does not
/// leave the next caller alone.
thread_team* reserve_team(const cpu_allowance& allowed) noexcept {
  const auto teams = std::span(all_teams).first(
      std::min<std::size_t>((machine_cores() + most_threads - 1) / most_threads + 1, all_teams.size()));
  for (thread_team& team : teams) {
    if (!team.try_reserve()) continue;
    if (team.suits(allowed)) return &team;
    team.release();
  }
  for (thread_team& team : teams) {
    if (team.try_reserve()) return &team;
  }
  return nullptr;
}

}  // namespace

void run_with_helpers(const cpu_allowance& allowed, unsigned helpers, function_ref<void(unsigned)> work) noexcept {
  FERRY_ASSERT(allowed.threads >= 1 && allowed.threads <= most_threads);
  thread_team* const team = reserve_team(allowed);
  if (team == nullptr) return work(0);
  team->run(allowed, helpers, work);
  team->release();
}

}  // namespace ferry::detail
