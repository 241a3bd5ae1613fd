// Bad input, under caps on memory and time that a walk which believed it would break.
#include "support/on_device.hpp"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <climits>
#include <fstream>
#include <vector>

namespace {

struct Row {
  long long n;
  double* x;
};
struct Table {
  long long n;
  Row* rows;
};
struct Queue {
  long long used;
  long long room;
  Row* rows;
};
struct Work {
  long long n;
  double* x;
};
struct Text {
  char* name;
  int* list;
};
struct Link {
  Link* next;
  int value;
};

}  // namespace

FERRY_DESCRIBE(Row, (x, array(self.n)));
FERRY_DESCRIBE(Table, (rows, array(self.n)));
FERRY_DESCRIBE(Queue, (rows, array(self.used).capacity(self.room)));
FERRY_DESCRIBE(Work, (x, array(self.n).scratch()));
FERRY_DESCRIBE(Text, (name, c_string()), (list, until([](int x) { return x < 0; })));
FERRY_DESCRIBE(Link, (next, one()));

namespace {

const ferry::options unchecked{.device = ferry::host, .check_pointers = false};
const ferry::options checked{.device = ferry::host, .check_pointers = true};

const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));

template <class T>
void round_trip(T& root, const ferry::options& settings = unchecked) {
  ferry::mirror(root, settings).pull();
}

/// Each test has 20 s, 1 GiB more address space than it started with, and a page with an unreadable one after it.
class BadInput : public testing::Test {
 protected:
  BadInput() {
    ferry::set_limits({.threads = 2});  // each thread's stack and heap count against the cap
    mprotect(mapped, page, PROT_READ | PROT_WRITE);
    std::size_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    getrlimit(RLIMIT_AS, &old_limit_);
    const rlimit cap{std::min<rlim_t>(pages * page + (1U << 30U), old_limit_.rlim_max), old_limit_.rlim_max};
    setrlimit(RLIMIT_AS, &cap);
    alarm(20);
  }
  ~BadInput() override {
    alarm(0);
    setrlimit(RLIMIT_AS, &old_limit_);
    munmap(mapped, 2 * page);
    ferry::set_limits({});
  }

  /// Room for that many objects, ending where the readable memory does.
  template <class T>
  T* last(std::size_t count) {
    return reinterpret_cast<T*>(mapped + page) - count;
  }

  char* const mapped = static_cast<char*>(mmap(nullptr, 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));

 private:
  rlimit old_limit_{};
};

constexpr long long bad_counts[] = {-1, LLONG_MIN, LLONG_MAX, 1LL << 61, (1LL << 60) + 1, 1LL << 44};

TEST_F(BadInput, BadCountsAreRefusedBeforeAnyElementIsRead) {
  for (const long long count : bad_counts) {
    SCOPED_TRACE(count);
    Row rows[2] = {{0, nullptr}, {count, last<double>(0)}};
    Table outer{2, rows};
    EXPECT_FERRY_ERROR(bad_count, "Table.rows[1].x", round_trip(outer));
    Table table{count, last<Row>(0)};
    EXPECT_FERRY_ERROR(bad_count, "Table.rows", round_trip(table));
    Queue queue{0, count, last<Row>(0)};
    EXPECT_FERRY_ERROR(bad_count, "Queue.rows", round_trip(queue));
    Work work{count, nullptr};
    EXPECT_FERRY_ERROR(bad_count, "Work.x", round_trip(work));
  }
  Queue overfull{3, 2, last<Row>(0)};
  EXPECT_FERRY_ERROR(bad_count, "Queue.rows", round_trip(overfull));
}

TEST_F(BadInput, BadCountsAreRefusedByLaterCalls) {
  Table table{2, last<Row>(2)};
  ferry::mirror m(table, unchecked);
  for (const long long count : bad_counts) {
    SCOPED_TRACE(count);
    table.n = count;
    EXPECT_FERRY_ERROR(bad_count, "Table.rows", m.push());
    EXPECT_FERRY_ERROR(bad_count, "Table.rows", m.push(table.rows));
    EXPECT_FERRY_ERROR(bad_count, "Table.rows", m.rebuild());
    EXPECT_FERRY_ERROR(shape_changed, "Table.rows", m.pull());
    table.n = 2;
    EXPECT_FERRY_ERROR(bad_count, "", m.push(table.rows, count));
    m.pull();
  }
  EXPECT_FERRY_ERROR(not_mirrored, "", m.pull(table.rows, 3));
}

TEST_F(BadInput, AKernelsBadCountComesBackAsDataAndIsNotFollowed) {
  for (const long long count : bad_counts) {
    Table table{2, last<Row>(2)};
    ferry::mirror m(table, unchecked);
    m.get()->n = count;
    m.pull();
    m.pull();
    EXPECT_EQ(table.n, count);
    EXPECT_EQ(table.rows, last<Row>(2));
    EXPECT_FERRY_ERROR(bad_count, "Table.rows", m.push());
  }
}

TEST_F(BadInput, UnterminatedArrays) {
  std::memset(mapped, 1, page);
  Text text{last<char>(5), nullptr};
  EXPECT_FERRY_ERROR(bad_pointer, "Text.name", round_trip(text, checked));
  text = {nullptr, last<int>(5)};
  EXPECT_FERRY_ERROR(bad_pointer, "Text.list", round_trip(text, checked));

  // A pull's search ends where the image does.
  *last<int>(1) = -1;
  ferry::mirror m(text, unchecked);
  *last<int>(1) = 1;
  EXPECT_FERRY_ERROR(bad_pointer, "Text.list", m.push());
  EXPECT_FERRY_ERROR(shape_changed, "Text.list", m.pull());
}

TEST_F(BadInput, WildPointers) {
  for (const std::uintptr_t wild : {std::uintptr_t{8}, test::address(last<char>(0)), test::address(last<double>(1)),
                                    std::uintptr_t{0xDEADBEEFDEADBEE0}, ~std::uintptr_t{7}}) {
    SCOPED_TRACE(wild);
    Row row{2, reinterpret_cast<double*>(wild)};
    EXPECT_FERRY_ERROR(bad_pointer, "Row.x", round_trip(row, checked));
    Link link{reinterpret_cast<Link*>(wild), 0};
    EXPECT_FERRY_ERROR(bad_pointer, "Link.next", round_trip(link, checked));
  }
  Text text{reinterpret_cast<char*>(8), nullptr};
  EXPECT_FERRY_ERROR(bad_pointer, "Text.name", round_trip(text, checked));
}

TEST_F(BadInput, MemoryThatWasUnmappedOrMadeReadOnlyButNotUnlinked) {
  Row row{2, last<double>(2)};
  ferry::mirror m(row, checked);
  mprotect(mapped, page, PROT_READ);
  EXPECT_FERRY_ERROR(bad_pointer, "Row.x", m.pull());
  EXPECT_FERRY_ERROR(bad_pointer, "", m.pull(row.x[1]));
  mprotect(mapped, page, PROT_NONE);
  EXPECT_FERRY_ERROR(bad_pointer, "Row.x", m.pull(ferry::same_shape));
  EXPECT_FERRY_ERROR(bad_pointer, "Row.x", m.push());
}

TEST_F(BadInput, AHostThatReallocatedOrFreedBeforePull) {
  double value = 1;
  Table table{2, last<Row>(2)};
  table.rows[1] = {1, &value};
  ferry::mirror m(table, unchecked);
  *m.translate(&value) = 2;
  std::vector<Row> moved(table.rows, table.rows + 2);
  mprotect(mapped, page, PROT_NONE);

  for (const Table now : {Table{2, moved.data()}, Table{2, nullptr}, Table{0, last<Row>(2)}}) {
    table = now;
    EXPECT_FERRY_ERROR(shape_changed, "Table.rows", m.pull());
    EXPECT_FERRY_ERROR(shape_changed, "Table.rows", m.pull(table.rows));
    EXPECT_EQ(value, 1);
  }

  // After a push, nothing reaches the page, so nothing may touch it.
  table = {0, nullptr};
  m.push();
  m.pull();
  m.pull(table);
  EXPECT_EQ(value, 1);
  EXPECT_FALSE(m.report().empty());
}

TEST_F(BadInput, AFaultAtTheEndOfAVeryLongList) {
  std::vector<Link> links(50'000);
  for (std::size_t index = 0; index != links.size(); ++index) links[index].next = links.data() + index + 1;
  links.back().next = last<Link>(0);
  const std::optional<ferry::error> failure = test::error_of([&] { round_trip(links[0], checked); });
  ASSERT_TRUE(failure);
  EXPECT_EQ(failure->code(), ferry::errc::bad_pointer);
  EXPECT_LT(failure->path().size(), 200U);
}

}  // namespace
