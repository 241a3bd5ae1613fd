// The back end's test double. It puts off all work until something waits for it, which is the latest that a stream may
// run it, so a missing wait gives wrong bytes every time. It can also fail any operation, and counts what is not freed.
#pragma once

#include "device/device_context.hpp"
#include "device/host/host_backend.hpp"

#include <atomic>
#include <cstddef>
#include <deque>
#include <functional>
#include <list>
#include <map>
#include <mutex>

namespace test {

class lazy_backend final : public ferry::detail::host_backend {
 public:
  using stream = ferry::stream;
  using event = ferry::detail::event;

  enum class operation { allocate, pin, copy, fill, create_stream, create_event, record, query, wait, order };

  /// Ways to break the back end's contract, which the tests must notice.
  enum class sabotage { none, no_zeroing, short_copies, lost_pieces, early_events, no_ordering };

  explicit lazy_backend(sabotage planted = sabotage::none) : planted_(planted) {}
  ~lazy_backend() override { trim(); }

  /// After `successes` more calls of that operation, one fails. If `sticky`, so does every call of any kind after it.
  void fail(operation which, std::size_t successes, bool sticky = false);
  /// Stops failing. Returns whether any call did.
  bool recover();

  /// Images, pinned buffers and their bytes, once all work has run.
  struct holdings {
    std::size_t images = 0;
    std::size_t pinned_buffers = 0;
    std::size_t pinned_bytes = 0;
  };
  holdings held();
  /// Whether any stream has work that has not run.
  bool has_work();

  std::atomic<std::size_t> room{~std::size_t{0}};  ///< the largest allocation that succeeds
  std::atomic<bool> in_capture{false};

  void* allocate(stream on, std::size_t size, std::size_t alignment) override;
  void deallocate(stream on, void* block, std::size_t size, std::size_t alignment) noexcept override;
  void trim() noexcept override;
  std::byte* allocate_pinned(std::size_t size) override;
  void free_pinned(std::byte* block) noexcept override;

  void copy(stream on, void* to, const void* from, std::size_t size) override;
  void copy_pieces(stream on, std::span<const ferry::detail::piece> pieces) override;
  void fill_zero(stream on, void* first, std::size_t size) override;
  void find_differences(stream on, std::span<ferry::detail::difference_scan> scans) override;
  void pack_differences(stream on, std::span<ferry::detail::difference_scan> scans) override;

  stream create_stream() override;
  void wait(stream on) override;
  bool capturing(stream /*on*/) override { return in_capture; }

  event create_event() override;
  void destroy_event(event mark) noexcept override;
  void record(stream on, event mark) override;
  bool reached(event mark) override;
  void wait(event mark) override;
  void order_after(stream on, event mark) override;

 private:
  struct queue {
    std::deque<std::function<void()>> waiting;
    std::size_t done = 0;
  };

  /// An event is the work that its stream had been given when it was recorded.
  struct point {
    queue* in = nullptr;
    std::size_t after = 0;
  };

  static void run_to(point end);
  point end_of(stream on);
  bool fails(operation which);
  /// Takes the lock, and throws if this call is to fail.
  std::unique_lock<std::mutex> begin(operation which);

  sabotage planted_;
  std::mutex mutex_;
  std::map<stream, queue> queues_;
  std::list<char> streams_;
  std::map<std::byte*, std::size_t> pinned_;
  std::size_t images_ = 0;
  operation failing_ = operation::allocate;
  std::size_t countdown_ = 0;
  bool sticky_ = false;
  bool failed_ = false;
};

/// Until the end of the scope, every mirror goes to a new `lazy_backend`.
class lazy_device {
 public:
  explicit lazy_device(lazy_backend::sabotage planted = lazy_backend::sabotage::none)
      : context_(std::make_unique<lazy_backend>(planted)) {
    ferry::detail::device_override = &context_;
  }
  lazy_device(const lazy_device&) = delete;
  lazy_device& operator=(const lazy_device&) = delete;
  ~lazy_device() { ferry::detail::device_override = nullptr; }

  lazy_backend* operator->() const { return &static_cast<lazy_backend&>(context_.device()); }

 private:
  ferry::detail::device_context context_;
};

}  // namespace test
