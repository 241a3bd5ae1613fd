// Operations on containers, strings and the small vocabulary types.
#pragma once

#include <bit>
#include <bitset>
#include <compare>
#include <functional>
#include <span>
#include <string_view>
#include <tuple>
#include <variant>

#include "table.cuh"

AGREES(vector_access) {
  return digest(d.mixed[d.three], d.mixed.at(d.three), d.mixed.front(), d.mixed.back(), *d.mixed.data(),
                *d.mixed.rbegin(), d.mixed.size(), d.none.empty());
}
AGREES(vector_equal) {
  return digest(d.mixed == d.sorted, d.mixed == d.mixed, d.bytes == d.bytes, d.items == d.items, d.reals != d.reals);
}
AGREES(vector_order) {
  return digest(d.mixed < d.sorted, sign(d.bytes <=> d.bytes), d.rows[0] < d.rows[1], d.rows == d.rows,
                d.words <= d.words);
}
AGREES(vector_swap) {
  std::swap(d.mixed, d.sorted);
  const long first = d.mixed[0];
  d.mixed.swap(d.sorted);
  return first;
}
AGREES(vector_move) {
  std::vector<int> taken = std::move(d.mixed);
  const long size = digest(taken.size(), d.mixed.size());
  d.mixed = std::move(taken);
  return size;
}
AGREES(vector_copy_of_empty) {
  const std::vector<int> copy = d.none;
  return digest(copy.size());
}
AGREES(vector_pop_and_push) {
  d.mixed.pop_back();
  d.mixed.push_back(d.three);
  return d.mixed.back();
}
AGREES(vector_erase_and_insert) {
  d.mixed.erase(d.mixed.begin() + d.three);
  return *d.mixed.insert(d.mixed.begin() + 1, 77);
}
AGREES(vector_insert_ranges) {
  d.mixed.erase(d.mixed.begin(), d.mixed.begin() + 2 * d.three);
  d.mixed.insert(d.mixed.begin() + 1, d.sorted.begin(), d.sorted.begin() + d.three);
  return *d.mixed.insert(d.mixed.end() - 1, d.three, 42);
}
AGREES(vector_resize_within_its_storage) {
  d.mixed.resize(d.three);
  d.mixed.resize(10);
  d.mixed.resize(24, d.three);
  return digest(d.mixed.size());
}
AGREES(vector_assign_within_its_storage) {
  d.room = d.sorted;
  d.room = d.mixed;
  const long sum = digest_range(d.room);
  d.room.clear();
  d.room.assign(40, d.three);
  return sum;
}
AGREES(vector_of_structs_regrown) {
  d.items.resize(1);
  d.items.emplace_back(Item{d.three, 1.0F});
  d.items.resize(4);
  return d.items[1].key;
}
AGREES(vector_erase_if) {
  const auto erased = std::erase(d.mixed, d.three) + std::erase_if(d.mixed, [](int x) { return x > 15; });
  d.mixed.resize(24);
  return digest(erased);
}

AGREES(string_access) {
  return digest(d.text[d.three], d.text.at(d.three), d.text.back(), *d.word.c_str(), d.text.length());
}
AGREES(string_equal_literal) { return digest(d.word == "abc", d.word == "abd", "ab" != d.word); }
AGREES(string_equal_string) { return digest(d.word == d.text, d.text == d.text); }
AGREES(string_order) {
  return digest(d.word<d.text, sign(d.text <=> d.word), d.word >= "abc", d.text.c_str() + 44> d.word);
}
AGREES(string_compare) {
  return digest(sign(d.word.compare(d.text)), sign(d.text.compare(4, 5, "quick")),
                sign(d.text.compare(d.three, 2, d.word, 1, 2)));
}
AGREES(string_find) {
  return digest(d.text.find('q'), d.text.find("the", 1), d.text.find(d.word), d.text.find('\xe9'));
}
AGREES(string_rfind) { return digest(d.text.rfind('o'), d.text.rfind("the"), d.text.rfind(d.word)); }
AGREES(string_find_of) {
  return digest(d.text.find_first_of(d.word), d.text.find_last_of("xyz"), d.text.find_first_not_of("the "),
                d.text.find_last_not_of(d.word));
}
AGREES(string_ends) { return digest(d.text.starts_with("the"), d.text.starts_with('x'), d.word.ends_with("bc")); }
AGREES(string_copy_out) {
  char letters[8] = {};
  const std::size_t count = d.text.copy(letters, 5, d.three);
  return digest(count, digest_range(letters));
}
AGREES(string_short_copy) {
  std::string copy = d.word;
  copy += "de";
  copy.push_back('f');
  return digest_range(copy + d.word);
}
AGREES(string_short_substr) { return digest_range(d.text.substr(d.three, 6)); }
AGREES(string_short_edit) {
  std::string s(d.three, 'x');
  s.insert(1, d.word).replace(0, 2, "qrs").erase(4, 1).resize(9, '!');
  return digest_range(s);
}
AGREES(string_overwrite) {
  d.text.replace(4, 3, d.word);
  d.word = "xyz";
  return d.text[5];
}
AGREES(string_replace_by_itself) {
  d.text.erase(35);
  d.text.replace(10, 5, d.text, d.three, 2)
      .replace(4, 2, d.text, 5, 6)
      .insert(2, d.text, 20, 4)
      .insert(9, d.text, 0, 5);
  return digest(d.text.size());
}
AGREES(string_swap) {
  d.word.swap(d.text);
  const long first = digest_range(d.word);
  std::swap(d.word, d.text);
  return first;
}
AGREES(wide_string) {
  return digest(d.wide == L"a wide", d.wide.find(L"some"), d.wide.rfind(L'e'), d.wide < L"b",
                std::wstring_view(d.wide.c_str()).size());
}
AGREES(wide_string_edit) {
  d.wide.replace(0, 2, L"xy").replace(d.three, 2, 2, L'z').erase(0, 1).insert(5, 1, L'!');
  return digest_range(d.wide);
}
AGREES(utf8_string) {
  return digest(d.utf8 == u8"eight", d.utf8.find(u8"each"), d.utf8 < u8"f", digest_range(d.utf8.substr(d.three, 4)));
}
AGREES(utf16_string) {
  return digest(d.utf16 == u"sixteen bits each", d.utf16.find(u"bits"),
                digest_range(d.utf16.substr(d.three, 4).insert(1, u"x")));
}
AGREES(utf32_string) {
  d.utf32.erase(0, 1).insert(d.three, U"x");
  return digest(d.utf32 > U"t", d.utf32.find(U'b'));
}

AGREES(view_of_c_string) {
  return digest(std::string_view(d.text.c_str()).size(), std::char_traits<char>::length(d.word.data()));
}
AGREES(view_parts) {
  std::string_view view = d.text;
  view.remove_prefix(d.three);
  view.remove_suffix(2);
  return digest(digest_range(view.substr(d.three, 7)), view.at(1));
}
AGREES(view_search) {
  const std::string_view view = d.text;
  return digest(view.find("fox"), view.rfind('e'), view.find_first_of("zy"), view.starts_with("the q"), view == d.word,
                view > d.word);
}

AGREES(span_parts) {
  const std::span<int> all = d.mixed;
  return digest(all.first(d.three).back(), all.last(2)[0], all.subspan(d.three, 4).front(), all.size_bytes(),
                *all.rbegin());
}
AGREES(array_access) {
  return digest(d.four.at(d.three), std::get<1>(d.four), d.four.back(), d.four == d.four,
                d.four < std::array{4, 2, 0, 0});
}
AGREES(array_fill_and_swap) {
  std::array<int, 4> other{};
  other.fill(d.three);
  other.swap(d.four);
  return digest_range(other);
}
AGREES(array_of_bytes) {
  const std::array<unsigned char, 2> first{d.bytes[0], d.bytes[1]};
  const auto second = std::to_array({d.bytes[2], d.bytes[3]});
  return digest(first == second, sign(first <=> second));
}

AGREES(optional_access) { return digest(d.some.value(), *d.some, d.nothing.value_or(d.three), d.nothing.has_value()); }
AGREES(optional_order) {
  return digest(d.some == 7, d.nothing < d.some, d.nothing == std::nullopt, sign(d.some <=> d.nothing),
                sign(d.some <=> std::nullopt));
}
AGREES(optional_change) {
  d.nothing.emplace(d.three);
  d.some.reset();
  d.some.swap(d.nothing);
  d.nothing = std::nullopt;
  return *d.some;
}

AGREES(pair_order) {
  std::pair first(d.three, d.reals[0]);
  auto second = std::make_pair(d.three, d.reals[1]);
  first.swap(second);
  return digest(first < second, first == second);
}
AGREES(tuple_access) {
  const auto all = std::tuple_cat(std::tuple(d.three, d.reals[3]), std::make_tuple(d.word[0]));
  return digest(std::get<char>(all), std::apply([](auto... x) { return digest(x...); }, all));
}
AGREES(tuple_tie) {
  int first = 0;
  std::tie(first, std::ignore) = std::tuple(d.three, d.zero);
  return digest(first, std::tie(d.word, d.three) < std::tie(d.text, d.zero),
                sign(std::tuple(d.three) <=> std::tuple(3)));
}

constexpr std::variant<int, double, Item> choose(int which) {
  if (which == 0) return 11;
  if (which == 1) return 2.5;
  return Item{which, 1.0F};
}
struct KeyOf {
  constexpr long operator()(Item item) const { return item.key; }
  constexpr long operator()(double number) const { return static_cast<long>(number * 4); }
};
template <std::size_t... Index>
constexpr auto choose_of_many(std::size_t which, std::index_sequence<Index...>) {
  std::variant<std::integral_constant<std::size_t, Index>...> chosen;
  ((which == Index ? void(chosen.template emplace<Index>()) : void()), ...);
  return chosen;
}

AGREES(variant_access) {
  const auto chosen = choose(d.zero);
  return digest(std::get<int>(chosen), std::get_if<1>(&chosen) == nullptr, chosen.index(),
                std::holds_alternative<Item>(chosen));
}
AGREES(variant_visit) {
  return digest(std::visit(KeyOf{}, choose(d.three)), std::visit<long>(KeyOf{}, choose(d.zero + 1)));
}
AGREES(variant_visit_two) {
  return std::visit([](auto a, auto b) { return digest(KeyOf{}(a), KeyOf{}(b)); }, choose(d.three), choose(d.zero + 1));
}
AGREES(variant_of_many) {
  const auto chosen = choose_of_many(d.three * 4, std::make_index_sequence<13>{});
  return digest(std::visit([](auto x) { return x(); }, chosen), chosen == chosen);
}
AGREES(variant_change) {
  auto first = choose(d.zero);
  auto second = choose(d.three);
  first.swap(second);
  second.emplace<double>(d.reals[0]);
  return digest(first.index(), first == second, first < second, sign(first <=> second));
}
AGREES(variant_string) {
  std::variant<int, std::string> value = d.three;
  value = d.word;
  const auto copy = value;
  value.emplace<0>(1);
  return digest(std::get<1>(copy) == "abc", value.index());
}

AGREES(unique_ptr_access) {
  return digest(d.owners[0]->key, (*d.owners[1]).key, d.owners[2].get()->key, d.owners[3] != nullptr,
                ferry::get(d.owners[0])->key);
}
AGREES(unique_ptr_search) {
  return digest(std::ranges::find(d.owners, 9, &Item::key) - d.owners.begin(),
                std::count(d.owners.begin(), d.owners.end(), nullptr));
}
AGREES(unique_ptr_move) {
  std::rotate(d.owners.begin(), d.owners.begin() + 1, d.owners.end());
  const int key = d.owners[0]->key;
  std::ranges::rotate(d.owners, d.owners.end() - 1);
  return key;
}

AGREES(bitset_read) {
  const std::bitset<64> bits(d.pattern);
  return digest(bits[9], bits[d.three], bits.size());
}
AGREES(bit_counts) {
  return digest(std::popcount(d.pattern), std::countl_zero(d.pattern), std::countr_zero(d.pattern),
                std::countr_one(d.bytes[4]), std::countr_zero(unsigned(d.pattern)), std::countr_zero(0ULL + d.pattern),
                std::countl_one(d.bytes[0]));
}
AGREES(bit_powers) {
  return digest(std::bit_width(d.pattern), std::bit_ceil(d.pattern), std::bit_floor(d.pattern),
                std::has_single_bit(d.pattern), std::rotl(d.pattern, d.three), std::bit_cast<long>(d.reals[0]));
}
AGREES(orderings) {
  return digest(sign(d.three <=> d.zero), sign(d.items[0] <=> d.items[1]), sign(std::strong_order(d.three, d.zero)),
                sign(std::compare_three_way{}(d.reals[0], d.reals[1])));
}
AGREES(orderings_of_reals) {
  return digest(sign(std::weak_order(d.reals[4], d.reals[2])), sign(std::partial_order(d.reals[1], d.reals[0])));
}
AGREES(function_objects) {
  return digest(std::invoke(&Item::key, d.items[0]), std::bind_front(std::minus<>{}, d.three)(1),
                std::not_fn(std::less<int*>{})(&d.zero, &d.three), std::ref(d.three).get(), std::exchange(d.zero, 5),
                std::cmp_less(d.three, d.pattern));
}
