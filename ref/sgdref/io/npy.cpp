#include "sgdref/io/npy.hpp"

#include <algorithm>
#include <cerrno>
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

template <class T>
void write_as(std::ofstream& out, std::span<const double> values) {
  const std::vector<T> converted(values.begin(), values.end());
  out.write(reinterpret_cast<const char*>(converted.data()),
            static_cast<std::streamsize>(converted.size() * sizeof(T)));
}

}  // namespace

Array open_npy(const std::string& name, std::uint64_t size, const Array::Reader& reader) {
  std::string start(std::min<std::uint64_t>(size, 12), '\0');
  reader(0, start);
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
  std::string header(length, '\0');
  reader(8 + length_bytes, header);

  const std::string_view descr = header_value(header, "descr", name);
  if (descr[0] != '\'' && descr[0] != '"') refuse("{}: is a structured array; save a plain array of floats", name);
  const std::string_view order = header_value(header, "fortran_order", name);
  if (!order.starts_with("True") && !order.starts_with("False"))
    refuse("{}: 'fortran_order' in the .npy header is neither True nor False", name);
  Array array(name, parse_shape(header_value(header, "shape", name), name),
              ElementType::parse(descr.substr(1, descr.find(descr[0], 1) - 1), name), order.starts_with("True"),
              [reader, data](std::uint64_t offset, std::span<char> out) { reader(data + offset, out); });
  if (size - data != array.bytes()) {
    refuse("{}: {}: the shape {} needs {} bytes of data, and it has {}", name,
           size - data < array.bytes() ? "is cut short" : "goes on after its array (was it saved to twice?)",
           shape_text(array.shape()), array.bytes(), size - data);
  }
  return array;
}

Array open_npy(const fs::path& path) {
  const auto file = std::make_shared<const File>(path);
  return open_npy(path.string(), file->size(),
                  [file](std::uint64_t offset, std::span<char> out) { file->read(offset, out); });
}

NpyWriter::NpyWriter(const fs::path& path, Type type, const Shape& shape)
    : name_(path.string()), type_(type), out_(path, std::ios::binary) {
  const char* descr = type == Type::float32 ? "<f4" : type == Type::float64 ? "<f8" : "<i8";
  std::string header =
      fmt::format("{{'descr': '{}', 'fortran_order': False, 'shape': {}, }}", descr, shape_text(shape));
  header.append(63 - (10 + header.size()) % 64, ' ') += '\n';  // the data start at a multiple of 64
  out_ << npy_magic << '\1' << '\0' << static_cast<char>(header.size() % 256)
       << static_cast<char>(header.size() / 256) << header;
}

void NpyWriter::append(std::span<const double> values) {
  (type_ == Type::float32   ? write_as<float>
   : type_ == Type::float64 ? write_as<double>
                            : write_as<std::int64_t>)(out_, values);
  if (!out_) close();
}

void NpyWriter::close() {
  out_.close();
  if (!out_) refuse("{}: cannot be written: {}", name_, std::strerror(errno));
}

}  // namespace sgdref
