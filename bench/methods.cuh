// The ways of moving a shape: ferry's, and the baselines that fit any shape.
#pragma once

#include "shapes.cuh"

#include <string>

namespace bench {

/// Registers `name/method`, which is given the shape and returns seconds.
template <class Shape, class... Arguments>
auto method_adder(const std::string& name, const Arguments&... arguments) {
  return [=](const std::string& method, auto measure) {
    add(name + "/" + method, [=] {
      Shape& shape = fixture<Shape>(name, arguments...);
      return result{measure(shape), static_cast<double>(shape.bytes)};
    });
  };
}

inline double time_copy(void* to, const void* from, std::size_t bytes) {
  return median_time([=] { check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream())); });
}

template <class Shape>
double time_first(Shape& shape) {
  ferry::mirror<typename Shape::root_type> m;
  shape.scramble();
  const double seconds = median_of([&] {
    m = {};
    wait();
    return seconds_for([&] { m = ferry::mirror(shape.root(), {.stream = stream()}), wait(); });
  });
  verify_on_device(shape, m.get());
  return seconds;
}

/// A mirror that is ready for transfers. If the shape is one that changes, the mirror has been through one change.
template <class Shape>
auto mirror_of(Shape& shape) {
  ferry::mirror m(shape.root(), {.stream = stream()});
  if constexpr (requires { shape.change_shape(); }) shape.change_shape(), m.push();
  return m;
}

template <class Shape, class... Promise>
double time_push(Shape& shape, Promise... promise) {
  auto m = mirror_of(shape);
  shape.scramble();
  const double seconds = median_time([&] { m.push(promise...); });
  verify_on_device(shape, m.get());
  return seconds;
}

template <class Shape, class... Promise>
double time_pull(Shape& shape, Promise... promise) {
  auto m = mirror_of(shape);
  return timed_and_restored(shape, [&] { m.pull(promise...); });
}

template <class Shape>
double time_fetch(Shape& shape, const typename Shape::root_type* on_device) {
  ferry::clone<typename Shape::root_type> home;
  const double seconds = median_of([&] {
    home = {};
    return seconds_for([&] { home = ferry::fetch(on_device, {.stream = stream()}); });
  });
  verify(host_checksum<Shape>(*home, shape.probes()) == host_checksum(shape), "the fetched copy differs");
  return seconds;
}

template <class Shape>
void send_flattened(Shape& shape) {
  const std::size_t bytes = shape.flatten(pinned_buffer(), device_buffer());
  check(cudaMemcpyAsync(device_buffer(), pinned_buffer(), bytes, cudaMemcpyHostToDevice, stream()));
}

template <class Shape, class Adder>
void add_ferry_and_link(const Adder& method) {
  method("link_up", [](Shape& shape) { return time_copy(device_buffer(), pinned_buffer(), shape.bytes); });
  method("link_down", [](Shape& shape) { return time_copy(pinned_buffer(), device_buffer(), shape.bytes); });
  method("first", [](Shape& shape) { return time_first(shape); });
  method("push_same", [](Shape& shape) { return time_push(shape, ferry::same_shape); });
  method("pull_same", [](Shape& shape) { return time_pull(shape, ferry::same_shape); });
}

template <class Shape, class Adder>
void add_checked(const Adder& method) {
  method("push", [](Shape& shape) { return time_push(shape); });
  method("pull", [](Shape& shape) { return time_pull(shape); });
}

/// The default calls once more, since a GPU often has only four cores to itself.
template <class Shape, class Adder>
void add_on_four_cores(const Adder& method) {
  method("first_4cores", [](Shape& shape) { return on_cores(4, [&] { return time_first(shape); }); });
  method("push_4cores", [](Shape& shape) { return on_cores(4, [&] { return time_push(shape); }); });
  method("pull_4cores", [](Shape& shape) { return on_cores(4, [&] { return time_pull(shape); }); });
}

/// `ferry::fetch` of a mirror's image.
template <class Shape, class Adder>
void add_fetch(const Adder& method) {
  method("fetch", [](Shape& shape) {
    const auto m = mirror_of(shape);
    return time_fetch(shape, m.get());
  });
}

template <class Shape, class Adder>
void add_flatten(const Adder& method) {
  method("flatten_up", [](Shape& shape) {
    const double seconds = median_time([&] { send_flattened(shape); });
    verify_on_device(shape, device_buffer());
    return seconds;
  });
  method("flatten_down", [](Shape& shape) {
    send_flattened(shape), wait();
    return timed_and_restored(shape, [&] {
      check(cudaMemcpyAsync(pinned_buffer(), device_buffer(), shape.bytes, cudaMemcpyDeviceToHost, stream()));
      wait();
      shape.unflatten(pinned_buffer());
    });
  });
}

}  // namespace bench
