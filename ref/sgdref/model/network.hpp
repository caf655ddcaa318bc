// A network of two layers. With s = κXᵀa for the input scale κ, it predicts p = Σ_j c_j f(s_j + b_j) + d.
// The label is y = Σ_l c*_l f*(t_l) + σε with t = κVᵀa, or link(t_1, t_2, …) + σε, and a is normal.
#pragma once

#include "sgdref/model/activation_names.hpp"
#include "sgdref/model/loss.hpp"
#include "sgdref/model/model.hpp"

namespace sgdref {

struct Network {
  static constexpr std::string_view kind = "network";

  // A number for each neuron: fixed, or trained. Then it is a parameter of one row.
  struct PerNeuron {
    std::vector<double> values;
    bool stated = false;
    std::optional<std::size_t> parameter;  // its number

    [[nodiscard]] bool is_there() const { return parameter || stated; }
    // As a column.
    [[nodiscard]] Value in(const Values& x) const {
      return parameter ? transpose(x[*parameter]) : column_from(values);
    }
  };

  struct Teacher {
    std::vector<double> c;  // its size is the width; empty where there is no teacher
    Activation f;
    std::optional<Formula> link;
  };

  Activation f;
  Loss L;
  PerNeuron second_layer;
  PerNeuron bias;
  PerNeuron output_bias;  // d, as if of one neuron
  Teacher teacher;
  double sigma = 0;
  double kappa = 1;

  static Network parse(const Field& model);
  void describe(Model& model) const;
  void draw(const Source& source, const Matrix<double>& V, Sample& sample) const;
  [[nodiscard]] double population_at(const Matrix<double>& X, const Matrix<double>& V) const;

  [[nodiscard]] bool matrix_form() const { return f.degree().value_or(3) <= 2; }

  // s_j + b_j, with a row for each neuron and a column for each sample.
  [[nodiscard]] Value inputs(const Values& x, const Batch& batch) const {
    Value s = inner(x[0], batch.arrays[0], matrix_form());
    if (kappa != 1) s = kappa * s;
    return bias.is_there() ? s + bias.in(x) : s;
  }

  [[nodiscard]] Value outputs(const Value& s) const { return broadcast(f(s), s.rows(), s.columns()); }

  [[nodiscard]] Value prediction(const Values& x, const Value& h) const {
    const Value p = inner(second_layer.in(x), h);
    return output_bias.is_there() ? p + output_bias.in(x) : p;
  }

  [[nodiscard]] Value loss(const Values& x, const Batch& batch) const {
    return L(prediction(x, outputs(inputs(x, batch))), batch.labels);
  }

  // With g_j = L'(p) c_j f'(s_j + b_j), column j has κ g_j a; then L'(p) f(s_j + b_j) for c_j, g_j for b_j, and
  // L'(p) for d.
  [[nodiscard]] Values gradient(const Values& x, const Batch& batch) const {
    const Value s = inputs(x, batch);
    const Value c = second_layer.in(x);
    const Value h = outputs(s);
    const Value slope = L.slope([&] { return prediction(x, h); }, batch.labels);
    const Value g = allow(Allowance::cut_factors,
                          broadcast(as_matrix_product(slope, c) * f.derivative(s), s.rows(), s.columns()));
    Values G{batch.outer(batch.arrays[0], kappa != 1 ? kappa * g : g)};
    if (second_layer.parameter)
      G.push_back(transpose(batch.sum(allow(Allowance::cut_factors, as_matrix_product(slope, h)))));
    if (bias.parameter) G.push_back(transpose(batch.sum(g)));
    if (output_bias.parameter) G.push_back(batch.sum(broadcast(slope, 1, batch.width())));
    return G;
  }
};

}  // namespace sgdref
