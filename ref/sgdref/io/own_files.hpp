// Which files sgdref may replace. A name proves nothing: a file is ours only if its bytes are those that sgdref
// wrote. That is checked before the work, and again at the moment of replacing.
#pragma once

#include "sgdref/io/files.hpp"

namespace sgdref {

// Tells by its bytes whether a file is an earlier result of one kind.
using Ours = std::function<bool(const fs::path& file)>;

// For before the work. Refuses a path whose folder does not exist, or at which there is anything but an empty file
// or one of ours.
void require_replaceable(const fs::path& path, const Ours& ours);

// Writes the file, unless by now that would lose something.
void replace_own(const fs::path& path, std::string_view content, const Ours& ours);

// HTML or XML that vouches for itself: its second line is a comment with the checksum of the rest.
std::string sealed(std::string markup);

// Whether the file has `signature` near its start and `ending` at its end, and is unchanged since it was sealed.
// Stored results may have no seal, and are then known by those two alone.
bool is_own_markup(const fs::path& file, std::string_view signature, std::string_view ending);
bool is_own_page(const fs::path& file, std::string_view title);

// The file's object, if the file is laid out to the byte as `json_text` does it; else an empty object.
Json json_as_written(const fs::path& file);

bool starts_with_text(const fs::path& file, std::string_view text);
bool has_just_text(const fs::path& file, std::string_view text);

}  // namespace sgdref
