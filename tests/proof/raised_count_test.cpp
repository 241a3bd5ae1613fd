// An output that shares its memory with a const input grows by a count that moves alone. What the count newly covers
// must come back with any later pull that reaches it.
#include "support/on_device.hpp"
#include "support/small_elements.hpp"

#include <vector>

namespace {

using test::Node;
using test::Number;

template <class Element>
struct CountBeside {
  int& count() { return size; }
  int size;
  Element* elements;
};
template <class Element>
struct CountWithRoom {
  int& count() { return size; }
  int size;
  Element* elements;
};
template <class Element>
struct CountBehindPointer {
  int& count() { return size.front(); }
  std::vector<int> size{0};
  Element* elements = nullptr;
};

struct Area {
  [[nodiscard]] int size() const { return width * height; }
  int width;
  int height;
  const int* input;
  int* output;
};

template <class Element, template <class> class Output>
struct InPlace {
  using element = Element;
  const Element* input;
  Output<Element> output;
};

}  // namespace

FERRY_DESCRIBE(Area, (input, array(20)), (output, array(self.size())));
FERRY_DESCRIBE_TEMPLATE((class E), (CountBeside<E>), (elements, array(self.size)));
FERRY_DESCRIBE_TEMPLATE((class E), (CountWithRoom<E>), (elements, array(self.size).capacity(4)));
FERRY_DESCRIBE_TEMPLATE((class E), (CountBehindPointer<E>), (elements, array(self.size.front())));
FERRY_DESCRIBE_TEMPLATE((class E, template <class> class O), (InPlace<E, O>), (input, array(4)));

namespace {

template <class Root>
class RaisedCount : public testing::Test {
 protected:
  template <class Pull>
  static void expect_write_after(const Pull& pull) {
    for (const int first_count : {0, 1}) {
      for (const bool is_pushed : {false, true}) {
        std::vector<typename Root::element> elements(4);
        Root root{elements.data(), {}};
        root.output.elements = elements.data();
        root.output.count() = first_count;
        ferry::mirror m(root, {.device = ferry::host});
        (is_pushed ? root : *m.get()).output.count() = 3;
        is_pushed ? m.push(root.output.count()) : m.pull(root.output.count());
        m.get()->output.elements[2].value = 5;
        pull(m, root.output);
        EXPECT_EQ(elements[2].value, 5) << "from " << first_count << (is_pushed ? ", pushed" : ", pulled");
      }
    }
  }
};
using roots = testing::Types<InPlace<Number, CountBeside>, InPlace<Node, CountBeside>, InPlace<Node, CountWithRoom>,
                             InPlace<Node, CountBehindPointer>>;
TYPED_TEST_SUITE(RaisedCount, roots);

TYPED_TEST(RaisedCount, WhatItCoversComesBackWithAnyPull) {
  this->expect_write_after([](auto& m, auto&) { m.pull(); });
  this->expect_write_after([](auto& m, auto&) { m.pull(ferry::same_shape); });
  this->expect_write_after([](auto& m, auto& output) { m.pull(output); });
  this->expect_write_after([](auto& m, auto& output) { m.pull(output.elements); });
  this->expect_write_after([](auto& m, auto& output) { m.pull(output.elements[2]); });
  this->expect_write_after([](auto& m, auto& output) { m.pull(output.elements[2].value); });
}

TEST(CountOfTwoValues, OneMayBePulledAlone) {
  std::vector<int> values(20);
  Area area{2, 3, values.data(), values.data()};
  ferry::mirror m(area, {.device = ferry::host});
  m.get()->width = 4;
  m.get()->height = 5;
  m.get()->output[19] = 7;
  m.pull(area.width);
  m.pull();
  EXPECT_EQ(area.height, 5);
  EXPECT_EQ(values[19], 7);
}

TEST(CountOfTwoValues, ThatDoesNotExcuseTheHostsChangeOfTheOther) {
  for (const bool is_changed_first : {true, false}) {
    std::vector<int> values(20);
    Area area{2, 3, values.data(), values.data()};
    ferry::mirror m(area, {.device = ferry::host});
    m.get()->width = 4;
    if (is_changed_first) area.height = 1;
    m.pull(area.width);
    area.height = 1;
    EXPECT_FERRY_ERROR(shape_changed, "Area.output", m.pull());
  }
}

}  // namespace
