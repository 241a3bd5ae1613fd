// Says what lies at an address that was found on a device, before anything is read there.
#pragma once

#include <ferry/error.hpp>

#include "device/device_context.hpp"
#include "support/machine.hpp"

#include <array>
#include <mutex>
#include <optional>
#include <string>

namespace ferry::detail {

/// If one byte of such a page can be read, all can.
inline constexpr std::size_t least_page = 4 * kib;

enum class terrain {
  device,     ///< the device's kernels can read it
  host,       ///< only the host can
  other_gpu,  ///< neither can
  nowhere,    ///< never allocated, or freed
};

struct region {
  terrain kind = terrain::nowhere;
  range bounds = {};  ///< no block that starts at the address can end past these
  bool exact = true;  ///< all of `bounds` can be read

  [[nodiscard]] errc code() const noexcept { return kind == terrain::host ? errc::host_pointer : errc::bad_pointer; }
  /// Why a kernel cannot follow a pointer to it.
  [[nodiscard]] std::string problem(address target) const;
};

/// Any thread may call it.
class territory {
 public:
  explicit territory(device_context& of) : context_(of) {}

  region at(address target);

  /// The bytes from `first` on that the host can read.
  std::size_t readable_from(address first);

 private:
  range kernel_heap();

  device_context& context_;
  std::once_flag heap_located_;
  range heap_;
  std::once_flag mapped_;
  std::optional<memory_map> mappings_;
};

/// One thread's latest answers. Neighbours in a structure are mostly neighbours in memory.
class region_cache {
 public:
  explicit region_cache(territory& all) : all_(all) {}

  region at(address target) {
    for (const region& known : recent_) {
      if (known.bounds.contains(target)) return known;
    }
    // The heap's bounds may take in memory of other kinds, but not within one of the GPU's large pages.
    const address page = target / (2 * mib) + 1;
    address& heap_page = heap_pages_[page % heap_pages_.size()];
    if (heap_page == page) return heap_;
    const region found = all_.at(target);
    if (found.exact) return recent_[next_++ % recent_.size()] = found;
    heap_page = page;
    return heap_ = found;
  }

 private:
  territory& all_;
  std::array<region, 4> recent_{};
  std::size_t next_ = 0;
  region heap_;
  std::array<address, 512> heap_pages_{};  // known to be in the kernels' heap
};

}  // namespace ferry::detail
