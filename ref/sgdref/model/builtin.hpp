// The table of built-in models. A new model is one header, and one entry here.
#pragma once

#include <tuple>

#include "sgdref/model/glm.hpp"
#include "sgdref/model/linear_regression.hpp"
#include "sgdref/model/mixture.hpp"
#include "sgdref/model/multi_spike.hpp"
#include "sgdref/model/online_pca.hpp"
#include "sgdref/model/single_index.hpp"
#include "sgdref/model/tensor_tensor.hpp"

namespace sgdref {

using BuiltinModels =
    std::tuple<SingleIndex, Glm, LinearRegression, OnlinePca, SpikedTensor, TensorTensor, Mixture, MultiSpike>;

}  // namespace sgdref
