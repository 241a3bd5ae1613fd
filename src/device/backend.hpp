// The operations that ferry needs from a device. The CUDA back end, the host back end and the tests' double all have
// the same contract: work on a stream may run at any time up to the next wait for it.
#pragma once

#include <ferry/device.hpp>

#include "device/difference_scan.hpp"
#include "support/bytes.hpp"
#include "support/function_ref.hpp"

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <span>
#include <string>

namespace ferry::detail {

using event = struct event_handle*;

/// CUDA's two default streams. The second has one handle, and is a different stream on each thread.
inline stream legacy_stream() noexcept { return default_stream{false}.resolve(nullptr); }
inline stream per_thread_stream() noexcept { return default_stream{true}.resolve(nullptr); }
inline bool is_default_stream(stream on) noexcept { return on == legacy_stream() || on == per_thread_stream(); }

enum class memory_kind { pageable, pinned, managed, device };

struct memory_info {
  memory_kind kind = memory_kind::pageable;
  range allocation = {};       ///< empty if not known
  bool reachable = false;      ///< by a kernel on this device
  std::uint64_t identity = 0;  ///< of the allocation, which no other in the process has had; 0 if not known
};

/// One of many small copies. Each end is device or pinned memory.
struct piece {
  std::byte* to;
  const std::byte* from;
  std::size_t size;
};

/// Any thread may make any call. Failures are `ferry::error`s.
class backend {
 public:
  backend() = default;
  backend(const backend&) = delete;
  backend& operator=(const backend&) = delete;
  virtual ~backend() = default;

  [[nodiscard]] virtual device where() const noexcept = 0;
  /// False once the device has been reset or its context destroyed, after which only `deallocate` and `free_pinned` may
  /// be called.
  [[nodiscard]] virtual bool alive() const noexcept { return true; }
  /// Runs the user's code, such as a memory resource, with this device current.
  virtual void with_device(function_ref<void()> work) { work(); }

  /// Stream-ordered. Null if there is not enough memory.
  virtual void* allocate(stream on, std::size_t size, std::size_t alignment) = 0;
  virtual void deallocate(stream on, void* block, std::size_t size, std::size_t alignment) noexcept = 0;
  [[nodiscard]] virtual std::size_t memory_size() = 0;
  /// Waits for the whole device, and gives back memory that is kept for reuse.
  virtual void trim() {}

  virtual std::byte* allocate_pinned(std::size_t size) = 0;
  virtual void free_pinned(std::byte* block) noexcept = 0;
  virtual memory_info classify(address where) = 0;
  /// The same, but an allocation that is only partly mapped, as by `cuMemMap`, is cut to the mapped bytes around
  /// `where`. That takes a question for each mapping.
  virtual memory_info classify_mapped(address where) { return classify(where); }

  virtual void copy(stream on, void* to, const void* from, std::size_t size) = 0;
  /// The list is in pinned memory, and is read when the copies run.
  virtual void copy_pieces(stream on, std::span<const piece> pieces) = 0;
  virtual void fill_zero(stream on, void* first, std::size_t size) = 0;
  /// Sets `differing` and `count`, which start as zero. Each list of scans is in pinned memory, and is read and written
  /// when they run.
  virtual void find_differences(stream on, std::span<difference_scan> scans) = 0;
  /// Reports or updates the granules whose bits are set, as each scan asks.
  virtual void pack_differences(stream on, std::span<difference_scan> scans) = 0;

  virtual stream create_stream() = 0;
  virtual void wait(stream on) = 0;
  virtual bool capturing(stream on) = 0;
  /// Each CUDA context has its own default streams. If `on` is one, and the caller is in another context of this
  /// device, this orders each context's stream after the other's work so far. Every operation on a stream does so too.
  virtual void join_callers_stream(stream /*on*/) {}
  /// Waits without throwing, as when no copy may outlive a transfer that has already failed.
  void wait_ignoring_errors(stream on) noexcept {
    try {
      wait(on);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the first failure is the one to report
    }
  }

  virtual event create_event() = 0;
  virtual void destroy_event(event mark) noexcept = 0;
  virtual void record(stream on, event mark) = 0;
  virtual bool reached(event mark) = 0;
  virtual void wait(event mark) = 0;
  /// Orders later work on the stream after the event's latest record.
  virtual void order_after(stream on, event mark) = 0;

  /// Whether the host's functions and vtables serve as the device's.
  [[nodiscard]] virtual bool runs_host_code() const noexcept = 0;
  /// Where the variable of that name is, in the module of that `CUfunction`. Empty if there is none.
  virtual range find_variable(void* /*kernel*/, const std::string& /*name*/) { return {}; }
};

std::unique_ptr<backend> make_host_backend();

/// Identifies the CUDA context that memory on the numbered GPU `which` belongs in: the current one, if the program
/// created it on that GPU. Otherwise it is 0, for the primary context, whose memory and code a green context shares.
std::uint64_t own_context_id(device which) noexcept;

/// `which` is a numbered GPU, and the back end works in the context that `own_context_id` gives. Without `use_pool` it
/// acts as one that has no memory pools. Throws `errc::no_device`.
std::unique_ptr<backend> make_cuda_backend(device which, bool use_pool = true);

/// The calling thread's current GPU. Throws `errc::no_device`.
device current_gpu();

/// Has the driver start the current GPU's callback thread now, as starting it when a stream is destroyed can deadlock.
void start_callback_thread() noexcept;

/// Classifies an address if the process has loaded the CUDA driver, but never loads it.
memory_info classify_if_driver_loaded(address where);

}  // namespace ferry::detail
