#include "device/host/host_backend.hpp"

#include "support/assert.hpp"
#include "support/machine.hpp"
#include "support/parallel.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

namespace ferry::detail {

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

void host_backend::find_nonzero(stream /*on*/, std::span<zero_scan> scans) {
  static constexpr std::array<std::byte, zero_scan::granule> zeros{};
  parallel_shares(scans.size(), [&](range share) {
    for (zero_scan& scan : scans.subspan(share.begin, share.size())) {
      FERRY_ASSERT(scan.bytes.end <= align_up(scan.bytes.begin + 1, zero_scan::window));
      for (address next = scan.bytes.begin; next != scan.bytes.end;) {
        const address end = std::min(scan.bytes.end, align_up(next + 1, zero_scan::granule));
        if (std::memcmp(bytes_at(next), zeros.data(), end - next) != 0) {
          scan.nonzero_granules |= std::uint64_t{1} << (next % zero_scan::window / zero_scan::granule);
        }
        next = end;
      }
    }
  });
}

std::unique_ptr<backend> make_host_backend() { return std::make_unique<host_backend>(); }

}  // namespace ferry::detail
