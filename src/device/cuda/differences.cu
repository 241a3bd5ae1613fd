// A block takes one scan, and a thread takes 16 aligned bytes at a time, so four neighbouring threads share a granule.
#include "device/cuda/differences.hpp"

#include <cuda_runtime.h>

namespace ferry::detail {
namespace {

constexpr unsigned threads = 256;
constexpr unsigned warp_size = 32;
constexpr unsigned whole_warp = ~0U;
constexpr std::size_t piece_size = sizeof(uint4);
constexpr unsigned pieces_in_granule = difference_scan::granule / piece_size;
constexpr std::size_t round_size = threads * piece_size;
static_assert(round_size == 64 * difference_scan::granule, "a round of the block covers one word of `differing`");
constexpr unsigned whole_piece = 0xFFFF;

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
    if (inside_ == whole_piece) return void(*reinterpret_cast<uint4*>(where_ + to_reference_) = value);
    const unsigned words[] = {value.x, value.y, value.z, value.w};
#pragma unroll
    for (unsigned at = 0; at != piece_size; ++at) {
      if ((inside_ >> at & 1U) != 0)
        *reinterpret_cast<unsigned char*>(where_ + to_reference_ + at) = words[at / 4] >> at % 4 * 8;
    }
  }

 private:
  __device__ uint4 load(address from) const {
    if (inside_ == whole_piece) return *reinterpret_cast<const uint4*>(from);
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

__device__ unsigned are_unequal(uint4 a, uint4 b) {
  return ((a.x ^ b.x) | (a.y ^ b.y) | (a.z ^ b.z) | (a.w ^ b.w)) != 0 ? 1U : 0U;
}

/// A bit for each round in which this thread's piece differs.
__device__ unsigned compare_pieces(const difference_scan& scan) {
  const address first = first_granule_of(scan) + threadIdx.x * piece_size;
  unsigned differs = 0;
  if (scan.bytes.end - scan.bytes.begin == difference_scan::words * round_size && scan.reference != 0) {
    // With no edges to look out for, several loads can be under way at once.
    const auto* const now = reinterpret_cast<const uint4*>(first);
    const auto* const before = reinterpret_cast<const uint4*>(first + (scan.reference - scan.bytes.begin));
#pragma unroll 4
    for (unsigned round = 0; round != difference_scan::words; ++round)
      differs |= are_unequal(now[round * threads], before[round * threads]) << round;
    return differs;
  }
  for (unsigned round = 0; first + round * round_size < scan.bytes.end; ++round) {
    const scanned_piece mine(scan, first + round * round_size);
    differs |= are_unequal(mine.value(), mine.reference()) << round;
  }
  return differs;
}

__global__ void find_differences(difference_scan* scans) {
  __shared__ std::uint64_t found[difference_scan::words];
  unsigned differs = compare_pieces(share_scan(scans));

  // A warp has eight granules in each round, which are one byte of the round's word. Lane n speaks for the nth.
  const unsigned lane = threadIdx.x % warp_size;
  differs |= __shfl_xor_sync(whole_warp, differs, 1);
  differs |= __shfl_xor_sync(whole_warp, differs, 2);
  differs = __shfl_sync(whole_warp, differs, static_cast<int>(lane % 8 * pieces_in_granule));
  for (unsigned round = 0; round != difference_scan::words; ++round) {
    const auto granules =
        static_cast<unsigned char>(__ballot_sync(whole_warp, static_cast<int>(differs >> round & 1U)));
    if (lane == 0) reinterpret_cast<unsigned char*>(found + round)[threadIdx.x / warp_size] = granules;
  }
  if (__syncthreads_or(static_cast<int>(differs)) == 0 || threadIdx.x >= difference_scan::words) return;
  scans[blockIdx.x].differing[threadIdx.x] = found[threadIdx.x];
  if (threadIdx.x != 0) return;
  unsigned count = 0;
  for (const std::uint64_t word : found) count += __popcll(word);
  scans[blockIdx.x].count = count;
}

/// The granules that differ, in order.
__device__ const std::uint16_t* list_granules(const difference_scan& scan) {
  __shared__ std::uint16_t listed[difference_scan::most_granules];
  for (unsigned granule = threadIdx.x; granule < difference_scan::most_granules; granule += threads) {
    const std::uint64_t bit = std::uint64_t{1} << granule % 64;
    if ((scan.differing[granule / 64] & bit) == 0) continue;
    unsigned rank = __popcll(scan.differing[granule / 64] & (bit - 1));
    for (unsigned word = 0; word != granule / 64; ++word) rank += __popcll(scan.differing[word]);
    listed[rank] = static_cast<std::uint16_t>(granule);
  }
  __syncthreads();
  return listed;
}

/// The link is slow for small writes, so neighbouring threads write neighbouring bytes, and fill whole cache lines.
__global__ void pack_differences(difference_scan* scans) {
  __shared__ std::uint64_t masks[difference_scan::most_granules];
  const difference_scan& scan = share_scan(scans);
  const std::uint16_t* const listed = list_granules(scan);
  const auto count = static_cast<unsigned>(scan.count);
  bool needs_masks = false;
  for (unsigned position = threadIdx.x; position < count * pieces_in_granule; position += threads) {
    const unsigned piece = listed[position / pieces_in_granule] * pieces_in_granule + position % pieces_in_granule;
    const scanned_piece mine(scan, first_granule_of(scan) + piece * piece_size);
    const uint4 value = mine.value();
    if (scan.report != nullptr) {
      const unsigned changed = scan.is_new ? mine.inside() : differing_bytes(value, mine.reference());
      reinterpret_cast<uint4*>(scan.report)[position] = value;
      reinterpret_cast<std::uint16_t*>(masks)[position] = static_cast<std::uint16_t>(changed);
      needs_masks |= changed != whole_piece;
    }
    if (scan.updates) mine.set_reference(value);
  }
  if (__syncthreads_or(needs_masks ? 1 : 0) == 0) return;
  auto* const reported_masks = reinterpret_cast<std::uint64_t*>(scan.report + count * difference_scan::granule);
  for (unsigned rank = threadIdx.x; rank < (count + 7) / 8 * 8; rank += threads)
    reported_masks[rank] = rank < count ? masks[rank] : 0;
  if (threadIdx.x == 0) scans[blockIdx.x].has_masks = true;
}

cudaError_t launch(void (*kernel)(difference_scan*), cudaStream_t on, std::span<difference_scan> scans) {
  difference_scan* first = scans.data();
  void* arguments[] = {&first};
  return cudaLaunchKernel(kernel, static_cast<unsigned>(scans.size()), threads, arguments, 0, on);
}

}  // namespace

cudaError_t launch_find_differences(cudaStream_t on, std::span<difference_scan> scans) {
  return launch(find_differences, on, scans);
}

cudaError_t launch_pack_differences(cudaStream_t on, std::span<difference_scan> scans) {
  return launch(pack_differences, on, scans);
}

}  // namespace ferry::detail
