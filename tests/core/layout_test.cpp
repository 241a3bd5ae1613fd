// Identity, alignment and scale. The host device has the same layout as a GPU, and its image can be walked in place.
#include "core/sample_mesh.hpp"
#include "support/nearly_sorted.hpp"
#include "support/tiny_limits.hpp"

#include <random>
#include <stdexcept>

namespace layouts {

// clang-format off
struct Slices { char* a; int a_size; char* b; int b_size; int b_alignment; };
struct alignas(1024) Wide { int value; };
struct Views { void* as_bytes; Node* as_node; Wide* wide; };
struct Table { int rows; int width; float** at; };
struct Deep { Deep* next; float* w; };
struct Settings { int width; Deep* first; };
struct Thrower { int* v; };
struct Counted { Counted* next; char* tag; };
struct Aliased { void* as_bytes; Counted* as_node; };
template <class T> struct Carved { char* bytes; int size; T* object; };
struct Forced { char* bytes; double* object; };
struct Cursor { double* at; };
struct Cursors { char* bytes; int size; std::vector<Cursor> all; };
// clang-format on

inline int rules_run = 0;

}  // namespace layouts

using namespace layouts;

FERRY_DESCRIBE(Slices, (a, array(self.a_size)), (b, array(self.b_size).aligned(self.b_alignment)));
FERRY_DESCRIBE(Views, (as_bytes, bytes(sizeof(Node))), (as_node, one()), (wide, one()));
FERRY_DESCRIBE(Table, (at, array(self.rows, array(self.width))));
FERRY_DESCRIBE(Deep, (next, one()), (w, array(outer<Settings>().width)));
FERRY_DESCRIBE(Settings, (first, one()));
FERRY_DESCRIBE(Thrower, (v, array(std::vector<int>().at(1))));
FERRY_DESCRIBE(Counted, (next, one()), (tag, array((++rules_run, 1))));
FERRY_DESCRIBE(Aliased, (as_bytes, bytes(sizeof(Counted))), (as_node, one()));
FERRY_DESCRIBE_TEMPLATE((class T), Carved<T>, (bytes, array(self.size)), (object, link()));
FERRY_DESCRIBE(Forced, (bytes, array(64).aligned(128)), (object, link()));
FERRY_DESCRIBE(Cursor, (at, link()));
FERRY_DESCRIBE(Cursors, (bytes, array(self.size)));

namespace {

alignas(1024) char arena[16384];

ferry::mirror<Slices> mirror_of(Slices& slices) { return ferry::mirror(slices, {.device = ferry::host}); }

TEST(Layout, BlocksThatOverlapOrTouchKeepTheirDistance) {
  for (const int b_start : {0, 7, 20}) {
    Slices slices{arena + 3, 17, arena + b_start, 10, 1};
    const auto m = mirror_of(slices);
    EXPECT_EQ(m.get()->b - m.get()->a, b_start - 3);
    EXPECT_EQ(test::address(m.get()->a) % 16, 3U);
  }
}

TEST(Layout, BlocksThatDoNotTouchStayApartAndTheirGapIsLeftAlone) {
  Slices slices{arena, 16, arena + 32, 16, 1};
  arena[20] = 1;
  auto m = mirror_of(slices);
  EXPECT_NE(m.get()->a + 16, m.get()->b);
  arena[20] = 2;
  m.pull();
  EXPECT_EQ(arena[20], 2);
  EXPECT_FERRY_ERROR(not_mirrored, "", std::ignore = m.translate(arena + 20));
}

TEST(Layout, ThousandsOfBlocksThatLieEndToEndFormOneRun) {
  std::vector<float> pool(3000);
  std::vector<float*> rows;
  for (std::size_t at = 0; at != pool.size(); at += 2) rows.push_back(&(pool[at] = static_cast<float>(at)));
  rows[700] = rows[1100] + 1;  // one gap, and one overlap
  Table table{static_cast<int>(rows.size()), 2, rows.data()};
  const ferry::mirror m(table, {.device = ferry::host});
  float** const there = m.get()->at;
  for (std::size_t row = 0; row != rows.size(); ++row) {
    const std::size_t first = row < 700 ? 0 : 701;
    ASSERT_EQ(there[row] - there[first], rows[row] - rows[first]) << row;
    ASSERT_EQ(there[row][0], rows[row][0]) << row;
  }
  EXPECT_EQ(m.stats().blocks, rows.size() + 2);
}

TEST(Layout, ALoneLargeArrayStartsLikeCudaMallocs) {
  Slices slices{arena + 5, 4096, nullptr, 0, 1};
  EXPECT_EQ(test::address(mirror_of(slices).get()->a) % 256, 0U);
}

TEST(Layout, ALinkIntoBytesKeepsItsAlignment) {
  Carved<double> large{arena + 5, 5000, reinterpret_cast<double*>(arena + 8)};
  const ferry::mirror m(large, {.device = ferry::host});
  EXPECT_EQ(test::address(m.get()->object) % 8, 0U);
  EXPECT_EQ(test::address(ferry::fetch(&large, {.device = ferry::host})->object) % 8, 0U);

  Carved<Wide> wide{arena + 16, 3000, reinterpret_cast<Wide*>(arena + 1024)};
  EXPECT_EQ(test::address(ferry::mirror(wide, {.device = ferry::host}).get()->object) % 1024, 0U);

  Carved<char> as_aligned_as_its_array{arena + 5, 5000, arena + 8};
  EXPECT_EQ(test::address(ferry::mirror(as_aligned_as_its_array, {.device = ferry::host}).get()->bytes) % 256, 0U);
}

TEST(Layout, APushMovesBytesThatANewLinkNeedsAligned) {
  const test::tiny_limits tiny;
  for (const bool as_part : {false, true}) {
    Cursors cursors{arena + 5, 5000, std::vector<Cursor>(3000)};
    ferry::mirror m(cursors, {.device = ferry::host});
    cursors.all[2000].at = reinterpret_cast<double*>(arena + 8);
    m.get()->bytes[3] = arena[8] = 7;
    as_part ? m.push(cursors.all[2000]) : m.push();
    EXPECT_EQ(m.get()->bytes[3], 7);
    EXPECT_EQ(test::address(m.get()->all[2000].at) % 8, 0U);
    cursors.size = 16'000;
    as_part ? m.push(ferry::parts(cursors.bytes, cursors.size)) : m.push();
    EXPECT_EQ(test::address(m.get()->all[2000].at) % 8, 0U);
    EXPECT_EQ(reinterpret_cast<char*>(m.get()->all[2000].at) - m.get()->bytes, 3);
  }
}

TEST(Layout, ALinkIsAlignedInBytesThatWereLongerWhenTheyWerePlaced) {
  Carved<double> carved{arena + 5, 5000, nullptr};
  ferry::mirror m(carved, {.device = ferry::host});
  carved = {arena + 5, 3000, reinterpret_cast<double*>(arena + 8)};
  m.push();
  EXPECT_EQ(test::address(m.get()->object) % 8, 0U);
}

TEST(Layout, AlignedIsRefusedIfItWouldMisalignALink) {
  Forced forced{arena + 5, reinterpret_cast<double*>(arena + 8)};
  EXPECT_FERRY_ERROR(bad_alignment, "layouts::Forced.bytes", ferry::mirror(forced, {.device = ferry::host}));
}

TEST(Layout, AlignedPartsFromWhatItTouchesButNotFromWhatItOverlaps) {
  Slices slices{arena, 8, arena + 8, 8, 128};
  EXPECT_EQ(test::address(mirror_of(slices).get()->b) % 128, 0U);
  slices.b_alignment = 24;
  EXPECT_FERRY_ERROR(bad_alignment, "layouts::Slices.b", mirror_of(slices));

  Slices in_itself{nullptr, 0, nullptr, 1, 64};
  in_itself.b = reinterpret_cast<char*>(&in_itself) + 1;
  EXPECT_FERRY_ERROR(bad_alignment, "layouts::Slices.b", mirror_of(in_itself));
}

TEST(Layout, APointerThatAnyViewDescribesIsTranslated) {
  Node second{2, nullptr};
  Node first{1, &second};
  Wide wide{3};
  Views views{&first, &first, &wide};
  ferry::mirror m(views, {.device = ferry::host});
  EXPECT_EQ(m.get()->as_bytes, m.get()->as_node);
  EXPECT_EQ(m.get()->as_node->next, m.translate(&second));
  EXPECT_EQ(test::address(m.get()->wide) % 1024, 0U);
  m.pull(views.as_bytes);
  EXPECT_EQ(first.next, &second);
}

TEST(Layout, ARulesExceptionReachesTheCaller) {
  int value = 0;
  Thrower thrower{&value};
  EXPECT_THROW(ferry::mirror(thrower, {.device = ferry::host}), std::out_of_range);
}

// Each of these would take hours if its sharing were walked again and again.

TEST(Scale, SuffixesOfOneArrayAreWalkedOnce) {
  const sample_mesh s(200'000, 1);
  std::vector<Mesh> suffixes;
  for (int skipped = s.mesh.count - 1; skipped >= 0; --skipped)
    suffixes.push_back({s.mesh.count - skipped, s.mesh.cells + skipped, 0});
  const ferry::mirror m(suffixes.data(), ferry::array(suffixes.size()), {.device = ferry::host});
  EXPECT_EQ(m.stats().pointers, 400'000U);
  EXPECT_EQ(m.get()[0].cells->w[0], 199'999);
}

TEST(Scale, ASharedTableIsWalkedOnceForEachRule) {
  const sample_mesh s(100'000, 2);
  std::vector<float*> rows;
  for (const Cell& cell : s.cells) rows.push_back(cell.w);
  std::vector<Table> owners(100'000, Table{s.mesh.count, 1, rows.data()});
  owners[77'777].width = 2;
  const ferry::mirror m(owners.data(), ferry::array(owners.size()), {.device = ferry::host});
  EXPECT_EQ(m.stats().pointers, 200'000U);
  EXPECT_EQ(m.get()[0].at[99'999][1], 99'999);
}

TEST(Scale, APartDoesNotFollowWhatOtherViewsSeeInItsBytes) {
  char tag = 0;
  std::vector<Counted> chain(1000, Counted{nullptr, &tag});
  for (std::size_t i = 1; i != chain.size(); ++i) chain[i - 1].next = &chain[i];
  Aliased aliased{chain.data(), chain.data()};
  ferry::mirror m(aliased, {.device = ferry::host});
  rules_run = 0;
  m.push(aliased.as_bytes);
  EXPECT_LT(rules_run, 10);
  EXPECT_EQ(m.get()->as_node->next, m.translate(&chain[1]));
}

TEST(Scale, OuterDoesNotCostTheDepth) {
  float weight = 4;
  std::vector<Deep> chain(300'000, Deep{nullptr, &weight});
  for (std::size_t i = 1; i != chain.size(); ++i) chain[i - 1].next = &chain[i];
  Settings settings{1, chain.data()};
  const ferry::mirror m(settings, {.device = ferry::host});
  EXPECT_EQ(*m.translate(&chain.back())->w, 4);
}

TEST(Sort, RecordsThatAreNearlyInOrderComeOutInOrder) {
  using ferry::detail::range;
  const test::tiny_limits limits(3, 16384, 32);
  std::mt19937 random(1);
  for (const std::size_t misplaced : {0, 1, 20, 200, 5000}) {
    std::vector<range> records(5000);
    for (std::size_t index = 0; index != records.size(); ++index) records[index] = {index / 2, 1};
    for (std::size_t turn = 0; turn != misplaced; ++turn) records[random() % records.size()].begin = random() % 3000;
    const auto sorted = ferry::detail::sort_nearly_sorted<range>(records);
    std::ranges::sort(records, {}, &range::begin);
    EXPECT_TRUE(std::ranges::equal(sorted, records)) << misplaced;
  }
}

}  // namespace
