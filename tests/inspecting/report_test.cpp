// mirror::report() and mirror::dot().
#include <ferry/ferry.hpp>

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <memory>
#include <string>
#include <vector>

struct Facet {
  int n;
  float* w;
  Facet* neighbour;
};
class Handle {
  [[maybe_unused]] int bits_ = 0;
};
struct Hull {
  int count;
  Facet* facets;
  Facet* first;
  double** grid;
  const char* name;
  float* result;
  float* work;
  Handle* handle;
  void* log;
};
struct Extent {
  int* sizes;
};
struct Chunk {
  Extent extent;
  int n;
  int* queue;
};
struct World {
  std::vector<Chunk> chunks;
  std::vector<std::vector<int>> lists;
};
struct Journal {
  std::vector<int> entries{1, 2};
  std::shared_ptr<int> owner = std::make_shared<int>();
  std::map<int, int> index{{1, 2}};
  std::vector<int> notes;
};
struct Catalogue {
  std::map<std::string, int> prices;
  std::map<std::string, int> stock;
};
template <char Letter, class Tag = void>
struct Quoted {
  int* p;
};
#define TEN(tens) \
  X(tens##0) X(tens##1) X(tens##2) X(tens##3) X(tens##4) X(tens##5) X(tens##6) X(tens##7) X(tens##8) X(tens##9)
#define THIRTY TEN(a) TEN(b) TEN(c)
struct Wide {
#define X(name) int* name;
  THIRTY
#undef X
};

FERRY_DESCRIBE(Facet, (w, array(self.n)), (neighbour, link()));
FERRY_DESCRIBE(Handle);
FERRY_DESCRIBE(Hull, (facets, array(self.count)), (first, one()), (grid, array(2, array(8)).in()), (name, c_string()),
               (result, array(16).out()), (work, array(64).scratch()), (handle, one()), (log, skip()));
FERRY_DESCRIBE(Extent, (sizes, array(2)));
FERRY_DESCRIBE(Chunk, extent, (queue, array(self.n).capacity(4)));
FERRY_DESCRIBE(World, chunks, lists);
FERRY_DESCRIBE(Journal, (entries, nested().capacity(100)), (notes, skip()));
FERRY_DESCRIBE(Catalogue, prices, stock);
FERRY_DESCRIBE_TEMPLATE((char Letter, class Tag), (Quoted<Letter, Tag>), (p, one()));
#define X(name) (name, one()),
FERRY_DESCRIBE(Wide, THIRTY);
#undef X

namespace {

struct hull_sample {
  std::vector<float> weights = std::vector<float>(1000);
  std::vector<Facet> facets{{500, weights.data(), nullptr}, {500, weights.data() + 500, nullptr}};
  std::vector<double> cells = std::vector<double>(16);
  std::vector<double*> grid{cells.data(), cells.data() + 8};
  std::vector<float> result = std::vector<float>(16);
  Handle handle;
  Hull hull{2, facets.data(), &facets[1], grid.data(), "hull", result.data(), nullptr, &handle, this};

  hull_sample() { facets[0].neighbour = &facets[1]; }
};

/// The image's size depends on where the blocks lie on the host.
std::string without_first_words(const std::string& report) { return report.substr(report.find(" on ")); }

int blocks_in_row(const std::string& report, const std::string& member) {
  return std::stoi(report.substr(report.find(member) + member.size()));
}

TEST(Report, ListsEachMemberAndThenWhatWasMergedSkippedOrTrusted) {
  hull_sample sample;
  const ferry::mirror m(sample.hull, {.device = ferry::host});
  EXPECT_EQ(without_first_words(m.report()), R"( on the host device: 11 blocks, 12 pointers

member          blocks       bytes   share  direction
Facet.w              2     3.9 KiB   87.1%  in, out
Hull.work            1       256 B    5.6%  scratch
Hull.grid[]          2       128 B    2.8%  in
Hull                 1        72 B    1.6%  in, out
Hull.result          1        64 B    1.4%  out
Hull.facets          1        48 B    1.0%  in, out
Hull.grid            1        16 B    0.3%  in
Hull.name            1         5 B    0.1%  in
Hull.handle          1         4 B    0.1%  in, out
Hull.first           0         0 B    0.0%  in, out

merged: 1 block shared with, or inside, another
linked: Facet.neighbour
skipped: Hull.log
trusted (not checked for completeness): Handle
)");
}

TEST(Report, StaysShortForManyBlocksAndManyMembers) {
  std::vector<float> weights(100'000);
  std::vector<Facet> facets;
  for (float& w : weights) facets.push_back({1, &w, nullptr});
  const ferry::mirror<Facet> many(facets.data(), ferry::array(facets.size()), {.device = ferry::host});
  EXPECT_EQ(without_first_words(many.report()), R"( on the host device: 100001 blocks, 100000 pointers

member      blocks       bytes   share  direction
Facet            1     2.3 MiB   85.7%  in, out
Facet.w     100000   390.6 KiB   14.3%  in, out
)");

  int values[30] = {};
  int* next = values;
#define X(name) next++,
  Wide wide{THIRTY};
#undef X
  const std::string report = ferry::mirror(wide, {.device = ferry::host}).report();
  EXPECT_EQ(std::ranges::count(report, '\n'), 27);
  EXPECT_NE(report.find("(8 smaller members)          8        32 B"), std::string::npos) << report;
}

TEST(Report, CountsACapacityOnceAndNamesTheRowsOfContainers) {
  std::vector<int> sizes(2);
  std::vector<int> queue(4);
  World world{{{{sizes.data()}, 1, queue.data()}}, {{1, 2}, {3}, {}}};
  const ferry::mirror m(world, {.device = ferry::host});
  EXPECT_EQ(without_first_words(m.report()), R"( on the host device: 7 blocks, 6 pointers

member            blocks       bytes   share  direction
World.lists            1        72 B   40.0%  in, out
World                  1        48 B   26.7%  in, out
World.chunks           1        24 B   13.3%  in, out
Chunk.queue            1        16 B    8.9%  in, out
World.lists[]          2        12 B    6.7%  in, out
Extent.sizes           1         8 B    4.4%  in, out
)");
  EXPECT_EQ(m.dot(), R"(digraph ferry {
  rankdir=LR;
  node [shape=box, style=rounded, fontname=Helvetica];
  edge [fontname=Helvetica, fontsize=10];
  root [shape=point];
  n1 [label="Chunk"];
  n2 [label="Extent"];
  n0 [label="World"];
  n1 -> n2 [style=dashed, label="holds"];
  root -> n0 [label="World\n1 block, 48 B\nin, out"];
  n0 -> n1 [label="chunks\n1 block, 24 B\nin, out"];
  leaf0 [shape=plaintext, label="int"];
  n1 -> leaf0 [label="queue\n1 block, 16 B\nin, out"];
  leaf1 [shape=plaintext, label="int"];
  n0 -> leaf1 [label="lists[]\n2 blocks, 12 B\nin, out"];
  leaf2 [shape=plaintext, label="int"];
  n2 -> leaf2 [label="sizes\n1 block, 8 B\nin, out"];
}
)");
}

TEST(Report, OfNothing) {
  const ferry::mirror<Facet> m(nullptr, ferry::one(), {.device = ferry::host});
  EXPECT_EQ(m.report(), "0 B on the host device: 0 blocks, 0 pointers\n");
  EXPECT_EQ(m.dot().find("->"), std::string::npos);
}

TEST(Report, AContainersOwnWordsAreNeitherSkippedNorScratch) {
  Journal journal;
  const std::string text = ferry::mirror(journal, {.device = ferry::host}).report();
  EXPECT_TRUE(text.ends_with("\nskipped: Journal.notes\n")) << text;
  EXPECT_NE(text.find("400 B"), std::string::npos) << text;
  EXPECT_EQ(text.find("scratch"), std::string::npos) << text;
}

TEST(Report, CountsAContainersNodesForItsMember) {
  Catalogue catalogue;
  for (int item = 0; item != 7; ++item) catalogue.prices[std::to_string(item)] = item;
  for (int item = 0; item != 5; ++item) catalogue.stock[std::to_string(item)] = item;
  const std::string text = ferry::mirror(catalogue, {.device = ferry::host}).report();
  EXPECT_EQ(blocks_in_row(text, "Catalogue.prices"), 7) << text;
  EXPECT_EQ(blocks_in_row(text, "Catalogue.stock"), 5) << text;
  EXPECT_EQ(text.find("std::map"), std::string::npos) << text;
}

TEST(Report, NamesStandardTypesAsPeopleWriteThem) {
  std::vector<std::vector<std::string>> names{{"a"}};
  EXPECT_NE(ferry::mirror(names, {.device = ferry::host}).report().find("std::vector<std::vector<std::string>>"),
            std::string::npos);
}

TEST(Dot, DrawsTypesAndMembers) {
  hull_sample sample;
  const std::string text = ferry::mirror(sample.hull, {.device = ferry::host}).dot();
  for (const char* line : {R"(n0 [label="Facet\nneighbour: link"];)", R"(n1 [label="Hull\nlog: skipped"];)",
                           R"(n1 -> n0 [label="facets\n1 block, 48 B\nin, out"];)",
                           R"(n1 -> leaf1 [label="work\n1 block, 256 B\nscratch"];)"}) {
    EXPECT_NE(text.find(line), std::string::npos) << line << " is not in\n" << text;
  }
}

TEST(Dot, EscapesNames) {
  int value = 0;
  Quoted<'a', int&> ampersand{&value};
  const std::string with_ampersand = ferry::mirror(ampersand, {.device = ferry::host}).dot();
  EXPECT_NE(with_ampersand.find("&amp;>\""), std::string::npos) << with_ampersand;

  // Compilers spell the quote with and without a backslash. Either way no label may end early.
  Quoted<'"'> quote{&value};
  const std::string text = ferry::mirror(quote, {.device = ferry::host}).dot();
  bool in_label = false;
  int escaped_quotes = 0;
  for (std::size_t at = 0; at != text.size(); ++at) {
    if (text[at] == '\\') {
      escaped_quotes += text[++at] == '"' ? 1 : 0;
    } else if (text[at] == '"') {
      in_label = !in_label;
    }
    ASSERT_FALSE(in_label && text[at] == '\n') << text;
  }
  EXPECT_GT(escaped_quotes, 0);
}

}  // namespace
