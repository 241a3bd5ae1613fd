// Compares and hashes keys as a container would, in host or device code.
//
// The standard library's hashes are host-only, and its comparisons take only the key's own type, which a kernel cannot
// always make. So the same results are computed here, on a `string_view` or a raw pointer.
#pragma once

#include <ferry/detail/containers/smart_pointers.hpp>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <type_traits>

namespace ferry::detail {

template <class T>
concept standard_text = (template_of<T> == template_named("std::basic_string") ||
                         template_of<T> == template_named("std::basic_string_view")) &&
                        std::is_same_v<typename T::traits_type, std::char_traits<typename T::value_type>>;

template <class T>
concept owning_pointer =
    (template_of<T> == template_named("std::unique_ptr") || template_of<T> == template_named("std::shared_ptr"));

template <class Char, class Text>
FERRY_DETAIL_HOST_DEVICE std::basic_string_view<Char> text_of(const Text& text) {
  if constexpr (std::is_convertible_v<const Text&, const Char*>) {
    const Char* first = text;
    std::size_t length = 0;
    while (first[length] != 0) ++length;
    return {first, length};
  } else {
    return text;
  }
}

/// Negative, zero or positive, as `a.compare(b)`.
template <class Char>
FERRY_DETAIL_HOST_DEVICE int order_of(std::basic_string_view<Char> a, std::basic_string_view<Char> b) {
  for (std::size_t at = 0; at != a.size() && at != b.size(); ++at) {
    if (a.data()[at] != b.data()[at]) return std::char_traits<Char>::lt(a.data()[at], b.data()[at]) ? -1 : 1;
  }
  return a.size() < b.size() ? -1 : a.size() > b.size() ? 1 : 0;
}

FERRY_DETAIL_HOST_DEVICE inline int order_of(const volatile void* a, const volatile void* b) {
  return a == b ? 0 : reinterpret_cast<address>(a) < reinterpret_cast<address>(b) ? -1 : 1;
}

/// MurmurHash64A, with libstdc++'s seed.
FERRY_DETAIL_HOST_DEVICE inline std::size_t hash_bytes(const void* first, std::size_t size) {
  constexpr std::uint64_t factor = 0xC6A4A7935BD1E995U;
  constexpr unsigned shift = 47;
  std::uint64_t hash = 0xC70F6907U ^ (size * factor);
  for (std::size_t done = 0; done < size; done += 8) {
    std::uint64_t piece = 0;
    for (std::size_t at = 0; at != 8 && done + at != size; ++at) {
      piece |= std::uint64_t{static_cast<const unsigned char*>(first)[done + at]} << (8 * at);
    }
    if (size - done >= 8) {
      piece *= factor;
      piece = (piece ^ (piece >> shift)) * factor;
    }
    hash = (hash ^ piece) * factor;
  }
  hash = (hash ^ (hash >> shift)) * factor;
  return hash ^ (hash >> shift);
}

/// The library's own `std::hash<Key>`, and not a specialisation by the user.
template <class Hash, class Key>
concept library_hash =
    template_of<Hash> == template_named("std::hash") && std::is_base_of_v<std::__hash_base<std::size_t, Key>, Hash>;

/// Whether `hash_key` can do without the host.
template <class Hash, class Key>
concept computable_hash = !library_hash<Hash, Key> || standard_text<Key> || std::is_enum_v<Key> ||
                          (std::is_arithmetic_v<Key> && sizeof(Key) <= word_size);

template <class Key, class Hash, class Sought>
FERRY_DETAIL_HOST_DEVICE std::size_t hash_key([[maybe_unused]] const Hash& hash, const Sought& key) {
  if constexpr (!library_hash<Hash, Key>) {
    return hash(key);
  } else if constexpr (standard_text<Key>) {
    return hash_bytes(key.data(), key.size() * sizeof(typename Key::value_type));
  } else if constexpr (std::is_floating_point_v<Key>) {
    return key == 0 ? 0 : hash_bytes(&key, sizeof key);
  } else {
    return static_cast<std::size_t>(key);
  }
}

/// A comparison that `compare_keys` does itself.
template <class Compare, class Key>
concept replaced_comparison =
    (standard_text<Key> || owning_pointer<Key>) &&
    (template_of<Compare> == template_named("std::less") || template_of<Compare> == template_named("std::greater") ||
     template_of<Compare> == template_named("std::equal_to"));

template <class Key, class Given>
FERRY_DETAIL_HOST_DEVICE auto comparable(const Given& key) {
  if constexpr (standard_text<Key>) {
    return detail::text_of<typename Key::value_type>(key);
  } else if constexpr (owning_pointer<Given>) {
    return static_cast<const typename Key::element_type*>(adapter_of<Given>::target(key));
  } else {
    return static_cast<const typename Key::element_type*>(key);
  }
}

template <class Key, class Compare, class A, class B>
FERRY_DETAIL_HOST_DEVICE bool compare_keys([[maybe_unused]] const Compare& compare, const A& a, const B& b) {
  // A program may give smart pointers to its own types an order of its own.
  constexpr bool are_owners = owning_pointer<Key> && std::is_same_v<A, Key> && std::is_same_v<B, Key>;
  if constexpr (replaced_comparison<Compare, Key> && !are_owners) {
    constexpr bool ascends = template_of<Compare> == template_named("std::less");
    constexpr bool descends = template_of<Compare> == template_named("std::greater");
    const int order = detail::order_of(detail::comparable<Key>(a), detail::comparable<Key>(b));
    return ascends ? order < 0 : descends ? order > 0 : order == 0;
  } else {
    return compare(a, b);
  }
}

/// Whether a function object means the same for a `Sought` as for a `Key`, so that no key need be made. A lone call
/// operator that takes a view does.
template <class Function, class Key, class Sought>
concept takes_as_key =
    ((replaced_comparison<Function, Key> || library_hash<Function, Key>) &&
     (standard_text<Key> || owning_pointer<Key>)) ||
    ((requires { typename Function::is_transparent; } || (standard_text<Key> && requires { &Function::operator(); })) &&
     (std::is_invocable_v<const Function&, const Sought&> ||
      std::is_invocable_v<const Function&, const Key&, const Sought&>));

/// `key` in the form that the container's function objects are to see.
template <class Key, class... Functions, class Given>
FERRY_DETAIL_HOST_DEVICE decltype(auto) sought_key(const Given& key) {
  if constexpr (std::is_same_v<Given, Key>) {
    return key;
  } else if constexpr (standard_text<Key>) {
    using text = std::basic_string_view<typename Key::value_type>;
    if constexpr (!std::is_convertible_v<const Given&, text>) {
      return key;
    } else if constexpr ((takes_as_key<Functions, Key, text> && ...)) {
      return detail::text_of<typename Key::value_type>(key);
    } else {
      return Key(detail::text_of<typename Key::value_type>(key));
    }
  } else if constexpr ((takes_as_key<Functions, Key, Given> && ...)) {
    return key;
  } else {
    static_assert(std::is_convertible_v<const Given&, Key>, "ferry: find() was given a key of another type");
    return static_cast<Key>(key);
  }
}

template <class Key>
constexpr bool may_hold_address();

template <class... Parts>
constexpr bool any_may_hold_address(type_list<Parts...>) {
  return (may_hold_address<bare<Parts>>() || ...);
}

/// Whether the order or the hash of a `Key` may rest on an address, which is another on the device.
template <class Key>
constexpr bool may_hold_address() {
  if constexpr (plain<Key>) {
    return false;
  } else if constexpr (container<Key> && !smart_pointer<Key>) {
    return any_may_hold_address(typename adapter_of<Key>::held{});
  } else if constexpr (std::is_class_v<Key> && enumerable<Key>) {
    // Only a container can make a struct recursive, so those of anything but plain elements are not looked into.
    return []<class... Members>(type_list<Members...>) {
      return !((plain<Members> || standard_text<bare<Members>>) && ...);
    }(members_of<Key>{});
  } else {
    return true;
  }
}

/// If so, a search that fails goes on through every element.
template <class Key>
inline constexpr bool address_may_decide = may_hold_address<Key>();

template <class C>
FERRY_DETAIL_HOST_DEVICE const typename C::key_type& key_in(const std::byte* value) {
  return *reinterpret_cast<const typename C::key_type*>(value);
}

}  // namespace ferry::detail
