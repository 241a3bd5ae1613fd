#include "support/parallel.hpp"

#include "support/spin_mutex.hpp"
#include "support/thread_pool.hpp"

#include <algorithm>
#include <exception>
#include <mutex>

namespace ferry::detail {
namespace {

thread_local bool in_parallel_task = false;

class task_queue {
 public:
  task_queue(std::size_t tasks, function_ref<void(std::size_t, unsigned)> task) : tasks_(tasks), task_(task) {}

  void work(unsigned worker) noexcept {
    in_parallel_task = true;
    for (std::size_t index = 0; (index = next_.fetch_add(1, std::memory_order_relaxed)) < tasks_;) {
      try {
        task_(index, worker);
      } catch (...) {
        next_.store(tasks_, std::memory_order_relaxed);
        const std::lock_guard lock(mutex_);
        if (!failure_ || index < failed_task_) {
          failure_ = std::current_exception();
          failed_task_ = index;
        }
      }
    }
    in_parallel_task = false;
  }

  void rethrow_failure() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  std::size_t tasks_;
  function_ref<void(std::size_t, unsigned)> task_;
  std::atomic<std::size_t> next_{0};
  spin_mutex mutex_;
  std::exception_ptr failure_;
  std::size_t failed_task_ = 0;
};

}  // namespace

unsigned thread_budget() noexcept { return in_parallel_task ? 1 : callers_allowance().threads; }

void parallel_for(std::size_t tasks, function_ref<void(std::size_t, unsigned)> task) {
  if (tasks > 1 && !in_parallel_task) {
    if (const cpu_allowance allowed = callers_allowance(); allowed.threads > 1) {
      task_queue queue(tasks, task);
      const auto helpers = static_cast<unsigned>(std::min<std::size_t>(tasks, allowed.threads) - 1);
      run_with_helpers(allowed, helpers, [&](unsigned worker) { queue.work(worker); });
      return queue.rethrow_failure();
    }
  }
  for (std::size_t index = 0; index != tasks; ++index) task(index, 0);
}

std::size_t tasks_for(std::size_t items) noexcept {
  const std::size_t grain = parallel_grain.load(std::memory_order_relaxed);
  if (items < 4 * grain) return 1;
  const std::size_t threads = thread_budget();
  return threads == 1 ? 1 : std::min(items / grain, 4 * threads);
}

}  // namespace ferry::detail
