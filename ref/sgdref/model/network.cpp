#include "sgdref/model/network.hpp"

#include <nlohmann/json.hpp>
#include <set>

#include "sgdref/special/neuron_means.hpp"

namespace sgdref {
namespace {

// One number for all neurons, or a list with one for each.
Network::PerNeuron per_neuron(const Field& parent, const char* key, std::size_t width, double by_default) {
  if (!parent.has(key)) return {std::vector(width, by_default)};
  const Field field = parent[key];
  const std::vector<double> values =
      field.is_list() ? field.numbers(limits::width) : std::vector(width, field.number());
  if (values.size() != width)
    field.refuse(fmt::format("has {} entries, and the width is {}", values.size(), width));
  return {values, true};
}

Network::Teacher parse_teacher(const Field& field, const Activation& student, std::size_t student_width) {
  field.allow({"width", "activation", "second_layer", "link"});
  const std::size_t width = field.has("width") ? field["width"].integer(1, limits::width) : student_width;
  Network::Teacher teacher{per_neuron(field, "second_layer", width, 1 / static_cast<double>(width)).values,
                           field.has("activation") ? parse_activation(field["activation"]) : student};
  if (!field.has("link")) return teacher;
  for (const char* key : {"activation", "second_layer"}) {
    if (field.has(key)) field.refuse(fmt::format("give 'link' or '{}', not both", key));
  }
  std::vector<std::string> names;
  while (names.size() < width) names.push_back(fmt::format("t{}", names.size() + 1));
  teacher.link = parse_formula(field["link"], {names.begin(), names.end()});
  return teacher;
}

}  // namespace

Network Network::parse(const Field& model) {
  model.allow({"kind", "width", "activation", "loss", "noise", "second_layer", "bias", "output_bias", "train",
               "teacher", "input_scale"});
  const std::size_t width = model["width"].integer(1, limits::width);
  Network net{parse_activation(model["activation"]),
              Loss(model),
              per_neuron(model, "second_layer", width, 1 / static_cast<double>(width)),
              per_neuron(model, "bias", width, 0),
              {{model.has("output_bias") ? model["output_bias"].number() : 0}, model.has("output_bias")}};
  if (model.has("teacher")) net.teacher = parse_teacher(model["teacher"], net.f, width);
  if (model.has("noise")) net.sigma = model["noise"].non_negative();
  if (model.has("input_scale")) net.kappa = model["input_scale"].positive();
  if (model.has("train") && model["train"].json() != Json::array()) {
    std::set<std::size_t> trained;
    for (const Field& part : model["train"].list(3))
      trained.insert(part.index_in({"second-layer", "bias", "output-bias"}));
    for (std::size_t count = 0; const std::size_t k : trained)
      (k == 0 ? net.second_layer : k == 1 ? net.bias : net.output_bias).parameter = ++count;
  }
  return net;
}

void Network::describe(Model& model) const {
  model.rank = second_layer.values.size();
  model.teacher_rank = teacher.c.size();
  model.labelled = true;
  for (const auto& [name, part] :
       {std::pair{"second_layer", &second_layer}, {"bias", &bias}, {"output_bias", &output_bias}}) {
    const Matrix<double> start(part->values.data(), part->values.data() + part->values.size());
    const FurtherParameter parameter{Parameter{name, 1, start.size()}, transpose(start), part->stated};
    if (part->parameter) model.further.push_back(parameter);
  }
  model.draw = [*this](const Source& source, const Matrix<double>& V, Sample& sample) { draw(source, V, sample); };
  if (!teacher.c.empty() && !teacher.link && L.kind() != Loss::Kind::written && !output_bias.is_there())
    model.population_at = [*this](const Matrix<double>& X, const Matrix<double>& V) { return population_at(X, V); };
}

void Network::draw(const Source& source, const Matrix<double>& V, Sample& sample) const {
  Matrix<double>& a = sample.arrays[0];
  a.reshape(V.rows(), 1);
  source.fill(Law::normal, Stream::sample, a);
  const Matrix<double> t = kappa * inner(V, a);
  double y = teacher.link ? (*teacher.link)(std::span(t.data(), t.size())) : 0;
  for (std::size_t l = 0; l < t.size() && !teacher.link; ++l) y += teacher.c[l] * teacher.f(t[l]);
  sample.label = to_binary32(y + sigma * source.latent(Law::normal));
}

// p − y is a weighted sum over the neurons of both networks. The correlation loss is p times −y.
double Network::population_at(const Matrix<double>& X, const Matrix<double>& V) const {
  const std::size_t N = V.rows();
  const Matrix<double> W = rows_of(X, 0, N);
  const auto at = [&](const PerNeuron& part, std::size_t j) {
    return part.parameter ? X(N + *part.parameter - 1, j) : part.values[j];
  };
  std::vector<Neuron> neurons;
  for (std::size_t j = 0; j < X.columns(); ++j)
    neurons.push_back({&f, kappa * column_of(W, j), at(bias, j), at(second_layer, j)});
  for (std::size_t l = 0; l < V.columns(); ++l)
    neurons.push_back({&teacher.f, kappa * column_of(V, l), 0, -teacher.c[l]});

  if (L.kind() != Loss::Kind::correlation) return L.weight() * (mean_square_of(neurons) + sigma * sigma);
  return mean_product_of(std::span(neurons).first(X.columns()), std::span(neurons).last(V.columns()));
}

}  // namespace sgdref
