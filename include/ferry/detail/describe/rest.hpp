// Finds the offsets of all raw pointers in an aggregate, for FERRY_SKIP_REST, which names none of them.
//
// One specimen of the type is made by aggregate initialisation, with a different marker in the pointers of each member,
// and is then searched for the markers. An array's length is the number of initialisers that the compiler takes for it.
// Every member is given a value, so the user's constructors and default member initialisers do not run.
#pragma once

#include <ferry/detail/bridge/visitor.hpp>
#include <ferry/detail/describe/member_counts.hpp>

#include <bit>
#include <cstddef>
#include <new>
#include <utility>
#include <vector>

#pragma GCC system_header  // the specimen's initialisers are unidiomatic on purpose

namespace ferry::detail {

template <class U>
constexpr bool can_make_specimen();

template <class... Members>
constexpr bool can_make_specimens(type_list<Members...>) {
  for (const bool can : {true, can_make_specimen<Members>()...}) {
    if (!can) return false;
  }
  return true;
}

template <class U>
constexpr bool can_make_specimen() {
  if constexpr (std::is_trivially_copyable_v<U> || type_name<U>().starts_with("std::")) {
    return true;
  } else if constexpr (enumerable<U>) {
    return can_make_specimens(members_of<U>{});
  } else {
    return false;
  }
}

template <class U>
U specimen(address marker);

/// Member `i` gets `marker + i * increment`.
template <class T, class... Members>
T specimen_of(type_list<Members...>, address marker, [[maybe_unused]] address increment) {
  marker -= increment;
  return T{{specimen<Members>(marker += increment)}...};
}

template <class U>
U specimen(address marker) {
  if constexpr (std::is_pointer_v<U>) {
    return reinterpret_cast<U>(marker);
  } else if constexpr (enumerable<U> && !type_name<U>().starts_with("std::")) {
    return specimen_of<U>(members_of<U>{}, marker, 0);
  } else if constexpr (std::is_class_v<U> && std::is_trivially_copyable_v<U>) {
    return std::bit_cast<U>(std::array<unsigned char, sizeof(U)>{});
  } else {
    return U{};
  }
}

template <class T, class U, class... Before, std::size_t... Element>
constexpr bool takes_elements(type_list<Before...>, std::index_sequence<Element...>) {
  return requires { T{{any_value<Before>()}..., {(void(Element), any_value<U>())...}}; };
}

/// How many `U` the member after `Before` holds, which is at least `Low`, and below `High` unless that is 0.
template <class T, class U, class Before, std::size_t Low = 1, std::size_t High = 0>
constexpr std::size_t elements_in_member() {
  constexpr std::size_t guess = High == 0 ? 2 * Low : (Low + High) / 2;
  if constexpr (guess == Low) {
    return Low;
  } else if constexpr (takes_elements<T, U>(Before{}, std::make_index_sequence<guess>{})) {
    return elements_in_member<T, U, Before, guess, High>();
  } else {
    return elements_in_member<T, U, Before, Low, guess>();
  }
}

/// Zeroed room for a specimen. It is made and searched out of line, so the optimiser cannot drop the zeroing.
class specimen_room {
 public:
  static constexpr address first_marker = 0xF3A1'7C5E'9B2D'0000;

  specimen_room(std::size_t size, std::size_t alignment);
  [[nodiscard]] void* data() const noexcept { return start_; }
  /// The offset of the first pointer in that member.
  [[nodiscard]] std::size_t find(std::size_t member) const;

 private:
  std::vector<std::byte> bytes_;
  std::byte* start_;
};

template <class T>
std::vector<std::size_t> raw_pointer_offsets();

template <class T, class... Before>
void add_pointer_offsets(type_list<Before...>, type_list<>, const specimen_room&, std::vector<std::size_t>&) {}

template <class T, class... Before, class Member, class... After>
void add_pointer_offsets(type_list<Before...>, type_list<Member, After...>, const specimen_room& room,
                         std::vector<std::size_t>& offsets) {
  if constexpr (counts_of<Member>.pointers > 0) {
    const std::vector<std::size_t> inner = raw_pointer_offsets<Member>();
    const std::size_t start = inner.empty() ? 0 : room.find(sizeof...(Before)) - inner.front();
    for (std::size_t element = 0; element != elements_in_member<T, Member, type_list<Before...>>(); ++element) {
      for (const std::size_t offset : inner) offsets.push_back(start + element * sizeof(Member) + offset);
    }
  }
  add_pointer_offsets<T>(type_list<Before..., Member>{}, type_list<After...>{}, room, offsets);
}

/// In ascending order.
template <class T>
std::vector<std::size_t> raw_pointer_offsets() {
  std::vector<std::size_t> offsets;
  if constexpr (std::is_pointer_v<T>) {
    offsets.push_back(0);
  } else if constexpr (enumerable<T>) {
    const specimen_room room(sizeof(T), alignof(T));
    T* made = ::new (room.data()) T(specimen_of<T>(members_of<T>{}, specimen_room::first_marker, 1));
    add_pointer_offsets<T>(type_list<>{}, members_of<T>{}, room, offsets);
    made->~T();
  }
  return offsets;
}

}  // namespace ferry::detail
