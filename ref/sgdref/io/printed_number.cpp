#include "sgdref/io/printed_number.hpp"

#include <algorithm>
#include <charconv>
#include <vector>

#include "sgdref/base/fields.hpp"

namespace sgdref {
namespace {

// A format's digits are those that a tenth of its numbers reach, or one more if some do: the shortest text that
// reads back right mostly has a digit fewer than the longest.
int usual_digits(std::vector<const Cell*> cells) {
  std::ranges::sort(cells, std::greater{}, &Cell::digits);
  const int usual = cells[(cells.size() - 1) / 10]->digits;
  return cells[0]->digits == usual + 1 ? usual + 1 : usual;
}

}  // namespace

Cell parse_cell(std::string_view cell, char point) {
  if (cell.empty() || cell == "NA") return {.empty = true};
  if (cell.size() > 128 || cell.ends_with(',') || cell.find_first_of(point == '.' ? " _," : " _.") != cell.npos)
    return {};
  std::string text = plain_name(cell.substr(cell.starts_with('+') ? 1 : 0));
  std::ranges::replace(text, ',', '.');
  const bool hexadecimal = text.find("0x") != text.npos;
  // Fortran writes 1d-3, and Julia 1.0f-3 for a Float32.
  if (const auto at = text.find_first_of("df"); !hexadecimal && at != text.npos && text.find("inf") == text.npos)
    text[at] = 'e';
  const std::size_t exponent = std::min(text.find('e'), text.size());
  Cell read{.scientific = exponent < text.size(), .number = true};
  read.integer = text.find_first_not_of("0123456789") == text.npos;
  // A whole number is an index, or exact, and says nothing of the format.
  if (!hexadecimal && (text.find_first_of(".e") != text.npos || text.size() > 20) && !text.ends_with(".0")) {
    for (std::size_t i = text.find_first_of("123456789"); i < exponent; ++i) read.digits += text[i] == '.' ? 0 : 1;
  }
  const auto parsed = std::from_chars(text.data(), text.data() + text.size(), read.value);
  if (!hexadecimal && (text.empty() || parsed.ptr != text.data() + text.size())) return {};
  if (hexadecimal || read.digits >= 25 || parsed.ec != std::errc{}) {
    const auto scope = with_bits(113);
    Real value;
    if (mpfr_set_str(value.get(), text.c_str(), hexadecimal ? 16 : 10, MPFR_RNDN) != 0) return {};
    read.value = math::approx(value);
    if (std::isfinite(read.value)) read.tail = {split(value)[1], split(value)[2]};
  }
  if (!std::isnormal(read.value)) read.digits = 0;
  if (read.digits != 0)
    read.place = static_cast<std::int16_t>(std::floor(std::log10(std::abs(read.value))) + 1 - read.digits);
  return read;
}

Printing printing_of(std::span<const Cell* const> cells) {
  std::vector<const Cell*> rounded;
  std::ranges::copy_if(cells, std::back_inserter(rounded), [](const Cell* cell) { return cell->digits != 0; });
  if (rounded.empty()) return {};
  const int digits = usual_digits(rounded);
  std::pair<int, int> scientific;  // the most digits that such a cell has, and the coarsest last place of those
  for (const Cell* cell : rounded) {
    if (cell->scientific) scientific = std::max(scientific, std::pair<int, int>(cell->digits, cell->place));
  }
  // A spreadsheet prints its tiny numbers with an exponent and fewer digits. Then the coarser place holds for all.
  const bool two_forms = scientific.first != 0 && scientific.first + 2 < digits;
  const std::size_t all = rounded.size();
  std::erase_if(rounded, [&](const Cell* cell) { return two_forms && cell->scientific; });
  // The decimals are fixed if most numbers end at the finest place.
  const int place = std::ranges::min(rounded, {}, &Cell::place)->place;
  std::erase_if(rounded, [&](const Cell* cell) { return cell->place != place; });
  if (2 * rounded.size() <= all) return {digits, {}, digits};
  if (two_forms) return {digits, -std::max(place, scientific.second), scientific.first};
  return {digits, -place, std::min<int>(digits, std::ranges::min(rounded, {}, &Cell::digits)->digits)};
}

bool could_be_float(const Cell* cell) {
  const double off = std::abs(cell->value - static_cast<float>(cell->value));
  return !(off > 0) ||
         (cell->digits > 0 && off <= 0.5001 * std::pow(10.0, cell->place) + 0x1p-52 * std::abs(cell->value));
}

}  // namespace sgdref
