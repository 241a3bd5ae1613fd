// From a request to the push or pull that serves it, at once or on the image's own thread.
#include "device/borrowed_stream.hpp"
#include "mirror/image.hpp"
#include "support/text.hpp"

namespace ferry::detail {
namespace {

/// Nothing for the whole structure.
std::optional<std::vector<range>> ranges_of(const transfer_scope& scope) {
  if (scope.is_whole) return std::nullopt;
  std::vector<range> ranges;
  ranges.reserve(scope.parts.size());
  for (const byte_range part : scope.parts) {
    if (part.size != 0) ranges.push_back({part.first, part.first + part.size});
  }
  return ranges;
}

}  // namespace

void image::refuse(const bad_index& mistake) {
  const mirror_call call = begin_call();
  const range bytes{mistake.elements.first, mistake.elements.first + mistake.elements.size};
  std::string path = call.history().path_of_slot(mistake.container, call.objects());
  if (path.empty()) {
    call.history().for_each_segment({bytes.begin, bytes.begin + 1}, [&](const plan& source, const segment&) {
      path = source.path_to_block(bytes, call.names());
    });
  }
  throw error(errc::bad_count, std::move(path),
              "select() was given the index " + count_text(mistake.index) + ", and there are " +
                  std::to_string(mistake.size) + " elements; nothing was moved");
}

void image::serve(const prepared_request& request) {
  if (request.mistake) refuse(*request.mistake);
  if (request.is_pull) return request.parts ? pull(sorted_parts(*request.parts), request.check) : pull(request.check);
  request.parts ? push(*request.parts, request.check) : push(request.check);
}

image::prepared_request image::prepare(const transfer_request& request) {
  const bad_index* const mistake = request.scope.mistake;
  return {request.is_pull, request.check, ranges_of(request.scope),
          mistake != nullptr ? std::optional(*mistake) : std::nullopt};
}

void image::run(const transfer_request& request) {
  queue_.wait_for_all();
  serve(prepare(request));
  if (request.scope.is_whole) root_may_differ_ = false;
}

transfer image::start(const transfer_request& request) {
  context_.require_ready(users_stream());
  const auto side = std::make_shared<const borrowed_stream>(context_);
  context_.order(users_stream(), side->get());
  if (queue_.is_idle()) settled_totals_ = totals_;
  const auto work = [this, side, prepared = prepare(request)] {
    const scoped<stream> on_the_side(stream_, side->get());
    const auto settle = [&] {
      const std::lock_guard lock(state_->mutex);
      settled_totals_ = totals_;
    };
    try {
      serve(prepared);
      context_.device().wait(on());
    } catch (...) {
      context_.device().wait_ignoring_errors(on());
      settle();
      throw;
    }
    settle();
  };
  return queue_.start(work, request.scope.is_whole);
}

}  // namespace ferry::detail
