// Rules that read through a pointer, though their text shows no arrow.
#include "support/distant_device.hpp"
#include "support/on_device.hpp"

#include <string>
#include <vector>

namespace reads {

// clang-format off
struct Grid { int n; };
struct ByReference { int* data; Grid& grid; };
struct ByNumberReference { int* data; int& n; };
struct ByAccessor { int* data; Grid* grid; [[nodiscard]] int capacity() const { return grid->n; } };
struct Sizes { Grid& grid; };
struct ByNested { int* data; Sizes sizes; };
struct Below { int* data; };
struct ByOuter : Below { Grid& grid; };

constexpr std::string_view dense = "a name that is too long to lie in its string";
struct ByText { int* data; std::string kind; };

struct Stack { int keys[4]; int* top; int* values; };

struct Shape { int n; int* extents; };
struct Direct { int *a, *b, *c; Grid grid; Shape shape; std::vector<int> list; union { int n; float f; }; };
// clang-format on

}  // namespace reads

FERRY_DESCRIBE(reads::ByReference, (data, array(self.grid.n).capacity(6)), (grid, one()));
FERRY_DESCRIBE(reads::ByNumberReference, (data, array(self.n).capacity(6)), (n, one()));
FERRY_DESCRIBE(reads::ByAccessor, (data, array(self.capacity()).capacity(6)), (grid, one()));
FERRY_DESCRIBE(reads::Sizes, (grid, one()));
FERRY_DESCRIBE(reads::ByNested, (data, array(self.sizes.grid.n).capacity(6)));
FERRY_DESCRIBE(reads::Below, (data, array(outer<reads::ByOuter>().grid.n).capacity(6)));
FERRY_DESCRIBE(reads::ByOuter, FERRY_BASE(reads::Below), (grid, one()));
FERRY_DESCRIBE(reads::ByText, (data, when(self.kind == reads::dense, array(2))));
FERRY_DESCRIBE(reads::Stack, (top, link()), (values, array(self.top - self.keys)));
FERRY_DESCRIBE(reads::Shape, (extents, array(self.n)));
FERRY_DESCRIBE(reads::Direct, (a, array(self.grid.n).capacity(std::max(self.n, 2)).in()), (b, array(self.shape.n)),
               (c, as<int>(array(outer<reads::Grid>().n)).out()), (n, keep()),
               (list, custom([&](auto follow, auto&) { follow(self.list, nested()); })));

namespace reads {
namespace {

using ferry::detail::shows_read_through_pointer;

// These would only be slower.
static_assert(!ferry::detail::view_of<Direct>()->reads_through_pointers);
static_assert(!shows_read_through_pointer("ferry::array(2 * (self.a + 1), [&](int) { return one(); }).from(-1)"));

static_assert(shows_read_through_pointer("array(::bytes(self))") &&
              shows_read_through_pointer("array(app::max(self))"));
static_assert(shows_read_through_pointer("array(capacity(self))") && shows_read_through_pointer("array(self.in())"));
static_assert(shows_read_through_pointer("when(not *self.empty, one())"));
static_assert(shows_read_through_pointer("custom(Follow{})") && shows_read_through_pointer("custom(follow_all)"));
static_assert(shows_read_through_pointer("array(2, Rows<int>{self})") && shows_read_through_pointer("my_rule"));
static_assert(shows_read_through_pointer("array(outer<Grid>().capacity())"));
static_assert(shows_read_through_pointer(R"(when(outer<Grid>().kind == "dense", one()))"));

enum class pointer_is { named, hidden_in_function };

/// `make(data, grid)` gives a structure whose `data` has `grid.n` elements.
template <class Make>
void expect_count_is_followed(const Make& make, pointer_is in_text = pointer_is::named) {
  std::vector<int> data{1, 2, 3, 4, 5, 6};
  Grid grid{2};
  auto root = make(data.data(), grid);
  ferry::mirror m(root, {.device = ferry::host});

  m.translate(&grid.n)[0] = 3;
  m.pull();
  EXPECT_EQ(data, (std::vector{1, 2, 0, 4, 5, 6}));

  grid.n = 5;
  in_text == pointer_is::named ? m.push(grid.n) : m.push(ferry::parts(grid.n, data[4]));
  EXPECT_EQ(m.get()->data[4], 5);

  const test::distant_device distant;
  const ferry::mirror far(root);
  EXPECT_EQ(ferry::fetch(far.get())->data[4], 5);
}

TEST(RuleReads, AReference) {
  expect_count_is_followed([](int* data, Grid& grid) { return ByReference{data, grid}; });
  expect_count_is_followed([](int* data, Grid& grid) { return ByNumberReference{data, grid.n}; });
  expect_count_is_followed([](int* data, Grid& grid) { return ByNested{data, {grid}}; });
  expect_count_is_followed([](int* data, Grid& grid) { return ByOuter{{data}, grid}; });
}

TEST(RuleReads, AnAccessorWithAModifiersName) {
  expect_count_is_followed([](int* data, Grid& grid) { return ByAccessor{data, &grid}; },
                           pointer_is::hidden_in_function);
}

TEST(RuleReads, TheAddressOfAnArrayInTheObject) {
  int values[] = {1, 2, 3};
  Stack stack{{}, stack.keys + 3, values};
  ferry::mirror m(stack, {.device = ferry::host});
  EXPECT_EQ(ferry::fetch(m.get(), {.device = ferry::host})->values[2], 3);
  for (const int left : {2, 1}) {
    --m.get()->top;
    m.pull();
    EXPECT_EQ(stack.top, stack.keys + left);
  }
}

TEST(RuleReads, AStringsOperator) {
  int data[] = {1, 2};
  ByText root{data, std::string(dense)};
  const test::distant_device distant;
  const ferry::mirror m(root);
  EXPECT_EQ(ferry::fetch(m.get())->data[1], 2);
}

}  // namespace
}  // namespace reads
