// Operations from <algorithm>, <numeric>, <iterator> and <ranges>.
#pragma once

#include <algorithm>
#include <functional>
#include <iterator>
#include <numeric>
#include <ranges>

#include "table.cuh"

namespace ranges = std::ranges;
namespace views = std::views;

#define ALL(range) (range).begin(), (range).end()

struct Odd {
  constexpr bool operator()(int number) const { return number % 2 != 0; }
};

AGREES(all_any_none) {
  return digest(std::all_of(ALL(d.mixed), Odd{}), std::any_of(ALL(d.mixed), Odd{}), std::none_of(ALL(d.none), Odd{}));
}
AGREES(for_each) {
  std::for_each(ALL(d.mixed), [](int& x) { x *= 2; });
  return *std::for_each_n(d.sorted.begin(), d.three, [](int& x) { ++x; });
}
AGREES(count) { return digest(std::count(ALL(d.mixed), d.three), std::count_if(ALL(d.mixed), Odd{})); }
AGREES(find) {
  return digest(*std::find(ALL(d.mixed), 8), *std::find_if(ALL(d.sorted), Odd{}),
                *std::find_if_not(ALL(d.mixed), Odd{}), *std::find(ALL(d.text), 'z'));
}
AGREES(find_sequences) {
  return digest(std::find_end(ALL(d.mixed), d.sorted.begin() + 2, d.sorted.begin() + 4)[2],
                *std::find_first_of(ALL(d.mixed), ALL(d.four)), std::adjacent_find(ALL(d.mixed))[2]);
}
AGREES(search) {
  return digest(std::search(ALL(d.text), ALL(d.words[3])) - d.text.begin(), std::search_n(ALL(d.mixed), 2, 7)[2],
                std::search(ALL(d.text), std::default_searcher(ALL(d.word))) == d.text.end());
}
AGREES(equal) {
  return digest(std::equal(ALL(d.sorted), d.mixed.begin()), std::equal(ALL(d.bytes), ALL(d.bytes)),
                *std::mismatch(ALL(d.sorted), ALL(d.four)).second);
}
AGREES(lexicographical_compare) {
  return digest(std::lexicographical_compare(ALL(d.mixed), ALL(d.sorted)),
                std::lexicographical_compare(d.bytes.begin() + 1, d.bytes.end(), ALL(d.bytes)),
                sign(std::lexicographical_compare_three_way(ALL(d.bytes), d.bytes.begin() + 4, d.bytes.end())));
}
AGREES(copy) { return std::copy(ALL(d.mixed), d.room.begin()) - d.room.begin(); }
AGREES(copy_one) {
  std::copy_backward(d.rows[2].begin(), d.rows[2].end(), d.room.end());
  return *std::copy(ALL(d.rows[2]), d.room.begin());
}
AGREES(copy_overlapping) {
  std::copy(d.bytes.begin() + 1, d.bytes.end(), d.bytes.begin());
  return *std::copy_backward(d.mixed.begin(), d.mixed.end() - d.three, d.mixed.end());
}
AGREES(copy_some) { return *std::copy_if(ALL(d.mixed), std::copy_n(d.sorted.begin(), d.three, d.room.begin()), Odd{}); }
AGREES(move) {
  std::move(d.items.begin() + 1, d.items.end(), d.items.begin());
  return *std::move_backward(ALL(d.sorted), d.room.end());
}
AGREES(fill) {
  std::fill(ALL(d.room), d.three);
  std::fill(ALL(d.text), 'x');
  return *std::fill_n(d.bytes.begin(), d.three, 0);
}
AGREES(generate) {
  int next = d.three;
  std::generate(ALL(d.room), [&] { return next++; });
  return *std::generate_n(d.mixed.begin(), d.three, [&] { return next--; });
}
AGREES(transform) {
  return *std::transform(ALL(d.sorted), d.mixed.begin(), std::transform(ALL(d.four), d.room.begin(), std::negate<>{}),
                         std::plus<>{});
}
AGREES(remove) {
  return digest(std::remove(ALL(d.mixed), d.three) - d.mixed.begin(),
                *std::remove_copy_if(ALL(d.sorted), d.room.begin(), Odd{}));
}
AGREES(replace) {
  std::replace(ALL(d.mixed), 3, 33);
  std::replace_if(ALL(d.sorted), Odd{}, 0);
  return *std::replace_copy(ALL(d.four), d.room.begin(), 1, 9);
}
AGREES(swap_ranges) {
  std::iter_swap(d.items.begin(), d.items.end() - 1);
  return *std::swap_ranges(ALL(d.sorted), d.mixed.begin());
}
AGREES(reverse) {
  std::reverse(ALL(d.text));
  return *std::reverse_copy(ALL(d.mixed), d.room.begin());
}
AGREES(rotate) {
  std::rotate(d.sorted.begin(), d.sorted.begin() + 1, d.sorted.end());
  std::rotate_copy(d.four.begin(), d.four.begin() + 1, d.four.end(), d.room.begin());
  return *std::rotate(d.mixed.begin(), d.mixed.begin() + d.three, d.mixed.end());
}
AGREES(shift) { return digest(std::shift_left(ALL(d.mixed), d.three)[-1], *std::shift_right(ALL(d.sorted), d.three)); }
AGREES(unique) {
  return digest(*std::unique_copy(ALL(d.mixed), d.room.begin()), std::unique(ALL(d.sorted)) - d.sorted.begin());
}
AGREES(partition) {
  const auto middle = std::partition(ALL(d.mixed), Odd{});
  return digest(*middle, std::is_partitioned(ALL(d.mixed), Odd{}), std::partition_point(ALL(d.mixed), Odd{}) == middle,
                *std::partition_copy(ALL(d.sorted), d.room.begin(), d.room.rbegin(), Odd{}).first);
}
AGREES(sort) {
  std::sort(ALL(d.mixed));
  return digest(std::is_sorted(ALL(d.mixed)), *std::is_sorted_until(ALL(d.four)));
}
AGREES(sort_structs) {
  std::sort(ALL(d.items), std::greater<>{});
  return d.items[0].key;
}
AGREES(partial_sort) {
  std::partial_sort_copy(ALL(d.mixed), ALL(d.four));
  std::partial_sort(d.mixed.begin(), d.mixed.begin() + 5, d.mixed.end());
  return d.mixed[4];
}
AGREES(nth_element) {
  std::nth_element(d.mixed.begin(), d.mixed.begin() + 12, d.mixed.end());
  return d.mixed[12];
}
AGREES(lower_bound) { return std::lower_bound(ALL(d.sorted), d.three) - d.sorted.begin(); }
AGREES(upper_bound) {
  return digest(*std::upper_bound(ALL(d.sorted), d.three), *std::equal_range(ALL(d.sorted), 13).second,
                std::binary_search(ALL(d.sorted), 34));
}
AGREES(merge) {
  return std::merge(ALL(d.sorted), d.sorted.begin() + d.three, d.sorted.end(), d.room.begin()) - d.room.begin();
}
AGREES(set_operations) {
  const std::array few{d.three, 4, 21};
  auto out = std::set_union(ALL(d.sorted), ALL(few), d.room.begin());
  out = std::set_intersection(ALL(d.sorted), ALL(few), out);
  out = std::set_difference(ALL(few), ALL(d.sorted), out);
  out = std::set_symmetric_difference(ALL(d.sorted), ALL(few), out);
  return digest(out - d.room.begin(), std::includes(ALL(d.sorted), ALL(few)));
}
AGREES(heap) {
  std::make_heap(ALL(d.mixed));
  std::pop_heap(ALL(d.mixed));
  std::push_heap(ALL(d.mixed));
  const bool is_heap = std::is_heap(ALL(d.mixed));
  std::sort_heap(ALL(d.mixed));
  return is_heap;
}
AGREES(min_max) {
  return digest(std::min(d.three, d.zero), std::max({d.zero, d.three, 2}), std::clamp(d.three, 5, 9),
                std::minmax(d.three, d.zero).first, *std::max_element(ALL(d.mixed)),
                *std::minmax_element(ALL(d.bytes)).second, std::min_element(ALL(d.words))->size());
}
AGREES(permutations) {
  return digest(std::next_permutation(ALL(d.four)), std::prev_permutation(ALL(d.word)),
                std::is_permutation(ALL(d.sorted), d.sorted.rbegin()));
}

AGREES(accumulate) {
  return digest(std::accumulate(ALL(d.mixed), 0), std::reduce(ALL(d.reals)) * 4,
                std::inner_product(ALL(d.sorted), d.mixed.begin(), 0),
                std::transform_reduce(ALL(d.four), d.mixed.begin(), 0));
}
AGREES(iota) {
  std::iota(ALL(d.room), d.three);
  return d.room.back();
}
AGREES(scans) {
  auto out = std::partial_sum(ALL(d.four), d.room.begin());
  out = std::adjacent_difference(ALL(d.four), out);
  out = std::inclusive_scan(ALL(d.four), out);
  out = std::exclusive_scan(ALL(d.four), out, 1);
  return *std::transform_inclusive_scan(ALL(d.four), out, std::plus<>{}, std::negate<>{});
}
AGREES(gcd) { return digest(std::gcd(d.three * 8, 36), std::gcd(d.pattern, 96UL), std::gcd(-6LL * d.three, 12LL)); }
AGREES(lcm) { return digest(std::lcm(d.three, -14), std::lcm(d.pattern, 7UL), std::lcm(short(d.three), short(4))); }
AGREES(midpoint) {
  return digest(std::midpoint(d.three, -8), std::midpoint(d.reals[0], d.reals[3]) * 4,
                *std::midpoint(&d.mixed[0], &d.mixed[d.three * 2]));
}

AGREES(advance) {
  auto at = d.mixed.begin();
  std::advance(at, d.three);
  return digest(*at, *std::next(at, d.three), *std::prev(at), std::distance(at, d.mixed.end()));
}
AGREES(iterator_access) {
  return digest(*std::cbegin(d.mixed), *std::rbegin(d.four), std::ssize(d.text), std::empty(d.none), *std::data(d.word),
                std::end(d.sorted)[-1]);
}
AGREES(iterator_adaptors) {
  std::copy(d.mixed.rbegin(), d.mixed.rend(), d.room.begin());
  return digest(std::make_move_iterator(d.sorted.begin())[d.three], std::counted_iterator(d.mixed.begin(), d.three)[1]);
}
AGREES(inserters) {
  d.room.resize(32);
  std::copy(ALL(d.four), std::back_inserter(d.room));
  std::copy(ALL(d.four), std::inserter(d.room, d.room.begin()));
  return d.room[1];
}

AGREES(ranges_queries) {
  return digest(ranges::all_of(d.mixed, Odd{}), ranges::count(d.items, 2, &Item::key), *ranges::find_if(d.mixed, Odd{}),
                ranges::find(d.words, "fig")->size(), *ranges::adjacent_find(d.mixed));
}
AGREES(ranges_search) {
  return digest(ranges::search(d.text, d.words[3]).size(), ranges::search_n(d.mixed, 2, 7).size(),
                ranges::find_end(d.mixed, d.four).size(), *ranges::find_first_of(d.mixed, d.four));
}
AGREES(ranges_compare) {
  return digest(ranges::equal(d.mixed, d.sorted), ranges::equal(d.bytes, d.bytes),
                *ranges::mismatch(d.sorted, d.four).in2, ranges::lexicographical_compare(d.bytes, d.bytes),
                ranges::is_permutation(d.four, d.four));
}
AGREES(ranges_copy) {
  ranges::copy_backward(d.four, d.room.end());
  ranges::move_backward(d.four, d.mixed.end());
  return *ranges::copy_n(d.sorted.begin(), d.three,
                         ranges::move(d.four, ranges::copy(d.sorted, d.room.begin()).out).out)
              .out;
}
AGREES(ranges_modify) {
  ranges::fill(d.bytes, 4);
  ranges::reverse(d.text);
  ranges::replace(d.sorted, 3, 4);
  ranges::transform(d.four, d.room.begin(), std::negate<>{});
  ranges::swap_ranges(d.four, d.sorted);
  return *ranges::rotate(d.mixed, d.mixed.begin() + 1).begin();
}
AGREES(ranges_remove) {
  return digest(ranges::remove(d.mixed, d.three).size(), ranges::unique(d.sorted).size(),
                ranges::partition(d.four, Odd{}).size());
}
AGREES(ranges_sort) {
  ranges::sort(d.items, {}, &Item::weight);
  ranges::nth_element(d.mixed, d.mixed.begin() + d.three);
  return ranges::is_sorted(d.mixed);
}
AGREES(ranges_bounds) {
  return digest(*ranges::lower_bound(d.sorted, 20), *ranges::upper_bound(d.sorted, d.three),
                ranges::equal_range(d.sorted, d.three).size(), ranges::binary_search(d.sorted, 4));
}
AGREES(ranges_sets) {
  return digest(*ranges::set_union(d.sorted, d.none, ranges::merge(d.sorted, d.sorted, d.room.begin()).out).out,
                ranges::includes(d.sorted, d.none));
}
AGREES(ranges_min_max) {
  return digest(ranges::max(d.mixed), ranges::minmax(d.four).min, ranges::min_element(d.items)->key,
                ranges::clamp(d.three, 0, 2), ranges::next_permutation(d.four).found);
}
AGREES(ranges_iterators) {
  return digest(*ranges::next(d.mixed.begin(), d.three), *ranges::prev(ranges::end(d.mixed)), ranges::distance(d.text),
                ranges::ssize(d.four), ranges::iter_move(ranges::rbegin(d.sorted)));
}
#if __CUDACC_VER_MAJOR__ >= 13  // nvcc 12.9 crashes on these views
AGREES(views_adapt) {
  return digest_range(d.mixed | views::filter(Odd{}) | views::transform(std::negate<>{}) | views::take(d.three));
}
#endif
AGREES(views_make) {
  return digest(digest_range(views::iota(0, d.three) | views::reverse), digest_range(d.rows | views::join),
                ranges::distance(views::split(d.text, ' ')));
}
