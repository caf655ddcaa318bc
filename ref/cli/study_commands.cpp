#include "front.hpp"
namespace sgdref::cli {
void add_study_commands(Front&) {}
void add_catalogue_commands(Front&) {}
}  // namespace sgdref::cli
