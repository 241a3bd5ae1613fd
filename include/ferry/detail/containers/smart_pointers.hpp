// `unique_ptr`, `shared_ptr`, `weak_ptr` and `reference_wrapper`: a frozen pointer with `one()`. One to an array does
// not know its length, so it needs `array(n)`.
//
// Their other words, a deleter or the address of the reference counts, are zero on the device and never written.
#pragma once

#include <ferry/detail/containers/allocators.hpp>

#include <cstddef>
#include <type_traits>

namespace ferry::detail {

/// `Adapter::report_rest(v, object)` reports all else, and says whether the pointer, at `PointerAt`, is still to do.
template <class C, class Pointer, std::size_t PointerAt, class Adapter = container_adapter<C>>
struct smart_pointer_adapter {
  using element = std::conditional_t<std::is_pointer_v<Pointer>, std::remove_pointer_t<Pointer>, std::byte>;
  using held = type_list<element>;
  static constexpr bool has_pointers = true;
  static constexpr std::size_t pointer_offset = PointerAt;
  static constexpr facts own_facts{};

  template <class First, class... Rest>
  static std::is_array<First> is_to_array(type_list<First, Rest...>);

  template <class Element, class Place>
  static constexpr facts target_facts = mistake_if(!std::is_pointer_v<Pointer>, mistake::class_pointer) |
                                        Adapter::own_facts | block_container_facts<element, Element, Place>;

  template <class Element, class Place>
  static constexpr facts what =
      mistake_if(decltype(is_to_array(typename template_parts<C>::arguments{}))::value, mistake::bare_pointer) |
      mistake_if(
          !std::is_same_v<Element, nested_rule> &&
              requires { requires complete_object<element> && has_vtable<element>; },
          mistake::not_a_sequence) |
      target_facts<Element, Place>;

  template <class Element, class Place>
  static void outline(visitor& v, const std::byte* object) {
    if (Adapter::report_rest(v, object)) v.pointer(object + PointerAt, slot_trait::frozen);
  }

  template <class Element, class Place>
  static void follow(visitor& v, const std::byte* object, [[maybe_unused]] const Element& each, const Place& at) {
    const std::byte* slot = object + PointerAt;
    if (v.outlining || v.load(slot) == 0) return outline<Element, Place>(v, object);
    if (!Adapter::report_rest(v, object)) return;
    if constexpr (std::is_same_v<Element, nested_rule>) {
      follow_one<element>(v, slot, at, slot_trait::frozen);
    } else {
      follow_block<element>(v, slot, v.load(slot), {1}, each, at, slot_trait::frozen | slot_trait::single);
    }
  }

  template <class Element, class Place>
  static void follow_array(visitor& v, const std::byte* object, count size, const Element& each, const Place& at) {
    const std::byte* slot = object + PointerAt;
    if (v.outlining) return outline<Element, Place>(v, object);
    if (Adapter::report_rest(v, object))
      follow_block<element>(v, slot, v.load(slot), size, each, at, slot_trait::frozen);
  }

  FERRY_DETAIL_HOST_DEVICE static Pointer target(const C& c) {
    static_assert(std::is_pointer_v<Pointer>, "ferry: get() needs a deleter whose pointer type is a raw pointer");
    return read_at<Pointer>(&c, PointerAt);
  }
};

/// The deleter comes first.
template <class C>
struct container_adapter<C, template_named("std::unique_ptr")>
    : smart_pointer_adapter<C, typename C::pointer, sizeof(C) - word_size> {
  static constexpr facts own_facts = mistake_if(alignof(C) > word_size, mistake::unknown_layout);

  static const char* check_layout() {
    char target = 0;
    const sample_of<C, char, void (*)(char*)> sample(&target, [](char*) {});
    return sizeof sample == 2 * word_size && word_at(&sample, 1) == address_of(&target) ? nullptr : "std::unique_ptr";
  }

  static bool report_rest(visitor& v, const std::byte* object) {
    report_host_only(v, object, sizeof(C) - word_size);
    return true;
  }
};

/// Whether the counts that a `weak_ptr` points to, which follow a vtable pointer, still show an owner.
inline bool has_owner(const std::byte* counts) {
  return __atomic_load_n(reinterpret_cast<const int*>(counts + word_size), __ATOMIC_RELAXED) != 0;
}

template <class Shared>
const char* check_shared_layout() {
  const char target = 0;
  const sample_from_words<Shared> sample{address_of(&target), 0};
  return sizeof(Shared) == 2 * word_size && sample.object.get() == &target ? nullptr : "std::shared_ptr";
}

template <class Shared>
const char* check_weak_layout() {
  Shared owner(new char);
  const typename Shared::weak_type watcher(owner);
  const bool known = sizeof owner == 2 * word_size && word_at(&owner, 0) == address_of(owner.get()) &&
                     word_at(&watcher, 0) == word_at(&owner, 0) && has_owner(pointer_at(&watcher, word_size));
  owner.reset();
  return known && !has_owner(pointer_at(&watcher, word_size)) ? nullptr : "std::weak_ptr";
}

template <class C>
struct container_adapter<C, template_named("std::shared_ptr")>
    : smart_pointer_adapter<C, typename C::element_type*, 0> {
  static constexpr auto check_layout = &check_shared_layout<sample_of<C, char>>;

  static bool report_rest(visitor& v, const std::byte* object) {
    v.blank(object + word_size, word_size);
    return true;
  }
};

/// An expired one is null on the device. One that has no counts is a copy of that kind.
template <class C>
struct container_adapter<C, template_named("std::weak_ptr")> : smart_pointer_adapter<C, typename C::element_type*, 0> {
  static constexpr facts own_facts{.data_dependent = true, .dynamic = true};

  static const char* check_layout() { return check_weak_layout<decltype(sample_of<C, char>().lock())>(); }

  static bool report_rest(visitor& v, const std::byte* object) {
    // What a staged visitor sees may have come from a device, and then has no counts, whatever that word holds.
    const address counts = v.load(object + word_size);
    const bool has_counts = counts != 0 && (!v.staged || v.is_in_place(counts, 2 * word_size));
    const bool is_live = v.load(object) != 0 && (!has_counts || has_owner(reinterpret_cast<const std::byte*>(counts)));
    if (!is_live) v.blank(object, word_size);
    v.blank(object + word_size, word_size);
    return is_live;
  }

  FERRY_DETAIL_HOST_DEVICE static typename C::element_type* target(const C& c) {
#ifndef __CUDA_ARCH__
    if (const std::byte* counts = detail::pointer_at(&c, word_size); counts != nullptr && !has_owner(counts))
      return nullptr;
#endif
    return read_at<typename C::element_type*>(&c);
  }
};

/// Its `weak_ptr` to the object itself is of no use on the device.
template <class C>
struct container_adapter<C, template_named("std::enable_shared_from_this")> {
  using held = type_list<>;
  static constexpr bool has_pointers = true;

  static const char* check_layout() { return nullptr; }

  template <class Element, class Place>
  static constexpr facts what{};

  template <class Element, class Place>
  static void outline(visitor& v, const std::byte* object) {
    v.blank(object, sizeof(C));
  }

  template <class Element, class Place>
  static void follow(visitor& v, const std::byte* object, const Element&, const Place&) {
    outline<Element, Place>(v, object);
  }
};

template <class C>
struct container_adapter<C, template_named("std::reference_wrapper")> : smart_pointer_adapter<C, typename C::type*, 0> {
  static const char* check_layout() { return sizeof(C) == word_size ? nullptr : "std::reference_wrapper"; }
  static bool report_rest(visitor&, const std::byte*) { return true; }
};

template <class T>
concept smart_pointer = container<T> && requires(const T& pointer) { adapter_of<T>::target(pointer); };

template <smart_pointer M, class Place>
struct binding<M, one_rule, Place> : container_binding<M, nested_rule, Place> {
  static void follow(visitor& v, const std::byte* object, one_rule, const Place& at) {
    binding::follow_elements(v, object, {}, at);
  }
};

template <smart_pointer M, class Element, class Place>
struct binding<M, counted_rule<counted::array, Element>, Place> {
  using adapter = adapter_of<M>;

  static constexpr std::size_t pointer_offset = adapter::pointer_offset;
  static constexpr facts what = adapter::template target_facts<Element, Place> | facts{.data_dependent = true};
  static void outline(visitor& v, const std::byte* object) { adapter::template outline<Element, Place>(v, object); }
  static void follow(visitor& v, const std::byte* object, const counted_rule<counted::array, Element>& value,
                     const Place& at) {
    require_known_layout<adapter::check_layout>();
    adapter::follow_array(v, object, value.size, value.element, at);
  }
};

}  // namespace ferry::detail
