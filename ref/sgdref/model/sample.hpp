// One sample, and the random source from which a model draws it.
#pragma once

#include <span>
#include <vector>

#include "sgdref/linalg/matrix.hpp"
#include "sgdref/random/variates.hpp"

namespace sgdref {

template <class S>
struct SampleOf {
  std::array<Matrix<S>, 2> arrays;  // the features, or one or two tensors, each flat in one column
  S label = S(0.0);
};

// As drawn or read. Every supported file type converts to double exactly.
using Sample = SampleOf<double>;

// Drawn samples and labels are binary32 values, so that float, double and quad all see the same inputs.
inline double to_binary32(double value) { return static_cast<float>(value); }

struct Source {
  std::uint64_t seed = 0;
  std::uint64_t row = 0;
  std::uint64_t mean_of = 1;  // for full-batch dynamics: the noise is the mean over this many samples

  [[nodiscard]] double latent(Law law) const { return draw_one(law, {seed, Stream::latent, row}); }

  void fill(Law law, Stream stream, Matrix<double>& out) const {
    draw(law, {seed, stream, row}, {out.data(), out.size()});
    if (mean_of == 1) return;
    const auto n = static_cast<double>(mean_of);
    // The mean of n normal variates has the law of one divided by √n. No other law has such a shortcut.
    if (law == Law::normal) return out.assign([root = std::sqrt(n)](double w) { return w / root; }, out);
    Matrix<double> next = out;
    for (std::uint64_t k = 1; k < mean_of; ++k) {
      draw(law, {seed, stream, row + k}, {next.data(), next.size()});
      out.assign([](double sum, double w) { return sum + w; }, out, next);
    }
    out.assign([n](double sum) { return sum / n; }, out);
  }
};

}  // namespace sgdref
