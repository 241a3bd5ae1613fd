// A random structure in a mapping of its own, with a table of its pointers that owes nothing to ferry's descriptions.
//
// The mapping is an unmapped page, a read-only page, the writable pages and another unmapped page. Pools of objects lie
// in it end to end or a few guard bytes apart, the outermost against the unmapped pages. Positions are offsets in it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <optional>
#include <random>
#include <span>
#include <vector>

namespace test {

using memory = std::vector<unsigned char>;
using word = std::uintptr_t;

inline constexpr std::size_t nowhere = ~std::size_t{0};

template <class T>
T load(const memory& from, std::size_t at) {
  T value;
  std::memcpy(&value, &from[at], sizeof value);
  return value;
}

template <class T>
void store(memory& to, std::size_t at, T value) {
  std::memcpy(&to[at], &value, sizeof value);
}

class dice {
 public:
  explicit dice(std::uint64_t seed) : engine_(seed) {}
  std::size_t below(std::size_t limit) { return engine_() % limit; }
  bool one_in(std::size_t odds) { return below(odds) == 0; }
  template <class List>
  const auto& pick(const List& list) {
    return list[below(std::size(list))];
  }

 private:
  std::mt19937_64 engine_;
};

struct extent {
  std::size_t first = 0;
  std::size_t size = 0;

  [[nodiscard]] std::size_t end() const { return first + size; }
  [[nodiscard]] bool contains(std::size_t at) const { return at - first < size; }
};

/// The kinds up to `row` have slots. `anchor` is the array of nodes that the root always reaches.
enum class kind { root, anchor, node, leaf, variant, packed, wide, message, row, ints, lined, text, list };

struct pool {
  kind of;
  extent bytes;
  std::size_t stride;
  bool read_only = false;
};

enum class rule { counted, terminated, trailing, link, skip, scratch, function };
enum class way { both, constant, in, out };

struct slot {
  const char* name;
  std::size_t at;  ///< of a trailing array, its header
  rule how;
  kind to = kind::ints;
  std::size_t element_size = sizeof(int);
  /// Every target has room for this many elements, so any count goes with any pointer.
  std::size_t most = 1;
  std::size_t count_at = nowhere;  ///< without one, the count is `most`
  way direction = way::both;
  bool has_capacity = false;
  std::size_t tag_at = nowhere;  ///< of an int that is zero while this is no pointer
  bool bits_when_off = false;
  bool fixed = false;    ///< no edit changes the pointer
  bool garbage = false;  ///< nor its count, which is zero

  /// Whether the target's own slots are followed. Those of an anchor node that is seen as bytes are not.
  [[nodiscard]] bool typed() const { return to <= kind::row && to != kind::anchor; }
};

class specimen {
 public:
  /// Without `functions`, every function pointer stays null.
  specimen(dice& random, bool functions);
  specimen(const specimen&) = delete;
  specimen& operator=(const specimen&) = delete;
  ~specimen();

  [[nodiscard]] std::span<unsigned char> bytes() const { return {base_, size_}; }
  [[nodiscard]] word address_of(std::size_t at) const { return reinterpret_cast<word>(base_) + at; }
  [[nodiscard]] std::size_t offset_of(word pointer) const { return pointer - address_of(0); }
  [[nodiscard]] const pool& pool_at(std::size_t at) const;
  /// The indices of the slots that start in those bytes.
  [[nodiscard]] extent slots_in(extent where) const;

  /// A value that the slot may hold, which may be null.
  word random_value(const slot& of, dice& random) const;

  std::size_t root = 0;
  std::vector<pool> pools;
  std::vector<slot> slots;  ///< in order
  /// For each byte, whether it may be given any value but zero without changing the shape.
  std::vector<bool> is_payload;

 private:
  void choose_pools(dice& random);
  void place_pools(dice& random);
  void list_slots(const pool& of, std::size_t at);
  void list_leaf(std::size_t at);
  void list_node(std::size_t at);
  void fill(dice& random);
  void fill_slot(slot& s, memory& image, dice& random) const;

  bool functions_;
  unsigned char* base_ = nullptr;
  std::size_t size_ = 0;
  std::vector<std::size_t> tables_;  // one for each node, in the nodes' order
  std::size_t nodes_listed_ = 0;
};

}  // namespace test
