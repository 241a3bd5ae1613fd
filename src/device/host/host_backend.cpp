#include "device/host/host_backend.hpp"

#include "support/assert.hpp"
#include "support/machine.hpp"
#include "support/parallel.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

namespace ferry::detail {
namespace {

/// The scan's bytes in one of its granules. Empty past the last.
range granule_of(const difference_scan& scan, std::size_t index) noexcept {
  const address first = (scan.bytes.begin / difference_scan::granule + index) * difference_scan::granule;
  return range{first, first + difference_scan::granule} & scan.bytes;
}

const std::byte* reference_of(const difference_scan& scan, range granule) noexcept {
  static constexpr std::array<std::byte, difference_scan::granule> zeros{};
  return scan.reference != 0 ? bytes_at(scan.reference + (granule.begin - scan.bytes.begin)) : zeros.data();
}

template <class Use>
void for_each_scan(std::span<difference_scan> scans, const Use& use) {
  std::size_t granules = 0;
  for (const difference_scan& scan : scans) granules += scan.bytes.size() / difference_scan::granule;
  const std::size_t tasks = std::min(scans.size(), tasks_for(granules));
  parallel_for(tasks, [&](std::size_t task, unsigned) {
    const range share = share_of(scans.size(), tasks, task);
    std::ranges::for_each(scans.subspan(share.begin, share.size()), use);
  });
}

}  // namespace

void* host_backend::allocate(stream /*on*/, std::size_t size, std::size_t alignment) {
  void* block = nullptr;
  return size <= memory_size() && posix_memalign(&block, alignment, size) == 0 ? block : nullptr;
}

void host_backend::deallocate(stream /*on*/, void* block, std::size_t /*size*/, std::size_t /*alignment*/) noexcept {
  std::free(block);
}

std::size_t host_backend::memory_size() { return host_memory_size(); }

std::byte* host_backend::allocate_pinned(std::size_t size) { return new std::byte[size]; }

void host_backend::free_pinned(std::byte* block) noexcept { delete[] block; }

memory_info host_backend::classify(address where) {
  const bool on_gpu = classify_if_driver_loaded(where).kind == memory_kind::device;
  return {.kind = on_gpu ? memory_kind::device : memory_kind::pageable, .reachable = !on_gpu};
}

void host_backend::copy(stream /*on*/, void* to, const void* from, std::size_t size) { std::memcpy(to, from, size); }

void host_backend::copy_pieces(stream /*on*/, std::span<const piece> pieces) {
  for (const piece& one : pieces) std::memcpy(one.to, one.from, one.size);
}

void host_backend::fill_zero(stream /*on*/, void* first, std::size_t size) { std::memset(first, 0, size); }

void host_backend::find_differences(stream /*on*/, std::span<difference_scan> scans) {
  for_each_scan(scans, [](difference_scan& scan) {
    for (std::size_t index = 0; !granule_of(scan, index).empty(); ++index) {
      const range bytes = granule_of(scan, index);
      if (std::memcmp(bytes_at(bytes.begin), reference_of(scan, bytes), bytes.size()) == 0) continue;
      scan.differing[index / 64] |= std::uint64_t{1} << index % 64;
      ++scan.count;
    }
  });
}

void host_backend::pack_differences(stream /*on*/, std::span<difference_scan> scans) {
  for_each_scan(scans, [](difference_scan& scan) {
    std::array<std::uint64_t, difference_scan::most_granules> masks;
    std::size_t count = 0;
    for (std::size_t index = 0; !granule_of(scan, index).empty(); ++index) {
      if ((scan.differing[index / 64] >> index % 64 & 1U) == 0) continue;
      const range bytes = granule_of(scan, index);
      const std::byte* const now = bytes_at(bytes.begin);
      const std::byte* const before = reference_of(scan, bytes);
      const std::size_t lead = bytes.begin % difference_scan::granule;
      if (scan.report != nullptr) {
        masks[count] = 0;
        for (std::size_t at = 0; at != bytes.size(); ++at)
          masks[count] |= std::uint64_t{scan.is_new || now[at] != before[at]} << (lead + at);
        scan.has_masks |= masks[count] != ~std::uint64_t{0};
        std::memcpy(scan.report + count++ * difference_scan::granule + lead, now, bytes.size());
      }
      if (scan.updates) std::memcpy(const_cast<std::byte*>(before), now, bytes.size());
    }
    if (scan.has_masks)
      std::memcpy(scan.report + count * difference_scan::granule, masks.data(), count * sizeof masks[0]);
  });
}

std::unique_ptr<backend> make_host_backend() { return std::make_unique<host_backend>(); }

}  // namespace ferry::detail
