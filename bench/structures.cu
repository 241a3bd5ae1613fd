// Every structure with pointers, by every method.
#include "methods.cuh"
#include "row_baselines.cuh"
#ifdef FERRY_BENCH_MODEL
#include "scene_shape.cuh"
#endif

#include <malloc.h>

#include <cstdio>
#include <fstream>

namespace bench {
namespace {

constexpr row_recipe page_rows{100'000, 4 * kib};
constexpr row_recipe large_rows{1'000, mib};

enum class depth { sweep, full };

void add_rows(const std::string& name, const row_recipe& recipe, depth how) {
  const auto method = method_adder<row_shape>(name, recipe);
  add_ferry_and_link<row_shape>(method);
  add_flatten<row_shape>(method);
  if (how == depth::full) add_checked<row_shape>(method), add_on_four_cores<row_shape>(method);
  if (options().unified_memory) method("unified_up", time_unified_memory);
  if (recipe.huge_rows != 0) return;  // its first rows are no sample of it
  method("by_hand_up", [](row_shape& shape) { return by_hand_rows(shape).upload_seconds; });
  if (how == depth::full)
    method("by_hand_down", [](row_shape& shape) { return by_hand_rows(shape).download_seconds(); });
#if CUDART_VERSION >= 13000
  // cudaMemcpyBatchAsync crashes inside driver 580 on rows of about 16 KiB, so it runs only where it is known to work.
  if (recipe.mean_bytes > 4 * kib && recipe.mean_bytes != mib) return;
  method("batch_up", [](row_shape& shape) { return time_batch(shape, false); });
  if (how == depth::full) method("batch_down", [](row_shape& shape) { return time_batch(shape, true); });
#endif
}

template <class Shape, class... Arguments>
void add_shape(const std::string& name, const Arguments&... arguments) {
  const auto method = method_adder<Shape>(name, arguments...);
  add_ferry_and_link<Shape>(method);
  add_checked<Shape>(method);
  if constexpr (requires(Shape& shape, std::byte* buffer) { shape.flatten(buffer, buffer); })
    add_flatten<Shape>(method);
}

/// One row of a structure, by name. Its time should not depend on how many other rows there are.
void add_parts(const std::string& name, const row_recipe& recipe) {
  for (const bool down : {false, true}) {
    add(name + (down ? "/pull_part" : "/push_part"), [=] {
      row_shape& shape = fixture<row_shape>(name, recipe);
      ferry::mirror m(shape.root(), {.stream = stream()});
      std::mt19937 random(4);
      const double seconds = median_time([&] {
        Row& row = shape.root().rows[random() % recipe.count];
        ++row.values[0];
        down ? m.pull(row.values) : m.push(row.values);
      });
      verify_on_device(shape, m.get());
      return result{seconds};
    });
  }
}

/// The GPU's own time for a kernel that walks every row, without the launch and the wait.
double time_kernel(row_shape& shape, const void* root) {
  verify_on_device(shape, root);
  unsigned long long* total = nullptr;
  check(cudaMalloc(&total, sizeof *total));
  constexpr int launches = 10;
  const auto launch_all = [&] {
    for (int launch = 0; launch != launches; ++launch) launch_probes<row_shape>(root, shape.probes(), total);
  };
  const double seconds = median_of([&] { return gpu_seconds_for(launch_all) / launches; });
  check(cudaFree(total));
  return seconds;
}

/// The same kernel on ferry's image and on rows that each have a cudaMalloc of their own.
void add_kernels(const std::string& name, const row_recipe& recipe) {
  const auto method = method_adder<row_shape>(name, recipe);
  method("on_image", [](row_shape& shape) {
    const ferry::mirror m(shape.root(), {.stream = stream()});
    return time_kernel(shape, m.get());
  });
  method("on_by_hand", [](row_shape& shape) {
    const by_hand_rows copy(shape, shape.root().count);
    return time_kernel(shape, device_buffer());
  });
}

/// A tree comes home without its plan: by ferry::fetch, and by a cudaMemcpy for each of its first nodes.
void add_fetches() {
  add("fetch/tree", [] {
    tree_shape& shape = fixture<tree_shape>("tree");
    send_flattened(shape);
    const double seconds = time_fetch(shape, reinterpret_cast<const Node*>(device_buffer()));
    return result{seconds, static_cast<double>(shape.bytes)};
  });
  add("fetch/by_hand", [] {
    tree_shape& shape = fixture<tree_shape>("tree");
    send_flattened(shape), wait();
    std::vector<Node> nodes(20'000);
    std::vector<const Node*> queue{reinterpret_cast<const Node*>(device_buffer())};
    const double seconds = seconds_for([&] {
      for (std::size_t index = 0; index != nodes.size(); ++index) {
        check(cudaMemcpy(&nodes[index], queue[index], sizeof(Node), cudaMemcpyDeviceToHost));
        queue.insert(queue.end(), {nodes[index].left, nodes[index].right});
      }
    });
    verify(nodes[4].key[0] == shape.root().left->right->key[0], "a fetched node differs");
    return result{seconds * tree_shape::count / static_cast<double>(nodes.size()), static_cast<double>(shape.bytes)};
  });
}

std::size_t status_bytes(const std::string& field) {
  std::ifstream status("/proc/self/status");
  std::string name;
  while (status >> name && name != field) continue;
  std::size_t size = 0;
  status >> size;
  return size * kib;
}

/// The most that the process grows by, over a first mirror, a push and a pull.
template <class Shape, class... Arguments>
std::size_t peak_growth(const Arguments&... arguments) {
  Shape shape(arguments...);
  wait();
  malloc_trim(0);
  std::ofstream("/proc/self/clear_refs") << "5";  // resets the peak
  const std::size_t before = status_bytes("VmRSS:");
  ferry::mirror m(shape.root(), {.stream = stream()});
  m.push();
  m.pull();
  return status_bytes("VmHWM:") - before;
}

}  // namespace

void add_structures() {
  add_rows("rows_64B", tiny_rows, depth::full);
  add_parts("rows_64B", tiny_rows);
  add_parts("few_rows", {1'000, 64});
  add_rows("rows_4KiB", page_rows, depth::full);
  add_rows("rows_1MiB", large_rows, depth::full);
  add_shape<tree_shape>("tree");
  add_on_four_cores<tree_shape>(method_adder<tree_shape>("tree"));
  add_fetch<tree_shape>(method_adder<tree_shape>("tree"));
  add_fetches();
  add_shape<node_shape<linkage::list>>("list");
  add_shape<node_shape<linkage::graph>>("graph");
  add_shape<fan_out_shape>("fan_out");
  add_on_four_cores<fan_out_shape>(method_adder<fan_out_shape>("fan_out"));
#ifdef FERRY_BENCH_MODEL
  add_shape<scene_shape>("assimp", options().model.empty() ? FERRY_BENCH_MODEL : options().model);
#endif
  add_shape<vector_shape>("vectors_64B", tiny_rows);
  add_shape<vector_shape>("vectors_4KiB", page_rows);
  add_shape<vector_shape>("vectors_1MiB", large_rows);
  add_rows("shuffled_64B", {1'000'000, 64, true}, depth::sweep);
  add_rows("shuffled_4KiB", {100'000, 4 * kib, true}, depth::sweep);
  add_rows("huge_and_tiny", {500'000, 64, false, 8}, depth::sweep);
  add_rows("tenth_64B", {100'000, 64}, depth::sweep);
  add_kernels("kernel_64B", {50'000, 64});
  add_kernels("kernel_4KiB", {50'000, 4 * kib});
  for (std::size_t size = 16; size <= 16 * mib; size *= 4) {
    add_rows("sweep_" + std::to_string(size), {std::min<std::size_t>(1'000'000, 256 * mib / size), size}, depth::sweep);
  }
}

std::size_t peak_growth_of(const std::string& shape) {
  if (shape == "tree") return peak_growth<tree_shape>();
  return peak_growth<row_shape>(shape == "rows_64B" ? tiny_rows : large_rows);
}

}  // namespace bench
