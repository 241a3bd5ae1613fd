// A block takes one scan, and a thread takes 16 aligned bytes at a time. So four neighbouring threads share a granule,
// and each round of a block covers one word of `differing`.
#include "device/cuda/differences.hpp"

#include <cuda_runtime.h>

namespace ferry::detail {
namespace {

constexpr unsigned threads = 256;
constexpr std::size_t piece_size = sizeof(uint4);
constexpr unsigned pieces_in_granule = difference_scan::granule / piece_size;
constexpr std::size_t round_size = threads * piece_size;
static_assert(round_size == 64 * difference_scan::granule);

/// Some of the 16 aligned bytes at `where`. Those outside the scan read as zero.
class scanned_piece {
 public:
  __device__ scanned_piece(const difference_scan& scan, address where)
      : where_(where), to_reference_(scan.reference - scan.bytes.begin), has_reference_(scan.reference != 0) {
    const auto clamp = [&](address point) { return static_cast<unsigned>(min(max(point, where) - where, piece_size)); };
    inside_ = (1U << clamp(scan.bytes.end)) - (1U << clamp(scan.bytes.begin));
  }

  /// A bit for each byte in the scan.
  __device__ unsigned inside() const { return inside_; }
  __device__ uint4 value() const { return load(where_); }
  __device__ uint4 reference() const { return has_reference_ ? load(where_ + to_reference_) : uint4{}; }

  __device__ void set_reference(uint4 value) const {
    if (inside_ == all) return void(*reinterpret_cast<uint4*>(where_ + to_reference_) = value);
    const unsigned words[] = {value.x, value.y, value.z, value.w};
#pragma unroll
    for (unsigned at = 0; at != piece_size; ++at) {
      if ((inside_ >> at & 1U) != 0)
        *reinterpret_cast<unsigned char*>(where_ + to_reference_ + at) = words[at / 4] >> at % 4 * 8;
    }
  }

 private:
  static constexpr unsigned all = 0xFFFF;

  __device__ uint4 load(address from) const {
    if (inside_ == all) return *reinterpret_cast<const uint4*>(from);
    unsigned words[4] = {};
#pragma unroll
    for (unsigned at = 0; at != piece_size; ++at) {
      if ((inside_ >> at & 1U) != 0)
        words[at / 4] |= unsigned{*reinterpret_cast<const unsigned char*>(from + at)} << at % 4 * 8;
    }
    return {words[0], words[1], words[2], words[3]};
  }

  address where_;
  address to_reference_;
  bool has_reference_;
  unsigned inside_;
};

/// A bit for each byte that differs.
__device__ unsigned differing_bytes(uint4 a, uint4 b) {
  const auto of_word = [](unsigned x, unsigned y) { return (__vcmpne4(x, y) & 0x08040201U) * 0x01010101U >> 24U; };
  return of_word(a.x, b.x) | of_word(a.y, b.y) << 4U | of_word(a.z, b.z) << 8U | of_word(a.w, b.w) << 12U;
}

/// Reads the block's scan across the link once, for all its threads.
__device__ difference_scan& share_scan(const difference_scan* scans) {
  constexpr std::size_t words = sizeof(difference_scan) / sizeof(std::uint64_t);
  __shared__ std::uint64_t copy[words];
  if (threadIdx.x < words) copy[threadIdx.x] = reinterpret_cast<const std::uint64_t*>(scans + blockIdx.x)[threadIdx.x];
  __syncthreads();
  return *reinterpret_cast<difference_scan*>(copy);
}

__device__ address first_granule_of(const difference_scan& scan) {
  return scan.bytes.begin - scan.bytes.begin % difference_scan::granule;
}

__global__ void find_differences(difference_scan* scans) {
  __shared__ unsigned found[2 * difference_scan::words];
  if (threadIdx.x < 2 * difference_scan::words) found[threadIdx.x] = 0;
  const difference_scan& scan = share_scan(scans);
  if (scan.is_new) return;
  const address first = first_granule_of(scan);
  const auto rounds = static_cast<unsigned>((scan.bytes.end - first + round_size - 1) / round_size);
  unsigned differs = 0;  // a bit for each round
#pragma unroll 4
  for (unsigned round = 0; round < rounds; ++round) {
    const scanned_piece mine(scan, first + round * round_size + threadIdx.x * piece_size);
    differs |= (differing_bytes(mine.value(), mine.reference()) != 0 ? 1U : 0U) << round;
  }
  const unsigned granule = threadIdx.x / pieces_in_granule;
  for (; differs != 0; differs &= differs - 1)
    atomicOr(&found[2 * (__ffs(static_cast<int>(differs)) - 1) + granule / 32], 1U << granule % 32);
  __syncthreads();
  if (threadIdx.x >= difference_scan::words) return;
  const std::uint64_t word = found[2 * threadIdx.x] | std::uint64_t{found[2 * threadIdx.x + 1]} << 32U;
  if (word != 0) scans[blockIdx.x].differing[threadIdx.x] = word;
}

__global__ void pack_differences(const difference_scan* scans) {
  __shared__ std::uint64_t masks[difference_scan::most_granules];
  const difference_scan& scan = share_scan(scans);
  const address first = first_granule_of(scan);
  const unsigned granule = threadIdx.x / pieces_in_granule;
  unsigned packed = 0;  // granules, in the rounds before
  for (unsigned round = 0; round != difference_scan::words; ++round) {
    const std::uint64_t bits = scan.differing[round];
    const unsigned rank = packed + __popcll(bits & ((std::uint64_t{1} << granule) - 1));
    packed += __popcll(bits);
    if ((bits >> granule & 1U) == 0) continue;
    const scanned_piece mine(scan, first + round * round_size + threadIdx.x * piece_size);
    const uint4 value = mine.value();
    if (scan.reports) {
      const unsigned position = rank * pieces_in_granule + threadIdx.x % pieces_in_granule;
      reinterpret_cast<uint4*>(scan.report)[position] = value;
      reinterpret_cast<std::uint16_t*>(masks)[position] =
          static_cast<std::uint16_t>(scan.is_new ? mine.inside() : differing_bytes(value, mine.reference()));
    }
    if (scan.updates) mine.set_reference(value);
  }
  __syncthreads();
  // The link is slow for small writes, so the masks go together.
  for (unsigned rank = threadIdx.x; scan.reports && rank < packed; rank += threads)
    reinterpret_cast<std::uint64_t*>(scan.report + packed * difference_scan::granule)[rank] = masks[rank];
}

template <class Scan>
cudaError_t launch(void (*kernel)(Scan*), cudaStream_t on, std::span<Scan> scans) {
  Scan* first = scans.data();
  void* arguments[] = {&first};
  return cudaLaunchKernel(kernel, static_cast<unsigned>(scans.size()), threads, arguments, 0, on);
}

}  // namespace

cudaError_t launch_find_differences(cudaStream_t on, std::span<difference_scan> scans) {
  return launch(find_differences, on, scans);
}

cudaError_t launch_pack_differences(cudaStream_t on, std::span<const difference_scan> scans) {
  return launch(pack_differences, on, scans);
}

}  // namespace ferry::detail
