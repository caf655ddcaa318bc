#include "sgdref/diagnosis/place.hpp"

#include <fmt/ranges.h>

#include "sgdref/diagnosis/simulation.hpp"
#include "sgdref/judge/fit.hpp"
#include "sgdref/judge/general_judge.hpp"

namespace sgdref {
namespace {

struct Range {
  double least = INFINITY, most = -INFINITY;

  void add(double value) { least = std::fmin(least, value), most = std::fmax(most, value); }
  // Numbers near `usual` are given with the digits that tell them from it.
  [[nodiscard]] std::string text(int digits, double usual = 0) const {
    const double gap = std::max(std::abs(least - usual), std::abs(most - usual));
    if (usual != 0 && gap > 0 && gap < 0.01) digits = 2 - static_cast<int>(std::log10(gap)) + 1;
    const std::string low = fmt::format("{:.{}g}", least, digits);
    const std::string high = fmt::format("{:.{}g}", most, digits);
    return low == high ? low : fmt::format("between {} and {}", low, high);
  }
};

// Whether at every bad step the error is a multiple of some direction, to within the bounds of the entries that
// are off.
struct Multiple {
  bool holds = true;
  Range factor;

  void add(const ComparedArray& a, const Matrix<double>& direction, double plus = 0) {
    double along = 0, square = 0;
    std::vector<std::size_t> off;
    for (std::size_t i = 0; i < direction.size(); ++i) {
      if (!a.is_off(i)) continue;
      off.push_back(i);
      along += a.error[i] / a.bound[i] * (direction[i] / a.bound[i]);
      square += math::power(direction[i] / a.bound[i], 2);
    }
    const double c = along / square;
    // A few entries that only just fail would fit any direction.
    const bool tells = off.size() >= std::min<std::size_t>(4, a.error.size()) && a.ratio > 8;
    const auto fits = [&](std::size_t i) {
      return std::abs(a.error[i] - c * direction[i]) <= (2 + std::abs(c)) * a.bound[i];
    };
    holds = holds && std::isfinite(c) && std::ranges::all_of(off, fits);
    if (tells) factor.add(c + plus);
  }
  explicit operator bool() const { return holds && factor.least <= factor.most; }
};

// One array, over the steps that are measured.
class Record {
 public:
  Record(const Parameter& p, const ComparedArray& a) : p_(p), beside_(a.beside), off_(p.size()) {
    place_ = {.array = p.name + a.beside, .parameter = p.name, .part = a.part};
  }

  void add(const Transition& step, const ComparedArray& a) {
    place_.ratio = std::fmax(place_.ratio, a.ratio);
    const Matrix<double> theirs = a.ours + a.error;
    if (a.ratio > 1) {
      place_.first_step = place_.first_step.value_or(step.t);
      for (std::size_t i = 0; i < off_.size(); ++i) {
        off_[i] = off_[i] || a.is_off(i);
        is_missing_ = is_missing_ && (!a.is_off(i) || std::abs(theirs[i]) <= 1e-6 * std::abs(a.ours[i]));
      }
      scale_.add(a, a.ours, 1);
      factor = 1 + dot(a.error, a.ours) / dot(a.ours, a.ours);
      weights_.add(a, p_.taken_from(step.x.x));
      if (last_step_ + 1 == step.t && last_theirs_.size() != 0) {
        earlier_.add(a, last_theirs_);
        delay_.add(a, last_ours_ - a.ours);
      }
      size_.add(norm(a.error) / norm(a.ours));
      angle_.add(std::acos(std::clamp(dot(theirs, a.ours) / (norm(theirs) * norm(a.ours)), -1.0, 1.0)) * 180 /
                 std::numbers::pi);
      bits = std::max(bits,
                      significant_bits(beside_.empty() ? p_.taken_from(step.y.x) : step.y.logged.at(place_.array)));
    }
    std::tie(last_step_, last_ours_, last_theirs_) = std::tie(step.t, a.ours, theirs);
  }

  [[nodiscard]] ArrayPlace place(int digits) const {
    ArrayPlace place = place_;
    if (!place.first_step) return place;
    place.where = where(std::ranges::count(off_, true));
    place.shape = shape();
    if (bits > 3 && bits + 4 < digits)
      place.shape += fmt::format(", and its values have only {} significant bits", bits);
    return place;
  }

  int bits = 0;
  double factor = 1;  // that takes ours nearest to the log's, at the last bad step

 private:
  [[nodiscard]] std::string where(std::size_t count) const {
    if (count == 0 || count == off_.size()) return count == 1 ? "its one entry" : "all of it";
    std::vector<std::set<std::uint64_t>> along(p_.shape.size());
    std::vector<std::size_t> in_order;
    for (std::size_t i = 0; i < off_.size(); ++i) {
      if (!off_[i]) continue;
      std::size_t k = in_order.emplace_back(p_.transposed ? i : i % p_.rows * p_.columns + i / p_.rows);
      for (std::size_t axis = along.size(); axis-- > 0; k /= p_.shape[axis]) along[axis].insert(k % p_.shape[axis]);
    }
    if (std::ranges::min(in_order) + count == off_.size() && 2 * count <= off_.size())
      return count == 1 ? "its last entry" : fmt::format("its last {} entries", count);
    std::string text = fmt::format("{} of its {} entries", count, off_.size());
    for (std::size_t axis = 0; axis < along.size(); ++axis) {
      const std::set<std::uint64_t>& some = along[axis];
      const bool is_block = *some.rbegin() - *some.begin() + 1 == some.size();
      if (2 * some.size() > p_.shape[axis] || (!is_block && some.size() > 8)) continue;
      const std::string name = along.size() == 2   ? (axis == 0 ? "rows" : "columns")
                               : along.size() == 1 ? "places"
                                                   : fmt::format("places of axis {}:", axis);
      text += is_block && some.size() > 2
                  ? fmt::format(", all in the {} {} to {}", name, *some.begin(), *some.rbegin())
                  : fmt::format(", all in the {} {}", name, fmt::join(some, ", "));
    }
    return text;
  }

  [[nodiscard]] std::string shape() const {
    const char* it = beside_.empty() ? "its move" : "it";
    const bool is_entrywise = std::ranges::count(off_, true) > 0 && !(beside_.empty() && p_.space.constrained());
    if (is_entrywise && is_missing_) return fmt::format("{} is zero there, and ours is not", it);
    if (is_entrywise && scale_) return fmt::format("{} is {} times ours", it, scale_.factor.text(4, 1));
    // One number is a multiple of any other.
    if (is_entrywise && off_.size() > 3) {
      if (delay_ && delay_.factor.text(3) == "1") return fmt::format("{} is ours of the step before", it);
      if (weights_) return fmt::format("{} is ours plus {} times the weights", it, weights_.factor.text(3));
      if (earlier_)
        return fmt::format("{} is ours plus {} times its own of the step before", it, earlier_.factor.text(3));
    }
    if (!std::isfinite(size_.most)) return fmt::format("{} is not zero where ours is", it);
    return fmt::format("{} differs from ours by {} of our size, at an angle of up to {:.{}g} degrees", it,
                       size_.text(2), std::fmax(angle_.most, 0), angle_.most < 99 ? 2 : 3);
  }

  Parameter p_;
  std::string beside_;
  ArrayPlace place_;
  std::vector<bool> off_;
  bool is_missing_ = true;
  Multiple scale_, weights_, earlier_, delay_;
  Range size_, angle_;
  std::uint64_t last_step_ = 0;
  Matrix<double> last_ours_, last_theirs_;
};

double factor_of_moves(const std::vector<ComparedArray>& arrays) {
  double along = 0, square = 0;
  for (const ComparedArray& a : arrays) {
    for (std::size_t i = 0; i < a.ours.size() && a.beside.empty(); ++i) {
      along += a.error[i] / a.bound[i] * (a.ours[i] / a.bound[i]);
      square += math::power(a.ours[i] / a.bound[i], 2);
    }
  }
  return square > 0 ? 1 + along / square : 1;
}

// The parameters that have an array of that part which is wrong; and the others that have one.
std::array<Words, 2> by_outcome(const std::vector<ArrayPlace>& places,
                                const std::function<bool(const ArrayPlace&)>& counts) {
  std::array<Words, 2> lists;
  for (const bool wrong : {true, false}) {
    for (const ArrayPlace& place : places) {
      const auto has_it = [&](const Words& list) { return std::ranges::count(list, place.parameter) > 0; };
      if (counts(place) && place.first_step.has_value() == wrong && std::ranges::none_of(lists, has_it))
        lists.at(wrong ? 0 : 1).push_back(place.parameter);
    }
  }
  return lists;
}

void put_into_words(std::uint64_t steps, bool in_full, Verdict& verdict) {
  using Part = Finding::Part;
  for (const auto& [part, called] : {std::pair{Part::gradient, "the gradient"},
                                     {Part::update, "the update from the logged gradient"},
                                     {Part::unknown, "the step"}}) {
    const auto [wrong, right] =
        by_outcome(verdict.place, [own = part](const ArrayPlace& place) { return place.part == own; });
    if (wrong.empty() && right.empty()) continue;
    const std::string outcome =
        wrong.empty() ? "within its bound in every tensor"
        : right.empty() && wrong.size() > 1
            ? "wrong in every tensor"
            : fmt::format("wrong in {}{}", listed(wrong),
                          right.empty() ? "" : ", and within its bound in " + listed(right));
    verdict.observed.push_back(
        fmt::format("In the {} measured step{}, {} is {}.", steps, steps == 1 ? "" : "s", called, outcome));
  }
  std::vector<ArrayPlace> wrong;
  std::ranges::copy_if(verdict.place, std::back_inserter(wrong),
                       [](const ArrayPlace& place) { return place.first_step.has_value(); });
  std::ranges::stable_sort(wrong, {},
                           [](const ArrayPlace& place) { return std::pair(place.first_step, place.part); });
  for (const ArrayPlace& place : std::span(wrong).first(in_full ? std::min<std::size_t>(wrong.size(), 4) : 0))
    verdict.observed.push_back(fmt::format("{} is off from step {}, in {}: {}.", place.array,
                                           place.first_step.value_or(0), place.where, place.shape));
}

}  // namespace

Placed find_place(const Claim& claim, StepEvidence& evidence, bool in_words, Verdict& verdict) {
  Transitions& transitions = evidence.transitions;
  const Parameters parameters = claim.c.parameters();
  const std::uint64_t first_bad = evidence.first_bad.value();
  const auto count = static_cast<std::uint64_t>(std::clamp(3e7 / step_cost(claim.c), 4.0, 256.0));
  Placed placed{{.onset = transitions.read(first_bad).t}};
  std::map<std::pair<std::size_t, std::string>, Record> records;
  GeneralJudge judge(claim);
  std::uint64_t measured = 0;
  for (std::uint64_t index = claim.remembers() || first_bad < count ? 0 : first_bad - 1;
       index < std::min(transitions.size(), first_bad + count); ++index) {
    const Transition& step = transitions.read(index);
    const Finding finding = try_check(judge, step.t, step.x, step.y);
    if (!finding.judged || finding.test == Finding::Test::not_finite) break;
    const std::vector<ComparedArray> arrays = judge.compared(step.x, step.y);
    for (const ComparedArray& a : arrays)
      records.try_emplace({a.parameter, a.beside}, parameters[a.parameter], a).first->second.add(step, a);
    placed.factors[step.t] = finding.fails() ? factor_of_moves(arrays) : 1;
    ++measured;
  }
  for (const auto& [key, record] : records) {
    const ArrayPlace& place = verdict.place.emplace_back(record.place(claim.precision.storage.digits));
    if (place.first_step && !key.second.empty()) placed.bits[place.array] = record.bits;
    if (!place.first_step || !std::isfinite(record.factor)) continue;
    if (key.second.empty()) placed.suspects.move_factors[place.parameter] = record.factor;
    if (key.second == ".grad") placed.suspects.gradient_factors[place.parameter] = record.factor;
  }
  const auto [wrong, right] = by_outcome(verdict.place, [](const ArrayPlace& /*place*/) { return true; });
  if (wrong.empty()) return verdict.place.clear(), placed;
  if (!right.empty()) placed.suspects.tensors = wrong;
  std::set<Finding::Part> parts;
  for (const ArrayPlace& place : verdict.place) {
    if (place.first_step) parts.insert(place.part);
  }
  const auto has_gradient = [&claim](const Parameter& p) { return claim.logged.contains(p.name + ".grad"); };
  const bool has_parts = std::ranges::all_of(parameters, has_gradient);
  if (parts.size() == 1 && has_parts) placed.suspects.part = *parts.begin();
  for (const Finding::Part part : parts.size() == 2 && has_parts ? parts : std::set<Finding::Part>{}) {
    Suspects& own = placed.of_each_part.emplace_back(placed.suspects);
    const auto [off, rest] =
        by_outcome(verdict.place, [part](const ArrayPlace& place) { return place.part == part; });
    std::tie(own.part, own.tensors) = std::pair(part, rest.empty() ? Words{} : off);
  }
  put_into_words(measured, in_words, verdict);
  return placed;
}

}  // namespace sgdref
