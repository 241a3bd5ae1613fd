// Shapes that differ from a plain one in one respect: classes, strings, a map, or a change of shape. shapes.cuh says
// what a shape offers. Only one .cu file may include this, since each numbers the virtual functions in its own way.
#pragma once

#include "shapes.cuh"

#include <map>
#include <memory>
#include <string>

namespace bench {

/// As large as a `Node`, and its two classes are that and 8 bytes more.
struct VirtualNode {
  virtual ~VirtualNode() = default;
  __host__ __device__ virtual std::uint64_t digest() const = 0;

  VirtualNode* left = nullptr;
  VirtualNode* right = nullptr;
  std::uint64_t key = 0;
};
struct NarrowNode : VirtualNode {
  __host__ __device__ std::uint64_t digest() const override { return key; }
};
struct WideNode : VirtualNode {
  __host__ __device__ std::uint64_t digest() const override { return key ^ weight * 3; }

  std::uint64_t weight = 0;
};

}  // namespace bench

FERRY_DERIVED(bench::VirtualNode, bench::NarrowNode, bench::WideNode);
FERRY_DESCRIBE(bench::VirtualNode, (left, one()), (right, one()));
FERRY_DESCRIBE(bench::NarrowNode, FERRY_BASE(bench::VirtualNode));
FERRY_DESCRIBE(bench::WideNode, FERRY_BASE(bench::VirtualNode));

namespace bench {

/// The tree, with each node of either class at random.
class virtual_tree_shape {
 public:
  using root_type = VirtualNode;
  static constexpr std::size_t count = tree_shape::count;

  virtual_tree_shape() {
    std::mt19937_64 random(2);
    owners_.reserve(count), nodes_.reserve(count);
    for (std::size_t index = 0; index != count; ++index) {
      if (random() % 2 == 0) {
        make<NarrowNode>();
      } else {
        make<WideNode>()->weight = random();
      }
    }
    std::shuffle(nodes_.begin(), nodes_.end(), random);
    const auto at = [&](std::size_t index) { return index < count ? nodes_[index] : nullptr; };
    for (std::size_t index = 0; index != count; ++index) {
      nodes_[index]->left = at(2 * index + 1);
      nodes_[index]->right = at(2 * index + 2);
    }
    scramble();
  }

  VirtualNode& root() { return *nodes_[0]; }
  [[nodiscard]] std::size_t probes() const { return std::size_t{1} << 20; }
  __host__ __device__ static std::uint64_t probe(const VirtualNode* node, std::size_t path) {
    std::uint64_t sum = 0;
    for (; node != nullptr; path /= 2) {
      sum = sum * 31 + node->digest();
      node = path % 2 == 0 ? node->left : node->right;
    }
    return sum;
  }

  void scramble() {
    const std::uint64_t seed = ++generation_ << 48;
#pragma omp parallel for schedule(static)
    for (std::size_t index = 0; index < count; ++index) owners_[index]->key = mixed(seed + index);
  }

  std::size_t bytes = 0;

 private:
  template <class Class>
  Class* make() {
    auto node = std::make_unique<Class>();
    Class* const made = node.get();
    owners_.push_back(std::move(node));
    nodes_.push_back(made);
    bytes += sizeof(Class);
    return made;
  }

  std::vector<std::unique_ptr<VirtualNode>> owners_;
  std::vector<VirtualNode*> nodes_;
  std::uint64_t generation_ = 0;
};

enum class lengths { all_long, mixed };

/// A million strings. When mixed, half of them lie inside their `std::string`, and the others are twice as long.
class string_shape {
 public:
  using root_type = std::vector<std::string>;
  static constexpr std::size_t count = 1'000'000;

  explicit string_shape(lengths kind) {
    std::mt19937_64 random(5);
    strings_.reserve(count);
    for (std::size_t index = 0; index != count; ++index) {
      const bool is_short = kind == lengths::mixed && random() % 2 == 0;
      const std::size_t size = is_short ? 1 + random() % 15 : 16 + random() % (kind == lengths::mixed ? 225 : 97);
      strings_.emplace_back(size, ' ');
      bytes += sizeof(std::string) + (is_short ? 0 : size + 1);
    }
    scramble();
  }

  root_type& root() { return strings_; }
  [[nodiscard]] std::size_t probes() const { return count; }
  __host__ __device__ static std::uint64_t probe(const root_type* strings, std::size_t index) {
    const std::string& text = (*strings)[index];
    std::uint64_t sum = index;
    for (std::size_t at = 0; at != text.size(); ++at) sum = sum * 31 + static_cast<unsigned char>(text[at]);
    return mixed(sum);
  }

  void scramble() {
    const std::uint64_t seed = ++generation_ << 48;
#pragma omp parallel for schedule(static)
    for (std::size_t index = 0; index < count; ++index) {
      std::uint64_t state = seed + (index << 8);
      for (char& letter : strings_[index]) letter = static_cast<char>('a' + mixed(++state) % 26);
    }
  }

  std::size_t bytes = sizeof(root_type);

 private:
  root_type strings_;
  std::uint64_t generation_ = 0;
};

/// A million keys, inserted in a random order.
class map_shape {
 public:
  using root_type = std::map<std::uint64_t, std::uint64_t>;
  static constexpr std::size_t count = 1'000'000;

  map_shape() {
    values_.reserve(count);
    for (std::size_t index = 0; index != count; ++index) values_.push_back(&map_[mixed(index)]);
    scramble();
  }

  root_type& root() { return map_; }
  [[nodiscard]] std::size_t probes() const { return count; }
  __host__ __device__ static std::uint64_t probe(const root_type* map, std::size_t index) {
    const std::uint64_t* value = ferry::find(*map, mixed(index));
    return value != nullptr ? *value * (2 * index + 1) : 0;
  }

  void scramble() {
    const std::uint64_t seed = ++generation_ << 48;
    for (std::size_t index = 0; index != count; ++index) *values_[index] = mixed(seed + index);
  }

  /// A node has a colour and three links.
  std::size_t bytes = count * (4 * sizeof(void*) + sizeof(root_type::value_type));

 private:
  root_type map_;
  std::vector<std::uint64_t*> values_;
  std::uint64_t generation_ = 0;
};

enum class change { relink, growth };

/// How many places one `change_shape()` changes.
inline constexpr int changes = 1000;

/// The tree, in which nodes swap their children or leaves gain one.
class changing_tree : public tree_shape {
 public:
  explicit changing_tree(change kind) : kind_(kind) {}

  void change_shape() {
    for (int turn = 0; turn != changes; ++turn) {
      Node* node = &root();
      if (kind_ == change::relink) {
        for (std::size_t level = random_() % full_levels; level != 0; --level) node = any_child(*node);
        std::swap(node->left, node->right);
      } else {
        while (node->left != nullptr && node->right != nullptr) node = any_child(*node);
        Node* const leaf = added_.emplace_back(std::make_unique<Node>()).get();
        leaf->key[0] = random_();
        (node->left == nullptr ? node->left : node->right) = leaf;
        bytes += sizeof(Node);
      }
    }
  }

  void scramble() {
    tree_shape::scramble();
    for (const auto& leaf : added_) leaf->key[0] = random_();
  }

 private:
  static constexpr std::size_t full_levels = 19;

  Node* any_child(const Node& node) { return random_() % 2 == 0 ? node.left : node.right; }

  change kind_;
  std::mt19937_64 random_{6};
  std::vector<std::unique_ptr<Node>> added_;
};

/// The rows of 64 B, of which some swap places or are lengthened by `realloc`.
class changing_rows : public row_shape {
 public:
  explicit changing_rows(change kind) : row_shape(tiny_rows), kind_(kind) {}

  void change_shape() {
    for (int turn = 0; turn != changes; ++turn) {
      Row& row = any_row();
      if (kind_ == change::relink) {
        std::swap(row, any_row());
      } else {
        constexpr int more = 8;
        row.values = static_cast<word*>(std::realloc(row.values, (row.size + more) * sizeof(word)));
        fill_random(row.values + row.size, more, random_());
        row.size += more;
        bytes += more * sizeof(word);
      }
    }
  }

 private:
  Row& any_row() { return root().rows[random_() % root().count]; }

  change kind_;
  std::mt19937_64 random_{7};
};

}  // namespace bench
