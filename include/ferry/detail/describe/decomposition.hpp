// Names all the members of a struct with a structured binding, which gives their exact types and their addresses.
//
// C++20 has no variadic structured binding, so macros write one for each number of members, up to `most_decomposed`.
// The names are `ferry_` and two hexadecimal digits.
#pragma once

#include <cstddef>

#pragma GCC system_header  // binding a packed member would warn

namespace ferry::detail {

inline constexpr std::size_t most_decomposed = 128;

/// `apply(object, use)` calls `use.operator()<types...>(members...)`. A wrong `Count` is a hard error.
template <std::size_t Count>
struct decomposition;

// clang-format off
#define FERRY_DETAIL_TO_0(use, row) use(row##0)
#define FERRY_DETAIL_TO_1(use, row) FERRY_DETAIL_TO_0(use, row), use(row##1)
#define FERRY_DETAIL_TO_2(use, row) FERRY_DETAIL_TO_1(use, row), use(row##2)
#define FERRY_DETAIL_TO_3(use, row) FERRY_DETAIL_TO_2(use, row), use(row##3)
#define FERRY_DETAIL_TO_4(use, row) FERRY_DETAIL_TO_3(use, row), use(row##4)
#define FERRY_DETAIL_TO_5(use, row) FERRY_DETAIL_TO_4(use, row), use(row##5)
#define FERRY_DETAIL_TO_6(use, row) FERRY_DETAIL_TO_5(use, row), use(row##6)
#define FERRY_DETAIL_TO_7(use, row) FERRY_DETAIL_TO_6(use, row), use(row##7)
#define FERRY_DETAIL_TO_8(use, row) FERRY_DETAIL_TO_7(use, row), use(row##8)
#define FERRY_DETAIL_TO_9(use, row) FERRY_DETAIL_TO_8(use, row), use(row##9)
#define FERRY_DETAIL_TO_a(use, row) FERRY_DETAIL_TO_9(use, row), use(row##a)
#define FERRY_DETAIL_TO_b(use, row) FERRY_DETAIL_TO_a(use, row), use(row##b)
#define FERRY_DETAIL_TO_c(use, row) FERRY_DETAIL_TO_b(use, row), use(row##c)
#define FERRY_DETAIL_TO_d(use, row) FERRY_DETAIL_TO_c(use, row), use(row##d)
#define FERRY_DETAIL_TO_e(use, row) FERRY_DETAIL_TO_d(use, row), use(row##e)
#define FERRY_DETAIL_TO_f(use, row) FERRY_DETAIL_TO_e(use, row), use(row##f)

#define FERRY_DETAIL_ROWS_0(use)
#define FERRY_DETAIL_ROWS_1(use) FERRY_DETAIL_ROWS_0(use) FERRY_DETAIL_TO_f(use, ferry_0),
#define FERRY_DETAIL_ROWS_2(use) FERRY_DETAIL_ROWS_1(use) FERRY_DETAIL_TO_f(use, ferry_1),
#define FERRY_DETAIL_ROWS_3(use) FERRY_DETAIL_ROWS_2(use) FERRY_DETAIL_TO_f(use, ferry_2),
#define FERRY_DETAIL_ROWS_4(use) FERRY_DETAIL_ROWS_3(use) FERRY_DETAIL_TO_f(use, ferry_3),
#define FERRY_DETAIL_ROWS_5(use) FERRY_DETAIL_ROWS_4(use) FERRY_DETAIL_TO_f(use, ferry_4),
#define FERRY_DETAIL_ROWS_6(use) FERRY_DETAIL_ROWS_5(use) FERRY_DETAIL_TO_f(use, ferry_5),
#define FERRY_DETAIL_ROWS_7(use) FERRY_DETAIL_ROWS_6(use) FERRY_DETAIL_TO_f(use, ferry_6),

#define FERRY_DETAIL_ITSELF(name) name
#define FERRY_DETAIL_NAMES(use, row, column) FERRY_DETAIL_ROWS_##row(use) FERRY_DETAIL_TO_##column(use, ferry_##row)

#define FERRY_DETAIL_CASE(row, column)                                                                                 \
  template <>                                                                                                          \
  struct decomposition<0x##row##column + 1> {                                                                          \
    template <class T, class Use>                                                                                      \
    __attribute__((no_sanitize("undefined"))) static constexpr auto apply(T& object, const Use& use) {                 \
      auto& [FERRY_DETAIL_NAMES(FERRY_DETAIL_ITSELF, row, column)] = object;                                           \
      return use.template operator()<FERRY_DETAIL_NAMES(decltype, row, column)>(                                       \
          FERRY_DETAIL_NAMES(FERRY_DETAIL_ITSELF, row, column));                                                       \
    }                                                                                                                  \
  };

#define FERRY_DETAIL_ROW(row)                                                                                          \
  FERRY_DETAIL_CASE(row, 0) FERRY_DETAIL_CASE(row, 1) FERRY_DETAIL_CASE(row, 2) FERRY_DETAIL_CASE(row, 3)              \
  FERRY_DETAIL_CASE(row, 4) FERRY_DETAIL_CASE(row, 5) FERRY_DETAIL_CASE(row, 6) FERRY_DETAIL_CASE(row, 7)              \
  FERRY_DETAIL_CASE(row, 8) FERRY_DETAIL_CASE(row, 9) FERRY_DETAIL_CASE(row, a) FERRY_DETAIL_CASE(row, b)              \
  FERRY_DETAIL_CASE(row, c) FERRY_DETAIL_CASE(row, d) FERRY_DETAIL_CASE(row, e) FERRY_DETAIL_CASE(row, f)

FERRY_DETAIL_ROW(0) FERRY_DETAIL_ROW(1) FERRY_DETAIL_ROW(2) FERRY_DETAIL_ROW(3)
FERRY_DETAIL_ROW(4) FERRY_DETAIL_ROW(5) FERRY_DETAIL_ROW(6) FERRY_DETAIL_ROW(7)
// clang-format on

}  // namespace ferry::detail
