// Says what lies at an address that was found on a device, before anything is read there.
#pragma once

#include <ferry/clone.hpp>

#include "core/memory_source.hpp"
#include "device/cuda/kernel_heap.hpp"
#include "device/device_context.hpp"
#include "support/mappings.hpp"

#include <atomic>
#include <map>
#include <mutex>
#include <shared_mutex>

namespace ferry::detail {

/// If one byte of such a page can be read, all can.
inline constexpr std::size_t least_page = 4 * kib;

/// The `size` bytes round `target` that start at a multiple of `size`.
constexpr range page_of(address target, std::size_t size) noexcept {
  return {target / size * size, (target / size + 1) * size};
}

enum class address_kind {
  unallocated,
  other_gpu,
  host_only,
  pageable,     ///< the host's ordinary memory, on a device that can read it
  device,       ///< any allocation that CUDA knows and that the device can read
  kernel_heap,  ///< CUDA cannot tell which parts of it are allocated
};

struct allocation_info {
  address_kind kind = address_kind::unallocated;
  range bounds = {};  ///< no block that starts in it can end past these

  // The rest belongs to `device_copies`.
  std::once_flag making_page_states = {};
  std::atomic<bool> has_page_states = false;
  clone_memory page_states = {};
  struct copy_area* area = nullptr;

  [[nodiscard]] bool kernels_can_read() const noexcept { return kind >= address_kind::pageable; }
  /// Whether the host can get its bytes, in place or by a download.
  [[nodiscard]] bool is_readable() const noexcept { return kind >= address_kind::host_only; }
  [[nodiscard]] bool is_read_in_place() const noexcept {
    return kind == address_kind::host_only || kind == address_kind::pageable;
  }
  /// Why a kernel cannot follow a pointer to `target`, which is in it.
  [[nodiscard]] refusal why_unreadable(address target) const;
  /// For a message about a block that runs past its end.
  [[nodiscard]] std::string shortage_of(range block) const;
};

/// Asks CUDA about each allocation once. Any thread may call it.
class allocation_table {
 public:
  /// Addresses that are known to lie in one allocation.
  struct entry {
    range addresses;
    allocation_info* in;
  };

  /// The search for the kernels' heap changes the process, so it is not made for what may be no pointer.
  enum class certainty { pointer, perhaps_a_number };

  allocation_table(device_context& device, const mapping_probe& mappings);

  entry find(address target, certainty what = certainty::pointer);
  allocation_info& at(address target) { return *find(target).in; }
  /// The same, but for a pointer that may be just past the end.
  allocation_info& at_or_before(address target, certainty what);

  /// The bytes of an allocation that are safe to download, given a pointer into it or to its end. It must run alone.
  [[nodiscard]] range downloadable(const allocation_info& in, address target);

  [[nodiscard]] bool has_met_host_only_memory() const noexcept { return has_met_host_only_; }
  [[nodiscard]] bool is_host_device() const noexcept { return device_.device().runs_host_code(); }

 private:
  entry classify(address target, certainty what);
  entry add(range addresses, address_kind kind, range bounds);
  void locate_heap();

  device_context& device_;
  const mapping_probe& mappings_;
  const std::uint64_t identity_;  // for the threads' caches
  std::shared_mutex mutex_;
  std::map<address, entry> entries_;  // by their ends
  std::map<std::pair<address, address_kind>, allocation_info> allocations_;
  allocation_info unallocated_;
  std::once_flag mappings_read_;
  std::once_flag heap_located_;
  std::atomic<bool> is_heap_located_{false};
  heap_location heap_;
  std::atomic<bool> has_met_host_only_{false};
};

}  // namespace ferry::detail
