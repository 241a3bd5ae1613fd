// The structures that are measured, filled with random data in ordinary malloc memory. Each has:
//
//   root()            what is mirrored
//   probe(root, i)    a checksum of what probe `i` reaches, the same on the host and on the device
//   scramble()        changes all the data and none of the shape
//   flatten(...)      an expert's packing of this one shape into a pinned buffer, and its inverse
#pragma once

#include <ferry/ferry.hpp>

#include "harness.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <random>
#include <vector>

namespace bench {

using word = std::uint32_t;

struct Row {
  word* values;
  int size;
};
struct Rows {
  Row* rows;
  std::size_t count;
};
struct Vectors {
  std::vector<std::vector<word>> rows;
};
struct Node {
  Node* left;
  Node* right;
  std::uint64_t key[2];
};
struct Branch {
  Branch** children;
  word* values;
  int child_count;
  int size;
};

}  // namespace bench

FERRY_DESCRIBE(bench::Row, (values, array(self.size)));
FERRY_DESCRIBE(bench::Rows, (rows, array(self.count)));
FERRY_DESCRIBE(bench::Vectors, rows);
FERRY_DESCRIBE(bench::Node, (left, one()), (right, one()));
FERRY_DESCRIBE(bench::Branch, (children, array(self.child_count, one())), (values, array(self.size)));

namespace bench {

/// Looks random, and is different for each `value`.
__host__ __device__ inline std::uint64_t mixed(std::uint64_t value) {
  value *= 0x9E3779B97F4A7C15U;
  return (value ^ (value >> 29)) * 0xBF58476D1CE4E5B9U;
}

inline void fill_random(word* values, std::size_t size, std::uint64_t seed) {
  for (std::size_t index = 0; index != size; ++index) values[index] = static_cast<word>(mixed(seed + index) >> 32);
}

/// Long rows are shared among this many probes.
inline constexpr std::size_t probes_per_row = 32;

__host__ __device__ inline std::uint64_t checksum(const word* values, std::size_t size, std::size_t probe) {
  std::uint64_t sum = 0;
  for (std::size_t index = probe % probes_per_row; index < size; index += probes_per_row) {
    sum += values[index] * (probe + index + 1);
  }
  return sum;
}

struct row_recipe {
  std::size_t count;
  std::size_t mean_bytes;  ///< lengths are uniform round this
  bool shuffled = false;
  std::size_t huge_rows = 0;  ///< of 32 MiB, among the others

  [[nodiscard]] std::vector<int> sizes() const {
    std::mt19937_64 random(1);
    std::vector<int> all(count);
    for (int& size : all) size = static_cast<int>(1 + random() % (2 * mean_bytes / sizeof(word) - 1));
    for (std::size_t huge = 0; huge != huge_rows; ++huge) all[random() % count] = 32 * mib / sizeof(word);
    return all;
  }
};

inline constexpr row_recipe tiny_rows{1'000'000, 64};

class row_shape {
 public:
  using root_type = Rows;

  explicit row_shape(const row_recipe& recipe) : rows_(recipe.count), root_{rows_.data(), recipe.count} {
    const std::vector<int> sizes = recipe.sizes();
    std::vector<std::size_t> order(recipe.count);
    std::iota(order.begin(), order.end(), 0);
    if (recipe.shuffled) std::shuffle(order.begin(), order.end(), std::mt19937(2));
    for (const std::size_t row : order) {
      rows_[row] = {static_cast<word*>(std::malloc(sizes[row] * sizeof(word))), sizes[row]};
      bytes += sizeof(Row) + sizes[row] * sizeof(word);
    }
    scramble();
  }
  row_shape(const row_shape&) = delete;
  ~row_shape() {
    for (const Row& row : rows_) std::free(row.values);
  }

  Rows& root() { return root_; }
  [[nodiscard]] std::size_t probes() const { return rows_.size() * probes_per_row; }
  __host__ __device__ static std::uint64_t probe(const Rows* root, std::size_t index) {
    const Row& row = root->rows[index / probes_per_row];
    return checksum(row.values, row.size, index);
  }

  void scramble() {
    const std::uint64_t seed = ++generation_ << 48;
#pragma omp parallel for schedule(static)
    for (std::size_t row = 0; row < rows_.size(); ++row)
      fill_random(rows_[row].values, rows_[row].size, seed + (row << 24));
  }

  std::size_t flatten(std::byte* packed, std::byte* device) const {
    auto* table = reinterpret_cast<Row*>(packed + sizeof(Rows));
    *reinterpret_cast<Rows*>(packed) = {reinterpret_cast<Row*>(device + sizeof(Rows)), rows_.size()};
    std::size_t used = sizeof(Rows) + rows_.size() * sizeof(Row);
    for (const Row& row : rows_) {
      *table++ = {reinterpret_cast<word*>(device + used), row.size};
      std::memcpy(packed + used, row.values, row.size * sizeof(word));
      used += row.size * sizeof(word);
    }
    return used;
  }

  void unflatten(const std::byte* packed) {
    packed += sizeof(Rows) + rows_.size() * sizeof(Row);
    for (const Row& row : rows_) {
      std::memcpy(row.values, packed, row.size * sizeof(word));
      packed += row.size * sizeof(word);
    }
  }

  std::size_t bytes = sizeof(Rows);

 private:
  std::vector<Row> rows_;
  Rows root_;
  std::uint64_t generation_ = 0;
};

class vector_shape {
 public:
  using root_type = Vectors;

  explicit vector_shape(const row_recipe& recipe) {
    root_.rows.reserve(recipe.count);
    for (const int size : recipe.sizes())
      bytes += sizeof root_.rows[0] + root_.rows.emplace_back(size).size() * sizeof(word);
    scramble();
  }

  Vectors& root() { return root_; }
  [[nodiscard]] std::size_t probes() const { return root_.rows.size() * probes_per_row; }
  __host__ __device__ static std::uint64_t probe(const Vectors* root, std::size_t index) {
    const std::vector<word>& row = root->rows[index / probes_per_row];
    return checksum(row.data(), row.size(), index);
  }

  void scramble() {
    const std::uint64_t seed = ++generation_ << 48;
#pragma omp parallel for schedule(static)
    for (std::size_t row = 0; row < root_.rows.size(); ++row) {
      fill_random(root_.rows[row].data(), root_.rows[row].size(), seed + (row << 24));
    }
  }

  std::size_t bytes = sizeof(Vectors);

 private:
  Vectors root_;
  std::uint64_t generation_ = 0;
};

enum class linkage { tree, list, graph };

/// Nodes that are allocated one by one and linked in a random order.
template <linkage Kind>
class node_shape {
 public:
  using root_type = Node;
  static constexpr std::size_t count = 1'000'000;

  node_shape() : nodes_(count), queue_(count) {
    for (Node*& node : nodes_) node = static_cast<Node*>(std::calloc(1, sizeof(Node)));
    std::mt19937_64 random(2);
    std::shuffle(nodes_.begin(), nodes_.end(), random);
    const auto at = [&](std::size_t index) { return index < count ? nodes_[index] : nullptr; };
    for (std::size_t index = 0; index != count; ++index) {
      nodes_[index]->left = at(Kind == linkage::list ? index + 1 : 2 * index + 1);
      nodes_[index]->right = Kind == linkage::list ? nullptr : at(2 * index + 2);
      // The graph is the tree with every null aimed at a random node, which makes sharing and cycles.
      for (Node** slot : {&nodes_[index]->left, &nodes_[index]->right}) {
        if (Kind == linkage::graph && *slot == nullptr) *slot = at(random() % count);
      }
    }
    scramble();
  }
  node_shape(const node_shape&) = delete;
  ~node_shape() {
    std::sort(nodes_.begin(), nodes_.end());
    for (Node* node : nodes_) std::free(node);
  }

  Node& root() { return *nodes_[0]; }
  [[nodiscard]] std::size_t probes() const { return Kind == linkage::list ? 1 : std::size_t{1} << 20; }
  __host__ __device__ static std::uint64_t probe(const Node* node, std::size_t path) {
    std::uint64_t sum = 0;
    for (std::size_t step = 0; node != nullptr && (Kind == linkage::list || step != 21); ++step, path /= 2) {
      sum = sum * 31 + (node->key[0] ^ node->key[1] * 3);
      node = path % 2 == 0 ? node->left : node->right;
    }
    return sum;
  }

  void scramble() {
    const std::uint64_t seed = ++generation_ << 48;
#pragma omp parallel for schedule(static)
    for (std::size_t index = 0; index < count; ++index) {
      word fresh[4];
      fill_random(fresh, 4, seed + 4 * index);
      std::memcpy(nodes_[index]->key, fresh, sizeof fresh);
    }
  }

  /// It makes no check for sharing, so it cannot pack the graph.
  std::size_t flatten(std::byte* packed, std::byte* device)
    requires(Kind != linkage::graph)
  {
    auto* out = reinterpret_cast<Node*>(packed);
    std::size_t end = 1;
    queue_[0] = nodes_[0];
    for (std::size_t index = 0; index != end; ++index) {
      out[index] = *queue_[index];
      for (Node** slot : {&out[index].left, &out[index].right}) {
        if (*slot == nullptr) continue;
        queue_[end] = *slot;
        *slot = reinterpret_cast<Node*>(device) + end++;
      }
    }
    return end * sizeof(Node);
  }

  void unflatten(const std::byte* packed) {
    for (std::size_t index = 0; index != count; ++index) {
      std::memcpy(queue_[index]->key, reinterpret_cast<const Node*>(packed)[index].key, sizeof(Node::key));
    }
  }

  std::size_t bytes = count * sizeof(Node);

 private:
  std::vector<Node*> nodes_;
  std::vector<Node*> queue_;
  std::uint64_t generation_ = 0;
};

using tree_shape = node_shape<linkage::tree>;

/// Six levels below the root, eight children to a branch, and about 256 bytes of values in each.
class fan_out_shape {
 public:
  using root_type = Branch;
  static constexpr int fan = 8;
  static constexpr int depth = 6;

  fan_out_shape() {
    std::mt19937 random(3);
    grow(0, random);
    scramble();
  }
  fan_out_shape(const fan_out_shape&) = delete;
  ~fan_out_shape() {
    for (Branch* branch : branches_) std::free(branch->children), std::free(branch->values), std::free(branch);
  }

  Branch& root() { return *branches_[0]; }
  [[nodiscard]] std::size_t probes() const { return probes_per_row << (3 * depth); }
  __host__ __device__ static std::uint64_t probe(const Branch* branch, std::size_t index) {
    std::uint64_t sum = checksum(branch->values, branch->size, index);
    for (std::size_t path = index / probes_per_row; branch->child_count != 0; path /= fan) {
      branch = branch->children[path % fan];
      sum += checksum(branch->values, branch->size, index);
    }
    return sum;
  }

  void scramble() {
    std::uint64_t seed = ++generation_ << 48;
    for (Branch* branch : branches_) fill_random(branch->values, branch->size, seed += 1024);
  }

  std::size_t flatten(std::byte* packed, std::byte* device) const {
    std::size_t used = 0;
    pack(*branches_[0], packed, device, used);
    return used;
  }

  void unflatten(const std::byte* packed) {
    for (Branch* branch : branches_) {  // they are in the order of packing
      packed += sizeof(Branch) + branch->child_count * sizeof(Branch*);
      std::memcpy(branch->values, packed, branch->size * sizeof(word));
      packed += branch->size * sizeof(word);
    }
  }

  std::size_t bytes = 0;

 private:
  Branch* grow(int level, std::mt19937& random) {
    auto* branch = branches_.emplace_back(static_cast<Branch*>(std::calloc(1, sizeof(Branch))));
    branch->size = static_cast<int>(2 * (1 + random() % 63));
    branch->values = static_cast<word*>(std::malloc(branch->size * sizeof(word)));
    branch->child_count = level == depth ? 0 : fan;
    if (level != depth) branch->children = static_cast<Branch**>(std::malloc(fan * sizeof(Branch*)));
    bytes += sizeof(Branch) + branch->size * sizeof(word) + branch->child_count * sizeof(Branch*);
    for (int child = 0; child != branch->child_count; ++child) branch->children[child] = grow(level + 1, random);
    return branch;
  }

  static Branch* pack(const Branch& branch, std::byte* packed, std::byte* device, std::size_t& used) {
    const std::size_t at = used;
    const std::size_t table = at + sizeof(Branch);
    const std::size_t values = table + branch.child_count * sizeof(Branch*);
    used = values + branch.size * sizeof(word);
    *reinterpret_cast<Branch*>(packed + at) = {reinterpret_cast<Branch**>(device + table),
                                               reinterpret_cast<word*>(device + values), branch.child_count,
                                               branch.size};
    std::memcpy(packed + values, branch.values, branch.size * sizeof(word));
    for (int child = 0; child != branch.child_count; ++child) {
      reinterpret_cast<Branch**>(packed + table)[child] = pack(*branch.children[child], packed, device, used);
    }
    return reinterpret_cast<Branch*>(device + at);
  }

  std::vector<Branch*> branches_;
  std::uint64_t generation_ = 0;
};

template <class Shape>
__global__ void sum_probes(const typename Shape::root_type* root, std::size_t probes, unsigned long long* total) {
  unsigned long long sum = 0;
  const std::size_t threads = std::size_t{gridDim.x} * blockDim.x;
  for (std::size_t index = blockIdx.x * blockDim.x + threadIdx.x; index < probes; index += threads) {
    sum += Shape::probe(root, index);
  }
  for (int lanes = 16; lanes != 0; lanes /= 2) sum += __shfl_down_sync(~0U, sum, lanes);
  if (threadIdx.x % 32 == 0) atomicAdd(total, sum);
}

template <class Shape>
void launch_probes(const void* root, std::size_t probes, unsigned long long* total) {
  sum_probes<Shape><<<2048, 256, 0, stream()>>>(static_cast<const typename Shape::root_type*>(root), probes, total);
}

template <class Shape>
std::uint64_t device_checksum(const void* root, std::size_t probes) {
  static unsigned long long* total = nullptr;
  if (total == nullptr) check(cudaMalloc(&total, sizeof *total));
  check(cudaMemsetAsync(total, 0, sizeof *total, stream()));
  launch_probes<Shape>(root, probes, total);
  unsigned long long sum = 0;
  check(cudaMemcpyAsync(&sum, total, sizeof sum, cudaMemcpyDeviceToHost, stream()));
  wait();
  return sum;
}

template <class Shape>
std::uint64_t host_checksum(const typename Shape::root_type& root, std::size_t probes) {
  std::uint64_t sum = 0;
#pragma omp parallel for schedule(static, 32) reduction(+ : sum)
  for (std::size_t index = 0; index < probes; ++index) sum += Shape::probe(&root, index);
  return sum;
}

template <class Shape>
std::uint64_t host_checksum(Shape& shape) {
  return host_checksum<Shape>(shape.root(), shape.probes());
}

template <class Shape>
void verify_on_device(Shape& shape, const void* root) {
  verify(device_checksum<Shape>(root, shape.probes()) == host_checksum(shape), "the device's data is not the host's");
}

/// Scrambles the host, times `fetch`, and checks that it restored the data.
template <class Shape>
double timed_and_restored(Shape& shape, const std::function<void()>& fetch) {
  const std::uint64_t expected = host_checksum(shape);
  shape.scramble();
  const double seconds = median_time(fetch);
  verify(host_checksum(shape) == expected, "the data did not come back");
  return seconds;
}

}  // namespace bench
