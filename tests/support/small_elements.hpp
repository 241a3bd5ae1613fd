// Two elements with one member in common. Arrays of the second have slots, and so take other paths through a transfer.
#pragma once

#include <ferry/describe.hpp>

namespace test {

struct Number {
  int value;
};
struct Node {
  int value;
  Node* next;
};

}  // namespace test

FERRY_DESCRIBE(test::Node, (next, one()));
