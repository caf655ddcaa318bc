#include "sgdref/model/input_scale.hpp"

#include "sgdref/model/ridge_theory.hpp"

namespace sgdref {

void scale_slope(Model& model) {
  if (model.input_scale == 1) return;
  model.slope = decltype(model.slope)::from(
      [slope = model.slope, c = model.input_scale]<class S>(const S& s, const S& y) -> S {
        return S(c) * slope.template in<S>()(S(c) * s, y);
      });
}

Model with_input_scale(Model model, double c) {
  if (c == 1) return model;
  model.input_scale = c;
  scale_slope(model);
  model.loss = [loss = model.loss, c](const Values& x, const Batch& batch) { return loss({c * x[0]}, batch); };
  model.ridge_loss = [loss = model.ridge_loss, c](const Lanes& s, const Lanes& y) { return loss(Lanes(c) * s, y); };
  model.kinks = [kinks = model.kinks, c] {
    Kinks scaled = kinks();
    for (auto* list : {&scaled.in_s, &scaled.in_t}) {
      for (double& kink : *list) kink /= c;
    }
    return scaled;
  };
  if (model.label) {
    model.label = [label = model.label, c](const Lanes& t, const Lanes& e) { return label(Lanes(c) * t, e); };
    // The label is that of the teacher cθ, but a shift of the sample stays along θ itself.
    model.draw = [draw = model.draw, shifted = bool{model.shift}, c](const Source& source,
                                                                     const Matrix<double>& theta, Sample& sample) {
      draw(source, c * theta, sample);
      if (!shifted) return;
      const double label = sample.label;
      draw(source, theta, sample);
      sample.label = label;
    };
  }
  use_quadrature(model);
  return model;
}

}  // namespace sgdref
