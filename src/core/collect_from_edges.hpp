#pragma once

#include "core/object_graph.hpp"
#include "support/collect.hpp"

namespace ferry::detail {

/// The records that `select(edge, emit)` emits for the edges of a graph, in order. Each task calls a copy of `select`.
template <class T, class Select>
buffer<T> collect_from_edges(const object_graph& walked, const Select& select) {
  const std::size_t tasks = walked.tasks();
  return collect<T>(tasks, [&](std::size_t task, const auto& emit) {
    const range share = share_of(walked.frames.size(), tasks, task);
    Select own = select;
    for (std::size_t index = share.begin; index != share.end; ++index) {
      for (const edge& e : walked.frames[index].all_edges()) own(e, emit);
    }
  });
}

}  // namespace ferry::detail
