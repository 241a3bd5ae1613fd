// Builds a scene of ordinary C++ classes on the host, and renders it by virtual calls in a kernel.
//
//   raytracer [--host] [--check] picture.ppm
//
// --host uses ferry's host device, not a GPU. --check renders a small picture, and compares it with the CPU's.
#include <ferry/ferry.hpp>

#include "scene.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

namespace {

std::unique_ptr<Node> make_tree(std::span<const Shape*> shapes, const Node* parent) {
  auto node = std::make_unique<Node>();
  node->parent = parent;
  for (const Shape* shape : shapes) node->bounds = node->bounds.with(shape->bounds());
  if (shapes.size() == 1) {
    node->shape = shapes.front();
    return node;
  }
  const Vec size = node->bounds.high - node->bounds.low;
  const Vec axis = size.x > size.z ? Vec{1, 0, 0} : Vec{0, 0, 1};
  std::sort(shapes.begin(), shapes.end(), [&](const Shape* a, const Shape* b) {
    return dot(a->bounds().centre(), axis) < dot(b->bounds().centre(), axis);
  });
  node->left = make_tree(shapes.first(shapes.size() / 2), node.get());
  node->right = make_tree(shapes.subspan(shapes.size() / 2), node.get());
  return node;
}

std::unique_ptr<Mesh> make_pyramid(const Material* material, Vec base, float size) {
  std::vector<Vec> corners{{0, 1.6F, 0}, {1, 0, 0.2F}, {0.2F, 0, -1}, {-1, 0, -0.2F}, {-0.2F, 0, 1}};
  for (Vec& corner : corners) corner = base + corner * size;
  return std::make_unique<Mesh>(material, corners, std::vector<Mesh::Face>{{0, 1, 2}, {0, 2, 3}, {0, 3, 4}, {0, 4, 1}});
}

Scene make_scene(int width, int height) {
  Scene scene{{}, {}, {}, {0.3F, 3.4F, 10}, {0, 0.4F, 0}, unit({-2, 3, 2}), width, height, {}};
  scene.pixels.resize(static_cast<std::size_t>(width) * static_cast<std::size_t>(height));
  const auto add = [&](auto material) { return scene.materials.emplace_back(std::move(material)).get(); };
  const Material* silver = add(std::make_unique<Metal>(Vec{0.9F, 0.9F, 0.9F}));
  const Material* glass = add(std::make_unique<Glass>(1.5F));
  const Material* floor = add(std::make_unique<Tiles>(add(std::make_unique<Matte>(Vec{0.75F, 0.72F, 0.65F})),
                                                      add(std::make_unique<Metal>(Vec{0.2F, 0.25F, 0.3F}))));
  const std::vector<const Material*> paints{
      add(std::make_unique<Matte>(Vec{0.8F, 0.08F, 0.05F})), add(std::make_unique<Metal>(Vec{1, 0.7F, 0.2F})),
      add(std::make_unique<Matte>(Vec{0.05F, 0.25F, 0.8F})), add(std::make_unique<Matte>(Vec{0.05F, 0.5F, 0.2F}))};

  scene.shapes.push_back(std::make_unique<Box>(floor, Bounds{{-8, -1, -8}, {8, 0, 8}}));
  scene.shapes.push_back(std::make_unique<Sphere>(silver, Vec{0, 1.3F, -1}, 1.3F));
  scene.shapes.push_back(std::make_unique<Sphere>(glass, Vec{1.7F, 0.8F, 1.7F}, 0.8F));
  scene.shapes.push_back(make_pyramid(paints[0], {-2.1F, 0, 1}, 1.1F));
  constexpr int ring = 21;
  for (int index = 0; index != ring; ++index) {
    const float angle = 6.2832F * static_cast<float>(index) / ring;
    const Vec at = Vec{cosf(angle), 0, sinf(angle)} * 3.9F;
    const Material* paint = paints[index % paints.size()];
    if (index % 3 == 0) {
      scene.shapes.push_back(std::make_unique<Sphere>(paint, at + Vec{0, 0.3F, 0}, 0.3F));
    } else if (index % 3 == 1) {
      scene.shapes.push_back(std::make_unique<Box>(paint, Bounds{at - Vec{0.2F, 0, 0.2F}, at + Vec{0.2F, 0.4F, 0.2F}}));
    } else {
      scene.shapes.push_back(make_pyramid(paint, at, 0.35F));
    }
  }

  std::vector<const Shape*> shapes;
  for (const auto& shape : scene.shapes) shapes.push_back(shape.get());
  scene.tree = make_tree(shapes, nullptr);
  return scene;
}

void render_on_cpu(Scene& scene) {
  for (int index = 0; index != scene.width * scene.height; ++index) render_pixel(scene, index);
}

#ifdef __CUDACC__
__global__ void render(Scene* scene) {
  const int index = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
  if (index < scene->width * scene->height) render_pixel(*scene, index);
}
#endif

void render_on(ferry::device device, Scene& scene) {
  ferry::mirror m(scene, {.device = device});
  if (device.is_host()) render_on_cpu(*m.get());
#ifdef __CUDACC__
  if (!device.is_host()) render<<<(scene.width * scene.height + 127) / 128, 128>>>(m.get());
#endif
  m.pull();
}

bool write_ppm(const Scene& scene, const char* path) {
  std::FILE* file = std::fopen(path, "wb");
  if (file == nullptr) return false;
  std::fprintf(file, "P6\n%d %d\n255\n", scene.width, scene.height);
  const bool written =
      std::fwrite(scene.pixels.data(), sizeof(Pixel), scene.pixels.size(), file) == scene.pixels.size();
  return std::fclose(file) == 0 && written;
}

/// A GPU rounds differently, so a ray that grazes an edge may fall on its other side.
bool matches_cpu(Scene& scene) {
  const std::vector<Pixel> rendered = scene.pixels;
  render_on_cpu(scene);
  std::size_t different = 0;
  for (std::size_t index = 0; index != rendered.size(); ++index) {
    const auto differs = [&](int channel) {
      return std::abs(rendered[index][channel] - scene.pixels[index][channel]) > 1;
    };
    different += differs(0) || differs(1) || differs(2) ? 1 : 0;
  }
  std::printf("%zu of %zu pixels differ from the CPU's\n", different, rendered.size());
  return different <= rendered.size() / 500;
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string_view> words(argv + 1, argv + argc);
  const bool on_host = std::count(words.begin(), words.end(), "--host") == 1;
  const bool check = std::count(words.begin(), words.end(), "--check") == 1;
  if (argc != 2 + on_host + check || words.back().starts_with("--")) {
    std::fputs("usage: raytracer [--host] [--check] picture.ppm\n", stderr);
    return 2;
  }
  if (!on_host && ferry::gpu_count() == 0) {
    std::fputs("there is no GPU; try --host\n", stderr);
    return 77;
  }

  Scene scene = check ? make_scene(128, 72) : make_scene(640, 360);
  render_on(on_host ? ferry::host : ferry::gpu(0), scene);
  if (!write_ppm(scene, argv[argc - 1])) {
    std::perror(argv[argc - 1]);
    return 1;
  }
  return !check || matches_cpu(scene) ? 0 : 1;
} catch (const ferry::error& failure) {
  std::fprintf(stderr, "%s\n", failure.what());
  return 1;
}
