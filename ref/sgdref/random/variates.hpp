// Variates of every law, each from one word.
#pragma once

#include <array>
#include <span>
#include <string_view>

#include "sgdref/random/philox.hpp"

namespace sgdref {

// The first four have mean 0, variance 1 and binary32 values. `unit` is (w + ½)/2³² itself.
enum class Law { normal, rademacher, uniform, laplace, unit };
inline constexpr std::array<std::string_view, 4> law_names{"normal", "rademacher", "uniform", "laplace"};

void variates(Law law, std::span<const std::uint32_t> words, double* out);

// The variates of a row's words 0, 1, ….
void draw(Law law, const Address& address, std::span<double> out);

double draw_one(Law law, const Address& address, std::uint64_t index = 0);

}  // namespace sgdref
