#include "mirror/transfer_queue.hpp"

#include "support/threads.hpp"

#include <pthread.h>
#include <semaphore.h>
#include <unistd.h>

#include <cstdio>
#include <exception>
#include <list>
#include <mutex>
#include <optional>
#include <utility>

namespace ferry::detail {

/// Transfers are numbered from 1 in the order started.
struct transfer_queue::shared_state {
  struct entry {
    std::function<void()> work;
    started_transfer* owner;
  };

  shared_state() noexcept { sem_init(&wake, 0, 0); }
  shared_state(const shared_state&) = delete;
  shared_state& operator=(const shared_state&) = delete;
  ~shared_state();

  /// False if there was none.
  bool run_next() noexcept;

  void wait_for(std::uint32_t number) const noexcept {
    for (std::uint32_t seen = ended; static_cast<std::int32_t>(seen - number) < 0; seen = ended) ended.wait(seen);
  }

  std::mutex mutex;  // for the two lists
  std::list<entry> waiting;
  std::list<std::exception_ptr> left_errors;
  std::atomic<bool> has_left_error{false};
  sem_t wake{};  // posted for each entry, and once more to end the thread
  std::atomic<std::uint32_t> ended{0};
  std::uint32_t started = 0;
  std::uint32_t last_whole = 0;
  std::optional<pthread_t> thread;
  pid_t process = 0;  // that the thread is in, since a fork's child does not have it
};

class started_transfer {
 public:
  std::shared_ptr<transfer_queue::shared_state> queue;
  std::uint32_t number = 0;
  /// A list, so that handing it to the queue cannot fail.
  std::list<std::exception_ptr> error{1};
};

/// The mirror and all its transfers are gone, so no call is left that could throw these errors.
transfer_queue::shared_state::~shared_state() {
  sem_destroy(&wake);
  const auto print = [](const char* problem) {
    std::fprintf(stderr, "ferry: a started transfer failed, and nothing called its wait(): %s\n", problem);
  };
  for (const std::exception_ptr& left : left_errors) {
    try {
      std::rethrow_exception(left);
    } catch (const std::exception& failure) {
      print(failure.what());
    } catch (...) {
      print("a rule threw an exception");
    }
  }
}

bool transfer_queue::shared_state::run_next() noexcept {
  std::list<entry> next;
  {
    const std::lock_guard lock(mutex);
    if (waiting.empty()) return false;
    next.splice(next.end(), waiting, waiting.begin());
  }
  try {
    next.front().work();
  } catch (...) {
    next.front().owner->error.front() = std::current_exception();
  }
  next.clear();
  ++ended;
  ended.notify_all();
  return true;
}

namespace {

void* serve(void* argument) {
  auto& state = *static_cast<transfer_queue::shared_state*>(argument);
  do {
    while (sem_wait(&state.wake) != 0) {
    }
  } while (state.run_next());
  return nullptr;
}

}  // namespace

transfer_queue::~transfer_queue() {
  if (!state_ || !state_->thread || state_->process != getpid()) return;
  sem_post(&state_->wake);
  pthread_join(*state_->thread, nullptr);
}

transfer transfer_queue::start(std::function<void()> work, bool is_whole) {
  if (!state_) state_ = std::make_shared<shared_state>();
  shared_state& state = *state_;
  if (!state.thread || state.process != getpid()) {
    state.thread = start_thread(serve, &state, {});
    state.process = getpid();
  }
  auto made = std::make_unique<started_transfer>(started_transfer{state_, state.started + 1});
  {
    const std::lock_guard lock(state.mutex);
    state.waiting.push_back({std::move(work), made.get()});
  }
  state.started = made->number;
  if (is_whole) state.last_whole = made->number;
  state.thread ? void(sem_post(&state.wake)) : void(state.run_next());
  return transfer(made.release());
}

bool transfer_queue::is_idle() const noexcept { return !state_ || state_->ended == state_->started; }

void transfer_queue::wait_for_all() const noexcept {
  if (state_) state_->wait_for(state_->started);
}

void transfer_queue::wait_for_whole() const noexcept {
  if (is_idle()) return;
  // A number that was passed long ago may look like one to come.
  if (state_->started - state_->last_whole < state_->started - state_->ended) state_->wait_for(state_->last_whole);
}

void transfer_queue::throw_left_error() const {
  if (!state_ || !state_->has_left_error) return;
  const std::lock_guard lock(state_->mutex);
  const std::exception_ptr first = state_->left_errors.front();
  state_->left_errors.pop_front();
  state_->has_left_error = !state_->left_errors.empty();
  std::rethrow_exception(first);
}

}  // namespace ferry::detail

namespace ferry {

transfer::~transfer() {
  const std::unique_ptr<detail::started_transfer> ending(started_);
  if (!ending) return;
  detail::transfer_queue::shared_state& queue = *ending->queue;
  queue.wait_for(ending->number);
  if (!ending->error.front()) return;
  const std::lock_guard lock(queue.mutex);
  queue.left_errors.splice(queue.left_errors.end(), ending->error);
  queue.has_left_error = true;
}

bool transfer::ready() const noexcept {
  return started_ == nullptr || static_cast<std::int32_t>(started_->queue->ended - started_->number) >= 0;
}

void transfer::wait() {
  const std::unique_ptr<detail::started_transfer> ending(std::exchange(started_, nullptr));
  if (!ending) return;
  ending->queue->wait_for(ending->number);
  if (ending->error.front()) std::rethrow_exception(ending->error.front());
}

}  // namespace ferry
