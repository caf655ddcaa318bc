// The part of `analyze` that says which column finds which spike, noise included.
#include "sgdref/commands/commands.hpp"
#include "sgdref/io/case_file.hpp"
#include "sgdref/theory/matrix_chain.hpp"
#include "sgdref/theory/permutations.hpp"

namespace sgdref {
namespace {

constexpr std::size_t most_racing_spikes = 8;
constexpr std::size_t most_listed = 24;

// Entry (i, j) alone is the single tensor with the SNR √N λ_i, at the step size ηλ_j/2.
std::vector<HittingLaw> clocks_of(const Case& c, double level) {
  const SpikedNoise& spikes = c.model.tensors[0];
  std::vector<HittingLaw> laws;
  for (std::size_t j = 0; j < c.model.rank; ++j) {
    for (std::size_t i = 0; i < c.model.rank; ++i) {
      const Json model{
          {"kind", "spiked-tensor"}, {"order", spikes.order}, {"snr", std::sqrt(c.N()) * spikes.snrs[i]}};
      Case one = parse_case({{"model", model}, {"dimension", c.dimension}}, c.name, Needs::model_only);
      std::tie(one.step_size, one.update.batch, one.start) =
          std::tuple(c.step_size * spikes.snrs[j] / 2, c.update.batch, c.start);
      if (c.start.kind == Start::Kind::overlap)
        one.start.value = c.start.value(i, j) * Matrix<double>::identity(1, 1);
      laws.emplace_back(one, level);
    }
  }
  return laws;
}

std::string in_words(const Permutation& one) {
  std::string text = fmt::format("  {:5.1f}%:", 100 * one.probability);
  for (std::size_t j = 0; const std::optional<std::size_t>& spike : one.spike_of_column) {
    text +=
        fmt::format("{} x{} finds {}", j == 0 ? "" : ",", j + 1, spike ? fmt::format("v{}", *spike + 1) : "none");
    ++j;
  }
  if (!one.times.empty()) text += fmt::format("; the first after about {:.3g} steps", one.times[0]);
  if (one.times.size() > 1) text += fmt::format(", and the last after {:.3g}", one.times.back());
  return text + '\n';
}

}  // namespace

void add_permutations(const Case& c, double level, Result& result) {
  result.json["permutations"] = nullptr;
  const auto say_why_not = [&](const std::string& reason) {
    result.json["no_permutations_because"] = reason;
    result.text += fmt::format("What noise does to that is not known here: {}.\n", reason);
  };
  if (const std::optional<std::string> obstacle = matrix_chain_obstacle(c)) return say_why_not(*obstacle);
  if (c.step_size == 0) return say_why_not("the case has no step size");
  std::vector<Permutation> all;
  std::string method = "a race of the overlaps, which is approximate";
  if (c.model.tensors[0].order > 2 && c.model.rank <= most_racing_spikes &&
      c.update.gradient == Gradient::riemannian) {
    const std::vector<HittingLaw> laws = clocks_of(c, level);
    if (!std::ranges::all_of(laws, &HittingLaw::is_stable))
      return say_why_not("the steps are too long for the law of one overlap");
    all = race_of_clocks(laws, c.model.rank);
    result.json["permutations_method"] = "race";
  } else {
    const double affordable = 4e6 / cost_of_chain_step(c) / static_cast<double>(c.steps);
    if (c.steps == 0 || affordable < 64)
      return say_why_not("it takes runs of the chain, and the case's steps are not given or too many");
    const auto runs = static_cast<std::size_t>(std::min(affordable, 1024.0)) / Lanes::count * Lanes::count;
    all = sampled_permutations(c, level, runs);
    method = fmt::format("{} runs of the exact chain, at step {}", runs, c.steps);
    result.json["permutations_method"] = "sampled";
  }
  result.text += fmt::format("with noise{}, by {}:\n",
                             c.start.kind == Start::Kind::overlap ? "" : " and over all random starts", method);
  for (std::size_t k = 0; k < std::min(all.size(), most_listed); ++k) {
    Json permutation = Json::array(), times = Json::array();
    for (const std::optional<std::size_t>& spike : all[k].spike_of_column)
      permutation.push_back(spike ? Json(*spike) : Json());
    for (const double time : all[k].times) times.push_back(fmt::format("{:.6g}", time));
    result.json["permutations"].push_back({{"permutation", permutation},
                                           {"probability", fmt::format("{:.6g}", all[k].probability)},
                                           {"recovery_times", times}});
    if (k < 6) result.text += in_words(all[k]);
  }
}

}  // namespace sgdref
