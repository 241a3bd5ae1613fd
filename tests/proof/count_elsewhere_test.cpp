// A pull runs rules on copies of what comes back. A rule that reads through a pointer must find the right count however
// its block lies among those copies.
#include "support/on_device.hpp"

#include <array>
#include <memory_resource>
#include <numeric>
#include <vector>

namespace {

/// Each root's `input` holds all of these in the image. Only those that the rule of its `output` counts come back.
std::array<int, 8> results;

struct Viewed {
  int* writable;
  int n_writable;
  const int* counts;
  int n_counts;
  int at;
  const int* input = results.data();
  int* output = results.data();
};
struct Ended {
  int* writable;
  const int* begin;
  const int* end;
  const int* input = results.data();
  int* output = results.data();
};
struct Sized {
  int* before;
  const std::pmr::vector<int>* shape;
  int* after;
  const int* input = results.data();
  int* output = results.data();
};
struct FromOne {
  int* counts;
  const int* input = results.data();
  int* output = results.data();
};
struct Flagged {
  [[nodiscard]] int count() const {
    return *reinterpret_cast<int*>(reinterpret_cast<std::uintptr_t>(counts) << 1U >> 1U);
  }
  int* counts;
  const int* input = results.data();
  int* output = results.data();
};
struct Pitched {
  int* counts;
  const int* input = results.data();
  int* output = results.data();
};
struct Stacked {
  int n;
  int* counts;
  const int* input = results.data();
  int* output = results.data();
};
struct Scaled {
  [[nodiscard]] int count() const { return static_cast<int>(*scale) * n; }
  int n;
  int* writable;
  const float* scale;
  const int* input = results.data();
  int* output = results.data();
};

struct Swapped {
  int* counts;
  int* others;
  const int* input = results.data();
  int* output = results.data();
};

struct Header {
  int n;
  int* lengths;
};
struct Headed {
  Header* headers;
  const int* input = results.data();
  int* output = results.data();
};
struct Queued {
  const Header* headers;
  Header* queue;
  const int* input = results.data();
  int* output = results.data();
};
struct Indirect {
  Header* header;
  const int* input = results.data();
  int* output = results.data();
};
struct Row {
  const int* offset;
  const int* input = results.data();
  int* output = results.data();
};
struct Offsets {
  int* offsets;
  Row* row;
};
struct Member {
  int* distances;
};
struct Group {
  std::vector<Member> members;
};

constexpr int deep = 1'000'000;

}  // namespace

FERRY_DESCRIBE(Viewed, (writable, array(self.n_writable)), (counts, array(self.n_counts)), (input, array(8)),
               (output, array(self.counts[self.at])));
FERRY_DESCRIBE(Ended, (writable, array(2)), (begin, array(self.end - self.begin)), (end, link()), (input, array(8)),
               (output, array(self.begin[0] + (self.end - self.begin))));
FERRY_DESCRIBE(Sized, (before, one()), (shape, one().in()), (after, one()), (input, array(8)),
               (output, array(self.shape->size() / 20 + static_cast<std::size_t>(self.shape->front()))));
FERRY_DESCRIBE(FromOne, (counts, array(2).from(1)), (input, array(8)), (output, array(self.counts[2])));
FERRY_DESCRIBE(Flagged, (counts, tagged(std::uintptr_t{1} << 63U, one())), (input, array(8)),
               (output, array(self.count())));
FERRY_DESCRIBE(Pitched, (counts, pitched(3, 2, 100)), (input, array(8)), (output, array(self.counts[201])));
FERRY_DESCRIBE(Stacked, (counts, array(self.n).capacity(deep)), (input, array(8)),
               (output, array(self.counts[self.n - 1] + 3)));
FERRY_DESCRIBE(Scaled, (writable, one()), (scale, one()), (input, array(8)), (output, array(self.count())));
FERRY_DESCRIBE(Swapped, (counts, one()), (others, one()), (input, array(8)), (output, array(self.counts[0])));
FERRY_DESCRIBE(Header, (lengths, array(4)));
FERRY_DESCRIBE(Headed, (headers, array(4)), (input, array(8)), (output, array(self.headers[2].n)));
FERRY_DESCRIBE(Queued, (headers, array(4)), (queue, array(0).capacity(4)), (input, array(8)),
               (output, array(self.headers[2].n)));
FERRY_DESCRIBE(Indirect, (header, one()), (input, array(8)), (output, array(self.header->lengths[2])));
FERRY_DESCRIBE(Row, (offset, link()), (input, array(8)), (output, array(self.offset[1] - self.offset[0])));
FERRY_DESCRIBE(Offsets, (offsets, array(4)), (row, one()));
FERRY_DESCRIBE(Member, (distances, array(outer<Group>().members.size())));

namespace {

class CountElsewhere : public testing::Test {
 protected:
  /// `kernel` leaves the count at 3. The pull must then bring exactly that many elements, and leave sound records.
  template <class Root, class Kernel, class Pull>
  static void expect_three(Root& root, const Kernel& kernel, const Pull& pull) {
    results = {};
    ferry::mirror m(root, {.device = ferry::host});
    kernel(*m.get());
    std::iota(m.translate(results.data()), m.translate(results.data()) + 8, 1);
    pull(m);
    EXPECT_EQ(results, (std::array{1, 2, 3, 0, 0, 0, 0, 0}));
    EXPECT_NO_THROW(m.pull());
  }

  static constexpr auto whole = [](auto& m) { m.pull(); };
};

TEST_F(CountElsewhere, InAConstArrayThatTouchesOrOverlapsAWritableOne) {
  constexpr int size = 5000;
  struct layout {
    int first_writable, n_writable, first_count, at;
  };
  for (const auto [first_writable, n_writable, first_count, at] :
       {layout{0, 2, 2, 0}, layout{0, 2, 2, 4000}, layout{0, 1, 0, 4000}, layout{0, 4, 2, 30}, layout{30, 1, 0, 30}}) {
    for (const bool is_whole : {true, false}) {
      SCOPED_TRACE(testing::Message() << first_writable << " " << first_count << " " << at << " " << is_whole);
      std::vector<int> pool(size + 2, 7);
      const bool is_raised = first_writable == first_count + at;
      pool[first_count + at] = is_raised ? 1 : 3;
      Viewed root{&pool[first_writable], n_writable, &pool[first_count], size, at};
      expect_three(
          root, [](Viewed& v) { v.writable[0] = 3; },
          [&](auto& m) { is_whole ? m.pull() : m.pull(ferry::parts(root.writable, root.output)); });
    }
  }
}

TEST_F(CountElsewhere, BetweenTheEndsOfAConstArrayThatTouchesAWritableOne) {
  for (const int first : {0, 2}) {
    std::array pool{1, 1, 1, 1};
    Ended root{&pool[2 - first], &pool[first], &pool[first] + 2};
    expect_three(root, [](Ended& e) { e.writable[1] = 9; }, whole);
  }
}

TEST_F(CountElsewhere, InAVectorBetweenWritableNeighbours) {
  std::array<int, 42> pool{};
  std::pmr::monotonic_buffer_resource arena(&pool[1], 40 * sizeof(int));
  const std::pmr::vector<int> shape(40, 1, &arena);
  ASSERT_EQ(shape.data(), &pool[1]);
  Sized root{&pool[0], &shape, &pool[41]};
  expect_three(root, [](Sized& s) { *s.before = *s.after = 9; }, whole);
}

TEST_F(CountElsewhere, BehindAPointerThatIsNotAtTheStartOfItsBlock) {
  std::vector<int> pool{0, 1, 1};
  FromOne from_one{pool.data()};
  expect_three(from_one, [](FromOne& f) { f.counts[2] = 3; }, whole);

  int count = 1;
  Flagged flagged{reinterpret_cast<int*>(reinterpret_cast<std::uintptr_t>(&count) | std::uintptr_t{1} << 63U)};
  expect_three(
      flagged, [](Flagged& f) { *reinterpret_cast<int*>(reinterpret_cast<std::uintptr_t>(f.counts) << 1U >> 1U) = 3; },
      whole);
}

TEST_F(CountElsewhere, InALaterRowOfAPitchedArray) {
  std::vector<int> pool(202, 1);
  Pitched root{pool.data()};
  expect_three(root, [](Pitched& p) { p.counts[201] = 3; }, whole);
}

TEST_F(CountElsewhere, InASpareElementThatAKernelLeftZero) {
  std::vector<int> pool(deep);
  pool[0] = -2;
  Stacked root{1, pool.data()};
  expect_three(root, [](Stacked& s) { s.n = deep; }, whole);
}

TEST_F(CountElsewhere, InAFloatThatTouchesAWritableNumberAfterAPartHasMoved) {
  struct {
    int writable = 0;
    float scale = 1;
  } pool;
  Scaled root{1, &pool.writable, &pool.scale};
  expect_three(root, [](Scaled& s) { s.n = 3; }, [&](auto& m) { m.pull(root.n), m.pull(); });
}

TEST_F(CountElsewhere, InOneElementThatIsPulledTogetherWithTheArray) {
  std::vector<int> counts(4, 1);
  Viewed viewed{counts.data(), 4, counts.data(), 4, 2};
  expect_three(
      viewed, [](Viewed& v) { v.writable[2] = 3; }, [&](auto& m) { m.pull(ferry::parts(counts[2], viewed.output)); });

  std::vector<Header> headers(4, {1, nullptr});
  Headed headed{headers.data()};
  expect_three(
      headed, [](Headed& h) { h.headers[2].n = 3; },
      [&](auto& m) { m.pull(ferry::parts(headers[2].n, headed.output)); });

  counts.assign(4, 1);
  headers[0].lengths = counts.data();
  Indirect indirect{headers.data()};
  expect_three(
      indirect, [](Indirect& i) { i.header->lengths[2] = 3; },
      [&](auto& m) { m.pull(ferry::parts(counts[2], indirect.output)); });

  counts = {0, 1, 2, 9};
  Row row{&counts[1]};
  Offsets offsets{counts.data(), &row};
  expect_three(offsets, [](Offsets& o) { o.offsets[2] = 4; }, [&](auto& m) { m.pull(ferry::parts(counts[2], row)); });
}

TEST_F(CountElsewhere, InASpareElementThatComesBackTwice) {
  std::vector<Header> headers(4);
  Queued root{headers.data(), headers.data()};
  expect_three(
      root, [](Queued& q) { q.queue[2].n = 1; },
      [&](auto& m) {
        m.pull(headers[2].n);
        m.get()->queue[2].n = 3;
        m.pull(root.queue);
        m.pull();
      });
}

TEST_F(CountElsewhere, SendsItsElementsFromABlockThatAPartsPullHasLinked) {
  std::vector<int> first{1};
  std::vector<int> second{1};
  results = {};
  Swapped root{first.data(), second.data()};
  ferry::mirror m(root, {.device = ferry::host});
  m.push(first[0]);
  std::swap(m.get()->counts, m.get()->others);
  m.pull(ferry::parts(root.counts, root.others));
  results[2] = 5;
  second[0] = 3;
  m.push(second[0]);
  EXPECT_EQ(m.get()->output[2], 5);
}

TEST_F(CountElsewhere, InTheSizeOfAVectorOfWhichOneElementIsPulled) {
  for (std::size_t index = 0; index != 3; ++index) {
    std::vector<int> pool(9);
    Group group{{{&pool[0]}, {&pool[3]}, {&pool[6]}}};
    ferry::mirror m(group, {.device = ferry::host});
    std::fill_n(m.get()->members[0].distances, 9, 5);
    m.pull(group.members[index]);
    for (std::size_t at = 0; at != pool.size(); ++at) EXPECT_EQ(pool[at], at / 3 == index ? 5 : 0) << at;
    EXPECT_NO_THROW(m.pull());
  }
}

}  // namespace
