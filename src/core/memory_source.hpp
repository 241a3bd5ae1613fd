// The memory that a walk goes through: the host's own, the host as a pull will leave it, or a device's.
//
// A walk records the addresses that the source's pointers hold. The source says which of them may be followed and, if
// they cannot be read in place, supplies the copies that rules run on.
#pragma once

#include <ferry/detail/bridge/code_table.hpp>
#include <ferry/detail/bridge/visitor.hpp>

#include "core/object_graph.hpp"
#include "support/bytes.hpp"

#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace ferry::detail {

/// Where some elements can be read.
struct element_bytes {
  const std::byte* seen;  ///< what rules see as `self`
  const std::byte* raw;   ///< the same, with the pointers that the walk is to record

  static element_bytes in_place(address first) noexcept { return {bytes_at(first), bytes_at(first)}; }
};

/// Room for the copies that one frame's rules need.
class copy_buffer {
 public:
  /// Uninitialised memory for those bytes, as aligned as they are, up to 256. It lasts until `reuse`.
  std::byte* take(range bytes) {
    constexpr std::size_t alignment = 256;
    if (used_ == copies_.size()) copies_.emplace_back();
    std::vector<std::byte>& copy = copies_[used_++];
    if (copy.size() < bytes.size() + 2 * alignment) copy.resize(bytes.size() + 2 * alignment);
    return copy.data() + (bytes.begin - address_of(copy.data())) % alignment;
  }

  void reuse() noexcept { used_ = 0; }

 private:
  std::vector<std::vector<std::byte>> copies_;
  std::size_t used_ = 0;
};

/// Why a pointer cannot be followed.
struct refusal {
  errc code;
  std::string problem;
  bool fatal = false;  ///< it is an error under every policy
};

/// A pointer that a rule is certain to follow, and cannot.
struct broken_chain {
  std::string members;  ///< the way to it from `self`, such as "object.kind"
  refusal why;
};

/// What a source knows of an object's vtable pointer.
struct vtable_lookup {
  address on_host = 0;                  ///< 0 if there is none
  std::optional<refusal> problem = {};  ///< if there is none and no problem, it has yet to arrive
};

/// A frame that is to be visited again.
struct waiting_frame {
  std::size_t index;
  std::size_t turn;  ///< how many of its entries that read through pointers may run by then
  bool has_children;
  std::size_t pointers_followed = 0;  ///< by the next of those entries, as far as its text shows
};

/// An entry that has not run, because it reads through pointers.
struct waiting_entry {
  range element;
  address slot;        ///< of its member if that is a raw pointer; if it is 0, any word of the element may be one
  std::size_t stride;  ///< of those words
  const char* rule;    ///< its text
  bool leads_to_pointers;
};

/// All of a walk's threads call the const members at once. The others run alone.
///
/// In rounds, a frame may have to wait, and is visited again once nothing else is left. Those that wait for a search or
/// a vtable go first. Then the rest take turns, in each of which a frame runs one more entry that reads through
/// pointers. Entries that follow fewer pointers come first, since the others may read what those lead to.
class memory_source {
 public:
  enum class reading {
    in_place,   ///< `read` and `prepare` are never called
    copies,     ///< `prepare` brings all that a level's rules read
    in_rounds,  ///< `prepare` brings only the frames
  };

  memory_source(const memory_source&) = delete;
  memory_source& operator=(const memory_source&) = delete;

  [[nodiscard]] reading way_of_reading() const noexcept { return reading_; }
  /// From most of the frames that were last prepared to their copies. It is a hint for prefetching.
  [[nodiscard]] address to_copies() const noexcept { return to_copies_; }

  /// Addresses round `block.begin` that may be followed. They cover the block if it is sound, and walks remember them.
  [[nodiscard]] virtual range usable_around(range block) const = 0;
  /// What is wrong with `pointer`, whose block is `usable` for only that many bytes.
  [[nodiscard]] virtual refusal explain(const reference& pointer, range block, std::size_t usable) const = 0;

  /// The memory from `first` on that may be searched for a terminator, as rules are to see it.
  [[nodiscard]] virtual std::span<const std::byte> searchable(address first) const = 0;
  /// After a search of `searched` in vain: why that is final, or nothing if there will be more to search next time.
  [[nodiscard]] virtual std::optional<refusal> search_further(range searched) const = 0;

  /// The object's first word is usable.
  [[nodiscard]] virtual vtable_lookup vtable_of(address object) const = 0;
  /// The host's address for the function or vtable in a slot. Empty if it is none of the table's.
  [[nodiscard]] virtual std::optional<address> code_on_host(const code_table& table, address value) const {
    const bool unlisted = table.functions != nullptr && std::ranges::count(table.functions(), value) == 0;
    return unlisted ? std::nullopt : std::optional(value);
  }

  /// See `visitor::gives_room`.
  [[nodiscard]] virtual bool gives_room() const noexcept { return false; }

  /// The most scratch memory that one pointer may ask for. It is asked only about more than the host has.
  [[nodiscard]] virtual std::size_t most_scratch_bytes() const { return most_bytes; }

  /// Bytes of frames that have been prepared, or of objects that hold them.
  [[nodiscard]] virtual element_bytes read(range bytes, copy_buffer& /*room*/) const {
    return element_bytes::in_place(bytes.begin);
  }
  /// An object that `ferry::with` gave, which is in host memory.
  [[nodiscard]] virtual const std::byte* read_context(range object, copy_buffer& /*room*/) const {
    return bytes_at(object.begin);
  }
  /// Called before the frames with those indices are visited.
  virtual void prepare(const object_graph& /*walking*/, range /*frames*/) {}

  // The rest are for reading in rounds.

  /// Called before frames are visited again, with what they searched in vain. A vtable is sought in an empty range.
  virtual void extend_searches(const object_graph& /*walking*/, std::span<const range> /*searched*/) {}
  /// Called before those frames take a turn, to bring what those entries may read. The graph has the flaws so far.
  virtual void prepare_turn(const object_graph& /*walking*/, std::span<const waiting_frame> /*frames*/,
                            std::span<const waiting_entry> /*entries*/) {}
  /// For how many turns, the present one included, a flaw has been known to lie behind the object's pointers.
  [[nodiscard]] virtual std::size_t turns_since_flawed(range /*object*/) const { return 0; }
  /// Asked just before that entry's rule runs on `self`, which is what it sees.
  [[nodiscard]] virtual std::optional<broken_chain> check_rule(const site& /*entry*/, const std::byte* /*self*/) const {
    return std::nullopt;
  }
  /// Whether the bytes are the host's own, and can be read where they are.
  [[nodiscard]] virtual bool is_in_place(range /*bytes*/) const { return false; }
  /// Gives the object that rules see the host's vtable pointers.
  [[nodiscard]] virtual vtable_lookup adopt_vtables(address object, const code_table& /*table*/) const {
    return vtable_of(object);
  }

 protected:
  explicit memory_source(reading way) noexcept : reading_(way) {}
  ~memory_source() = default;

  address to_copies_ = 0;

 private:
  reading reading_;
};

}  // namespace ferry::detail
