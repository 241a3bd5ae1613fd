#include "fetch/territory.hpp"

#include "device/borrowed_stream.hpp"
#include "device/cuda/kernel_heap.hpp"
#include "support/text.hpp"

namespace ferry::detail {

std::string region::problem(address target) const {
  const std::string where = address_text(target);
  switch (kind) {
    case terrain::host:
      return where + " is host memory, which the GPU cannot reach; copy that to the device too, and store its address";
    case terrain::other_gpu:
      return where + " is on a GPU that this device cannot reach; set options.device to that GPU";
    default: return where + " is not allocated memory; was the pointer never set, or its memory freed?";
  }
}

std::size_t territory::readable_from(address first) {
  std::call_once(mapped_, [&] { mappings_.emplace(); });
  return mappings_->accessible_from(first, false);
}

range territory::kernel_heap() {
#ifdef FERRY_WITH_CUDA
  if (context_.device().where().is_host()) return {};
  std::call_once(heap_located_, [&] {
    const borrowed_stream own(context_);
    const staging_pool::lease pinned =
        context_.staging().acquire(staging_sizes::current().small, own.get(), staging_pool::need::essential);
    context_.device().with_device(
        [&] { heap_ = locate_kernel_heap(own.get(), reinterpret_cast<address*>(pinned.data())); });
  });
#endif
  return heap_;
}

region territory::at(address target) {
  const memory_info memory = context_.device().classify_mapped(target);
  if (memory.kind != memory_kind::pageable) {
    const terrain otherwise = memory.kind == memory_kind::device ? terrain::other_gpu : terrain::host;
    return {memory.reachable ? terrain::device : otherwise, memory.allocation};
  }
  const std::size_t readable = readable_from(target);
  if (readable == 0) {
    // CUDA knows no more of the kernels' heap than of freed memory.
    const range heap = kernel_heap();
    if (!heap.contains(target)) return {};
    return {terrain::device, heap, false};
  }
  return {memory.reachable ? terrain::device : terrain::host, {target - target % least_page, target + readable}};
}

}  // namespace ferry::detail
