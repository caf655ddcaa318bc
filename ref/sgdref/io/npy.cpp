#include "sgdref/io/npy.hpp"

#include <zip.h>

#include <algorithm>
#include <charconv>
#include <cstring>

#include "sgdref/base/error.hpp"
#include "sgdref/base/limits.hpp"

namespace sgdref {
namespace {

// The header is a Python dict with three known keys. This gives the text from the value of one of them on.
std::string_view header_value(std::string_view header, std::string_view key, const std::string& name) {
  const std::size_t value = header.find_first_not_of(" \t", header.find(':', header.find(key)) + 1);
  if (header.find(':', header.find(key)) == std::string_view::npos || value == std::string_view::npos) {
    refuse("{}: the .npy header has no '{}'", name, key);
  }
  return header.substr(value);
}

Shape parse_shape(std::string_view text, const std::string& name) {
  if (!text.starts_with('(') || text.find(')') == std::string_view::npos)
    refuse("{}: the shape in the .npy header is not a tuple", name);
  Shape shape;
  for (text.remove_prefix(1); !(text = text.substr(text.find_first_not_of(" ,L"))).starts_with(')');) {
    const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), shape.emplace_back());
    if (problem != std::errc{} || shape.size() > 64)
      refuse("{}: the shape in the .npy header is malformed or past every limit", name);
    text.remove_prefix(end - text.data());
  }
  return shape;
}

// The file is to have `size` bytes. Of a member of an archive, only the header need be there yet.
Array array_in(const std::shared_ptr<const File>& file, const std::string& name, std::uint64_t size) {
  const std::string start = file->text(0, 12);
  if (!start.starts_with(npy_magic)) refuse("{}: is {}", name, size == 0 ? "empty" : "not a .npy file");
  if (size < 12) refuse("{}: is cut short inside its header", name);
  const int version = static_cast<unsigned char>(start[6]);
  if (version < 1 || version > 3)
    refuse("{}: has .npy format version {}; versions 1 to 3 are known", name, version);

  std::uint32_t length = 0;
  const std::size_t length_bytes = version == 1 ? 2 : 4;
  std::memcpy(&length, &start[8], length_bytes);
  if (length > limits::npy_header_bytes)
    refuse("{}: claims a header of {} bytes; the limit is {}", name, length, limits::npy_header_bytes);
  const std::uint64_t data = 8 + length_bytes + length;
  if (size < data) refuse("{}: is cut short inside its header", name);
  const std::string header = file->text(8 + length_bytes, length);

  const std::string_view descr = header_value(header, "descr", name);
  if (descr[0] != '\'' && descr[0] != '"') refuse("{}: is a structured array; save a plain array of floats", name);
  const std::string_view order = header_value(header, "fortran_order", name);
  if (!order.starts_with("True") && !order.starts_with("False"))
    refuse("{}: 'fortran_order' in the .npy header is neither True nor False", name);
  Array array(name, parse_shape(header_value(header, "shape", name), name),
              ElementType::parse(descr.substr(1, descr.find(descr[0], 1) - 1), name), order.starts_with("True"),
              [file, data](std::uint64_t offset, std::span<char> out) { file->read(data + offset, out); });
  if (size - data != array.bytes()) {
    refuse("{}: {}: the shape {} needs {} bytes of data, and it has {}", name,
           size - data < array.bytes() ? "is cut short" : "goes on after its array (was it saved to twice?)",
           shape_text(array.shape()), array.bytes(), size - data);
  }
  return array;
}

// The header is checked against the archive's own claim before the rest is unpacked, to a temporary file.
Array unpack(zip_t* archive, const zip_stat_t& member, const std::string& name) {
  if (static_cast<double>(member.size) > limits::member_bytes) {
    refuse("{}: claims {:.4g} GiB; the limit for a member of an archive is {} GiB", name,
           static_cast<double>(member.size) * 0x1p-30, limits::member_bytes * 0x1p-30);
  }
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> packed(zip_fopen_index(archive, member.index, 0),
                                                                  zip_fclose);
  if (!packed) refuse("{}: {}", name, zip_strerror(archive));
  const auto file = std::make_shared<File>();
  const auto copy_some = [&] {
    std::vector<char> buffer(2 * limits::npy_header_bytes);
    const zip_int64_t got = zip_fread(packed.get(), buffer.data(), buffer.size());
    if (got < 0) refuse("{}: is damaged: {}", name, zip_file_strerror(packed.get()));
    file->append({buffer.data(), static_cast<std::size_t>(got)});
    if (file->size() > member.size || (got == 0 && file->size() < member.size))
      refuse("{}: is damaged: its size is not the one that the archive claims", name);
    return got > 0;
  };
  while (file->size() < 2 * limits::npy_header_bytes && copy_some()) {
  }
  Array array = array_in(file, name, member.size);
  if (static_cast<double>(member.size) > static_cast<double>(fs::space(fs::temp_directory_path()).available)) {
    refuse("{}: unpacks to {} bytes, more than {} has room for", name, member.size,
           fs::temp_directory_path().string());
  }
  while (copy_some()) {
  }
  return array;
}

template <class T>
std::string bytes_as(std::span<const double> values) {
  const std::vector<T> converted(values.begin(), values.end());
  return {reinterpret_cast<const char*>(converted.data()), converted.size() * sizeof(T)};
}

}  // namespace

Array open_npy(const fs::path& path) {
  const auto file = std::make_shared<const File>(path);
  return array_in(file, path.string(), file->size());
}

Arrays open_present(const fs::path& folder, const Names& names) {
  Arrays arrays;
  for (const std::string_view name : names) {
    if (const fs::path file = folder / fmt::format("{}.npy", name); fs::exists(file))
      arrays.emplace(name, open_npy(file));
  }
  return arrays;
}

Archive open_npz(const fs::path& path, const std::function<bool(const std::string&, bool)>& wanted) {
  int code = 0;
  const std::unique_ptr<zip_t, decltype(&zip_discard)> zip(zip_open(path.c_str(), ZIP_RDONLY, &code), zip_discard);
  if (!zip)
    refuse("{}: is not a whole .npz archive: it is cut short or damaged (libzip error {})", path.string(), code);
  const auto members = static_cast<std::size_t>(zip_get_num_entries(zip.get(), 0));
  if (members > limits::archive_members)
    refuse("{}: has {} members; the limit is {}", path.string(), members, limits::archive_members);
  Archive archive;
  for (std::size_t index = 0; index < members; ++index) {
    zip_stat_t member;
    if (zip_stat_index(zip.get(), index, 0, &member) != 0)
      refuse("{}: member {}: {}", path.string(), index, zip_strerror(zip.get()));
    std::string& name = archive.names.emplace_back(member.name);
    if (name.ends_with(".npy")) name.resize(name.size() - 4);
    if (wanted(name, members == 1))
      archive.arrays.emplace(name, unpack(zip.get(), member, fmt::format("{}[{:.60}]", path.string(), name)));
  }
  return archive;
}

std::string npy_header(Stored type, const Shape& shape) {
  const char* descr = type == Stored::float32 ? "<f4" : type == Stored::float64 ? "<f8" : "<i8";
  std::string dict =
      fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': {}, }}", descr, shape_text(shape));
  dict.append(63 - (10 + dict.size()) % 64, ' ') += '\n';  // the data start at a multiple of 64
  const std::string version_and_length{1, 0, static_cast<char>(dict.size() % 256),
                                       static_cast<char>(dict.size() / 256)};
  return std::string(npy_magic) + version_and_length + dict;
}

void write_npz(const fs::path& path, const std::map<std::string, std::string>& members) {
  std::unique_ptr<zip_t, decltype(&zip_discard)> zip(zip_open(path.c_str(), ZIP_CREATE | ZIP_EXCL, nullptr),
                                                     zip_discard);
  if (!zip) refuse_unwritten(path);
  for (const auto& [name, bytes] : members) {
    zip_source_t* source = zip_source_buffer(zip.get(), bytes.data(), bytes.size(), 0);
    const zip_int64_t index = zip_file_add(zip.get(), (name + ".npy").c_str(), source, 0);
    if (index < 0 || zip_set_file_compression(zip.get(), index, ZIP_CM_STORE, 0) != 0) refuse_unwritten(path);
  }
  if (zip_close(zip.get()) != 0) refuse_unwritten(path);
  std::ignore = zip.release();
}

std::string npy_data(Stored type, std::span<const double> values) {
  if (type == Stored::float32) return bytes_as<float>(values);
  return type == Stored::float64 ? bytes_as<double>(values) : bytes_as<std::int64_t>(values);
}

}  // namespace sgdref
