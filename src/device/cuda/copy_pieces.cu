#include "device/cuda/copy_pieces.hpp"

#include <cuda_runtime.h>

namespace ferry::detail {
namespace {

constexpr unsigned threads_per_piece = 16;
constexpr unsigned threads_per_block = 256;

template <class Word>
__device__ void copy_words(std::byte* to, const std::byte* from, std::size_t size, unsigned lane) {
  for (std::size_t word = lane; word < size / sizeof(Word); word += threads_per_piece) {
    reinterpret_cast<Word*>(to)[word] = reinterpret_cast<const Word*>(from)[word];
  }
}

/// Touches no byte outside a piece. The middle goes 16 bytes at a time if both ends are equally aligned.
__global__ void copy_pieces(const piece* pieces, std::size_t count) {
  const std::size_t index = (std::size_t{blockIdx.x} * blockDim.x + threadIdx.x) / threads_per_piece;
  if (index >= count) return;
  const unsigned lane = threadIdx.x % threads_per_piece;
  const piece one = pieces[index];
  const auto to = reinterpret_cast<std::size_t>(one.to);
  const bool alike = (to - reinterpret_cast<std::size_t>(one.from)) % sizeof(uint4) == 0;
  const std::size_t head = alike ? min(one.size, -to % sizeof(uint4)) : one.size;
  const std::size_t tail = one.size - (one.size - head) % sizeof(uint4);
  copy_words<char>(one.to, one.from, head, lane);
  copy_words<uint4>(one.to + head, one.from + head, tail - head, lane);
  copy_words<char>(one.to + tail, one.from + tail, one.size - tail, lane);
}

}  // namespace

cudaError_t launch_copy_pieces(cudaStream_t on, std::span<const piece> pieces) {
  const piece* first = pieces.data();
  std::size_t count = pieces.size();
  void* arguments[] = {&first, &count};
  const auto blocks = static_cast<unsigned>((count * threads_per_piece + threads_per_block - 1) / threads_per_block);
  return cudaLaunchKernel(copy_pieces, blocks, threads_per_block, arguments, 0, on);
}

}  // namespace ferry::detail
