// The unordered maps and sets: the hash, the equality, the allocator, and then the fields below. All nodes form one
// chain, and a bucket points to the node before its own first. A node is a pointer to the next, the value, and for
// some keys the hash code.
#pragma once

#include <ferry/detail/containers/keyed_nodes.hpp>
#include <ferry/detail/containers/keys.hpp>

#include <cstddef>
#include <string_view>
#include <type_traits>

namespace ferry::detail {

/// Offsets from the first field.
struct hash_fields {
  static constexpr std::size_t buckets = 0;
  static constexpr std::size_t bucket_count = word_size;
  static constexpr std::size_t first_node = 2 * word_size;
  static constexpr std::size_t size = 3 * word_size;
  static constexpr std::size_t load_factor = 4 * word_size;
  static constexpr std::size_t next_resize = 5 * word_size;
  static constexpr std::size_t only_bucket = 6 * word_size;  ///< stale unless there is just one
  static constexpr std::size_t end = 7 * word_size;
};

/// Whether nodes hold their hash code, which the type of the iterator tells.
template <class Iterator>
inline constexpr bool holds_hash_code = false;
template <template <class, bool, bool> class Iterator, class Value, bool Constant>
inline constexpr bool holds_hash_code<Iterator<Value, Constant, true>> = true;

template <class C>
struct hash_node
    : node_layout<typename C::value_type, word_size, holds_hash_code<typename C::iterator> ? word_size : 0> {
  static constexpr bool has_code = holds_hash_code<typename C::iterator>;
  static constexpr site sites[] = {{&tag_of<C>, "next", true}, {&tag_of<C>, "hash", true}};

  template <class Element, class Place>
  static constexpr facts what = keyed_value<C, Element>::what() | facts{.data_dependent = has_own_allocator<C>};

  template <class Element>
  static void follow_next(visitor& v, const std::byte* node) {
    const stepping into(v, &sites[0]);
    if (v.wants(node, word_size)) follow_node<C, hash_node, Element>(v, node);
  }

  template <class Element, class Place>
  static void visit(visitor& v, const std::byte* node) {
    follow_next<Element>(v, node);
    keyed_value<C, Element>::visit(v, node + hash_node::value_at);
    if constexpr (has_code) {
      const stepping into(v, &sites[1]);
      if (v.wants(node + hash_node::extra_at, word_size)) v.constant(node + hash_node::extra_at, word_size);
    }
  }
};

/// What a bucket points to: the first word of a node, or the table's own pointer to its first node. Following these
/// lets the walk enter the chain at every bucket at once.
template <class C>
struct hash_link : inner_part<word_size> {
  template <class Element, class Place>
  static constexpr facts what{.data_dependent = has_own_allocator<C>};

  template <class Element, class Place>
  static void visit(visitor& v, const std::byte* link) {
    hash_node<C>::template follow_next<Element>(v, link);
  }
};

template <class C>
struct hash_bucket : inner_part<word_size> {
  static constexpr site entry{&tag_of<C>, "bucket", true};

  template <class Element, class Place>
  static constexpr facts what{};

  template <class Element, class Place>
  static void visit(visitor& v, const std::byte* bucket) {
    if (!v.wants(bucket, word_size)) return;
    const stepping into(v, &entry);
    constexpr slot_trait traits = slot_trait::frozen | slot_trait::single;
    const address target = v.load(bucket);
    if (v.outlining || target == 0) return v.pointer(bucket, traits);
    follow_block<hash_link<C>>(v, bucket, target, {1}, inner_rule<Element>{}, place<>{}, traits | slot_trait::owned);
  }
};

template <class C>
struct hash_table_adapter : node_adapter<C, keyed_value> {
  using key = typename C::key_type;
  using hash = typename C::hasher;
  using equal = typename C::key_equal;
  using node = hash_node<C>;
  using held = type_list<typename C::value_type, hash, equal>;

  static constexpr std::size_t equal_at = size_as_base<equal> == 0 ? 0 : round_up(size_as_base<hash>, alignof(equal));
  static constexpr std::size_t functions_end = size_as_base<equal> == 0 ? size_as_base<hash> : equal_at + sizeof(equal);
  static constexpr std::size_t allocator_end =
      allocator_size<C> == 0 ? functions_end
                             : round_up(functions_end, alignof(typename C::allocator_type)) + allocator_size<C>;
  static constexpr std::size_t fields_at = round_up(allocator_end, word_size);
  static constexpr facts layout_facts = allocating_facts<C, fields_at, hash_fields::end>;

  static const char* check_layout() {
    // Text has its hash code in the node, and is hashed in both of the ways that `hash_bytes` has.
    constexpr std::string_view text = "a word and a half";
    bool known = false;
    if constexpr (has_mapped_values<C>) {
      known = finds_correctly(sample_of<C, std::string_view, int>{{"", 0}, {text, 0}}, text);
    } else {
      known = finds_correctly(sample_of<C, std::string_view>{std::string_view(), text}, text);
    }
    return known ? nullptr : "std::unordered_map and std::unordered_set";
  }

  static constexpr facts own_facts() {
    return layout_facts | function_object_facts<hash>() | function_object_facts<equal>();
  }

  template <class Element>
  static void visit(visitor& v, const std::byte* object) {
    visit_function_object<hash>(v, object);
    visit_function_object<equal>(v, object + equal_at);
    report_host_only(v, object + functions_end, allocator_end - functions_end);

    const std::byte* fields = object + fields_at;
    const address bucket_count = v.load(fields + hash_fields::bucket_count);
    if (bucket_count == 1) {
      report_link(v, fields);
    } else if (v.outlining) {
      v.pointer(fields, slot_trait::frozen);
    } else {
      follow_block<hash_bucket<C>>(v, fields, v.load(fields), {bucket_count}, inner_rule<Element>{}, place<>{},
                                   slot_trait::frozen | slot_trait::owned);
    }
    v.constant(fields + hash_fields::bucket_count, word_size);
    follow_node<C, node, Element>(v, fields + hash_fields::first_node);
    v.constant(fields + hash_fields::size, word_size);
    v.constant(fields + hash_fields::load_factor, sizeof(float));
    v.constant(fields + hash_fields::next_resize, word_size);
    if (bucket_count == 1) {
      report_link(v, fields + hash_fields::only_bucket);
    } else {
      v.blank(fields + hash_fields::only_bucket, word_size);
    }
  }

  FERRY_DETAIL_HOST_DEVICE static std::size_t size(const C& c) {
    return read_at<std::size_t>(&c, fields_at + hash_fields::size);
  }

  FERRY_DETAIL_HOST_DEVICE static chain_cursor<node> first(const std::byte* object) {
    return {pointer_at(object, fields_at + hash_fields::first_node)};
  }
  FERRY_DETAIL_HOST_DEVICE static chain_cursor<node> past_last(const std::byte*) { return {nullptr}; }

  /// The first value with an equal key, or null.
  template <class Given>
  FERRY_DETAIL_HOST_DEVICE static const void* find(const C& c, const Given& given) {
    static_assert(require_fit<layout_facts.problem, C>());
    if (size(c) == 0) return nullptr;
    const auto& sought = sought_key<key, hash, equal>(given);
    const std::byte* found = nullptr;
    if constexpr (computable_hash<hash, key>) found = search_bucket(detail::object_bytes(c), sought);
    if constexpr (!computable_hash<hash, key> || address_may_decide<key>) {
      for (chain_cursor<node> at = first(detail::object_bytes(c)); at.position != nullptr && found == nullptr;
           at.advance()) {
        if (matches(detail::object_bytes(c), at, sought)) found = at.element();
      }
    }
    return found;
  }

 private:
  template <class Sample>
  static bool finds_correctly(const Sample& sample, std::string_view present) {
    return iterates_correctly(sample) && word_at(&sample, 1) == sample.bucket_count() &&
           adapter_of<Sample>::find(sample, present) == &*sample.find(present);
  }

  template <class Sought>
  FERRY_DETAIL_HOST_DEVICE static bool matches(const std::byte* object, chain_cursor<node> at, const Sought& sought) {
    return compare_keys<key>(*reinterpret_cast<const equal*>(object + equal_at), sought, key_in<C>(at.element()));
  }

  FERRY_DETAIL_HOST_DEVICE static std::size_t code_at([[maybe_unused]] const hash& hasher, chain_cursor<node> at) {
    if constexpr (node::has_code) {
      return read_at<std::size_t>(at.position, node::extra_at);
    } else {
      return hash_key<key>(hasher, key_in<C>(at.element()));
    }
  }

  template <class Sought>
  FERRY_DETAIL_HOST_DEVICE static const std::byte* search_bucket(const std::byte* object, const Sought& sought) {
    const hash& hasher = *reinterpret_cast<const hash*>(object);
    const std::size_t code = hash_key<key>(hasher, sought);
    const auto bucket_count = read_at<std::size_t>(object, fields_at + hash_fields::bucket_count);
    const std::size_t bucket = code % bucket_count;
    chain_cursor<node> at{pointer_at(pointer_at(object, fields_at + hash_fields::buckets), bucket * word_size)};
    if (at.position == nullptr) return nullptr;
    for (at.advance(); at.position != nullptr; at.advance()) {
      const std::size_t other = code_at(hasher, at);
      if (other == code && matches(object, at, sought)) return at.element();
      if (other % bucket_count != bucket) break;
    }
    return nullptr;
  }
};

template <class C>
struct container_adapter<C, template_named("std::unordered_map")> : hash_table_adapter<C> {};
template <class C>
struct container_adapter<C, template_named("std::unordered_multimap")> : hash_table_adapter<C> {};
template <class C>
struct container_adapter<C, template_named("std::unordered_set")> : hash_table_adapter<C> {};
template <class C>
struct container_adapter<C, template_named("std::unordered_multiset")> : hash_table_adapter<C> {};

}  // namespace ferry::detail
