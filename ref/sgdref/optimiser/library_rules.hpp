// The optimisers of torch.optim, optax and geoopt, each as a few lines in the language of update.rule.
#pragma once

#include <span>
#include <string>

namespace sgdref {

struct LibraryRule {
  std::string_view name;
  // The library's own keys with their defaults, as JSON. A list of words gives the choices, the default first.
  std::string_view keys;
  std::string lines;
  std::string lines_beside_matrices;  // for parameters of other shapes, where those get another rule
};

std::span<const LibraryRule> library_rules();

}  // namespace sgdref
