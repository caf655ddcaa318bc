// A verdict as one page. It is made from JSON, so that Python can keep that and draw the page only when it is
// shown.
#pragma once

#include "sgdref/io/files.hpp"
#include "sgdref/judge/verdict.hpp"

namespace sgdref {

std::string page_content(const Verdict& verdict, const Case& c);
std::string verdict_page(const std::string& content);

// Refuses a path whose folder does not exist, or that holds anything but an earlier page of this kind.
void require_page_path(const fs::path& path);
// Writes the page of that content, if the same holds at that moment.
void write_page(const fs::path& path, const std::string& content);

}  // namespace sgdref
