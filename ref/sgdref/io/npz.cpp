#include "sgdref/io/npz.hpp"

#include <zip.h>

#include "sgdref/base/error.hpp"
#include "sgdref/base/limits.hpp"

namespace sgdref {
namespace {

using Archive = std::unique_ptr<zip_t, decltype(&zip_discard)>;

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
  Array array =
      open_npy(name, member.size, [file](std::uint64_t offset, std::span<char> out) { file->read(offset, out); });
  if (static_cast<double>(member.size) > static_cast<double>(fs::space(fs::temp_directory_path()).available)) {
    refuse("{}: unpacks to {} bytes, more than {} has room for", name, member.size,
           fs::temp_directory_path().string());
  }
  while (copy_some()) {
  }
  return array;
}

}  // namespace

std::map<std::string, Array> open_npz(const fs::path& path,
                                      const std::function<bool(const std::string&, std::size_t)>& wanted) {
  int code = 0;
  const Archive archive(zip_open(path.c_str(), ZIP_RDONLY, &code), zip_discard);
  if (!archive)
    refuse("{}: is not a whole .npz archive: it is cut short or damaged (libzip error {})", path.string(), code);
  const auto members = static_cast<std::size_t>(zip_get_num_entries(archive.get(), 0));
  if (members > limits::archive_members)
    refuse("{}: has {} members; the limit is {}", path.string(), members, limits::archive_members);
  std::map<std::string, Array> arrays;
  for (std::size_t index = 0; index < members; ++index) {
    zip_stat_t member;
    if (zip_stat_index(archive.get(), index, 0, &member) != 0)
      refuse("{}: member {}: {}", path.string(), index, zip_strerror(archive.get()));
    std::string name = member.name;
    if (name.ends_with(".npy")) name.resize(name.size() - 4);
    if (wanted(name, members))
      arrays.emplace(name, unpack(archive.get(), member, fmt::format("{}[{:.60}]", path.string(), name)));
  }
  return arrays;
}

}  // namespace sgdref
