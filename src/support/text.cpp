#include "support/text.hpp"

#include <array>
#include <cinttypes>
#include <cstdio>

namespace ferry::detail {

std::string size_text(std::size_t bytes) {
  if (bytes < 1024) return std::to_string(bytes) + " B";
  constexpr std::array units{"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  double value = static_cast<double>(bytes) / 1024;
  std::size_t unit = 0;
  for (; value >= 1024; value /= 1024) ++unit;
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), "%.1f %s", value, units[unit]);
  return text.data();
}

std::string count_text(count value) {
  return value.negative ? std::to_string(static_cast<std::int64_t>(value.bits)) : std::to_string(value.bits);
}

std::string address_text(std::uintptr_t where) {
  std::array<char, 32> text{};
  std::snprintf(text.data(), text.size(), "0x%" PRIxPTR, where);
  return text.data();
}

std::string tidy_type_name(std::string_view name) {
  std::string tidy(name);
  for (const std::string_view mark : {"{anonymous}::", "(anonymous namespace)::", "<unnamed>::", "__cxx11::"}) {
    for (std::size_t at = 0; (at = tidy.find(mark, at)) != std::string::npos;) tidy.erase(at, mark.size());
  }
  // nvcc gives an unnamed namespace a name for the host compiler.
  for (std::size_t at = 0; (at = tidy.find("_GLOBAL__N_", at)) != std::string::npos;) {
    tidy.erase(at, tidy.find("::", at) + 2 - at);
  }
  for (std::size_t at = 0; (at = tidy.find(" >", at)) != std::string::npos;) tidy.erase(at, 1);
  // Some compilers spell out the usual default arguments.
  for (const std::string_view usual : {", std::allocator<", ", std::char_traits<", ", std::less<", ", std::hash<",
                                       ", std::equal_to<", ", std::default_delete<"}) {
    for (std::size_t at = 0; (at = tidy.find(usual, at)) != std::string::npos;) {
      std::size_t end = at + usual.size();
      for (int depth = 1; depth != 0 && end != tidy.size(); ++end)
        depth += int{tidy[end] == '<'} - int{tidy[end] == '>'};
      tidy.erase(at, end - at);
    }
  }
  constexpr std::string_view string = "basic_string<char>";
  for (std::size_t at = 0; (at = tidy.find(string, at)) != std::string::npos;)
    tidy.replace(at, string.size(), "string");
  return tidy;
}

}  // namespace ferry::detail
