// mesh_bounds MODEL
//
// Loads a .gltf or .glb file with tinygltf, mirrors the tinygltf::Model as it is, and finds each mesh's bounding box in
// a kernel. It checks the boxes against the CPU's and against those that the file declares. Then it fetches the image,
// and compares that with the model by tinygltf's own operator==.
#include "describe_tinygltf.hpp"
#include "either_device.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdio>
#include <cstring>
#include <limits>
#include <stdexcept>
#include <string>
#include <vector>

namespace example {

using point = std::array<float, 3>;

struct box {
  static constexpr float far = std::numeric_limits<float>::infinity();
  point low{far, far, far};
  point high{-far, -far, -far};

  HOST_DEVICE void add(const box& other) {
    for (std::size_t axis = 0; axis != low.size(); ++axis) {
      low[axis] = std::min(low[axis], other.low[axis]);
      high[axis] = std::max(high[axis], other.high[axis]);
    }
  }
  bool operator==(const box&) const = default;
};

inline constexpr std::size_t lanes_per_mesh = 256;

HOST_DEVICE std::size_t stride_of(const tinygltf::BufferView& view) {
  return view.byteStride != 0 ? view.byteStride : sizeof(point);
}

/// The box round one lane's share of a mesh's vertices.
HOST_DEVICE void bound_share(std::size_t index, const tinygltf::Model* model, box* shares) {
  box share;
  for (const tinygltf::Primitive& primitive : model->meshes[index / lanes_per_mesh].primitives) {
    const int* positions = ferry::find(primitive.attributes, "POSITION");
    if (positions == nullptr) continue;
    const tinygltf::Accessor& accessor = model->accessors[*positions];
    const tinygltf::BufferView& view = model->bufferViews[accessor.bufferView];
    const unsigned char* first = model->buffers[view.buffer].data.data() + view.byteOffset + accessor.byteOffset;
    for (std::size_t vertex = index % lanes_per_mesh; vertex < accessor.count; vertex += lanes_per_mesh) {
      point position;
      memcpy(&position, first + vertex * stride_of(view), sizeof position);
      share.add({position, position});
    }
  }
  shares[index] = share;
}

namespace {

/// tinygltf checks few indices and lengths, and the kernel would follow a bad one.
void check_positions(const tinygltf::Model& model, int index) {
  const auto require = [&](bool holds, const char* what) {
    if (!holds) throw std::runtime_error("accessor " + std::to_string(index) + ": " + what);
  };
  const auto is_in = [](int at, const auto& list) { return at >= 0 && static_cast<std::size_t>(at) < list.size(); };
  require(is_in(index, model.accessors), "a mesh uses it, but it does not exist");
  const tinygltf::Accessor& accessor = model.accessors[index];
  require(accessor.type == TINYGLTF_TYPE_VEC3 && accessor.componentType == TINYGLTF_COMPONENT_TYPE_FLOAT &&
              !accessor.sparse.isSparse && accessor.bufferView >= 0,
          "positions must be plain floats, and neither sparse, quantised nor compressed");
  require(is_in(accessor.bufferView, model.bufferViews), "its buffer view does not exist");
  const tinygltf::BufferView& view = model.bufferViews[accessor.bufferView];
  require(is_in(view.buffer, model.buffers), "its buffer does not exist");

  std::size_t room = model.buffers[view.buffer].data.size();
  for (const std::size_t taken : {view.byteOffset, accessor.byteOffset, sizeof(point)}) {
    require(taken <= room, "it starts past the end of its buffer");
    room -= taken;
  }
  require(accessor.count <= 1 + room / stride_of(view), "it runs past the end of its buffer");
}

tinygltf::Model load(const std::string& path) {
  tinygltf::TinyGLTF loader;
  tinygltf::Model model;
  std::string error;
  std::string warning;
  const bool loaded = path.ends_with(".glb") ? loader.LoadBinaryFromFile(&model, &error, &warning, path)
                                             : loader.LoadASCIIFromFile(&model, &error, &warning, path);
  if (!loaded) throw std::runtime_error("cannot load the model " + path + ": " + error);
  for (const tinygltf::Mesh& mesh : model.meshes) {
    for (const tinygltf::Primitive& primitive : mesh.primitives) {
      if (const int* positions = ferry::find(primitive.attributes, "POSITION")) check_positions(model, *positions);
    }
  }
  return model;
}

/// glTF has each accessor of positions declare its least and greatest values. Exporters round them.
bool is_as_declared(const tinygltf::Model& model, const tinygltf::Mesh& mesh, const box& found) {
  box declared;
  for (const tinygltf::Primitive& primitive : mesh.primitives) {
    const int* positions = ferry::find(primitive.attributes, "POSITION");
    if (positions == nullptr) continue;
    const tinygltf::Accessor& accessor = model.accessors[*positions];
    if (accessor.minValues.size() != 3 || accessor.maxValues.size() != 3) return false;
    box part;
    std::ranges::copy(accessor.minValues, part.low.begin());
    std::ranges::copy(accessor.maxValues, part.high.begin());
    declared.add(part);
  }
  const auto is_close = [](float a, float b) { return a == b || std::abs(a - b) <= 1e-5F * (1 + std::abs(a)); };
  return std::ranges::equal(found.low, declared.low, is_close) &&
         std::ranges::equal(found.high, declared.high, is_close);
}

bool measure(const tinygltf::Model& model) {
  const ferry::device device = best_device();
  const ferry::mirror m(model, {.device = device});

  std::vector<box> shares(model.meshes.size() * lanes_per_mesh);
  ferry::mirror results(shares.data(), ferry::array(shares.size()).out(), {.device = device});
  for_each<bound_share>(device, shares.size(), m.get(), results.get());
  results.pull();

  std::vector<box> expected(shares.size());
  for_each<bound_share>(ferry::host, expected.size(), &model, expected.data());
  const bool agrees = shares == expected;

  std::size_t as_declared = 0;
  for (std::size_t mesh = 0; mesh != model.meshes.size(); ++mesh) {
    box found;
    for (std::size_t lane = 0; lane != lanes_per_mesh; ++lane) found.add(shares[mesh * lanes_per_mesh + lane]);
    if (is_as_declared(model, model.meshes[mesh], found)) ++as_declared;
  }
  const bool is_whole = *ferry::fetch(m.get(), {.device = device}) == model;

  std::printf("%s\nRan on %s. The result %s the CPU's.\n", m.report().c_str(), name_of(device).c_str(),
              agrees ? "equals" : "DIFFERS FROM");
  std::printf("%zu of %zu meshes have the bounds that the file declares.\n", as_declared, model.meshes.size());
  std::printf("A fetched copy %s the model.\n", is_whole ? "equals" : "DIFFERS FROM");
  return agrees && is_whole;
}

}  // namespace
}  // namespace example

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::fprintf(stderr, "usage: mesh_bounds MODEL, which is a .gltf or .glb file\n");
    return 2;
  }
  return example::measure(example::load(argv[1])) ? 0 : 1;
} catch (const std::exception& failure) {
  std::fprintf(stderr, "%s\n", failure.what());
  return 1;
}
