#include "kit/runs.hpp"

#include <fmt/ranges.h>

#include <numeric>

#include "sgdref/commands/commands.hpp"
#include "sgdref/experiments/hitting.hpp"
#include "sgdref/io/case_file.hpp"
#include "sgdref/model/one_sample.hpp"
#include "sgdref/theory/chain.hpp"

namespace sgdref::proofs {
namespace {

Case case_of(const std::string& json) {
  return parse_case(setting_value(json, "check"), "check", Needs::model_only);
}

std::vector<std::uint64_t> seeds(std::uint64_t first, std::size_t count) {
  std::vector<std::uint64_t> result(count);
  std::iota(result.begin(), result.end(), first);
  return result;
}

// A template, so that a short visit is inlined: it is called some 10¹⁰ times in the long set.
template <class Visitor>
void follow_lanes(const Case& c, std::size_t runs, const Visitor& visit) {
  for (std::size_t first = 0; first < runs; first += Lanes::count) {
    std::vector<std::size_t> running(std::min(Lanes::count, runs - first));
    std::iota(running.begin(), running.end(), 0);
    SphereChains chains(c, seeds(c.seed + first, running.size()));
    std::span<const Lanes> path(&chains.m, 1);
    for (std::uint64_t t = 0;;) {
      std::erase_if(running, [&](std::size_t lane) {
        for (std::size_t i = 0; i < path.size(); ++i) {
          if (visit(first + lane, t + i, path[i][lane])) continue;
          chains.retire(lane);
          return true;
        }
        return false;
      });
      t += path.size();
      if (t > c.steps || running.empty()) break;
      path = chains.advance(std::min<std::uint64_t>(SphereChains::block, c.steps + 1 - t));
    }
  }
}

}  // namespace

Model model_of(const std::string& fields) { return case_of(R"({"model": {"kind": )" + fields + "}}").model; }

Model tensor(int k) { return model_of(fmt::format(R"("spiked-tensor", "order": {}, "snr": 1)", k)); }

Model single_index(const std::string& f, const std::string& teacher, double sigma) {
  return model_of(
      fmt::format(R"("single-index", "activation": {}, "teacher": {}, "noise": {})", f, teacher, sigma));
}

Model spikes(int p, const Values& snrs) {
  return model_of(fmt::format(R"("multi-spike", "order": {}, "snrs": [{}])", p, fmt::join(snrs, ",")));
}

std::vector<Named> every_model() {
  std::vector<Named> models;
  for (const char* fields : {
           R"("single-index", "activation": "relu", "noise": 0.5)",
           R"("single-index", "activation": "square")",
           R"("single-index", "activation": "he3", "noise": 0.25)",
           R"("single-index", "activation": "abs", "teacher": "square", "loss": "correlation")",
           R"("glm", "family": "linear")",
           R"("glm", "family": "logistic")",
           R"("glm", "family": "poisson")",
           R"("linear-regression", "noise": 0.5)",
           R"("linear-regression", "noise": 0.5, "law": "laplace")",
           R"("online-pca", "snr": 2)",
           R"("online-pca", "snr": 2, "law": "uniform")",
           R"("spiked-tensor", "order": 1, "snr": 1)",
           R"("spiked-tensor", "order": 2, "snr": 1)",
           R"("spiked-tensor", "order": 2, "snr": 1, "law": "rademacher")",
           R"("spiked-tensor", "order": 3, "snr": 2)",
           R"("tensor-tensor", "orders": [2, 3], "snrs": [1, 2])",
           R"("mixture", "weight": 0.5)",
           R"("mixture", "weight": 0.75)",
       }) {
    models.push_back({fields, model_of(fields)});
  }
  return models;
}

Case setting(const Model& model, double N, double delta, double alpha, std::optional<double> m0) {
  Case c{.name = "check", .model = model, .seed = 1};
  c.dimension = static_cast<std::size_t>(N);
  c.steps = static_cast<std::uint64_t>(std::ceil(alpha * N));
  c.step_size = delta / N;
  if (m0) c.start = {Start::Kind::overlap, *m0 * Matrix<double>::identity(model.rank, model.rank)};
  return c;
}

Case threshold_setting(int k, double N) {
  const double m0 = 3 / std::sqrt(N);
  const double delta = 0.1 * std::pow(m0, std::max(k - 2, 0));
  // Eight times what the flow needs, or more, so only a run that has lost its way meets the limit.
  return setting(tensor(k), N, delta, (k < 3 ? std::log(N) : 2 * std::pow(m0, 2 - k)) / delta, m0);
}

Case stored_case(const std::string& name) { return load_case(fs::path(SGDREF_DATA) / "cases" / name); }

std::map<std::string, double> analysis(const std::string& json) {
  const Result result = analyze_command(case_of(json), {}, {.best_delta = false});
  std::map<std::string, double> numbers;
  for (const char* key : {"largest_delta", "steps_to_half", "plateau_overlap"}) {
    if (result.json.contains(key)) numbers[key] = std::stod(result.json[key].get<std::string>());
  }
  return numbers;
}

void follow(const Case& c, std::size_t runs, const std::function<void(std::size_t, std::uint64_t, double)>& visit) {
  follow_lanes(c, runs, [&](std::size_t run, std::uint64_t t, double m) {
    visit(run, t, m);
    return true;
  });
}

void follow_while(const Case& c, std::size_t runs,
                  const std::function<bool(std::size_t, std::uint64_t, double)>& visit) {
  follow_lanes(c, runs, visit);
}

Values last_overlaps(const Case& c, std::size_t runs) {
  Values last(runs);
  follow_lanes(c, runs, [&](std::size_t run, std::uint64_t, double m) {
    last[run] = m;
    return true;
  });
  return last;
}

Values highest_overlaps(const Case& c, std::size_t runs) {
  Values highest(runs);
  follow_lanes(c, runs, [&](std::size_t run, std::uint64_t, double m) {
    highest[run] = std::max(std::abs(m), highest[run]);  // in this order a NaN stays
    return true;
  });
  return highest;
}

Values first_times(const Case& c, std::size_t runs, double level) {
  Values times(runs);
  hitting_times(c, true, seeds(c.seed, runs), level,
                [&](std::size_t run, const Hit& hit) { times[run] = hit.time(); });
  return times;
}

Tally arrivals(const Case& c, std::size_t runs, double level) {
  return tally(first_times(c, runs, level), [](double time) { return std::isfinite(time); });
}

std::vector<Values> threshold_times(int k, const Values& dimensions, std::size_t runs) {
  std::vector<Values> times;
  for (const double N : dimensions) {
    Case c = threshold_setting(k, N);
    c.seed += times.size() * runs;
    times.push_back(first_times(c, runs, 0.5));
  }
  return times;
}

Matrix<double> simulate(Case c, Method method, std::uint64_t run, const Visit& visit) {
  c.seed += run;
  const auto walk = [&](const auto& step, const auto& overlaps) {
    for (std::uint64_t t = 0; (!visit || visit(t, overlaps())) && t < c.steps;) step(++t);
    return overlaps();
  };
  if (method == Method::chain) {
    SpikeChain chain(c, c.seed);
    return walk([&](std::uint64_t) { chain.step(); }, [&] { return chain.M(); });
  }
  const Inputs inputs = drawn_inputs(c);
  const auto path = Path::in(binary64, {c, inputs}, 0);
  return walk([&](std::uint64_t t) { path->step(t); }, [&] { return inner(inputs.theta, path->rounded()); });
}

void visit_steps(Case c, std::uint64_t run, const std::function<bool(const RawStep&)>& visit) {
  c.seed += run;
  const Inputs inputs = drawn_inputs(c);
  const auto path = Path::in(binary64, {c, inputs}, 0);
  for (std::uint64_t t = 1; t <= c.steps; ++t) {
    const double m = dot(path->rounded(), inputs.theta);
    path->step(t);
    const Matrix<double> U = path->update();
    if (!visit({m, dot(U, inputs.theta), dot(U, U)})) return;
  }
}

Matrix<double> gradient_error(const Model& model, const Matrix<double>& x, const Matrix<double>& theta,
                              const Sample& sample, double phi_slope) {
  const Matrix<double> G = gradient_at(model, x, sample) - phi_slope * theta;
  return G - dot(G, x) * x;
}

}  // namespace sgdref::proofs
