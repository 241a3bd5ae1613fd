// What a description does with the members and bytes that it does not list. Templates fill in one table for each
// description, from the first object that is visited, and src/describe runs it.
#pragma once

#include <ferry/detail/bridge/code_table.hpp>
#include <ferry/detail/bridge/visitor.hpp>

#include <cstddef>
#include <span>
#include <string_view>

namespace ferry::detail {

/// The object that the visited one is, or is a base of.
struct complete_object_ref {
  const std::byte* first = nullptr;
  code_table* vtable = nullptr;  ///< null if it has none
  bool is_derived = false;       ///< the visited object is a base of it
};

inline constexpr complete_object_ref without_vtable;

class unlisted_table;

/// Adds the members of the aggregate at `object` to the table.
using member_adder = void (*)(unlisted_table&, const std::byte* object);

/// A base or member of an aggregate, and what is done with each of its elements.
struct aggregate_member {
  const type_tag* owner;
  std::string_view name;  ///< empty for a base, and if the compiler cannot tell it
  std::size_t position;   ///< among the owner's own members, from 1; 0 for a base
  std::size_t elements;   ///< 0 if it is no array
  std::size_t stride;
  std::size_t data_size;  ///< of one element
  bool is_const;

  void (*visit)(visitor&, const std::byte* element) = nullptr;
  /// Without `visit`, an element is replaced by its own members.
  const type_tag* type = nullptr;
  member_adder add_members = nullptr;
};

class unlisted_table {
 public:
  /// Every address that is given while the table is filled in belongs to `object`.
  unlisted_table(const type_tag& type, const std::byte* object, std::size_t size);
  unlisted_table(unlisted_table&& other) noexcept;
  unlisted_table& operator=(unlisted_table&&) = delete;
  ~unlisted_table();

  // These come first.
  void mark_listed(const void* first, std::size_t size);
  void mark_vtable_pointers(const complete_object_ref& whole);
  /// `mask` is as long as the object, and zero where that has padding.
  void mark_padding(std::span<const unsigned char> mask);
  /// Says that `report_the_rest` will be called.
  void expect_report() noexcept;

  /// Has the member at `first` visited, unless it is listed. Throws for one that is listed only in part, unless it is
  /// a base and the rest will be reported.
  void add(const aggregate_member& member, const volatile void* first);

  /// Has all that is not listed blanked.
  void blank_the_rest();
  /// Has all that is not listed reported to `visitor::unlisted`. `alignment` is the class's.
  void report_the_rest(bool vouched_for, std::size_t alignment);

  /// `hidden` are the words of this object that FERRY_HIDDEN names, which count as listed.
  void visit(visitor& v, const std::byte* object, std::span<const std::byte* const> hidden = {}) const;

 private:
  struct contents;
  contents* contents_;  // owned; a `unique_ptr` is slow to compile
};

/// An aggregate that is visited with no description.
struct inferred_type {
  const type_tag& tag;
  member_adder add_members;
  const unlisted_table* table = nullptr;  ///< made by the first visit, and read and written atomically
};

void visit_inferred(visitor& v, const std::byte* object, inferred_type& type);

/// Throws for a type whose description is being inferred, though another file has one.
[[noreturn]] void refuse_unseen_description(const type_tag& type);

/// Throws for a reference member that is listed from a class that inherits it through a virtual base.
[[noreturn]] void refuse_inherited_reference(const type_tag& owner);

}  // namespace ferry::detail
