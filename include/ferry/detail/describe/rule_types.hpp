// The values that rule expressions yield. They say nothing of the member's type: binding.hpp brings the two together.
//
// Every rule has two things. `stateless` says that its type tells all, so that no expression need be run to get it.
// `signature()` digests its value, so that a table shared by owners that give the same rule is walked once.
#pragma once

#include <ferry/detail/bridge/count.hpp>
#include <ferry/detail/bridge/slot_trait.hpp>
#include <ferry/detail/bridge/types.hpp>

#include <cstddef>
#include <cstdint>
#include <type_traits>

namespace ferry::detail {

/// The base of the objects that are the rules' names, such as `array`.
struct rule_name {};

template <class N>
constexpr count to_count(const N& n) {
  if constexpr (std::is_enum_v<N>) {
    return to_count(static_cast<std::underlying_type_t<N>>(n));
  } else if constexpr (std::is_integral_v<N>) {
    const std::remove_cv_t<N> value = n;
    if constexpr (std::is_signed_v<N>) {
      return {static_cast<std::uint64_t>(static_cast<std::int64_t>(value)), value < 0};
    } else {
      return {value, false};
    }
  } else if constexpr (std::is_class_v<N> && requires { requires std::is_integral_v<decltype(+n)>; }) {
    return to_count(+n);
  } else {
    static_assert(never<N>, "ferry: a count must be an integer; the count comes first, as in array(n, element)");
    return {};
  }
}

/// Naming its `type` in a signature gives the error at once, before any that follow from it.
template <class N>
struct checked_count {
  static_assert(!std::is_base_of_v<rule_name, N>,
                "ferry: a rule's name was used as a count; write ::name for a variable of your own");
  using type = N;
};

/// A count as a rule's parameter. A number is taken by value, since no reference may bind to a misaligned member.
struct given_count : count {
  // NOLINTBEGIN(google-explicit-constructor)
  template <class N>
    requires std::is_scalar_v<N>
  constexpr given_count(N n) : count{detail::to_count(n)} {}
  template <class N, class = typename checked_count<N>::type>
    requires(!std::is_scalar_v<N>)
  constexpr given_count(const N& n) : count{detail::to_count(n)} {}
  // NOLINTEND(google-explicit-constructor)
};

template <class R>
concept rule = requires { typename std::bool_constant<R::stateless>; };

constexpr std::uint64_t mix(std::uint64_t a, std::uint64_t b) {
  if (a == unknown_signature || b == unknown_signature) return unknown_signature;
  const std::uint64_t product = (a * 0xBF58476D1CE4E5B9U + b + 1) * 0x9E3779B97F4A7C15U;
  return (product ^ (product >> 29U)) >> 1U;
}

template <class R>
inline constexpr bool is_stateless = false;
template <rule R>
inline constexpr bool is_stateless<R> = R::stateless;

template <class R>
constexpr std::uint64_t signature_of(const R& value) {
  if constexpr (is_stateless<R>) {
    return 0;
  } else if constexpr (requires { value.signature(); }) {
    return value.signature();
  } else {
    return unknown_signature;
  }
}

template <class Rule, slot_trait Modifiers>
struct modified_rule;
template <class Rule>
struct from_rule;

template <class Rule>
class modifiable {
 public:
  /// Sent, never brought back; so is all that it leads to.
  [[nodiscard]] constexpr auto in() const { return with<slot_trait::in>({}); }
  /// Not sent, zero on the device at first, brought back.
  [[nodiscard]] constexpr auto out() const { return with<slot_trait::out>({}); }
  /// Exists only on the device, zero at first. The host pointer is neither read nor written.
  [[nodiscard]] constexpr auto scratch() const { return with<slot_trait::scratch>({}); }
  /// Room for that many elements on both sides.
  [[nodiscard]] constexpr auto capacity(given_count elements) const { return with<slot_trait::capacity>(elements); }
  /// Starts at a multiple of that many bytes on the device.
  [[nodiscard]] constexpr auto aligned(given_count alignment) const { return with<slot_trait::aligned>(alignment); }
  /// For `array` and `bytes`: the first element is `p[first]` and not `p[0]`.
  [[nodiscard]] constexpr auto from(given_count first) const {
    return from_rule<Rule>{{}, static_cast<const Rule&>(*this), first};
  }

 private:
  template <slot_trait Modifier>
  [[nodiscard]] constexpr auto with(count argument) const {
    return modified_rule<Rule, Modifier>{{}, static_cast<const Rule&>(*this), argument};
  }
};

template <class Rule, slot_trait Modifier>
struct modified_rule : modifiable<modified_rule<Rule, Modifier>> {
  static constexpr bool stateless = Rule::stateless && !has(Modifier, slot_trait::capacity | slot_trait::aligned);
  Rule inner;
  count argument;
  [[nodiscard]] constexpr std::uint64_t signature() const { return mix(signature_of(inner), argument.bits); }
};

struct nested_rule : modifiable<nested_rule> {
  static constexpr bool stateless = true;
};

struct one_rule : modifiable<one_rule> {
  static constexpr bool stateless = true;
};

struct c_string_rule : modifiable<c_string_rule> {
  static constexpr bool stateless = true;
};

/// It has no block for the other modifiers to apply to.
struct link_rule : private modifiable<link_rule> {
  friend modifiable;
  using modifiable::in;
  static constexpr bool stateless = true;
};

struct skip_rule {
  static constexpr bool stateless = true;
};

struct keep_rule {
  static constexpr bool stateless = true;
};

template <auto... Functions>
struct function_rule {
  static constexpr bool stateless = true;
};

enum class counted { array, bytes, trailing };

template <counted What, class Element>
struct counted_rule : modifiable<counted_rule<What, Element>> {
  static constexpr bool stateless = false;
  count size;
  Element element;
  [[nodiscard]] constexpr std::uint64_t signature() const { return mix(size.bits, signature_of(element)); }
};

template <class Last, class Element>
struct until_rule : modifiable<until_rule<Last, Element>> {
  static constexpr bool stateless = false;
  Last last;
  Element element;
};

template <class Element>
struct each_rule : modifiable<each_rule<Element>> {
  static constexpr bool stateless = is_stateless<Element>;
  Element element;
  [[nodiscard]] constexpr std::uint64_t signature() const { return signature_of(element); }
};

template <class T, class Rule>
struct as_rule : modifiable<as_rule<T, Rule>> {
  static constexpr bool stateless = is_stateless<Rule>;
  Rule inner;
  [[nodiscard]] constexpr std::uint64_t signature() const { return signature_of(inner); }
};

template <class Rule>
struct from_rule : modifiable<from_rule<Rule>> {
  static constexpr bool stateless = false;
  Rule inner;
  count first;
  // Doubled, so that -1 is not taken for an unknown signature.
  [[nodiscard]] constexpr std::uint64_t signature() const { return mix(signature_of(inner), 2 * first.bits); }
};

struct pitched_rule : modifiable<pitched_rule> {
  static constexpr bool stateless = false;
  count rows;
  count width;
  count pitch;
  [[nodiscard]] constexpr std::uint64_t signature() const { return mix(mix(rows.bits, width.bits), 2 * pitch.bits); }
};

template <class Rule>
struct tagged_rule : modifiable<tagged_rule<Rule>> {
  static constexpr bool stateless = false;
  std::uint64_t mask;
  Rule inner;
  [[nodiscard]] constexpr std::uint64_t signature() const { return mix(mask, signature_of(inner)); }
};

/// `AsOwner` is an `as_rule` for the member's class.
template <auto Member, class AsOwner>
struct member_of_rule : modifiable<member_of_rule<Member, AsOwner>> {
  static constexpr bool stateless = is_stateless<AsOwner>;
  AsOwner inner;
  [[nodiscard]] constexpr std::uint64_t signature() const { return signature_of(inner); }
};

template <class Then, class Otherwise>
struct when_rule : modifiable<when_rule<Then, Otherwise>> {
  static constexpr bool stateless = false;
  bool condition;
  Then then;
  Otherwise otherwise;
  [[nodiscard]] constexpr std::uint64_t signature() const {
    return condition ? mix(1, signature_of(then)) : mix(0, signature_of(otherwise));
  }
};

template <class Callable>
struct custom_rule : modifiable<custom_rule<Callable>> {
  static constexpr bool stateless = false;
  Callable callable;
};

}  // namespace ferry::detail
