#include "support/mappings.hpp"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <string_view>
#include <thread>
#include <vector>

namespace {

using ferry::detail::address;
using ferry::detail::bytes_at;
using ferry::detail::mapping_probe;
using ferry::detail::range;
constexpr auto reading = ferry::detail::access::read;
constexpr auto writing = ferry::detail::access::write;

const auto page = static_cast<std::size_t>(getpagesize());

/// A page for each letter: `w` is writable, `r` is read-only, `-` has no access, and `s` is a writable shared mapping.
class pages {
 public:
  explicit pages(std::string_view kinds) : size_(kinds.size() * page) {
    first_ = reinterpret_cast<address>(mmap(nullptr, size_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    for (std::size_t index = 0; index != kinds.size(); ++index) {
      void* const one = bytes_at(at(index));
      const int sharing = kinds[index] == 's' ? MAP_SHARED : MAP_PRIVATE;
      EXPECT_EQ(mmap(one, page, PROT_READ | PROT_WRITE, sharing | MAP_ANONYMOUS | MAP_FIXED, -1, 0), one);
      std::memset(one, 0x5A, page);
      if (kinds[index] == 'r') mprotect(one, page, PROT_READ);
      if (kinds[index] == '-') mprotect(one, page, PROT_NONE);
    }
  }
  pages(const pages&) = delete;
  pages& operator=(const pages&) = delete;
  ~pages() { munmap(bytes_at(first_), size_); }

  [[nodiscard]] address at(std::size_t index) const { return first_ + index * page; }

 private:
  std::size_t size_;
  address first_;
};

template <class T>
range bytes_of(const T& object) {
  return {reinterpret_cast<address>(&object), reinterpret_cast<address>(&object + 1)};
}

// A GPU's driver reserves many GiB at once, with no access.
TEST(Mappings, AllOfAReservationIsReservedAndSoIsItsEnd) {
  constexpr std::size_t step = std::size_t{1} << 32U;
  void* const room = mmap(nullptr, 5 * step, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ASSERT_NE(room, MAP_FAILED);
  const address first = ferry::detail::align_up(reinterpret_cast<address>(room), step);
  const address end = first + 3 * step;
  munmap(bytes_at(end), step);

  const mapping_probe probe;
  for (address value = first; value <= end; value += step / 2) EXPECT_TRUE(probe.is_reserved(value));
  for (const address value : {address{0}, end + step / 2, first + (address{1} << 48U), ~address{0}})
    EXPECT_FALSE(probe.is_reserved(value));
  munmap(room, end - reinterpret_cast<address>(room));
  munmap(bytes_at(end + step), reinterpret_cast<address>(room) + step - first);
}

TEST(Mappings, EveryRangeEndsWhereAccessEnds) {
  constexpr std::string_view kinds = "-wwwrrwsw-w-";
  const pages memory(kinds);
  const mapping_probe reused;
  for (const auto kind : {reading, writing}) {
    for (std::size_t first = 0; first != kinds.size(); ++first) {
      const std::size_t limit = kinds.find_first_of(kind == reading ? "-" : "-r", first);
      for (std::size_t last = first; last != kinds.size(); ++last) {
        const range wanted{memory.at(first) + 3, memory.at(last) + 5};
        const range expected = wanted & range{0, memory.at(limit)};
        for (const range found : {mapping_probe().accessible(wanted, kind), reused.accessible(wanted, kind)}) {
          EXPECT_TRUE(expected.empty() ? found.empty() : (found & wanted) == expected) << first << " to " << last;
          EXPECT_TRUE(found.empty() || found.end <= memory.at(limit));
        }
      }
    }
  }
  for (address byte = memory.at(1); byte != memory.at(9); ++byte) ASSERT_EQ(*bytes_at(byte), std::byte{0x5A});
}

TEST(Mappings, HolesAndWildAddressesAreNotAccessible) {
  const pages memory("www");
  munmap(bytes_at(memory.at(1)), page);
  EXPECT_EQ(mapping_probe().accessible({memory.at(0), memory.at(3)}, reading).end, memory.at(1));
  EXPECT_EQ(mapping_probe().accessible({memory.at(0), ~address{0}}, writing).end, memory.at(1));
  for (const address wild : {address{0}, address{8}, memory.at(1), address{1} << 63U, ~address{0} - 8}) {
    EXPECT_TRUE(mapping_probe().accessible({wild, wild + 8}, reading).empty()) << wild;
  }
}

TEST(Mappings, StacksAreWritableAndConstantsAreNot) {
  const auto check_stack = [] {
    const char local[20000] = {};
    EXPECT_TRUE(mapping_probe().accessible(bytes_of(local), writing).contains(bytes_of(local)));
  };
  check_stack();
  std::thread(check_stack).join();
  static constexpr char constant[20000] = "text";
  EXPECT_TRUE(mapping_probe().accessible(bytes_of(constant), reading).contains(bytes_of(constant)));
  EXPECT_TRUE(mapping_probe().accessible(bytes_of(constant), writing).empty());
}

TEST(Mappings, ManyQuestionsAboutLowAddressesStillFindALowMapping) {
  constexpr address low = 0x3F80'0000;
  ASSERT_EQ(mmap(bytes_at(low), page, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), bytes_at(low));
  const pages high("w");
  const mapping_probe probe;
  for (address byte = low - 100; byte != low + page + 100; ++byte)
    ASSERT_EQ(probe.is_accessible(byte, reading), byte - low < page) << byte;
  EXPECT_FALSE(probe.is_accessible(low, writing));
  EXPECT_TRUE(probe.is_accessible(high.at(0), writing));
  munmap(bytes_at(low), page);
}

TEST(Mappings, OnlyManyQuestionsTakeTheSnapshot) {
  const pages memory("-wwww-");
  const range wanted{memory.at(2), memory.at(4)};
  const mapping_probe probe;
  EXPECT_EQ(probe.accessible(wanted, writing), wanted);
  std::vector<std::jthread> threads;
  for (int thread = 0; thread != 3; ++thread) {
    threads.emplace_back([&] {
      for (int question = 0; question != 100; ++question)
        EXPECT_TRUE(probe.accessible(wanted, writing).contains(wanted));
    });
  }
  threads.clear();
  EXPECT_EQ(probe.accessible(wanted, writing), (range{memory.at(1), memory.at(5)}));

  const pages later("ww");
  const range fresh{later.at(0), later.at(2)};
  EXPECT_TRUE(probe.accessible(fresh, writing).contains(fresh));
}

}  // namespace
