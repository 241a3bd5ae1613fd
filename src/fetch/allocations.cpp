#include "fetch/allocations.hpp"

#include "device/borrowed_stream.hpp"
#include "support/text.hpp"

#include <array>

namespace ferry::detail {
namespace {

constexpr range user_addresses{least_page, address{1} << 57U};

std::atomic<std::uint64_t> tables_made{0};

}  // namespace

refusal allocation_info::why_unreadable(address target) const {
  const std::string where = address_text(target);
  if (kind == address_kind::host_only) {
    return {errc::host_pointer,
            where + " is host memory, which the GPU cannot reach; copy that to the device too, and store its address"};
  }
  return {errc::bad_pointer, kind == address_kind::other_gpu
                                 ? where + " is on a GPU that this device cannot reach; set options.device to that GPU"
                                 : where + " is not allocated memory; was the pointer never set, or its memory freed?"};
}

std::string allocation_info::shortage_of(range block) const {
  return size_text(block.size()) + ", but the allocation ends " + size_text(bounds.end - block.begin) + " after " +
         address_text(block.begin) + "; is the allocation's size in bytes";
}

allocation_table::allocation_table(device_context& device, const mapping_probe& mappings)
    : device_(device), mappings_(mappings), identity_(++tables_made) {}

allocation_table::entry allocation_table::find(address target, certainty what) {
  // Neighbours in a structure are mostly neighbours in memory, so most questions take no lock.
  thread_local struct {
    std::uint64_t table = 0;
    std::array<entry, 4> entries{};
    std::size_t next = 0;
  } recent;
  if (recent.table != identity_) recent = {identity_};
  for (const entry& known : recent.entries) {
    if (known.addresses.contains(target)) return known;
  }
  std::shared_lock lock(mutex_);
  const auto after = entries_.upper_bound(target);
  entry found = after != entries_.end() ? after->second : entry{};
  lock.unlock();
  if (!found.addresses.contains(target)) found = classify(target, what);
  if (!found.addresses.empty()) recent.entries[recent.next++ % recent.entries.size()] = found;
  return found;
}

allocation_info& allocation_table::at_or_before(address target, certainty what) {
  allocation_info* found = find(target, certainty::perhaps_a_number).in;
  if (found->kernels_can_read()) return *found;
  allocation_info* const before = find(target - 1, certainty::perhaps_a_number).in;
  if (found == &unallocated_) found = before != &unallocated_ ? before : find(target, what).in;
  return before->kernels_can_read() ? *before : *found;
}

allocation_table::entry allocation_table::classify(address target, certainty what) {
  if (!user_addresses.contains(target)) return {{}, &unallocated_};
  const memory_info memory = device_.device().classify_mapped(target);
  if (memory.kind != memory_kind::pageable) {
    const address_kind otherwise =
        memory.kind == memory_kind::device ? address_kind::other_gpu : address_kind::host_only;
    return add(memory.allocation, memory.reachable ? address_kind::device : otherwise, memory.allocation);
  }
  // A question about null makes the probe take its snapshot, after which it answers with whole runs of mappings.
  std::call_once(mappings_read_, [&] { static_cast<void>(mappings_.accessible({0, 1}, access::read)); });
  if (const range mapped = mappings_.accessible({target, target + 1}, access::read); !mapped.empty()) {
    // Pinned memory may lie in the same run of mappings.
    return memory.reachable ? add(mapped, address_kind::pageable, mapped)
                            : add(page_of(target, least_page), address_kind::host_only, mapped);
  }
  if (what == certainty::pointer) locate_heap();
  if (!is_heap_located_ || !(what == certainty::pointer ? heap_.around : heap_.inside).contains(target))
    return {{}, &unallocated_};
  // The heap's bounds may take in memory of other kinds, but not within one of the GPU's large pages. If it could be
  // anywhere, it is no larger than the device's memory.
  range bounds = heap_.around;
  if (bounds == everything) {
    bounds = page_of(target, 1024 * mib);
    bounds.end += device_.device().memory_size();
  }
  return add(page_of(target, 2 * mib) & bounds, address_kind::kernel_heap, bounds);
}

allocation_table::entry allocation_table::add(range addresses, address_kind kind, range bounds) {
  if (kind == address_kind::host_only) has_met_host_only_ = true;
  const std::lock_guard lock(mutex_);
  const auto [found, is_new] = allocations_.try_emplace({bounds.begin, kind});
  allocation_info& held = found->second;
  if (is_new) {
    held.kind = kind;
    held.bounds = bounds;
  }
  addresses = addresses & held.bounds;
  return entries_[addresses.end] = {addresses, &held};
}

/// The heap has no gaps, so what lies between two of its pages is safe too.
range allocation_table::downloadable(const allocation_info& in, address target) {
  if (in.kind != address_kind::kernel_heap) return in.bounds;
  const bool is_past_the_end = find(target, certainty::perhaps_a_number).in != &in;
  const range page = page_of(target - (is_past_the_end ? 1 : 0), least_page);
  if (heap_.inside.empty()) return page;
  heap_.inside = {std::min(heap_.inside.begin, page.begin), std::max(heap_.inside.end, page.end)};
  return heap_.inside;
}

void allocation_table::locate_heap() {
#ifdef FERRY_WITH_CUDA
  if (device_.device().where().is_host()) return;
  std::call_once(heap_located_, [&] {
    const borrowed_stream own(device_);
    const staging_pool::lease pinned =
        device_.staging().acquire(staging_sizes::current().small, own.get(), staging_pool::need::essential);
    device_.device().with_device(
        [&] { heap_ = locate_kernel_heap(own.get(), reinterpret_cast<address*>(pinned.data())); });
    is_heap_located_ = true;
  });
#endif
}

}  // namespace ferry::detail
