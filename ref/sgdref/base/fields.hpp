// Typed, checked access to one JSON object. Every complaint names the file and the field.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace sgdref {

using Json = nlohmann::ordered_json;
using Names = std::vector<std::string_view>;

// The known names, after "did you mean …" if the given one is a mistyping of just one of them.
std::string suggest(std::string_view given, const Names& known);

// Lower case, with '_' and ' ' as '-': the form in which names are compared.
std::string plain_name(std::string_view given);

// A JSON value and its place, such as "case.json: model.noise". It must not outlive the document.
class Field {
 public:
  Field(const Json& value, std::string file, std::string path = "");

  [[nodiscard]] std::string place() const { return path_.empty() ? file_ : file_ + ": " + path_; }
  [[noreturn]] void refuse(std::string_view cause) const;
  [[nodiscard]] const Json& json() const { return *value_; }
  // Another value, which complaints put at this one's place.
  [[nodiscard]] Field in_place(const Json& other) const { return {other, file_, path_}; }
  [[nodiscard]] bool is_object() const;
  [[nodiscard]] bool is_list() const;
  [[nodiscard]] bool is_text() const;

  // Requires an object with no other keys than these.
  void allow(const Names& keys) const;
  [[nodiscard]] bool has(std::string_view key) const;
  Field operator[](std::string_view key) const;

  [[nodiscard]] double number() const;
  [[nodiscard]] double positive() const;
  [[nodiscard]] double non_negative() const;
  [[nodiscard]] std::uint64_t integer(std::uint64_t least, std::uint64_t most) const;
  [[nodiscard]] bool boolean() const;
  [[nodiscard]] std::string text() const;
  [[nodiscard]] std::vector<Field> list(std::size_t most) const;  // never empty
  [[nodiscard]] std::vector<double> numbers(std::size_t most) const;
  [[nodiscard]] std::size_t index_in(const Names& names) const;

  // The enumerator that `key` names, or the first one where the key is absent.
  template <class Enum, std::size_t Count>
  [[nodiscard]] Enum choice(std::string_view key, const std::array<std::string_view, Count>& names) const {
    return has(key) ? static_cast<Enum>((*this)[key].index_in({names.begin(), names.end()})) : Enum{};
  }

 private:
  [[noreturn]] void expect(std::string_view what) const;

  const Json* value_;
  std::string file_;
  std::string path_;
};

}  // namespace sgdref
