// Edits a long sorted list in a few places, in one pass.
#pragma once

#include "support/assert.hpp"
#include "support/buffer.hpp"
#include "support/parallel.hpp"

#include <algorithm>
#include <functional>
#include <span>

namespace ferry::detail {

/// A copy of the records without `dropped`, which must be among them, and with `added`. All three ascend in `Key`.
template <auto Key, class T>
buffer<T> splice(std::span<const T> records, std::span<const T> dropped, std::span<const T> added) {
  buffer<T> spliced(records.size() - dropped.size() + added.size());
  const auto key_of = [](const T* record, const T* end) {
    return record != end ? std::invoke(Key, *record) : everything.end;
  };
  const std::size_t tasks = std::min<std::size_t>(tasks_for(records.size()), 2 * most_threads);
  parallel_for(tasks, [&](std::size_t task, unsigned) {
    const range share = share_of(records.size(), tasks, task);
    const T* next = records.data() + share.begin;
    const T* const end = records.data() + share.end;
    const range keys{task == 0 ? 0 : std::invoke(Key, *next), key_of(end, records.data() + records.size())};
    const auto first_from = [](std::span<const T> all, std::uint64_t key) {
      return std::to_address(std::ranges::lower_bound(all, key, {}, Key));
    };
    const T* gone = first_from(dropped, keys.begin);
    const T* const last_gone = first_from(dropped, keys.end);
    const T* fresh = first_from(added, keys.begin);
    const T* const last_fresh = first_from(added, keys.end);
    T* out = spliced.data() + share.begin - (gone - dropped.data()) + (fresh - added.data());
    for (;;) {
      const std::uint64_t stop = std::min(key_of(gone, last_gone), key_of(fresh, last_fresh));
      for (; next != end && std::invoke(Key, *next) < stop; *out++ = *next++) {
        prefetch_line<cache_level::second>(next + 128);
        prefetch_line<cache_level::second>(out + 128);
      }
      if (stop == everything.end) return;
      if (stop == key_of(gone, last_gone)) {
        FERRY_ASSERT(key_of(next, end) == stop);
        ++gone, ++next;
      } else {
        *out++ = *fresh++;
      }
    }
  });
  return spliced;
}

}  // namespace ferry::detail
