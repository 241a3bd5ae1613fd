// Structures that should cost little more than the plain ones of structures.cu.
#include "methods.cuh"
#include "varied_shapes.cuh"

namespace bench {
namespace {

template <class Shape, class... Arguments>
void add_varied(const std::string& name, const Arguments&... arguments) {
  const auto method = method_adder<Shape>(name, arguments...);
  add_ferry_and_link<Shape>(method);
  add_checked<Shape>(method);
  add_fetch<Shape>(method);
}

/// The transfers of a mirror that has been through a change of shape, and the push that takes such a change in.
template <class Shape>
void add_changing(const std::string& name, change kind) {
  const auto method = method_adder<Shape>(name, kind);
  method("push_same", [](Shape& shape) { return time_push(shape, ferry::same_shape); });
  method("pull_same", [](Shape& shape) { return time_pull(shape, ferry::same_shape); });
  add_checked<Shape>(method);
  method("push_change", [](Shape& shape) {
    ferry::mirror m(shape.root(), {.stream = stream()});
    const double seconds = median_of([&] {
      shape.change_shape();
      return seconds_for([&] { m.push(), wait(); });
    });
    verify_on_device(shape, m.get());
    return seconds;
  });
}

}  // namespace

void add_variations() {
  add_changing<changing_rows>("relinked_rows", change::relink);
  add_changing<changing_rows>("grown_rows", change::growth);
  add_changing<changing_tree>("relinked_tree", change::relink);
  add_changing<changing_tree>("grown_tree", change::growth);
  add_varied<string_shape>("long_strings", lengths::all_long);
  add_varied<string_shape>("mixed_strings", lengths::mixed);
  add_varied<map_shape>("map");
  add_varied<virtual_tree_shape>("virtual_tree");
}

}  // namespace bench
