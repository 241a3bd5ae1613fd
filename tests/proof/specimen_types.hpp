// The types that random structures are made of. Between them they use every rule and modifier for raw pointers.
#pragma once

#include <ferry/describe.hpp>

namespace sample {

struct Node;

struct Leaf {
  int n;
  int* data;
  Node* node;
  void* handle;
};

struct Variant {
  int enabled;
  int tag;
  Leaf* maybe;
  union {
    Node* node;
    unsigned long bits;
  };
  int payload;
};

struct __attribute__((packed)) Packed {
  char letter;
  int* data;
  int n;
  Node* peer;
  char last[2];
};

struct alignas(64) Wide {
  int* samples;
  int* lined;
  int payload;
};

struct Message {
  int id;
  int n;
  int items[1];
};

struct Node {
  int id;
  int n_values, n_table, n_input, n_output, n_raw, n_kids, n_leaves, n_queue, n_stack, n_rows, n_variants, n_packed;
  int lengths[3];
  int* values;
  const int* table;
  int* input;
  int* output;
  void* raw;
  Node* next;
  Node* kids;
  const Node* seen;
  Node* frozen;
  Node* peer;
  int* cursor;
  void* node_bytes;
  int* node_id;
  Leaf* leaves;
  Leaf* queue;
  int* stack;
  int** rows;
  int* pair[2];
  char* name;
  int* list;
  void* erased;
  Variant* variants;
  Packed* packed;
  Message* message;
  Leaf inner;
  int (*action)(int);
  void* kept;
};

struct Root {
  int width;
  int n_nodes;
  int n_bulk;
  int n_crowd;
  Node* nodes;
  int* bulk;
  Leaf* crowd;
  int* work;
  double payload;
};

inline int twice(int x) { return 2 * x; }
inline int negated(int x) { return -x; }

inline constexpr int room = 4;

}  // namespace sample

FERRY_DESCRIBE(sample::Leaf, (data, array(self.n)), (node, one()), (handle, skip()));
FERRY_DESCRIBE(sample::Variant, (maybe, when(self.enabled != 0, one())), (node, custom([&](auto follow, auto& member) {
                                                                            if (self.tag != 0) follow(member, one());
                                                                          })));
FERRY_DESCRIBE(sample::Packed, (data, array(self.n)), (peer, link()));
FERRY_DESCRIBE(sample::Wide, (samples, array(outer<sample::Root>().width)), (lined, array(3).aligned(128)));
FERRY_DESCRIBE(sample::Message, (items, trailing(self.n)));
FERRY_DESCRIBE(sample::Node, (values, array(self.n_values)), (table, array(self.n_table)),
               (input, array(self.n_input).in()), (output, array(self.n_output).out()), (raw, bytes(self.n_raw)),
               (next, one()), (kids, array(self.n_kids)), (seen, one()), (frozen, one().in()), (peer, link()),
               (cursor, link()), (node_bytes, bytes(sizeof(sample::Node))), (node_id, one()),
               (leaves, array(self.n_leaves)), (queue, array(self.n_queue).capacity(sample::room)),
               (stack, array(self.n_stack).capacity(sample::room)),
               (rows, array(self.n_rows, [&](std::size_t i) { return array(self.lengths[i]); })),
               (pair, each(array(2))), (name, c_string()), (list, until([](int x) { return x == 0; })),
               (erased, as<sample::Wide>(one())), (variants, array(self.n_variants)), (packed, array(self.n_packed)),
               (message, one()), inner, (action, function<sample::twice, sample::negated>()), (kept, keep()));
FERRY_DESCRIBE(sample::Root, (nodes, array(self.n_nodes)), (bulk, array(self.n_bulk)), (crowd, array(self.n_crowd)),
               (work, array(1).scratch()));
