// The data that the operations work on, and the macros that enter an operation in the table.
#pragma once

#include <ferry/ferry.hpp>

#include <algorithm>
#include <array>
#include <memory>
#include <numeric>
#include <optional>
#include <string>
#include <vector>

struct Item {
  int key;
  float weight;
  constexpr auto operator<=>(const Item&) const = default;
};

/// Not a literal type. Many particles have the same mass, so the order of equal elements shows.
struct Particle {
  __host__ __device__ explicit Particle(int number = 0) : id(number), mass(number % 5) {}
  __host__ __device__ bool operator<(const Particle& other) const { return mass < other.mass; }
  __host__ __device__ bool operator==(const Particle& other) const { return id == other.id; }
  int id;
  int mass;
};
FERRY_DESCRIBE(Particle);

/// Operations take their inputs from here, so that the compiler cannot work out their answers.
struct Values {
  std::vector<int> mixed{5, 3, 9, 3, 3, 8, 1, 7, 7, 2, 6, 4, 0, 19, 12, 15, 11, 18, 10, 14, 13, 17, 16, 20};
  std::vector<int> sorted{1, 2, 3, 3, 3, 5, 8, 13, 21, 34, 55, 89};
  std::vector<int> room = std::vector<int>(40, -1);
  std::vector<int> none;
  std::vector<unsigned char> bytes{200, 1, 2, 3, 255, 7, 9};
  std::vector<double> reals{1.5, -2.25, 0.0, 8.0, 1e-310};
  std::vector<Item> items{{4, 1.5F}, {2, 0.5F}, {9, 2.0F}, {2, 4.0F}};
  std::vector<std::vector<int>> rows{{1, 2}, {1, 2, 3}, {0}};
  std::vector<std::string> words{"pear", "apple", "a word that is too long for its own object", "fig"};
  std::vector<std::string> letters{"c", "a", "d", "b"};
  std::vector<Particle> particles{mixed.begin(), mixed.end()};
  std::array<Particle, 2> couple[2]{{Particle(1), Particle(2)}, {Particle(3), Particle(4)}};
  std::array<std::pair<Particle, int>, 3> tagged{{{Particle(1), 8}, {Particle(2), 6}, {Particle(3), 7}}};
  std::string word = "abc";
  std::string text = "the quick brown fox jumps over the lazy dog \xe9";
  std::wstring wide = L"a wide string of some length";
  std::u8string utf8 = u8"eight bits to each of these letters";
  std::u16string utf16 = u"sixteen bits each";
  std::u32string utf32 = U"thirty-two bits each";
  std::array<int, 4> four{4, 1, 3, 2};
  std::optional<int> some = 7;
  std::optional<int> nothing;
  int zero = 0;
  int three = 3;
  unsigned long pattern = 0x00f0'0000'1234'5600;

  bool operator==(const Values&) const = default;
};

struct Data : Values {
  Data() {
    for (const Item& item : items) owners.push_back(std::make_unique<Item>(item));
  }

  std::vector<std::unique_ptr<Item>> owners;
  long answer = 0;
};

FERRY_DESCRIBE(Values, mixed, sorted, room, none, bytes, reals, items, rows, words, letters, particles, word, text,
               wide, utf8, utf16, utf32);
FERRY_DESCRIBE(Data, FERRY_BASE(Values), owners);

/// Combines several results into one answer. The two sides evaluate the arguments in opposite orders.
template <class... Results>
constexpr long digest(Results... results) {
  unsigned long all = 0;
  ((all = all * 1'000'003 + static_cast<unsigned long>(static_cast<long>(results))), ...);
  return static_cast<long>(all);
}

template <class Range>
constexpr long digest_range(Range&& range) {
  long all = 0;
  for (auto&& element : range) all = digest(all, element);
  return all;
}

template <class Ordering>
constexpr int sign(Ordering order) {
  return (order > 0) - (order < 0);
}

struct Operation {
  const char* name;
  const char* message;  ///< What it prints as it stops a kernel, or null if it gives an answer.
  void (*on_host)(Data*);
  void (*kernel)(Data*);
};

inline std::vector<Operation> table;

template <class Body>
__global__ void run_in_kernel(Data* data) {
  data->answer = Body::run(*data);
}

template <class Body>
bool enter(const char* name, const char* message) {
  table.push_back({name, message, [](Data* data) { data->answer = Body::run(*data); }, run_in_kernel<Body>});
  return true;
}

/// Begins a function of `d` that must stop a kernel with that message. It is constexpr, which is where nvcc gives no
/// warning, and a template, so that it need not be a constant expression.
#define STOPS(name, message)                                      \
  struct name##_body {                                            \
    template <class = void>                                       \
    static constexpr long run(Data& d);                           \
  };                                                              \
  const bool name##_entered = enter<name##_body>(#name, message); \
  template <class>                                                \
  constexpr long name##_body::run(Data& d)

/// Begins a function of `d` that must give the same answer, and leave the same data, in a kernel as on the host.
#define AGREES(name) STOPS(name, nullptr)
