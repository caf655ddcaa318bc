#include "sgdref/io/own_files.hpp"

#include <nlohmann/json.hpp>

#include "sgdref/base/error.hpp"
#include "sgdref/base/limits.hpp"

namespace sgdref {
namespace {

constexpr std::string_view seal_opening = "<!-- written by sgdref; crc32:";

// sgdref writes no links and no devices.
bool is_plain_file(const fs::path& path) { return fs::is_regular_file(fs::symlink_status(path)); }

std::string first_bytes(const fs::path& path, std::uint64_t most) {
  return is_plain_file(path) ? File(path).text(0, most) : "";
}

}  // namespace

void require_replaceable(const fs::path& path, const Ours& ours) {
  if (!fs::is_directory(fs::absolute(path).parent_path())) refuse("{}: its folder does not exist", path.string());
  if (!fs::exists(fs::symlink_status(path)) || (is_plain_file(path) && (fs::is_empty(path) || ours(path)))) return;
  refuse(
      "{}: exists and is no earlier report or result as sgdref wrote it, so it is not replaced; move it, or write "
      "elsewhere",
      path.string());
}

void replace_own(const fs::path& path, std::string_view content, const Ours& ours) {
  write_file(path, content, [&] {
    if (has_just_text(path, content)) return false;
    require_replaceable(path, ours);
    return true;
  });
}

std::string sealed(std::string markup) {
  const std::string seal = fmt::format("{}{} -->\n", seal_opening, checksum_of_text(markup));
  markup.insert(markup.find('\n') + 1, seal);
  return markup;
}

bool is_own_markup(const fs::path& file, std::string_view signature, std::string_view ending) {
  if (first_bytes(file, 512).find(signature) == std::string::npos) return false;
  const std::string text = first_bytes(file, limits::text_bytes);
  const std::size_t seal = text.find(seal_opening);
  if (seal == std::string::npos) return text.ends_with(ending);
  return sealed(text.substr(0, seal) + text.substr(text.find('\n', seal) + 1)) == text;
}

bool is_own_page(const fs::path& file, std::string_view title) {
  return is_own_markup(file, fmt::format("<title>{}</title>", title), "</html>\n");
}

Json json_as_written(const fs::path& file) {
  const std::string text = first_bytes(file, limits::json_bytes);
  try {
    const Json json = parse_json(text, file.string());
    return json.is_object() && json_text(json) == text ? json : Json::object();
  } catch (const InputError&) {
    return Json::object();
  }
}

bool starts_with_text(const fs::path& file, std::string_view text) {
  return first_bytes(file, text.size()) == text;
}

bool has_just_text(const fs::path& file, std::string_view text) {
  return first_bytes(file, text.size() + 1) == text;
}

}  // namespace sgdref
