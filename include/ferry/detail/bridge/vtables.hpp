// The untemplated half of pointers to polymorphic classes. src/describe/vtables.cpp implements it.
#pragma once

#include <ferry/detail/bridge/code_table.hpp>
#include <ferry/detail/bridge/visitor.hpp>

#include <cstddef>
#include <string_view>
#include <typeinfo>

namespace ferry::detail {

struct dynamic_type {
  const std::type_info& type;
  std::ptrdiff_t to_complete_object;
};

dynamic_type dynamic_type_from(address vtable_pointer) noexcept;
void refuse_unknown_type(visitor& v, const std::byte* slot, const std::type_info& found, std::string_view base);
[[noreturn]] void refuse_unknown_part(const std::type_info& found, std::string_view base);

/// Reports the vtable pointers of the complete object at `object`. False if it is not of the table's class.
bool visit_vtable_pointers(visitor& v, const std::byte* object, code_table& table);

}  // namespace ferry::detail
