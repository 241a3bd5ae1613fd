// Deals records into bins whose sizes are not known beforehand, in one pass and with no lock. Each thread has
// pigeonholes of its own, and afterwards one thread empties the same bin of all of them.
#pragma once

#include "support/buffer.hpp"
#include "support/bytes.hpp"

#include <array>
#include <cstddef>
#include <span>
#include <utility>
#include <vector>

namespace ferry::detail {

template <class T>
struct bundle {
  static constexpr std::size_t capacity = 64;

  bundle* next;
  std::array<T, capacity> records;
};

/// One thread's supply of bundles. It may be given those of other stores, if all are destroyed together.
template <class T>
class bundle_store {
 public:
  bundle<T>* take() {
    if (spare_ != nullptr) return std::exchange(spare_, spare_->next);
    bundle<T>* const fresh = memory_.take<bundle<T>>(1);
    prefetch(fresh, sizeof *fresh);
    return fresh;
  }

  void give_back(bundle<T>* emptied) noexcept { emptied->next = std::exchange(spare_, emptied); }

 private:
  arena memory_;
  bundle<T>* spare_ = nullptr;
};

template <class T>
class pigeonholes {
 public:
  explicit pigeonholes(std::size_t bins = 0) : holes_(bins) {}

  [[nodiscard]] std::size_t bins() const noexcept { return holes_.size(); }
  [[nodiscard]] std::size_t size(std::size_t bin) const noexcept {
    return holes_[bin].capacity - static_cast<std::size_t>(holes_[bin].limit - holes_[bin].next);
  }

  /// The place for one more record.
  T& add(std::size_t bin, bundle_store<T>& store) {
    hole& into = holes_[bin];
    if (into.next == into.limit) add_bundle(into, store);
    return *into.next++;
  }

  /// Calls `use(records)` for a bin's records, in the order of their adding, and empties it. The bundles go to `reuse`,
  /// if it is given: they are in this thread's cache now.
  template <class Use>
  void drain(std::size_t bin, bundle_store<T>* reuse, const Use& use) {
    std::size_t left = size(bin);
    for (bundle<T>* next = std::exchange(holes_[bin], {}).first; next != nullptr;) {
      bundle<T>* const current = std::exchange(next, next->next);
      if (next != nullptr) prefetch(next, sizeof *next);
      const std::size_t count = std::min(left, bundle<T>::capacity);
      left -= count;
      use(std::span<const T>(current->records.data(), count));
      if (reuse != nullptr) reuse->give_back(current);
    }
  }

  /// Starts fetching what `drain` will read first.
  void expect(std::size_t bin) const noexcept {
    if (size(bin) != 0) prefetch(holes_[bin].first, std::min(size(bin), bundle<T>::capacity) * sizeof(T));
  }

 private:
  struct hole {
    T* next = nullptr;
    T* limit = nullptr;
    bundle<T>* first = nullptr;
    bundle<T>* last = nullptr;
    std::size_t capacity = 0;
  };

  [[gnu::noinline]] static void add_bundle(hole& into, bundle_store<T>& store) {
    bundle<T>* const fresh = store.take();
    fresh->next = nullptr;
    (into.first == nullptr ? into.first : into.last->next) = fresh;
    into.last = fresh;
    into.next = fresh->records.data();
    into.limit = into.next + bundle<T>::capacity;
    into.capacity += bundle<T>::capacity;
  }

  std::vector<hole> holes_;
};

}  // namespace ferry::detail
