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

// The fewest letters to add, drop, change, or swap with the next.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector d(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  std::iota(d[0].begin(), d[0].end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    d[i][0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      d[i][j] = std::min({d[i - 1][j] + 1, d[i][j - 1] + 1, d[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
        d[i][j] = std::min(d[i][j], d[i - 2][j - 2] + 1);
    }
  }
  return d.back().back();
}

std::string digits_of(std::string name) {
  std::erase_if(name, [](char c) { return c < '0' || c > '9'; });
  return name;
}

// Without hyphens, doubled letters or a plural's s.
std::string stem_of(std::string name) {
  std::erase(name, '-');
  name.erase(std::unique(name.begin(), name.end()), name.end());
  if (name.size() > 3 && name.back() == 's') name.pop_back();
  return name;
}

// Whether `given` is a slip of the hand for `known`, and not the name of something else. Names in this field are
// made from one another by another number (fp8, fp16), by an affix (atanh, tanh), or if they are short by any one
// letter (selu, relu). So none of those is taken for a slip.
bool is_slip_for(const std::string& given, const std::string& known) {
  if (digits_of(given) != digits_of(known)) return false;
  if (stem_of(given) == stem_of(known)) return true;
  const std::size_t slips = edit_distance(given, known);
  const auto has_affix = [](const std::string& name, const std::string& root) {
    return name.starts_with(root) || name.ends_with(root);
  };
  if (has_affix(given, known) || (has_affix(known, given) && slips > 1)) return false;
  const std::size_t letters = std::min(given.size(), known.size()) - digits_of(known).size();
  if (letters < 5) return slips == 1 && letters > 2 && std::ranges::is_permutation(given, known);
  return slips <= (letters < 9 ? 1 : 2);
}

}  // namespace

std::string plain_name(std::string_view given) {
  std::string name;
  for (const unsigned char c : given) name += c == '_' || c == ' ' ? '-' : static_cast<char>(std::tolower(c));
  return name;
}

std::string suggest(std::string_view given, const Names& known) {
  const std::string name = plain_name(given.substr(0, 64));
  Names meant;
  std::ranges::copy_if(known, std::back_inserter(meant),
                       [&](auto one) { return is_slip_for(name, plain_name(one)); });
  if (meant.size() != 1) return fmt::format("known: {}", fmt::join(known, ", "));
  return fmt::format("did you mean '{}'? (known: {})", meant[0], fmt::join(known, ", "));
}

Field::Field(const Json& value, std::string file, std::string path)
    : value_(&value), file_(std::move(file)), path_(std::move(path)) {}

void Field::refuse(std::string_view cause) const { sgdref::refuse("{}: {}", place(), cause); }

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
