// A raw array takes its count from a vector that a kernel appends to.
#include "support/on_device.hpp"
#include "support/small_elements.hpp"

#include <vector>

namespace parallel_array {

using test::Node;
using test::Number;

template <class Element>
struct WithRoom {
  using element = Element;
  std::vector<int> ids;
  Element* weights;
};
template <class Element>
struct InPlace {
  using element = Element;
  std::vector<int> ids;
  Element* weights;
  const Element* input = weights;
};

}  // namespace parallel_array

FERRY_DESCRIBE_TEMPLATE((class E), (parallel_array::WithRoom<E>), (ids, nested().capacity(8)),
                        (weights, array(self.ids.size()).capacity(8)));
FERRY_DESCRIBE_TEMPLATE((class E), (parallel_array::InPlace<E>), (ids, nested().capacity(8)),
                        (weights, array(self.ids.back())), (input, array(8)));

namespace parallel_array {

template <class Root>
void expect_new_elements_with_one_pull(ferry::device device) {
  for (const bool tracks_changes : {false, true}) {
    for (const bool is_whole : {true, false}) {
      SCOPED_TRACE(testing::Message() << "tracking " << tracks_changes << ", whole " << is_whole);
      std::vector<typename Root::element> weights(8);
      for (auto& weight : weights) weight.value = 9;
      Root root{{1}, weights.data()};
      ferry::mirror m(root, {.device = device, .track_changes = tracks_changes});
      for (const int value : {0, 5, 0}) {
        test::run(device, m.get(), [value] HD(Root * there) {
          there->weights[there->ids.size()].value = value;
          ferry::push_back(there->ids, there->ids.back() + 1);
        });
        is_whole ? m.pull() : m.pull(ferry::parts(root.ids, root.weights));
        EXPECT_EQ(weights[root.ids.size() - 1].value, value);
        EXPECT_EQ(weights[root.ids.size()].value, 9);
      }
      m.pull();
      EXPECT_EQ(root.ids, (std::vector{1, 2, 3, 4}));
    }
  }
}

DEVICE_TEST(ParallelArray, TheElementsThatANewLengthCountsComeBack) {
  expect_new_elements_with_one_pull<WithRoom<Number>>(device);
  expect_new_elements_with_one_pull<WithRoom<Node>>(device);
  expect_new_elements_with_one_pull<InPlace<Number>>(device);
  expect_new_elements_with_one_pull<InPlace<Node>>(device);
}

TEST(ParallelArray, AnOldPointerInASpareElementIsNotFollowed) {
  Node dropped{1, nullptr};
  std::vector<Node> weights(8);
  weights[1].next = &dropped;
  WithRoom<Node> root{{1, 2}, weights.data()};
  ferry::mirror m(root, {.device = ferry::host});
  root.ids.pop_back();
  m.push();
  dropped.value = 2;
  ferry::push_back(m.get()->ids, 2);
  m.pull();
  EXPECT_EQ(weights[1].next, nullptr);
  EXPECT_EQ(dropped.value, 2);
}

}  // namespace parallel_array
