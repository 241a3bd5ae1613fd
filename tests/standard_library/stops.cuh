// Operations that would throw, allocate or free.
#pragma once

#include <cstdlib>

#include "containers.cuh"

/// An allocator of the user's own, which only the host can call.
template <class T>
struct HostAllocator {
  using value_type = T;
  T* allocate(std::size_t count) { return static_cast<T*>(std::calloc(count, sizeof(T))); }
  void deallocate(T* memory, std::size_t) { std::free(memory); }
  bool operator==(const HostAllocator&) const = default;
};

STOPS(vector_at,
      "would throw std::out_of_range: vector::_M_range_check: __n (which is 300) >= this->size() (which is 24)") {
  return d.mixed.at(d.three * 100);
}
STOPS(array_at, "would throw std::out_of_range: array::at") { return d.four.at(d.three + 1); }
STOPS(string_substr, "would throw std::out_of_range: basic_string::substr") { return d.word.substr(d.three + 1)[0]; }
STOPS(optional_value, "would throw std::bad_optional_access") { return d.nothing.value(); }
STOPS(variant_get, "would throw std::bad_variant_access") { return std::get<int>(choose(d.three)); }
STOPS(vector_too_long, "would throw std::length_error: vector::reserve") {
  d.mixed.reserve(-d.three);
  return 0;
}

STOPS(vector_copy, "would allocate") {
  const std::vector<int> copy = d.mixed;
  return copy[d.three];
}
STOPS(vector_push_back, "would allocate") {
  d.none.push_back(d.three);
  return 0;
}
STOPS(vector_resize, "would allocate") {
  d.rows.resize(d.three * 100);
  return 0;
}
STOPS(string_copy, "would allocate") {
  const std::string copy = d.text;
  return copy[d.three];
}
STOPS(string_plus, "would allocate") { return (d.word + d.text)[d.three]; }
STOPS(allocator, "would allocate") { return std::allocator<int>().allocate(d.three) != nullptr; }
STOPS(own_allocator, "would allocate") {
  const std::vector<int, HostAllocator<int>> numbers(d.three);
  return numbers[1];
}

STOPS(vector_of_vectors_clear, "would free") {
  d.rows.clear();
  return 0;
}
STOPS(unique_ptr_reset, "would free") {
  d.owners[0].reset();
  return 0;
}
