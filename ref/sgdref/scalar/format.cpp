#include "sgdref/scalar/format.hpp"

#include <boost/algorithm/string/erase.hpp>

#include <algorithm>
#include <array>
#include <cstdio>
#include <sstream>

#include "sgdref/base/error.hpp"
#include "sgdref/base/fields.hpp"

namespace sgdref {
namespace {

struct NamedFormat {
  std::string_view name;
  Format format;
};

constexpr Format ocp(int digits, int exponent_bits) {
  return {digits, exponent_bits, Rounding::nearest, false, true, digits + exponent_bits < 8};
}

// The first name of a format is the one that reports use.
constexpr std::array<NamedFormat, 25> named_formats{{
    {"float", binary32},          {"double", binary64},
    {"quad", binary128},          {"half", binary16},
    {"bfloat16", bfloat16},       {"tf32", tf32},
    {"e4m3", ocp(4, 4)},          {"e5m2", e5m2},
    {"ocp-e2m1", ocp(2, 2)},      {"ocp-e2m3", ocp(4, 2)},
    {"ocp-e3m2", ocp(3, 3)},      {"float8-e4m3fn", ocp(4, 4)},
    {"float8-e5m2", e5m2},        {"float4-e2m1fn", ocp(2, 2)},
    {"float6-e2m3fn", ocp(4, 2)}, {"float6-e3m2fn", ocp(3, 3)},
    {"float32", binary32},        {"float64", binary64},
    {"float128", binary128},      {"float16", binary16},
    {"bf16", bfloat16},           {"fp16", binary16},
    {"fp32", binary32},           {"fp64", binary64},
    {"single", binary32},
}};

constexpr std::array<std::string_view, 5> mixed_names{"amp-bfloat16", "amp-half", "amp-e4m3", "amp-e5m2",
                                                      "gpu-tf32"};

Format parse_widths(const std::string& word) {
  for (const auto& [name, format] : named_formats) {
    if (name == word) return format;
  }
  Format format{0, 8};
  int used = 0;
  // NOLINTBEGIN(cert-err34-c): two digits at most
  if (std::sscanf(word.c_str(), "e%2dm%2d%n", &format.exponent_bits, &format.digits, &used) == 2) {
    format.digits += 1;
  } else {
    std::sscanf(word.c_str(), "p%2d%n", &format.digits, &used);
  }
  // NOLINTEND(cert-err34-c)
  if (used == 0 || static_cast<std::size_t>(used) != word.size()) {
    Names known;
    for (const auto& entry : named_formats) known.push_back(entry.name);
    known.insert(known.end(), mixed_names.begin(), mixed_names.end());
    refuse(
        "precision: unknown format '{:.40}'; {}; pN has N significand bits, and eXmY has X exponent and Y fraction "
        "bits",
        word, suggest(word, known));
  }
  if (format == binary64) return format;
  if (format.digits < 2 || format.digits > 53 || format.exponent_bits < 2 || format.exponent_bits > 10) {
    refuse("precision: '{}' is out of range: a format has 2 to 53 significand bits and 2 to 10 exponent bits",
           word);
  }
  return format;
}

Format parse_format(std::string_view text) {
  std::istringstream words(plain_name(text));
  std::string word;
  std::getline(words, word, ':');
  Format format = parse_widths(word);
  while (std::getline(words, word, ':')) {
    if (format.exponent_bits > 10) refuse("precision: '{}': double and quad take no options; use e10m52", text);
    if (word == "nearest" || word == "rn") {
      format.rounding = Rounding::nearest;
    } else if (word == "toward-zero" || word == "rz") {
      format.rounding = Rounding::toward_zero;
    } else if (word == "stochastic" || word == "sr") {
      format.rounding = Rounding::stochastic;
    } else if (word == "flush" || word == "ftz") {
      format.flush = true;
    } else {
      refuse("precision: unknown option '{:.40}'; {}", word,
             suggest(word, {"nearest", "toward-zero", "stochastic", "flush", "fast-math"}));
    }
  }
  return format;
}

Precision parse_formats(const std::string& text) {
  if (text.starts_with("amp-") || text.starts_with("gpu-")) {
    Precision precision(binary32);
    if (text.find_first_of("+:") != std::string::npos)
      refuse("precision: '{:.40}' fixes every format, so it takes no '+' and no option but :fast-math", text);
    const Format narrow = parse_format(text.substr(4));
    if (std::ranges::count(mixed_names, text.substr(0, 4) + narrow.name()) == 0)
      refuse("precision: unknown format '{:.40}'; {}", text,
             suggest(text, {mixed_names.begin(), mixed_names.end()}));
    if (narrow.digits < bfloat16.digits) {
      precision.narrowing = {Narrowing::Part::scaled_factors, narrow};
    } else {
      (narrow == tf32 ? precision.operands : precision.autocast) = narrow;
    }
    return precision;
  }
  const std::size_t plus = text.find('+');
  if (plus == std::string::npos) return parse_format(text);
  const Precision mixed(parse_format(text.substr(0, plus)), parse_format(text.substr(plus + 1)));
  if (mixed.storage != mixed.accumulator && (mixed.storage == binary128 || mixed.accumulator == binary128)) {
    refuse("precision: '{}': quad does not mix with another format", text);
  }
  if (mixed.accumulator.digits < mixed.storage.digits) {
    refuse("precision: '{}' sums in fewer bits than it stores; write storage+accumulator, as in bfloat16+float",
           text);
  }
  return mixed;
}

// Such as weights=bfloat16, or buffers.v=p8.
Precision parse_part(std::string_view text) {
  const std::string_view left = text.substr(0, text.find('='));
  const std::string name = plain_name(left.substr(0, left.find('.')));
  const auto* known = std::find(Narrowing::names.begin(), Narrowing::names.end(), name);
  if (name.empty() || known == Narrowing::names.end())
    refuse("precision: unknown part '{:.40}'; {}", left,
           suggest(name, {Narrowing::names.begin() + 2, Narrowing::names.end()}));
  Precision precision(binary32);
  Narrowing& narrowing = precision.narrowing;
  narrowing = {static_cast<Narrowing::Part>(known - Narrowing::names.begin()),
               parse_format(text.substr(left.size() + 1))};
  if (narrowing.format.digits > binary32.digits)
    refuse("precision: '{:.40}': the rest of the step is in float, so a part has at most 24 bits", text);
  if (name.size() < left.size()) {
    const std::string_view buffer = left.substr(name.size() + 1);
    if (narrowing.part != Narrowing::Part::buffers || buffer.empty() || buffer.size() >= narrowing.buffer.size())
      refuse("precision: '{:.40}': only `buffers.` takes a name, which has 1 to 31 characters", left);
    std::ranges::copy(buffer, narrowing.buffer.begin());
  }
  if (narrowing.part == Narrowing::Part::sums) precision.accumulator = narrowing.format;
  return precision;
}

}  // namespace

double Format::largest() const {
  // E4M3 gives its last pattern to NaN.
  return std::ldexp(2 - std::ldexp(finite && !saturates ? 4 : 2, -digits), (finite ? 2 : 1) - min_exponent());
}

double Format::decode(std::uint16_t bits) const {
  const int unit = 1 << (digits - 1);
  const int fraction = bits % unit;
  const int exponent = bits / unit % (1 << exponent_bits);
  double size =
      std::ldexp(exponent == 0 ? fraction : fraction + unit, std::max(exponent, 1) + min_exponent() - digits);
  if (size > largest()) size = !finite && fraction == 0 ? INFINITY : NAN;
  return (bits / unit >> exponent_bits) % 2 == 1 ? -size : size;
}

std::string Format::name() const {
  const auto* known =
      std::find_if(named_formats.begin(), named_formats.end(), [&](auto& e) { return e.format == plain(); });
  std::string text = known != named_formats.end() ? std::string(known->name)
                     : exponent_bits == 8         ? fmt::format("p{}", digits)
                                                  : fmt::format("e{}m{}", exponent_bits, digits - 1);
  if (rounding != Rounding::nearest) text += rounding == Rounding::stochastic ? ":stochastic" : ":toward-zero";
  return flush ? text + ":flush" : text;
}

Precision Precision::of_model() const {
  if (narrowing.any_recipe) {
    Precision cutting = *this;
    cutting.operands = narrowing.format;
    return cutting;
  }
  if (!autocast) return *this;
  Precision narrow(*autocast, accumulator);
  narrow.operands = autocast;
  narrow.fast_math = fast_math;
  return narrow;
}

std::string Precision::name() const {
  if (narrowing && !narrowing.is_scaled()) {
    return fmt::format("{}{}{}={}", Narrowing::names.at(static_cast<std::size_t>(narrowing.part)),
                       narrowing.buffer[0] != 0 ? "." : "", narrowing.buffer.data(), narrowing.format.name());
  }
  const std::string formats = autocast                 ? "amp-" + autocast->name()
                              : narrowing              ? "amp-" + narrowing.format.name()
                              : operands               ? "gpu-" + operands->name()
                              : storage == accumulator ? storage.name()
                                                       : storage.name() + "+" + accumulator.name();
  return fast_math ? formats + ":fast-math" : formats;
}

Precision parse_precision(std::string_view text) {
  if (text.find('=') != std::string_view::npos) return parse_part(text);
  const std::string formats = boost::algorithm::erase_all_copy(plain_name(text), ":fast-math");
  Precision precision = parse_formats(formats);
  precision.fast_math = formats.size() != text.size();
  if (precision.fast_math && precision.storage.digits > binary32.digits)
    refuse("precision: '{:.40}': fast math replaces the functions of float, and leaves wider formats as they are",
           text);
  return precision;
}

}  // namespace sgdref
