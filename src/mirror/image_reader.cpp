#include "mirror/image_reader.hpp"

#include <algorithm>
#include <cstring>

namespace ferry::detail {

void image_reader::prefetch(std::span<const range> host) const {
  const std::lock_guard lock(mutex_);
  std::vector<std::uint64_t> missing;
  for (const range bytes : host) {
    const range offsets = image_.offsets_of(bytes);
    for (std::uint64_t page = offsets.begin / page_size; page * page_size < offsets.end; ++page) {
      if ((missing.empty() || missing.back() != page) && !pages_.contains(page)) missing.push_back(page);
    }
  }
  if (missing.empty()) return;
  std::ranges::sort(missing);
  missing.erase(std::ranges::unique(missing).begin(), missing.end());

  std::byte* const copies = storage_.emplace_back(missing.size() * page_size).data();
  std::vector<segment> wanted;
  for (std::size_t index = 0; index != missing.size(); ++index) {
    const std::uint64_t first = missing[index] * page_size;
    const range written = image_.written_part_of({first, first + page_size});
    wanted.push_back(
        {address_of(copies + index * page_size) + (written.begin - first), written.begin, written.size(), flow::back});
  }
  download(link_, route(link_.to.device(), wanted, {flow::back}, direction::down));
  for (std::size_t index = 0; index != missing.size(); ++index)
    pages_.emplace(missing[index], copies + index * page_size);
}

void image_reader::read(range host, std::byte* into) const {
  prefetch({&host, 1});
  const range offsets = image_.offsets_of(host);
  const std::lock_guard lock(mutex_);
  for (std::uint64_t first = offsets.begin / page_size * page_size; first < offsets.end; first += page_size) {
    const range part = range{first, first + page_size} & offsets;
    std::memcpy(into + (part.begin - offsets.begin), pages_.at(first / page_size) + (part.begin - first), part.size());
  }
}

void refresh_symbol_copy(const device_image& link, const address_map& image) {
  if (image.symbol == 0 || image.symbol_is_constant) return;
  link.to.device().copy(link.on, link.at(image.symbol_copy.begin), bytes_at(image.symbol), image.symbol_copy.size());
}

}  // namespace ferry::detail
