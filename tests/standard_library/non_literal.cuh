// Operations on elements whose constructors are not constexpr, as most that are written for CUDA are not.
#pragma once

#include "algorithms.cuh"

struct Lighter {
  constexpr bool operator()(const Particle& left, const Particle& right) const { return left.id < right.id; }
};

AGREES(particles_sort) {
  std::sort(ALL(d.particles));
  return std::lower_bound(ALL(d.particles), d.particles[9])->id;
}
AGREES(particles_select) {
  std::nth_element(d.particles.begin(), d.particles.begin() + 9, d.particles.end());
  std::partial_sort(d.particles.begin(), d.particles.begin() + 7, d.particles.end(), Lighter{});
  return 0;
}
AGREES(particles_partial_sort_copy) {
  return std::partial_sort_copy(d.particles.begin() + 6, d.particles.end(), d.particles.begin(),
                                d.particles.begin() + 6)
      ->id;
}
AGREES(particles_heap) {
  std::make_heap(ALL(d.particles));
  std::pop_heap(ALL(d.particles));
  std::push_heap(ALL(d.particles), std::less<>{});
  std::pop_heap(ALL(d.particles));
  std::push_heap(ALL(d.particles));
  std::sort_heap(ALL(d.particles));
  return 0;
}
AGREES(particles_rearrange) {
  std::reverse(ALL(d.particles));
  std::swap(d.particles[0], d.particles[5]);
  std::swap_ranges(d.particles.begin(), d.particles.begin() + 2, d.particles.rbegin());
  std::next_permutation(ALL(d.particles));
  return std::rotate(d.particles.begin(), d.particles.begin() + d.three, d.particles.end())->id;
}
AGREES(particles_copy) {
  std::copy_n(d.particles.begin(), d.three, d.particles.rbegin());
  std::fill_n(d.particles.begin(), 2, d.particles[7]);
  const auto end = std::unique(ALL(d.particles));
  return digest(end - d.particles.begin(), std::max(d.particles[0], d.particles[4]).id,
                std::minmax_element(ALL(d.particles)).second->id);
}
AGREES(particles_ranges) {
  ranges::sort(d.particles, {}, &Particle::mass);
  ranges::reverse(d.particles);
  ranges::rotate(d.particles, d.particles.begin() + d.three);
  ranges::make_heap(d.particles, Lighter{});
  return ranges::partition(d.particles, Odd{}, &Particle::id).size();
}
AGREES(particles_regrown) {
  d.particles.resize(20);
  d.particles.emplace_back(d.three);
  d.particles.push_back(d.particles[0]);
  d.particles.insert(d.particles.begin(), d.particles[4]);
  d.particles.resize(24);
  return 0;
}
AGREES(particles_array) {
  std::swap(d.couple[0], d.couple[1]);
  d.couple[0].swap(d.couple[1]);
  return d.couple[0][1].id;
}
AGREES(particles_in_pairs) {
  std::reverse(ALL(d.tagged));
  std::sort(ALL(d.tagged), [](const auto& a, const auto& b) { return a.second < b.second; });
  return d.tagged[0].first.id;
}
AGREES(unique_ptr_sort) {
  ranges::sort(d.owners, {}, &Item::weight);
  const int lightest = d.owners[0]->key;
  ranges::sort(d.owners, {}, [&](const auto& owner) { return ranges::find(d.items, *owner); });
  return lightest;
}
AGREES(strings_sort) {
  std::sort(ALL(d.letters));
  return digest_range(d.letters[1]);
}
