// For compile time: ten aggregates with no description, and a mirror of them.
#include <ferry/ferry.hpp>

#include <map>
#include <memory>
#include <string>
#include <vector>

struct Vec3 {
  float x, y, z;
};
struct Material {
  std::string name;
  Vec3 colour;
  float roughness;
};
struct Mesh {
  std::vector<Vec3> vertices;
  std::vector<int> indices;
  std::shared_ptr<Material> material;
};
struct Node {
  std::string name;
  float transform[16];
  std::vector<int> meshes;
  std::vector<Node> children;
};
struct Keyframe {
  double time;
  std::vector<float> weights;
};
struct Track {
  int node;
  std::vector<Keyframe> keyframes;
};
struct Agent {
  Vec3 position, velocity;
  int kind;
  std::vector<int> memory;
};
struct Cell {
  double density;
  std::vector<int> agents;
};
struct Grid {
  int width, height;
  std::vector<Cell> cells;
};
struct World {
  std::map<std::string, std::shared_ptr<Material>> materials;
  std::vector<Mesh> meshes;
  Node scene;
  std::vector<Track> tracks;
  std::vector<Agent> agents;
  Grid grid;
};

void round_trip(World& world) {
  ferry::mirror m(world);
  m.pull();
}
