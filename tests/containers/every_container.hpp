// One struct with a member for each adapter, so that the suite instantiates one mirror and few kernels.
#pragma once

#include "support/on_device.hpp"

#include <deque>
#include <forward_list>
#include <list>
#include <map>
#include <memory>
#include <memory_resource>
#include <queue>
#include <set>
#include <string>
#include <tuple>
#include <unordered_map>
#include <unordered_set>
#include <valarray>
#include <variant>
#include <vector>

namespace every {

/// Orders by the remainder first.
struct ByRemainder {
  int divisor = 7;
  HD bool operator()(int a, int b) const { return a % divisor != b % divisor ? a % divisor < b % divisor : a < b; }
};

/// Makes many keys collide.
struct CoarseHash {
  short coarseness = 5;
  HD std::size_t operator()(int key) const { return static_cast<std::size_t>(key / coarseness); }
};

using Ints = std::vector<int>;

// clang-format off
#define EVERY_CONTAINER(X)                                                          \
  X(vector, std::pmr::vector<std::pmr::string>)                                     \
  X(bits, std::vector<bool>)                                                        \
  X(valarray, std::valarray<int>)                                                   \
  X(list, std::list<std::string>)                                                   \
  X(forward_list, std::pmr::forward_list<int>)                                      \
  X(deque, std::deque<int>)                                                         \
  X(deque_of_rows, std::pmr::deque<Ints>)                                           \
  X(queue, std::queue<int>)                                                         \
  X(map, std::map<std::string, std::list<std::string>>)                             \
  X(multimap, std::pmr::multimap<int, std::tuple<char, Ints, int>, ByRemainder>)    \
  X(set, std::set<int>)                                                             \
  X(table, std::unordered_map<std::string, std::shared_ptr<int>>)                   \
  X(multitable, std::pmr::unordered_multimap<int, std::variant<int, Ints>, CoarseHash>) \
  X(hashed_set, std::unordered_set<int>)

#define EVERY_DECLARE(name, ...) __VA_ARGS__ name;
#define EVERY_LIST(name, ...) name,
#define EVERY_USE(name, ...) use(#name, all.name);
// clang-format on

struct All {
  EVERY_CONTAINER(EVERY_DECLARE)
  Ints results = Ints(1);
};

template <class AllOrConst, class Use>
void for_each_container(AllOrConst& all, const Use& use) {
  EVERY_CONTAINER(EVERY_USE)
}

}  // namespace every

FERRY_DESCRIBE(every::ByRemainder);
FERRY_DESCRIBE(every::CoarseHash);
FERRY_DESCRIBE(every::All, EVERY_CONTAINER(EVERY_LIST) results);

namespace every {

/// Short for some numbers, and long for others.
inline std::string text_for(int number) {
  return std::to_string(number) + std::string(static_cast<std::size_t>(number % 23), 'x');
}

/// Adds the elements for the numbers in `[first, end)`, some at the front and some at the back.
inline void fill(All& all, int first, int end) {
  all.valarray.resize(all.valarray.size() + static_cast<std::size_t>(end - first), first);
  for (int n = first; n != end; ++n) {
    const std::string text = text_for(n);
    all.vector.emplace_back(text);
    all.bits.push_back(n % 3 == 0);
    all.list.push_back(text);
    all.forward_list.push_front(n);
    n % 3 == 0 ? all.deque.push_front(n) : all.deque.push_back(n);
    n % 3 == 0 ? all.deque_of_rows.push_front({n}) : all.deque_of_rows.push_back({n, 1});
    all.queue.push(n);
    all.map[text].resize(static_cast<std::size_t>(n % 4), text);
    all.multimap.emplace(n / 2, std::tuple<char, Ints, int>('a', {n}, n));
    all.set.insert(n * 2);
    all.table[text] = std::make_shared<int>(n);
    all.multitable.emplace(n / 2, n % 3 == 0 ? std::variant<int, Ints>(n) : Ints{n});
    all.hashed_set.insert(n * 2);
  }
}

inline std::unique_ptr<All> make(int size) {
  auto all = std::make_unique<All>();
  fill(*all, 0, size);
  return all;
}

/// Digests all that it is given, in order, and changes whatever is not const.
struct Visit {
  unsigned long digest = 0;

  template <class T>
  HD void operator()(T& x) {
    if constexpr (std::is_arithmetic_v<T>) {
      digest = digest * 31 + static_cast<unsigned long>(x);
      if constexpr (!std::is_const_v<T>) x ^= 1;
    } else if constexpr (requires { x.second; }) {
      (*this)(x.first);
      (*this)(x.second);
    } else if constexpr (requires { x.use_count(); }) {
      (*this)(static_cast<std::conditional_t<std::is_const_v<T>, const int, int>&>(*ferry::get(x)));
    } else if constexpr (requires { x.index(); }) {
      x.index() == 0 ? (*this)(*std::get_if<0>(&x)) : (*this)(*std::get_if<1>(&x));
    } else if constexpr (requires { std::tuple_size<T>::value; }) {
      (*this)(std::get<1>(x));
      (*this)(std::get<2>(x));
    } else if constexpr (requires {
                           typename T::const_reference;
                           requires std::is_same_v<typename T::const_reference, bool>;
                         }) {
      for (auto&& bit : ferry::items(x)) {
        digest = digest * 3 + bit;
        if constexpr (!std::is_const_v<T>) bit = !bit;
      }
    } else {
      digest += ferry::items(x).size();
      for (auto& element : ferry::items(x)) (*this)(element);
    }
  }
};

#define EVERY_VISIT(name, ...) visit(all.name);

template <class AllOrConst>
HD int visit_all(AllOrConst& all) {
  Visit visit;
  EVERY_CONTAINER(EVERY_VISIT)
  return static_cast<int>(visit.digest % 1000000007);
}

/// The names of the members that differ, by the containers' own comparisons where they have them.
inline std::string differences(const All& a, const All& b) {
  std::string names;
#define EVERY_COMPARE(name) \
  if (a.name != b.name) names += #name " "
  EVERY_COMPARE(vector);
  EVERY_COMPARE(bits);
  EVERY_COMPARE(list);
  EVERY_COMPARE(forward_list);
  EVERY_COMPARE(deque);
  EVERY_COMPARE(deque_of_rows);
  EVERY_COMPARE(queue);
  EVERY_COMPARE(map);
  EVERY_COMPARE(set);
  EVERY_COMPARE(hashed_set);
  EVERY_COMPARE(results);
  for (const auto& [key, value] : a.table) {
    if (*b.table.at(key) != *value) return names + "table";
  }
  return visit_all(a) != visit_all(b) ? names + "digest" : names;
}

}  // namespace every
