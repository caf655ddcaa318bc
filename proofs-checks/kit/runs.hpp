// Models, settings and many runs of them. Run k of a case has the case's seed plus k.
#pragma once

#include <map>

#include "kit/statistics.hpp"
#include "sgdref/run/run.hpp"

namespace sgdref::proofs {

// From a model's JSON without its braces and its first key: R"("glm", "family": "poisson")".
Model model_of(const std::string& fields);
// The spiked tensor with λ = 1: φ = −2m^k, and V = 4k + O(1/N).
Model tensor(int k);
// A single-index model from two activations in JSON.
Model single_index(const std::string& f, const std::string& teacher, double sigma = 0);
Model spikes(int p, const Values& snrs);

struct Named {
  std::string name;
  Model model;
};
// Every kind of model on the sphere, with normal data and with other laws.
std::vector<Named> every_model();

// T = ⌈αN⌉ steps of η = δ/N, from the overlap m0 or else uniformly on the upper half sphere.
Case setting(const Model& model, double N, double delta, double alpha, std::optional<double> m0 = {});
// The tensor from m0 = 3/√N at δ = 0.1 m0^max(k−2,0), where the thresholds show at small cost.
Case threshold_setting(int k, double N);
// A file of data/cases.
Case stored_case(const std::string& name);
// The numbers that `analyze` reports for a case in JSON, by key.
std::map<std::string, double> analysis(const std::string& json);

// By the chain: visit(run, t, m_t) for t = 0 … T, with t rising in each run.
void follow(const Case& c, std::size_t runs, const std::function<void(std::size_t, std::uint64_t, double)>& visit);
// The same, but a run ends once its visit returns false.
void follow_while(const Case& c, std::size_t runs,
                  const std::function<bool(std::size_t, std::uint64_t, double)>& visit);
// By the chain: m_T; the largest |m_t|; the first t at the level, or ∞.
Values last_overlaps(const Case& c, std::size_t runs);
Values highest_overlaps(const Case& c, std::size_t runs);
Values first_times(const Case& c, std::size_t runs, double level);
// By the chain: the runs that reach the level.
Tally arrivals(const Case& c, std::size_t runs, double level);
// First times at m = ½ in the threshold setting, with other seeds at each N.
std::vector<Values> threshold_times(int k, const Values& dimensions, std::size_t runs);

// One run on either manifold: visit(t, M_t) from t = 0, until it returns false. Gives the last M.
enum class Method { full, chain };
using Visit = std::function<bool(std::uint64_t, const Matrix<double>&)>;
Matrix<double> simulate(Case c, Method method, std::uint64_t run, const Visit& visit = {});

// One step on the sphere, before it is normalised.
struct RawStep {
  double m;               // where it starts
  double along_theta;     // U·θ
  double length_squared;  // ‖U‖²
};
// The steps of one full run, until a visit returns false.
void visit_steps(Case c, std::uint64_t run, const std::function<bool(const RawStep&)>& visit);

// ∇H = ∇L − ∇φ on the sphere, given φ'(m).
Matrix<double> gradient_error(const Model& model, const Matrix<double>& x, const Matrix<double>& theta,
                              const Sample& sample, double phi_slope);

}  // namespace sgdref::proofs
