// The conventions in which programs differ. The first of each is the papers'.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace sgdref {

enum class Manifold { sphere, stiefel };

enum class Gradient { riemannian, euclidean, canonical };
inline constexpr std::array<std::string_view, 3> gradient_names{"riemannian", "euclidean", "canonical"};

enum class Retraction { polar, polar_tangent, qr, cayley, cayley_plain, exp };
inline constexpr std::array<std::string_view, 6> retraction_names{"polar",  "polar-tangent", "qr",
                                                                  "cayley", "cayley-plain",  "exp"};

inline std::string_view name(Gradient g) { return gradient_names.at(static_cast<std::size_t>(g)); }
inline std::string_view name(Retraction r) { return retraction_names.at(static_cast<std::size_t>(r)); }

// Whether the retraction takes any X + U of full rank to the manifold. The others assume that X is on it and U
// tangent.
inline bool repairs(Retraction r) { return r == Retraction::polar || r == Retraction::qr; }

// Whether programs take the step by a matrix factorisation, which errs by norms and not coordinate by coordinate.
inline bool factorises(Manifold manifold, Retraction r) {
  return manifold == Manifold::stiefel || r == Retraction::qr || r == Retraction::cayley ||
         r == Retraction::cayley_plain;
}

struct Update {
  Gradient gradient = Gradient::riemannian;
  Retraction retraction = Retraction::polar;
  std::uint64_t batch = 1;

  [[nodiscard]] bool has_meaning_on(Manifold manifold) const {
    return (gradient != Gradient::euclidean || repairs(retraction)) &&
           (retraction != Retraction::exp || manifold == Manifold::sphere);
  }
  bool operator==(const Update&) const = default;
};

}  // namespace sgdref
