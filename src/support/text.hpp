// Text for messages and reports.
#pragma once

#include <ferry/detail/bridge/count.hpp>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

namespace ferry::detail {

/// Such as "512 B" or "1.5 GiB".
std::string size_text(std::size_t bytes);

std::string count_text(count value);
std::string address_text(std::uintptr_t where);

/// A type's name without the compilers' marks for unnamed and inline namespaces, or g++'s space in `> >`.
std::string tidy_type_name(std::string_view name);

/// A path of more steps than twice this keeps that many at each end, with `folded_steps` between them.
inline constexpr std::size_t steps_at_each_end = 6;
inline std::string folded_steps(std::size_t count) { return "...(" + std::to_string(count) + " more).."; }

}  // namespace ferry::detail
