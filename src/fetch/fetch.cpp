// The calls that <ferry/fetch.hpp> makes.
#include <ferry/fetch.hpp>

#include "fetch/assemble.hpp"
#include "fetch/path_maker.hpp"
#include "fetch/survey.hpp"

#include <new>
#include <set>
#include <utility>

namespace ferry::detail {
namespace {

[[noreturn]] void throw_no_room_for_copies() {
  throw error(errc::out_of_memory, {},
              "the host has no room for a copy of the structure; skip() members, or take it in parts");
}

}  // namespace

cloned fetch_from(roots from, const options& settings) try {
  survey found(from, settings, survey::on_flaw::stop);
  const layout held = lay_out(found);
  const std::vector<fetch_flaw> strays = stray_links(found, held);
  if (!strays.empty()) throw path_maker().to_error(strays.front());
  return assemble(found, held);
} catch (const std::bad_alloc&) {
  throw_no_room_for_copies();
}

std::vector<finding> audit_from(roots from, const options& settings) try {
  survey found(from, settings, survey::on_flaw::go_on);
  std::vector<finding> findings;
  std::set<std::pair<address, errc>> reported;
  path_maker paths;
  const auto report = [&](const fetch_flaw& one) {
    if (!reported.emplace(one.where.holder->source + one.where.offset, one.code).second) return;
    const error named = paths.to_error(one);
    findings.push_back({named.code(), named.path(), named.what()});
  };
  for (const fetch_flaw& one : found.flaws()) report(one);
  for (const fetch_flaw& one : stray_links(found, lay_out(found))) {
    if (one.code != errc::dangling_link) report(one);
  }
  return findings;
} catch (const std::bad_alloc&) {
  throw_no_room_for_copies();
}

}  // namespace ferry::detail
