// A real model, as assimp loads it: an index array for each face. shapes.cuh says what a shape offers.
#pragma once

#include "assimp/describe_assimp.hpp"
#include "shapes.cuh"

#include <assimp/Importer.hpp>

#include <memory>
#include <string>

namespace bench {

class scene_shape {
 public:
  using root_type = aiScene;

  explicit scene_shape(const std::string& path) {
    Assimp::Importer importer;
    if (importer.ReadFile(path, 0) == nullptr) throw std::runtime_error(importer.GetErrorString());
    scene_.reset(importer.GetOrphanedScene());
    bytes = ferry::mirror(*scene_, {.device = ferry::host}).stats().bytes;
  }

  aiScene& root() { return *scene_; }
  [[nodiscard]] std::size_t probes() const { return lanes; }
  __host__ __device__ static std::uint64_t probe(const aiScene* scene, std::size_t lane) {
    std::uint64_t sum = 0;
    for (unsigned index = 0; index != scene->mNumMeshes; ++index) {
      const aiMesh& mesh = *scene->mMeshes[index];
      for (std::size_t face = lane; face < mesh.mNumFaces; face += lanes) {
        word bits = 0;
        memcpy(&bits, &mesh.mVertices[mesh.mFaces[face].mIndices[0]].x, sizeof bits);
        sum += bits * (face + 1);
      }
    }
    return sum;
  }

  void scramble() {
    for (const aiMesh* mesh : std::span(scene_->mMeshes, scene_->mNumMeshes)) {
      for (aiVector3D& vertex : std::span(mesh->mVertices, mesh->mNumVertices)) vertex.x += 1;
    }
  }

  std::size_t bytes = 0;

 private:
  static constexpr std::size_t lanes = 1024;
  std::unique_ptr<aiScene> scene_;
};

}  // namespace bench
