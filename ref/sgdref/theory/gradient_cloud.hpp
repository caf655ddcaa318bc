// The law of a gradient on the sphere as weighted points, and that of the mean of a batch of them.
#pragma once

#include <cstdint>
#include <vector>

namespace sgdref {

// The gradient has the part `along` on x, the part `toward` on (θ − mx)/c, and the square across·χ² elsewhere.
struct GradientPoint {
  double along, toward, across;
  double weight;
};

// Its weights add up to 1.
using GradientCloud = std::vector<GradientPoint>;

class BatchMeans {
 public:
  // The clouds that it gives have so many points.
  BatchMeans(std::uint64_t batch, std::size_t points);

  // The mean of `toward` is a small difference of large terms, which no cloud would find, so it is given.
  [[nodiscard]] GradientCloud of(GradientCloud single, double mean_toward) const;

 private:
  std::uint64_t batch_;
  std::vector<std::uint32_t> shuffled_;
};

}  // namespace sgdref
