#include "sgdref/judge/saved_inputs.hpp"

#include "sgdref/base/progress.hpp"
#include "sgdref/io/case_names.hpp"
#include "sgdref/judge/companions.hpp"
#include "sgdref/model/custom.hpp"
#include "sgdref/model/network.hpp"

namespace sgdref {
namespace {

// How far a program's copy of a number may be from ours, after so many roundings in the run or in the file.
struct Copy {
  Copy(const Array& array, const Precision& precision, double roundings) : printing(array.printing) {
    const Roundoff r(precision_beside(precision, array));
    relative = roundings * r.u + r.u_cut;
    absolute = r.tiny;
  }

  [[nodiscard]] bool fits(double theirs, double ours) const {
    return std::abs(theirs - ours) <= relative * std::abs(ours) + absolute + printing.error_of(theirs);
  }

  Printing printing;
  double relative, absolute;
};

std::uint64_t size_of(const Array& array) { return array.rows() * array.row_size(); }

// An input that is a sequence of items, such as the samples or the step sizes.
struct Sequence {
  std::uint64_t count = 0;
  std::uint64_t width = 1;  // the numbers in one item
  std::function<Matrix<double>(std::uint64_t)> item;
  double roundings = 2;  // to the run's format, and to the file's
  // Where each step takes one item: the item of step t.
  std::function<std::uint64_t(std::uint64_t)> of_step = [](std::uint64_t t) { return t - 1; };
};

std::optional<Sequence> custom_sequence(const Problem& problem, const std::string& role) {
  const CustomModel& model = *problem.c.model.custom;
  for (const CustomModel::Named& constant : model.constants) {
    if (role == of_constant + constant.name)
      return Sequence{1, entries_in(constant.shape),
                      [&](std::uint64_t /*k*/) { return problem.inputs.constants->at(constant.name); }};
  }
  for (std::size_t first = 0; const CustomModel::Named& input : model.inputs) {
    const std::size_t size = entries_in(input.shape);
    const auto item = [&problem, first, size](std::uint64_t k) {
      Sample sample;
      problem.inputs.sample(k, sample);
      return rows_of(sample.arrays[0], first, size);
    };
    if (role == of_input + input.name) return Sequence{problem.c.sample_rows(), size, item};
    first += size;
  }
  return {};
}

// Nothing, where the case has no such input.
std::optional<Sequence> sequence_of(const Problem& problem, const std::string& role) {
  const Case& c = problem.c;
  const Inputs& inputs = problem.inputs;
  const auto one = [](double value) { return Matrix<double>(&value, &value + 1); };
  // A program computes its step size, by a quotient or a schedule, which the rule allows 16 roundings too.
  if (role == "step_size")
    return Sequence{c.steps, 1, [&, one](std::uint64_t k) { return one(inputs.step_size(k + 1)); }, 16};
  if (role == "rows")
    return Sequence{c.steps * c.update.batch, 1,
                    [&, one](std::uint64_t k) { return one(inputs.listed_row(k, c.update.batch)); }, 0};
  if (role == "noise") {
    if (c.dynamics.kind != Dynamics::Kind::langevin) return {};
    return Sequence{c.steps, c.dimension * c.model.rank, [&](std::uint64_t k) {
                      Matrix<double> Xi;
                      inputs.noise(k + 1, Xi);
                      return transpose(Xi);
                    }};
  }
  if (c.model.custom) return custom_sequence(problem, role);
  if (role.starts_with(of_update)) return {};
  const std::size_t which = role == "samples_2" ? 1 : 0;
  const bool labels = role == "labels";
  if (c.shortcut || which >= c.model.orders().size() || (labels && !c.model.labelled)) return {};
  return Sequence{c.sample_rows(),
                  labels ? 1 : static_cast<std::uint64_t>(math::power(c.N(), c.model.orders()[which])),
                  [&, one, which, labels](std::uint64_t k) {
                    Sample sample;
                    inputs.sample(k, sample);
                    return labels ? one(sample.label) : sample.arrays.at(which);
                  },
                  2,
                  [&](std::uint64_t t) {
                    return c.dynamics.full_batch() ? 0 : inputs.row_of((t - 1) / c.reuse * c.update.batch);
                  }};
}

// Which of our items each item of an array stands for. One past our count stands for none.
using Alignment = std::function<std::uint64_t(std::uint64_t)>;

void require_same_sequence(const Problem& problem, const std::string& role, const Array& array,
                           const std::vector<Log>& readings, const Precision& precision) {
  const std::optional<Sequence> found = sequence_of(problem, role);
  if (!found) return;
  const Sequence& ours = *found;
  const Case& c = problem.c;
  if (size_of(array) == 0 || size_of(array) % ours.width != 0)
    refuse("{}: has the shape {}, but each of the case's {} has {} entries; rename it if it is something else",
           array.name(), shape_text(array.shape()), role, ours.width);
  Array items = array.reshaped({size_of(array) / ours.width, ours.width});
  const bool for_every_step = role == "step_size" && items.rows() == 1 && problem.inputs.scheduled;

  // They may be in our order, in the order of their use, or beside the state that they led to or were applied to.
  std::vector<Alignment> alignments{std::identity{}};
  const bool of_samples = role.starts_with("samples") || role == "labels" || role.starts_with(of_input);
  if (of_samples && problem.inputs.rows)
    alignments.emplace_back(
        [&](std::uint64_t k) { return k < c.steps * c.update.batch ? problem.inputs.row_of(k) : ours.count; });
  for (const Log& log : readings) {
    for (std::uint64_t later = 0; later < 2 && log.rows() == items.rows(); ++later) {
      alignments.emplace_back([&, later](std::uint64_t row) {
        const std::uint64_t t = log.step_of(row) + later;
        return t == 0 || t > c.steps ? ours.count : ours.of_step(t);
      });
    }
  }
  const Copy copy(array, precision, ours.roundings);
  std::vector<double> theirs(ours.width);
  const auto first_difference = [&](const Alignment& aligned) -> std::string {
    for (std::uint64_t k = 0; k < (for_every_step ? c.steps : items.rows()); ++k) {
      if (aligned(k) >= ours.count) continue;
      poll();
      items.read(for_every_step ? 0 : k, theirs.data());
      const Matrix<double> item = ours.item(aligned(k));
      for (std::size_t i = 0; i < theirs.size(); ++i) {
        if (is_logged(theirs[i]) && !copy.fits(theirs[i], item[i]))
          return fmt::format("row {}: holds {}, where the {} of the inputs have {}", k, theirs[i],
                             role == "step_size" ? "step sizes" : role, item[i]);
      }
    }
    return {};
  };
  if (std::ranges::any_of(alignments, [&](const Alignment& aligned) { return first_difference(aligned).empty(); }))
    return;
  refuse("{}: {}. To judge the run on its own {}, {}", array.name(), first_difference(alignments[0]), role,
         role == "step_size" ? "give it in the case or as the folder's step_size.npy"
                             : "save them with its samples, and give the case file in place of a folder");
}

// θ or the start. A program may hold it transposed, and before or after normalising.
void require_same_point(const Case& c, const Matrix<double>& ours, const char* what, Array array,
                        const Precision& precision) {
  if (ours.size() == 0) return;
  if (size_of(array) != ours.size())
    refuse("{}: has the shape {}, but {} has {} entries; rename it if it is something else", array.name(),
           shape_text(array.shape()), what, ours.size());
  const std::vector<double> values = array.read_all();
  Matrix<double> by_columns(values.data(), values.data() + values.size());
  Matrix<double> by_rows = by_columns;
  by_columns.reshape(ours.rows(), ours.columns());
  by_rows.reshape(ours.columns(), ours.rows());
  // Two roundings of each entry move a point by 2u of its length, and the nearest point of the manifold by twice
  // that.
  const double relative = Copy(array, precision, 4).relative;
  const auto close = [&](const Matrix<Quad>& A, const Matrix<Quad>& B) {
    return norm(approx(A - B)) <= relative * norm(approx(B));
  };
  const Space space = c.space();
  for (const Matrix<double>& theirs : {transpose(by_rows), by_columns}) {
    const auto A = rounded_to<Quad>(theirs);
    const auto B = rounded_to<Quad>(ours);
    if (close(A, B)) return;
    if (all_finite(theirs) && can_be_normalised(c, theirs) && can_be_normalised(c, ours) &&
        close(space.nearest(A), space.nearest(B)))
      return;
  }
  refuse(
      "{}: is not {} of the inputs, but {:.3g} from it. To judge the run on its own, save it with the samples, and "
      "give the case file in place of a folder",
      array.name(), what, norm(transpose(by_rows) - ours));
}

}  // namespace

void require_same_inputs(const Problem& problem, const Arrays& saved, const std::vector<Log>& readings,
                         const Precision& precision) {
  const Matrix<double>& start = problem.inputs.start;
  for (const auto& [role, array] : saved) {
    if (role == "theta") {
      require_same_point(problem.c, problem.inputs.theta, "the θ", array, precision);
    } else if (role == "x") {
      require_same_point(problem.c, rows_of(start, 0, std::min(start.rows(), problem.c.dimension)), "the start",
                         array, precision);
    } else {
      require_same_sequence(problem, role, array, readings, precision);
    }
  }
}

void require_fixed_parts(const Case& c, const Arrays& arrays, const Precision& precision) {
  const auto* network = std::any_cast<Network>(&c.model.formulas);
  for (const auto& [role, given] : arrays) {
    const std::string part = role.substr(0, role.rfind("_next"));
    if ((part != "second_layer" && part != "bias" && part != "output_bias") || c.model.trains(part)) continue;
    // Any other model is as a neuron of weight 1 and bias 0.
    const std::vector<double> ours = network == nullptr ? std::vector{part == "second_layer" ? 1.0 : 0.0}
                                     : part == "second_layer"
                                         ? network->second_layer.values
                                         : (part == "bias" ? network->bias : network->output_bias).values;
    const std::vector<double> theirs = Array(given).read_all();
    if (theirs.size() != 1 && theirs.size() % ours.size() != 0)
      refuse("{}: has the shape {}, but the case's {} has {} entries", given.name(), shape_text(given.shape()),
             part, ours.size());
    const Copy copy(given, precision, 2);
    for (std::size_t k = 0; k < std::max(theirs.size(), ours.size()) && !theirs.empty(); ++k) {
      const double value = theirs[k % theirs.size()];
      if (!is_logged(value) || copy.fits(value, ours[k % ours.size()])) continue;
      if (network == nullptr)
        refuse("{}: holds {}, but the model {} has no {}; rename it if it is something else", given.name(), value,
               c.model.kind, part);
      refuse(
          "{}: holds {} for neuron {}, but the case holds it fixed at {}; give its value as model.{}, or if it is "
          "trained, add '{}' to model.train",
          given.name(), value, k % ours.size(), ours[k % ours.size()], part, part);
    }
  }
}

}  // namespace sgdref
