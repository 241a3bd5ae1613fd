#include "support/parallel.hpp"

#include "support/spin_mutex.hpp"

#include <omp.h>

#include <algorithm>
#include <exception>
#include <mutex>

#if defined(__SANITIZE_THREAD__)
#define FERRY_THREAD_SANITIZER
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define FERRY_THREAD_SANITIZER
#endif
#endif
#ifdef FERRY_THREAD_SANITIZER
#include <sanitizer/tsan_interface.h>
#endif

namespace ferry::detail {
namespace {

class task_queue {
 public:
  task_queue(std::size_t tasks, function_ref<void(std::size_t, unsigned)> task) : tasks_(tasks), task_(task) {}

  /// Repeats the ordering of OpenMP's fork and join in a form that ThreadSanitizer can see. A lock in the queue would
  /// not do, since nothing that it sees would order the lock's first use after the queue's construction.
  void publish() {
#ifdef FERRY_THREAD_SANITIZER
    __tsan_acquire(this);
    __tsan_release(this);
#endif
  }

  void work(unsigned worker) noexcept {
    publish();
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
    publish();
  }

  void finish() {
    publish();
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

/// The team always has the full budget, because libgomp ends the threads that a smaller team leaves out.
__attribute__((no_sanitize("thread"))) void run_team(task_queue* queue, unsigned threads) {
#pragma omp parallel num_threads(threads) default(none) firstprivate(queue)
  queue->work(static_cast<unsigned>(omp_get_thread_num()));
}

}  // namespace

void parallel_for(std::size_t tasks, function_ref<void(std::size_t, unsigned)> task) {
  const unsigned threads = tasks > 1 ? thread_budget() : 1;
  if (threads == 1) {
    for (std::size_t index = 0; index != tasks; ++index) task(index, 0);
    return;
  }
  task_queue queue(tasks, task);
  queue.publish();
  run_team(&queue, threads);
  queue.finish();
}

std::size_t tasks_for(std::size_t items) noexcept {
  const std::size_t grain = parallel_grain.load(std::memory_order_relaxed);
  if (items < 4 * grain) return 1;
  const std::size_t threads = thread_budget();
  return threads == 1 ? 1 : std::min(items / grain, 4 * threads);
}

}  // namespace ferry::detail
