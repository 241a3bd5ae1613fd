// The boundary between the templated descriptions and the compiled library. A description is run against a visitor,
// and tells it about each slot of an object in terms that mention no user type.
#pragma once

#include <ferry/detail/bridge/count.hpp>
#include <ferry/detail/bridge/slot_trait.hpp>
#include <ferry/detail/bridge/type_name.hpp>
#include <ferry/error.hpp>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

namespace ferry::detail {

using address = std::uintptr_t;

inline address address_of(const volatile void* pointer) noexcept { return reinterpret_cast<address>(pointer); }

class visitor;
struct code_table;
struct resizer;

/// A member that a description lists, for looking up the names in a rule's text.
struct listed_member {
  const char* name;  ///< empty if its offset is not known
  std::size_t offset;
  bool is_pointer;
  std::span<const listed_member> (*inner)();  ///< those of its own type, or of its target's
};

/// One entry of a description.
struct site {
  const type_tag* owner;
  const char* member;     ///< empty for an entry that names no member
  bool is_inner = false;  ///< it is a container's own, so reports count it for the member that holds the container
  /// Only if the rule may read through pointers: its text, and the members of its `self`.
  const char* rule = "";
  std::span<const listed_member> (*members)() = nullptr;
};

/// What keeps its address while the structure changes, though its path does not: the elements themselves, as the nodes
/// of a list do, or what they point to, as in the table of a deque.
enum class stable_address : std::uint8_t { none, of_elements, of_targets };

/// How the elements of a block are to be seen: their type, and the rule that applies to each.
struct view {
  std::string_view name;
  std::size_t size;
  std::size_t extent;     ///< less than `size` if a flexible array member starts inside the struct
  std::size_t data_size;  ///< what one object covers: `extent`, less any tail padding that other members may lie in
  std::size_t alignment;
  /// Runs the rule over elements. Null for plain ones, and for a table whose rule is an expression of its owner's.
  void (*visit)(visitor&, const std::byte* first, std::size_t count);
  bool structured;                      ///< the elements have slots
  bool data_dependent;                  ///< what the slots lead to depends on more than the pointers' values
  bool dynamic;                         ///< even which slots there are depends on the data
  bool trusted;                         ///< it rests on a description that the compiler could not check
  bool reads_through_pointers = false;  ///< a rule may read more than `self` and what `outer` gives
  bool has_unlisted = false;            ///< outlining it may report `unlisted_bytes`
  bool has_mutable = false;             ///< so the elements come back even if they are const
  stable_address stable = stable_address::none;
};

/// The bytes of a class that no entry covers and that are not padding, where the compiler cannot tell what they hold.
struct unlisted_bytes {
  struct piece {
    std::size_t offset;
    std::size_t size;
  };
  const type_tag* owner;
  std::span<const piece> pieces;          ///< ascending; they include the words that `FERRY_HIDDEN` finds
  bool vouched_for;                       ///< the description says that they hold no host pointer
  std::uint8_t stride = sizeof(address);  ///< between the places where a pointer may start; less in a packed class
};

/// A pointer that leads to a block.
struct reference {
  const std::byte* slot;
  address target;
  const view* elements;
  count size;
  count capacity;
  count alignment;
  std::uint64_t signature;  ///< of the element rule
  slot_trait traits;
};

/// How to read a slot that does not simply hold the start of one block.
struct pointer_form {
  const std::byte* slot = nullptr;
  address target = 0;       ///< the start. The slot's value keeps its distance from it, on every side
  address flag_mask = 0;    ///< bits of the value that are no part of an address
  count rows = {1};         ///< how many blocks of the same size there are
  std::uint64_t pitch = 0;  ///< from one to the next, in elements
};

/// Elements of a table that the visitor wants its owner's element rule run over, here and now.
struct table_rows {
  const std::byte* first = nullptr;
  std::size_t first_index = 0;
  std::size_t count = 0;
};

/// The way from the visited element down to the current slot, innermost first. It lives on the stack.
struct step {
  const step* up;
  const site* entry;  ///< null for an index
  std::size_t index;
};

struct scope;

/// A described object that is being visited, and those that hold it by value. It lives on the stack.
struct enclosure {
  const type_tag* type;
  const std::byte* object;
  enclosure* up;
  const scope* saved = nullptr;  ///< a lasting copy, made once something below needs one
};

/// What a `staged` visitor is told of an entry before it runs.
struct entry_preview {
  const std::byte* slot;        ///< the member, or the object if the entry names none
  bool has_expression;          ///< its rule may read the structure
  bool dynamic;                 ///< even outlining it would evaluate that rule
  bool is_pointer;              ///< a raw pointer, whose value only the visitor needs
  bool reads_through_pointers;  ///< see `view`
  bool leads_to_pointers;       ///< its block may hold some
};

class visitor {
 public:
  visitor(const visitor&) = delete;
  visitor& operator=(const visitor&) = delete;

  /// A pointer whose target is not to be followed: a link, a null pointer, or any pointer while `outlining`.
  virtual void pointer(const std::byte* slot, slot_trait traits) = 0;
  /// A `link()` to a type with that alignment.
  virtual void link(const std::byte* slot, slot_trait traits, std::size_t /*alignment*/) { pointer(slot, traits); }
  virtual table_rows follow(const reference& pointer) = 0;
  /// Bytes that are zero on the device and keep their host value.
  virtual void blank(const std::byte* slot, std::size_t size) = 0;
  /// Up to eight bytes that travel as they are and that kernels must not change.
  virtual void constant(const std::byte* slot, std::size_t size) = 0;
  /// A pointer to a function or a vtable.
  virtual void code(const std::byte* slot, const code_table& table) = 0;
  /// A pointer that travels as bits. Reported only while `outlining`.
  virtual void kept(const std::byte* /*slot*/) {}
  /// Reported only while `outlining`. `bytes` has static storage.
  virtual void unlisted(const std::byte* /*object*/, const unlisted_bytes& /*bytes*/) {}
  /// Elements that lie in the object itself, as a short string's do, but have a direction of their own.
  virtual void inline_block(const std::byte* /*first*/, std::size_t /*size*/, slot_trait /*traits*/) {}
  /// A container whose length kernels may change. Reported only while `outlining`. `how` has static storage.
  virtual void resizable(const std::byte* /*slot*/, const resizer& /*how*/) {}
  /// The memory from `target` on that may be searched for a terminator.
  virtual std::span<const std::byte> searchable(const std::byte* slot, address target) = 0;
  /// The vtable pointer of the object at `target`; 0 if it cannot be read.
  virtual address vtable_at(const std::byte* slot, address target) = 0;
  /// Reports a problem at the current step. It returns only in a walk that tolerates problems.
  virtual void refuse(const std::byte* slot, errc code, std::string_view problem) = 0;

  /// Asked once `displaced` has been set: whether to go on with that slot.
  virtual bool admits_displaced() { return true; }
  /// Asked while `staged`, with the entry on the trail: whether to run it now.
  virtual bool admits(const entry_preview& /*entry*/) { return true; }
  /// Asked while `staged`, before an object's vtable pointers are read: whether they are now the host's.
  virtual bool adopts(const std::byte* /*object*/, const code_table& /*table*/) { return true; }
  /// Asked while `staged`: whether bytes that no rule leads to are the host's own, and can be read where they are.
  virtual bool is_in_place(address /*first*/, std::size_t /*size*/) { return false; }

  /// Whether any of these bytes is of interest. Rules for other slots are not evaluated.
  [[nodiscard]] bool wants(const std::byte* first, std::size_t size) const noexcept {
    return address_of(first) < window_end && address_of(first) + size > window_begin;
  }

  /// The word in a slot, or the start of its block if that is elsewhere.
  [[nodiscard]] address load(const std::byte* slot) const noexcept {
    if (slot == displaced.slot) [[unlikely]]
      return displaced.target;
    address word;
    std::memcpy(&word, slot + raw_distance, sizeof word);
    return word;
  }

  address window_begin = 0;
  address window_end = ~address{0};
  /// From the object that the rules see to the bytes that hold its true pointers, where the two differ.
  std::ptrdiff_t raw_distance = 0;
  /// From the object that the rules see to where that object really is.
  std::ptrdiff_t home_distance = 0;
  /// Only the slots' positions are wanted, so a rule is evaluated only if they depend on it.
  bool outlining = false;
  /// The objects are copies that arrive member by member, so the visitor chooses which entries run.
  bool staged = false;
  /// The objects are a mirror's, so a vector with a capacity asks for its room, as scratch that is `frozen`.
  bool gives_room = false;
  access_mode reached_as = access_mode::none;
  const step* trail = nullptr;
  enclosure* enclosing = nullptr;
  /// While a rule is applied to such a slot.
  pointer_form displaced;

 protected:
  visitor() = default;
  ~visitor() = default;
};

// g++ 12 takes the address of a step for one that outlives its scope.
#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ >= 12
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdangling-pointer"
#endif

/// Gives a variable a value until the end of the scope.
template <class T>
class scoped {
 public:
  scoped(T& variable, std::type_identity_t<T> value) noexcept : variable_(variable), old_(variable) {
    variable = value;
  }
  scoped(const scoped&) = delete;
  scoped& operator=(const scoped&) = delete;
  ~scoped() { variable_ = old_; }

 private:
  T& variable_;
  T old_;
};

#if defined(__GNUC__) && !defined(__clang__) && __GNUC__ >= 12
#pragma GCC diagnostic pop
#endif

/// Adds a step to the visitor's trail until the end of the scope.
class stepping {
 public:
  stepping(visitor& v, const site* entry, std::size_t index = 0) noexcept
      : step_{v.trail, entry, index}, restore_(v.trail, &step_) {}

 private:
  step step_;
  scoped<const step*> restore_;
};

/// The nearest object of that type above the one that this thread is visiting, else the context's.
const void* find_outer(const type_tag& type);

}  // namespace ferry::detail
