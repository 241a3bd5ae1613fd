// Text for messages and reports.
#pragma once

#include <ferry/detail/rule_types.hpp>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace ferry::detail {

/// Such as "512 B" or "1.5 GiB".
std::string size_text(std::size_t bytes);

std::string count_text(count value);
std::string address_text(std::uintptr_t where);

/// A type's name without the compilers' marks for unnamed and inline namespaces.
std::string tidy_type_name(std::string_view name);

}  // namespace ferry::detail
