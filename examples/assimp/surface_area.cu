// surface_area [--dot] MODEL
//
// Loads a model with assimp, mirrors the aiScene as it is, and sums its surface area in a kernel. With --dot it prints
// the mirror's Graphviz graph instead.
#include "describe_assimp.hpp"
#include "scene_area.hpp"

#include <assimp/postprocess.h>
#include <assimp/Importer.hpp>

#include <cmath>
#include <cstdio>
#include <numeric>
#include <string_view>
#include <vector>

namespace {

int measure(const aiScene& scene, bool print_graph) {
  const ferry::device device = example::best_device();
  const ferry::mirror m(scene, {.device = device});
  if (print_graph) return std::fputs(m.dot().c_str(), stdout) < 0 ? 1 : 0;

  std::vector<double> sums(example::area_lanes);
  ferry::mirror results(sums.data(), ferry::array(sums.size()).out(), {.device = device});
  example::for_each<example::sum_area>(device, sums.size(), m.get(), results.get());
  results.pull();
  const double area = std::accumulate(sums.begin(), sums.end(), 0.0);

  example::for_each<example::sum_area>(ferry::host, sums.size(), &scene, sums.data());
  const double expected = std::accumulate(sums.begin(), sums.end(), 0.0);
  const bool agrees = std::abs(area - expected) <= 1e-9 * expected;

  std::size_t faces = 0;
  for (unsigned mesh = 0; mesh != scene.mNumMeshes; ++mesh) faces += scene.mMeshes[mesh]->mNumFaces;
  std::printf("%s\n%zu faces in %zu device allocation, on %s\n", m.report().c_str(), faces, m.stats().allocations,
              example::name_of(device).c_str());
  std::printf("surface area %.9g, which %s the CPU's %.9g\n", area, agrees ? "agrees with" : "DIFFERS FROM", expected);
  return agrees ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) try {
  const bool print_graph = argc == 3 && std::string_view(argv[1]) == "--dot";
  if (argc != 2 && !print_graph) {
    std::fprintf(stderr, "usage: surface_area [--dot] MODEL\n");
    return 2;
  }
  const char* path = argv[argc - 1];
  Assimp::Importer importer;
  // Validation refuses indices that are out of range, which the kernel would follow.
  const aiScene* scene = importer.ReadFile(path, aiProcess_ValidateDataStructure);
  if (scene == nullptr) {
    std::fprintf(stderr, "cannot load the model %s: %s\n", path, importer.GetErrorString());
    return 1;
  }
  return measure(*scene, print_graph);
} catch (const std::exception& failure) {
  std::fprintf(stderr, "%s\n", failure.what());
  return 1;
}
