// Finds the types of an aggregate's bases and members, which C++20 does not offer.
//
// To learn the next one, ask whether `T{{known}..., spy}` compiles. The spy converts to anything, and each conversion
// that the compiler considers defines a friend function, from whose return type the target is read back. Whether the
// whole expression compiles is of no interest, so the members that follow may be of any kind. A member's converting
// constructors ask the spy for other types first, so the last conversion is the one that counts.
//
// The braces make a C array take one initialiser, so it is found as one member, of its element type. That initialiser
// is wrong if the elements have no default constructor. clang and nvcc carry on after it. g++ does not, but it tells
// the array's length, so there the elements are given one by one.
#pragma once

#include <ferry/detail/bridge/types.hpp>
#include <ferry/detail/describe/data_size.hpp>
#include <ferry/detail/describe/type_lists.hpp>

#include <cstddef>
#include <type_traits>

#pragma GCC system_header  // the probes are ill-advised on purpose
#ifdef __NVCC__
#pragma nv_diagnostic push
#pragma nv_diag_suppress 1301, 177, 114
#endif
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wnon-template-friend"
#endif

namespace ferry::detail {

template <class Log, int Line>
struct log_line {
  friend auto recall(log_line);
};

template <class Line, class U>
struct write_line {
  friend auto recall(Line) { return std::type_identity<U>{}; }
};

/// Each `Asker` gets a fresh answer, and the same one ever after.
template <class Log, class Asker, int Line = 0>
constexpr int log_length() {
  if constexpr (requires { recall(std::conditional_t<true, log_line<Log, Line>, Asker>{}); }) {
    return log_length<Log, Asker, Line + 1>();
  } else {
    return Line;
  }
}

template <class Log, class U>
constexpr bool append_to_log() {
  return sizeof(write_line<log_line<Log, log_length<Log, U>()>, U>) != 0;
}

struct log_reader;

template <class Log, int Line>
using logged = typename decltype(recall(log_line<Log, Line>{}))::type;

/// The log that has a line if the conversion to `U&` was chosen, as it is for a reference member.
template <class Log, class U>
struct bound_as_reference;

/// Whether this compiler considers the initialisers that follow a wrong one.
template <class Unused>
constexpr bool carries_on_after_errors();

/// If a list has only some elements of an array of these, nvcc's front end stops with an error even inside a
/// `requires`. It does not if one of the list's initialisers is wrong, so there these types are given wrong ones.
template <class U>
concept needs_wrong_initialiser =
#if defined(__NVCC__) && !defined(__clang__)
    std::is_class_v<U> && complete_object<U> && std::is_aggregate_v<U> &&
    carries_on_after_errors<std::conditional_t<true, void, U>>() && !std::is_default_constructible_v<U>;
#else
    false;
#endif

template <class U>
struct wrong_initialiser {
  operator U() = delete;
};

template <class T, std::size_t Index>
struct spy {
  template <class U>
  operator U() &&;
  template <needs_wrong_initialiser U>
  operator U() && = delete;
  template <class U, bool = append_to_log<spy, U>()>
  operator U&() const& noexcept(append_to_log<bound_as_reference<spy, U>, U>());
};

template <class U>
U any_value();

/// An initialiser for a member of type `M`, or for the first element if that is an array.
template <class M>
using initialiser = std::remove_all_extents_t<M>;

template <class M>
using probe_value =
    std::conditional_t<needs_wrong_initialiser<initialiser<M>>, wrong_initialiser<initialiser<M>>, initialiser<M>>;

/// The members found so far. Those in `Loose` are given without braces, an array as all its elements.
template <class All, class Front = All, class Loose = type_list<>, class Back = type_list<>>
struct found_members;

// These are no members of `found_members`, because nvcc would expand its packs to nothing in them.
template <class T, class... Next, class All, class... Front, class... Loose, class... Back>
constexpr bool can_initialise(found_members<All, type_list<Front...>, type_list<Loose...>, type_list<Back...>>) {
  return requires {
    T{{any_value<probe_value<Front>>()}..., any_value<Loose>()..., {any_value<probe_value<Back>>()}..., Next{}...};
  };
}

/// Whether one more member follows, of any type that has a default constructor.
template <class T, class All, class... Front, class... Loose, class... Back>
constexpr bool leave_one(found_members<All, type_list<Front...>, type_list<Loose...>, type_list<Back...>>) {
  return requires {
    T{{any_value<probe_value<Front>>()}..., any_value<Loose>()..., {any_value<probe_value<Back>>()}..., {}};
  };
}

template <class T, class All, class... Front, class... Loose, class... Back>
constexpr bool leave_two(found_members<All, type_list<Front...>, type_list<Loose...>, type_list<Back...>>) {
  return requires {
    T{{any_value<probe_value<Front>>()}..., any_value<Loose>()..., {any_value<probe_value<Back>>()}..., {}, {}};
  };
}

template <class... All, class... Front, class... Loose, class... Back>
struct found_members<type_list<All...>, type_list<Front...>, type_list<Loose...>, type_list<Back...>> {
  using types = type_list<initialiser<All>...>;
  using with_bounds = type_list<All...>;  ///< only g++ tells them
  static constexpr std::size_t size = sizeof...(All);

  template <class M>
  using elements = repeated<initialiser<M>, std::is_array_v<M> ? sizeof(M) / sizeof(initialiser<M>) : 1>;

  template <class M>
  static constexpr auto with() {
    if constexpr (std::is_array_v<M> && !requires(void take(initialiser<M>)) { take({}); }) {
      return found_members<type_list<All..., M>, type_list<Front...>,
                           joined<type_list<Loose...>, elements<Back>..., elements<M>>>{};
    } else if constexpr (sizeof...(Loose) == 0) {
      return found_members<type_list<All..., M>>{};
    } else {
      return found_members<type_list<All..., M>, type_list<Front...>, type_list<Loose...>, type_list<Back..., M>>{};
    }
  }
};

template <class M>
concept empty_array = c_array_type<M> && size_of_member<M>() == 0;

struct no_member;
struct empty_array_member;

/// Reads the log of the spy that was given for one member.
template <class Spy>
constexpr auto member_seen_by() {
  constexpr int length = log_length<Spy, log_reader>();
  if constexpr (length == 0) {
    return std::type_identity<no_member>{};
  } else {
    using first = logged<Spy, 0>;
    using last = logged<Spy, length - 1>;
    if constexpr (empty_array<first>) {
      return std::type_identity<empty_array_member>{};
    } else if constexpr (std::is_const_v<last> || std::is_array_v<last> || !complete_object<last> ||
                         log_length<bound_as_reference<Spy, last>, log_reader>() != 0) {
      return std::type_identity<last&>{};
    } else if constexpr (std::is_abstract_v<last>) {
      return std::type_identity<last&>{};
    } else {
      return std::type_identity<std::conditional_t<std::is_same_v<initialiser<first>, last>, first, last>>{};
    }
  }
}

template <class T, class Found>
constexpr auto next_member() {
  static_assert(can_initialise<T, spy<T, Found::size>>(Found{}) || true);
  return member_seen_by<spy<T, Found::size>>();
}

template <class T, class Found>
using member_after = typename decltype(next_member<T, Found>())::type;

/// Finds up to 2^Doublings more members. Halving keeps the instantiation depth logarithmic.
template <class T, int Doublings, class Found>
constexpr auto find_members(Found found) {
  // With the alias, nvcc's messages would spell each member's type in terms of all those before it.
  using next = typename decltype(next_member<T, Found>())::type;
  if constexpr (std::is_same_v<next, no_member> || std::is_same_v<next, empty_array_member>) {
    return found;
  } else if constexpr (Doublings == 0) {
    return Found::template with<next>();
  } else {
    return find_members<T, Doublings - 1>(find_members<T, Doublings - 1>(found));
  }
}

/// Doubles the batch each time, since most structs are small.
template <class T, int Doublings = 1, class Found>
constexpr auto find_all_members(Found found) {
  using more = decltype(find_members<T, Doublings>(found));
  if constexpr (more::size - Found::size == std::size_t{1} << Doublings) {
    return find_all_members<T, Doublings + 1>(more{});
  } else {
    return more{};
  }
}

template <class Unused>
constexpr bool carries_on_after_errors() {
  struct sample {
    Unused* wrong;
    int next;
  };
  return std::is_same_v<member_after<sample, found_members<type_list<double>>>, int>;
}

template <class... Members>
constexpr bool can_make_values(type_list<Members...>) {
  return all_of({std::is_destructible_v<Members>...});
}

template <class T>
struct probed_members {
  using found = decltype(find_all_members<T>(found_members<type_list<>>{}));

  /// Bases first. An array is its element type, a const member is not const, and an rvalue reference is its target
  /// type, as is under nvcc's front end any reference that is not to const.
  using types = typename found::types;

  /// A flexible array member, or one of length zero, follows `types`.
  static constexpr bool ends_with_empty_array =
      std::is_same_v<member_after<T, found>, empty_array_member> || leave_one<T>(found{});

  static constexpr bool complete = [] {
    if constexpr (can_initialise<T>(found{})) {
      return !leave_two<T>(found{});
    } else {
      return std::is_same_v<member_after<T, found>, no_member> && can_make_values(types{}) &&
             carries_on_after_errors<std::conditional_t<true, void, T>>();
    }
  }();
};

}  // namespace ferry::detail

#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic pop
#endif
#ifdef __NVCC__
#pragma nv_diagnostic pop
#endif
