#include "sgdref/base/fields.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <numeric>

#include "sgdref/base/error.hpp"

namespace sgdref {
namespace {

std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : a) {
    std::size_t diagonal = row[0]++;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      diagonal =
          std::exchange(row[j], std::min({row[j] + 1, row[j - 1] + 1, diagonal + (letter == b[j - 1] ? 0 : 1)}));
    }
  }
  return row.back();
}

}  // namespace

std::string plain_name(std::string_view given) {
  std::string name;
  for (const unsigned char c : given) name += c == '_' || c == ' ' ? '-' : static_cast<char>(std::tolower(c));
  return name;
}

std::string suggest(std::string_view given, const Names& known) {
  const std::string name = plain_name(given.substr(0, 64));
  const auto nearest = std::min_element(known.begin(), known.end(), [&](auto a, auto b) {
    return edit_distance(name, plain_name(a)) < edit_distance(name, plain_name(b));
  });
  if (2 * edit_distance(name, plain_name(*nearest)) > std::max(name.size(), nearest->size()))
    return fmt::format("known: {}", fmt::join(known, ", "));
  return fmt::format("did you mean '{}'? (known: {})", *nearest, fmt::join(known, ", "));
}

Field::Field(const Json& value, std::string file, std::string path)
    : value_(&value), file_(std::move(file)), path_(std::move(path)) {}

void Field::refuse(std::string_view cause) const {
  sgdref::refuse("{}: {}{}{}", file_, path_, path_.empty() ? "" : ": ", cause);
}

void Field::expect(std::string_view what) const {
  const std::string found = value_->dump(-1, ' ', true, Json::error_handler_t::replace);
  refuse(fmt::format("must be {}, not {:.60}", what, found));
}

bool Field::is_object() const { return value_->is_object(); }
bool Field::is_list() const { return value_->is_array(); }
bool Field::is_text() const { return value_->is_string(); }

void Field::allow(const Names& keys) const {
  if (!is_object()) expect("an object");
  for (const auto& item : value_->items()) {
    if (std::find(keys.begin(), keys.end(), item.key()) == keys.end()) {
      refuse(fmt::format("unknown key '{:.60}'; {}", item.key(), suggest(item.key(), keys)));
    }
  }
}

bool Field::has(std::string_view key) const {
  if (!is_object()) expect("an object");
  return value_->contains(std::string(key));
}

Field Field::operator[](std::string_view key) const {
  if (!has(key)) refuse(fmt::format("the key '{}' is missing", key));
  return {value_->at(std::string(key)), file_, fmt::format("{}{}{}", path_, path_.empty() ? "" : ".", key)};
}

double Field::number() const {
  if (!value_->is_number() || !std::isfinite(value_->get<double>())) expect("a finite number");
  return value_->get<double>();
}

double Field::positive() const {
  if (number() <= 0) expect("positive");
  return number();
}

double Field::non_negative() const {
  if (number() < 0) expect("zero or positive");
  return number();
}

std::uint64_t Field::integer(std::uint64_t least, std::uint64_t most) const {
  // 1e6 is a whole number too, as long as binary64 holds it exactly.
  const bool whole = value_->is_number() && number() >= 0 &&
                     (value_->is_number_integer() || (number() == std::floor(number()) && number() <= 0x1p53));
  if (!whole || value_->get<std::uint64_t>() < least || value_->get<std::uint64_t>() > most) {
    expect(fmt::format("a whole number from {} to {}", least, most));
  }
  return value_->get<std::uint64_t>();
}

bool Field::boolean() const {
  if (!value_->is_boolean()) expect("true or false");
  return value_->get<bool>();
}

std::string Field::text() const {
  if (!is_text()) expect("a string");
  return value_->get<std::string>();
}

std::vector<Field> Field::list(std::size_t most) const {
  if (!is_list()) expect("a list");
  if (value_->empty()) refuse("the list is empty");
  if (value_->size() > most) refuse(fmt::format("has {} entries; the limit is {}", value_->size(), most));
  std::vector<Field> items;
  for (const Json& item : *value_) items.emplace_back(item, file_, fmt::format("{}[{}]", path_, items.size()));
  return items;
}

std::vector<double> Field::numbers(std::size_t most) const {
  std::vector<double> values;
  for (const Field& item : list(most)) values.push_back(item.number());
  return values;
}

std::size_t Field::index_in(const Names& names) const {
  const auto found = std::find(names.begin(), names.end(), plain_name(text()));
  if (found == names.end()) refuse(fmt::format("unknown name '{:.60}'; {}", text(), suggest(text(), names)));
  return found - names.begin();
}

}  // namespace sgdref
