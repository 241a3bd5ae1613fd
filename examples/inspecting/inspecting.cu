// Finds the mistakes in a deep copy that was written by hand, and brings home a tree that a kernel grew.
#include <ferry/cuda.cuh>

#include <cstdio>
#include <vector>

struct Cell {
  int n;
  float* w;
};
struct Mesh {
  int count;
  Cell* cells;
};
struct Node {
  int key;
  Node* left;
  Node* right;
};

FERRY_DESCRIBE(Cell, (w, array(self.n)));
FERRY_DESCRIBE(Mesh, (cells, array(self.count)));
FERRY_DESCRIBE(Node, (left, one()), (right, one()));

template <class T>
T* copy_to_gpu(const T* first, std::size_t count, std::vector<void*>& allocations) {
  T* on_gpu = nullptr;
  ferry::check(cudaMalloc(&on_gpu, count * sizeof(T)));
  allocations.push_back(on_gpu);
  ferry::check(cudaMemcpy(on_gpu, first, count * sizeof(T), cudaMemcpyHostToDevice));
  return on_gpu;
}

bool audit_a_copy_by_hand() {
  std::vector<void*> allocations;
  float weights[4] = {1, 2, 3, 4};
  // The second cell's copy is too short, and the third's was forgotten.
  const Cell cells[] = {
      {4, copy_to_gpu(weights, 4, allocations)}, {4, copy_to_gpu(weights, 1, allocations)}, {4, weights}};
  const Mesh mesh{3, copy_to_gpu(cells, 3, allocations)};
  const Mesh* mesh_on_gpu = copy_to_gpu(&mesh, 1, allocations);

  const std::vector<ferry::finding> findings = ferry::audit(mesh_on_gpu);
  for (const ferry::finding& found : findings) std::puts(found.message.c_str());

  for (void* allocation : allocations) ferry::check(cudaFree(allocation));
  return !findings.empty() && findings[0].path == "Mesh.cells[1].w";
}

__global__ void grow(Node* root, int keys) {
  for (int step = 1; step != keys; ++step) {
    const int key = step * 37 % keys;
    Node** place = &root;
    while (*place != nullptr) place = key < (*place)->key ? &(*place)->left : &(*place)->right;
    *place = new Node{key, nullptr, nullptr};
  }
}

int count_nodes(const Node* node) {
  return node == nullptr ? 0 : 1 + count_nodes(node->left) + count_nodes(node->right);
}

bool fetch_what_a_kernel_grew() {
  Node seed{0, nullptr, nullptr};
  ferry::mirror m(seed);
  grow<<<1, 1>>>(m.get(), 100);
  const ferry::clone<Node> tree = ferry::fetch(m.get());
  std::printf("the kernel grew %d nodes\n", count_nodes(tree.get()));
  return count_nodes(tree.get()) == 100;
}

int main() {
  if (ferry::gpu_count() == 0) {
    std::puts("this example needs a GPU");
    return 77;
  }
  return audit_a_copy_by_hand() && fetch_what_a_kernel_grew() ? 0 : 1;
}
