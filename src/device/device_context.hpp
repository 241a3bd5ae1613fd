// A device, with all that the process keeps for transfers to it.
#pragma once

#include <ferry/options.hpp>

#include "device/backend.hpp"
#include "device/code_map.hpp"
#include "device/staging.hpp"

#include <atomic>
#include <map>
#include <memory>
#include <mutex>

#include <vector>

namespace ferry::detail {

/// Memory on a device, and who is to have it back.
struct allocation {
  std::byte* data = nullptr;
  std::size_t size = 0;
  std::size_t alignment = 0;
  memory_ref owner;            ///< null for the back end's own pool
  std::uint64_t identity = 0;  ///< of CUDA's allocation, if there is an owner
};

class device_context {
 public:
  explicit device_context(std::unique_ptr<backend> device);
  device_context(const device_context&) = delete;
  device_context& operator=(const device_context&) = delete;
  ~device_context();

  [[nodiscard]] backend& device() const noexcept { return *device_; }
  [[nodiscard]] staging_pool& staging() noexcept { return staging_; }
  [[nodiscard]] code_map& code() noexcept { return code_; }

  /// Throws if the device has been reset or the stream is being captured. Otherwise it frees what was deferred there.
  void require_ready(stream on);

  /// The data is null if there is not enough memory.
  allocation allocate(stream on, memory_ref owner, std::size_t size, std::size_t alignment);
  /// During a capture the memory is freed at the next `require_ready` on that stream, or on any if that is a default
  /// one.
  void release(stream on, const allocation& memory) noexcept;

  /// Whether the address is in memory that `allocate` gave, on a device that runs host code.
  [[nodiscard]] bool has_allocated(address where);

  /// Records which image was the last to be rooted in a `__device__` or `__constant__` variable. Null is none.
  void note_symbol_owner(const void* variable, const void* owner);
  /// Returns whether that was the owner, and if so leaves the variable with none.
  bool disown_symbol(const void* variable, const void* owner) noexcept;

  /// Orders later work on `later` after the work so far on `earlier`. Throws if the device has been reset, even if the
  /// two are the same.
  void order(stream earlier, stream later);

  /// A stream for one transfer's use, to be given back.
  stream borrow_stream();
  void return_stream(stream borrowed) noexcept;

  void release_caches();

  /// Its locks are held between these, so that a child finds it whole.
  void before_fork() noexcept;
  void after_fork(fork_side side) noexcept;

 private:
  struct deferred_release {
    stream on;
    allocation memory;
  };

  void require_alive() const;
  void prepare_for_pools(stream on);
  void free_now(stream on, const allocation& memory) noexcept;
  template <class Predicate>
  std::vector<deferred_release> take_deferred(const Predicate& wanted);

  std::unique_ptr<backend> device_;
  staging_pool staging_;
  code_map code_;
  std::once_flag prepared_;
  std::mutex mutex_;
  std::map<address, std::size_t> allocated_;  // sizes by address, if the device runs host code
  std::map<const void*, const void*> symbol_owners_;
  std::vector<stream> idle_streams_;
  std::vector<event> idle_events_;
  std::vector<deferred_release> deferred_;
  std::atomic<bool> any_deferred_{false};
};

/// Device memory that is freed, in the order of its stream, at the end of the scope.
class device_memory {
 public:
  device_memory() = default;
  /// `*on` is read at the release, so that it may change meanwhile.
  device_memory(device_context& to, const stream* on, allocation memory)
      : context_(&to), stream_(on), memory_(memory) {}
  device_memory(device_memory&& other) noexcept { swap(other); }
  device_memory& operator=(device_memory other) noexcept {
    swap(other);
    return *this;
  }
  ~device_memory() {
    if (memory_.data != nullptr) context_->release(*stream_, memory_);
  }

  [[nodiscard]] std::byte* data() const noexcept { return memory_.data; }

 private:
  void swap(device_memory& other) noexcept {
    std::swap(context_, other.context_);
    std::swap(stream_, other.stream_);
    std::swap(memory_, other.memory_);
  }

  device_context* context_ = nullptr;
  const stream* stream_ = nullptr;
  allocation memory_;
};

/// The context for that device, which lives as long as the process. A GPU has one for its primary CUDA context, and one
/// for each that the program has created and has current here. Throws `errc::no_device`.
device_context& open_device(device which);

/// While it is not null, `open_device` returns this for every device. It is how tests bring in their double.
inline std::atomic<device_context*> device_override{nullptr};

}  // namespace ferry::detail
