// textured_area MODEL
//
// Loads an .obj file with tinyobjloader, mirrors what it loaded as it is, and finds in a kernel how much of the surface
// has a texture.
#include <ferry/ferry.hpp>

#include "either_device.hpp"

#include <tiny_obj_loader.h>

#include <array>
#include <cmath>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <vector>

// This is the only one of tinyobjloader's types that has a constructor. ferry infers shapes, meshes, tags and
// materials.
FERRY_DESCRIBE(tinyobj::attrib_t, vertices, vertex_weights, normals, texcoords, texcoord_ws, colors, skin_weights);

namespace example {

struct Model {
  tinyobj::attrib_t attributes;
  std::vector<tinyobj::shape_t> shapes;
  std::vector<tinyobj::material_t> materials;
};

struct Areas {
  double all = 0;
  double textured = 0;
};

inline constexpr std::size_t lanes = 1024;

HOST_DEVICE double triangle_area(const Model& model, const tinyobj::index_t* corners) {
  const auto edge_to = [&](int corner) {
    const tinyobj::real_t* from = &model.attributes.vertices[std::size_t{3} * corners[0].vertex_index];
    const tinyobj::real_t* to = &model.attributes.vertices[std::size_t{3} * corners[corner].vertex_index];
    return std::array<double, 3>{to[0] - from[0], to[1] - from[1], to[2] - from[2]};
  };
  const std::array<double, 3> a = edge_to(1);
  const std::array<double, 3> b = edge_to(2);
  const double x = a[1] * b[2] - a[2] * b[1];
  const double y = a[2] * b[0] - a[0] * b[2];
  const double z = a[0] * b[1] - a[1] * b[0];
  return std::sqrt(x * x + y * y + z * z) / 2;
}

/// Sums one lane's share of the triangles of each shape.
HOST_DEVICE void sum_share(std::size_t lane, const Model* model, Areas* shares) {
  Areas share;
  for (const tinyobj::shape_t& shape : model->shapes) {
    for (std::size_t face = lane; face < shape.mesh.indices.size() / 3; face += lanes) {
      const double area = triangle_area(*model, &shape.mesh.indices[3 * face]);
      const int material = shape.mesh.material_ids[face];
      share.all += area;
      if (material >= 0 && !model->materials[material].diffuse_texname.empty()) share.textured += area;
    }
  }
  shares[lane] = share;
}

namespace {

Model load(const std::string& path) {
  tinyobj::ObjReader reader;  // it cuts polygons into triangles
  if (!reader.ParseFromFile(path)) throw std::runtime_error("cannot load the model " + path + ": " + reader.Error());
  Model model{reader.GetAttrib(), reader.GetShapes(), reader.GetMaterials()};
  // tinyobjloader only warns of a bad index, which the kernel would follow.
  for (const tinyobj::shape_t& shape : model.shapes) {
    for (const tinyobj::index_t& corner : shape.mesh.indices) {
      if (static_cast<std::size_t>(corner.vertex_index) >= model.attributes.vertices.size() / 3) {
        throw std::runtime_error(path + ": a face of the shape '" + shape.name + "' has a vertex that does not exist");
      }
    }
  }
  return model;
}

Areas total_of(const std::vector<Areas>& shares) {
  Areas total;
  for (const Areas& share : shares) total.all += share.all, total.textured += share.textured;
  return total;
}

bool measure(const Model& model) {
  const ferry::device device = best_device();
  const ferry::mirror m(model, {.device = device});
  std::vector<Areas> shares(lanes);
  ferry::mirror results(shares.data(), ferry::array(lanes).out(), {.device = device});
  for_each<sum_share>(device, lanes, m.get(), results.get());
  results.pull();
  const Areas found = total_of(shares);

  for_each<sum_share>(ferry::host, lanes, &model, shares.data());
  const Areas expected = total_of(shares);
  const bool agrees =
      std::abs(found.all - expected.all) + std::abs(found.textured - expected.textured) <= 1e-9 * expected.all;
  std::printf("%s\nRan on %s.\nThe area is %.9g, of which %.9g has a texture. That %s the CPU.\n", m.report().c_str(),
              name_of(device).c_str(), found.all, found.textured, agrees ? "agrees with" : "DIFFERS FROM");
  return agrees;
}

}  // namespace
}  // namespace example

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::fprintf(stderr, "usage: textured_area MODEL, which is an .obj file\n");
    return 2;
  }
  return example::measure(example::load(argv[1])) ? 0 : 1;
} catch (const std::exception& failure) {
  std::fprintf(stderr, "%s\n", failure.what());
  return 1;
}
