// What an audit shows the rules behind an unsound pointer, so that a later count which reads through it is zero.
#pragma once

#include <ferry/clone.hpp>

#include "fetch/masker.hpp"

#include <map>
#include <mutex>

namespace ferry::detail {

class stand_ins {
 public:
  stand_ins(const context& objects, code_map& code) : objects_(objects), code_(code) {}

  /// Zeroed elements. The pointers of the first few lead to more zeros. Any thread may call it.
  const std::byte* of(const view& elements) {
    const std::lock_guard lock(mutex_);
    const std::byte* const zeros = memory_for(nullptr);
    if (!elements.structured) return zeros;
    if (const auto known = made_.find(&elements); known != made_.end()) return known->second.data();

    parcel block{};
    block.seen_as = &elements;
    block.seen = memory_for(&elements);
    block.raw = const_cast<std::byte*>(zeros);
    const parcel_part part{&block, 0, std::min(frame::most_elements, size / elements.size)};
    if (!block.is_table()) {
      masker(objects_, code_, address_of(zeros)).mask(part);
    } else if (elements.size == word_size) {
      for (std::size_t row = 0; row != part.elements; ++row)
        store_word(block.seen + row * word_size, address_of(zeros));
    }
    return block.seen;
  }

 private:
  /// Pages that are never written cost addresses and no memory.
  static constexpr std::size_t size = 1024 * mib;

  std::byte* memory_for(const view* elements) {
    return made_.try_emplace(elements, size, alignof(std::max_align_t)).first->second.data();
  }

  const context& objects_;
  code_map& code_;
  std::mutex mutex_;
  std::map<const view*, clone_memory> made_;
};

}  // namespace ferry::detail
