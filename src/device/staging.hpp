// The pinned buffers that data passes through. They are made on demand, kept, and shared by all mirrors on a device.
#pragma once

#include "device/backend.hpp"

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <list>
#include <mutex>

namespace ferry::detail {

/// Shorter transfers have buffers of their own, so they pin little and never wait for a longer one.
struct staging_sizes {
  static constexpr std::size_t least = 256;

  std::size_t small;
  std::size_t medium;
  std::size_t large;

  static staging_sizes current() noexcept;
  friend bool operator==(staging_sizes, staging_sizes) = default;
};

enum class fork_side { parent, child };

class staging_pool {
  struct pinned_buffer {
    std::byte* data = nullptr;
    std::size_t size = 0;
    event last_copy = nullptr;
    stream last_user = nullptr;  ///< the mirror's stream, which the last copy was ordered after
    bool may_be_busy = false;    ///< asking the device takes a tenth of a short transfer's time
  };
  using buffer_list = std::list<pinned_buffer>;

 public:
  /// The use of one buffer. Whoever starts a copy on it calls `note_copy` afterwards, and may then let go.
  class lease {
   public:
    lease() = default;
    lease(lease&&) = default;
    lease& operator=(lease other) noexcept {
      std::swap(pool_, other.pool_);
      held_.swap(other.held_);
      return *this;
    }
    ~lease();

    explicit operator bool() const noexcept { return !held_.empty(); }
    [[nodiscard]] std::byte* data() const noexcept { return held_.front().data; }
    /// The buffer is busy until the stream's work so far is done.
    void note_copy(stream on);
    void wait_for_copy();

   private:
    friend staging_pool;
    staging_pool* pool_ = nullptr;
    buffer_list held_;
  };

  explicit staging_pool(backend& device) : device_(device) {}
  staging_pool(const staging_pool&) = delete;
  staging_pool& operator=(const staging_pool&) = delete;
  ~staging_pool() { release_idle(); }

  enum class need {
    if_idle,  ///< makes no new buffer, so it allocates nothing
    optional,
    essential,
  };

  /// A buffer that no copy is using. Only an essential request waits for another mirror, and it too gets none
  /// once `*cancelled` is set and `wake_waiters` has been called.
  lease acquire(std::size_t size, stream user, need urgency, const std::atomic<bool>* cancelled = nullptr);
  void wake_waiters() noexcept;

  /// Whether some transfer is waiting for a buffer, in which case others should take none that they can do without.
  [[nodiscard]] bool has_waiters() const noexcept { return waiting_.load(std::memory_order_relaxed) > 0; }

  void release_idle() noexcept;

  /// The pool stays locked between these. A child forgets the buffers that its parent's other threads were using.
  void before_fork() noexcept { mutex_.lock(); }
  void after_fork(fork_side side) noexcept;

 private:
  [[nodiscard]] bool may_grow(std::size_t size) const noexcept;
  lease grow(std::size_t size, stream user, std::unique_lock<std::mutex>& lock);
  lease take(buffer_list::iterator chosen, stream user);

  backend& device_;
  std::mutex mutex_;
  std::condition_variable returned_;
  buffer_list idle_;               // the longest idle first
  std::list<std::size_t> pinned_;  // the size of every buffer, idle or not
  std::atomic<unsigned> waiting_{0};
};

}  // namespace ferry::detail
