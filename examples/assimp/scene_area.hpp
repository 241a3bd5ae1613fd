// The surface area of an aiScene, by the same code on the host and on a GPU.
#pragma once

#include "either_device.hpp"

#include <assimp/scene.h>

#include <cmath>
#include <cstddef>

namespace example {

struct point {
  double x, y, z;
};

/// assimp's own operators are host functions, so the product is written out.
HOST_DEVICE inline point to_world(const aiNode* node, const aiVector3D& vertex) {
  point p{vertex.x, vertex.y, vertex.z};
  for (; node != nullptr; node = node->mParent) {
    const aiMatrix4x4& m = node->mTransformation;
    p = {m.a1 * p.x + m.a2 * p.y + m.a3 * p.z + m.a4, m.b1 * p.x + m.b2 * p.y + m.b3 * p.z + m.b4,
         m.c1 * p.x + m.c2 * p.y + m.c3 * p.z + m.c4};
  }
  return p;
}

/// Half the length of the sum of the edges' cross products, which is right for any flat polygon, convex or not.
HOST_DEVICE inline double face_area(const aiNode* node, const aiMesh& mesh, const aiFace& face) {
  if (face.mNumIndices < 3) return 0;
  const point origin = to_world(node, mesh.mVertices[face.mIndices[0]]);
  point normal{};
  point a{};
  for (unsigned corner = 1; corner != face.mNumIndices; ++corner) {
    const point p = to_world(node, mesh.mVertices[face.mIndices[corner]]);
    const point b{p.x - origin.x, p.y - origin.y, p.z - origin.z};
    normal = {normal.x + a.y * b.z - a.z * b.y, normal.y + a.z * b.x - a.x * b.z, normal.z + a.x * b.y - a.y * b.x};
    a = b;
  }
  return std::sqrt(normal.x * normal.x + normal.y * normal.y + normal.z * normal.z) / 2;
}

/// The next node in depth-first order. It climbs by the parent links, so it needs no stack.
HOST_DEVICE inline const aiNode* next_node(const aiNode* node) {
  if (node->mNumChildren != 0) return node->mChildren[0];
  for (; node->mParent != nullptr; node = node->mParent) {
    const aiNode& parent = *node->mParent;
    for (unsigned child = 0; child + 1 < parent.mNumChildren; ++child) {
      if (parent.mChildren[child] == node) return parent.mChildren[child + 1];
    }
  }
  return nullptr;
}

inline constexpr std::size_t area_lanes = 1024;

/// Each lane walks the whole node tree, and sums its share of the faces of each mesh that it meets.
HOST_DEVICE inline void sum_area(std::size_t lane, const aiScene* scene, double* sums) {
  double sum = 0;
  for (const aiNode* node = scene->mRootNode; node != nullptr; node = next_node(node)) {
    for (unsigned use = 0; use != node->mNumMeshes; ++use) {
      const aiMesh& mesh = *scene->mMeshes[node->mMeshes[use]];
      for (std::size_t face = lane; face < mesh.mNumFaces; face += area_lanes)
        sum += face_area(node, mesh, mesh.mFaces[face]);
    }
  }
  sums[lane] = sum;
}

}  // namespace example
