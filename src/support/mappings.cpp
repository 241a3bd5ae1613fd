#include "support/mappings.hpp"

#include "support/trace.hpp"

#include <linux/futex.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <fstream>
#include <mutex>
#include <string>

namespace ferry::detail {
namespace {

/// So many direct answers cost less than the snapshot does.
constexpr unsigned most_direct_answers = 64;
/// And so many questions about single bytes, each of which takes one quick call.
constexpr unsigned most_direct_bytes = 1024;
/// The same for the snapshot of the few mappings below the heap.
constexpr unsigned most_direct_low_bytes = 16;

/// Most small blocks lie between here and the current break.
const address first_break = reinterpret_cast<address>(sbrk(0));

/// Has the kernel load the word at `where`, or atomically add zero to it. These futex calls wake no waiter that
/// matters, and fail with EFAULT where a load or a store would fault.
bool kernel_can_touch(address where, access kind) noexcept {
  const address word = where - where % sizeof(std::uint32_t);
  std::uint32_t unwatched = 0;
  const long result = kind == access::read ? syscall(SYS_futex, word, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0L, &unwatched, 0)
                                           : syscall(SYS_futex, &unwatched, FUTEX_WAKE_OP_PRIVATE, 0, 0L, word,
                                                     FUTEX_OP(FUTEX_OP_ADD, 0, FUTEX_OP_CMP_EQ, 0x7A5));
  return result >= 0 || errno == EAGAIN;
}

/// True only if `pages` lie in one mapping, and so all have the same protection. Its cost does not depend on their
/// number. It asks to grow them in place over the top of the main stack, which can never succeed: the kernel says
/// EFAULT if they are not in one mapping, and otherwise ENOMEM.
bool in_one_mapping(range pages) noexcept {
  const address on_main_stack = getauxval(AT_RANDOM);
  if (pages.end > on_main_stack) return false;
  return syscall(SYS_mremap, pages.begin, pages.size(), on_main_stack + 1 - pages.begin, 0) == -1 && errno == ENOMEM;
}

/// Lines may overlap if another thread maps memory while they are read.
void append_mapping(std::vector<range>& runs, range mapping) {
  if (!runs.empty() && runs.back().end >= mapping.begin) {
    runs.back().end = std::max(runs.back().end, mapping.end);
  } else {
    runs.push_back(mapping);
  }
}

/// An empty range at `where` if no run holds it.
range find_run(const std::vector<range>& runs, address where) noexcept {
  const auto found = std::ranges::partition_point(runs, [&](range run) { return run.end <= where; });
  return found != runs.end() && found->contains(where) ? *found : range{where, where};
}

}  // namespace

bool is_mapped(address byte) noexcept {
  const address page = byte & ~static_cast<address>(getpagesize() - 1);
  return syscall(SYS_msync, page, 1, MS_ASYNC) == 0 || errno != ENOMEM;
}

range mapping_probe::accessible(range wanted, access kind) const {
  const auto page = static_cast<std::size_t>(getpagesize());
  const address last = wanted.empty() ? wanted.begin : wanted.end - 1;
  const range pages{wanted.begin & ~(page - 1), align_up(last + 1, page)};  // empty if the end wraps round

  if (const range heap = heap_around(pages, kind); !heap.empty()) return heap;
  if (!all_.is_taken() && !pages.empty() && questions_++ < most_direct_answers &&
      (pages.size() == page || in_one_mapping(pages)) && kernel_can_touch(wanted.begin, kind)) {
    return pages;
  }

  // The snapshot lacks memory that was mapped after it, and everything if /proc cannot be read.
  range found = all_.run_at(pages.begin, kind);
  while (found.end <= last && kernel_can_touch(std::max(found.end, wanted.begin), kind)) found.end += page;
  return found.empty() ? range{wanted.begin, wanted.begin} : found;
}

bool mapping_probe::is_accessible(address byte, access kind) const {
  if (!heap_around({byte, byte + 1}, kind).empty()) return true;
  const bool is_low = byte < first_break && !all_.is_taken();
  snapshot& known = is_low ? below_heap_ : all_;
  if (!known.is_taken() && bytes_asked_++ < (is_low ? most_direct_low_bytes : most_direct_bytes))
    return is_mapped(byte) && kernel_can_touch(byte, kind);
  return known.run_at(byte, kind).contains(byte) || (known.is_empty() && kernel_can_touch(byte, kind));
}

bool mapping_probe::has_mapping(address byte) const { return all_.maps(byte) || (all_.is_empty() && is_mapped(byte)); }

address mapping_probe::start_of_heap() noexcept { return first_break; }

range mapping_probe::heap_around(range pages, access kind) const {
  constexpr address refused = 1;
  const auto page = static_cast<std::size_t>(getpagesize());
  std::atomic<address>& known_end = heap_end_[kind == access::read ? 0 : 1];
  const address known = known_end.load(std::memory_order_relaxed);
  const range heap{first_break & ~(page - 1), known != 0 ? known : align_up(reinterpret_cast<address>(sbrk(0)), page)};
  if (first_break == 0 || pages.empty() || !heap.contains(pages)) return {};
  if (known == 0) known_end = in_one_mapping(heap) && kernel_can_touch(pages.begin, kind) ? heap.end : refused;
  return known_end != refused ? heap : range{};
}

range mapping_probe::snapshot::run_at(address where, access kind) {
  if (!is_taken_) take();
  return find_run(kind == access::read ? readable_ : writable_, where);
}

bool mapping_probe::snapshot::maps(address byte) const noexcept { return !find_run(mapped_, byte).empty(); }

void mapping_probe::snapshot::take() {
  const std::lock_guard lock(mutex_);
  if (is_taken_) return;
  const trace_range traced("ferry: read the mappings");
  mapped_.clear();
  readable_.clear();
  writable_.clear();
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {  // "begin-end rwxp ..."
    char* rest = nullptr;
    range mapping;
    mapping.begin = std::strtoull(line.c_str(), &rest, 16);
    if (mapping.begin >= end_) break;
    mapping.end = std::strtoull(rest + 1, &rest, 16);
    append_mapping(mapped_, mapping);
    if (rest[1] == 'r') append_mapping(readable_, mapping);
    if (rest[1] == 'r' && rest[2] == 'w') append_mapping(writable_, mapping);
  }
  used_regions_.assign(region_count + 1, is_empty());
  for (const range run : mapped_) {
    for (address region = run.begin / region_size; region <= std::min(run.end / region_size, region_count); ++region)
      used_regions_[region] = true;
  }
  used_regions_.back() = false;
  is_taken_ = true;
}

}  // namespace ferry::detail
