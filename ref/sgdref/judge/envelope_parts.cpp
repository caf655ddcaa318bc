#include "sgdref/judge/envelope_parts.hpp"

#include "sgdref/base/error.hpp"
#include "sgdref/judge/envelope.hpp"
#include "sgdref/judge/fit.hpp"

namespace sgdref {
namespace {

// A part is blurred by this many roundings of its size. So a move of 16u, which is 8 to 16 units in the last place,
// is visible.
constexpr double blurring_roundings = 8;

std::string lost_stretch(const std::string& part, const Follower::Loss& loss) {
  return fmt::format(
      "from step {} to step {} the exact path moves {} by {:.3g}, and the log's move differs from that by {:.3g}; "
      "standing still there would be within the envelope too",
      loss.from, loss.to, part, loss.move, loss.error);
}

}  // namespace

EnvelopeParts::EnvelopeParts(const Claim& claim, const Log& log, const State& start)
    : claim_(&claim),
      log_(&log),
      parameters_(claim.c.parameters()),
      start_(start),
      unit_(blurring_roundings * claim.precision.storage.roundoff()),
      moved_(claim.c.model.rank),
      trained_(log.further.size()),
      companions_(log.companions.size()) {
  for (std::size_t k = 1; k < parameters_.size() && log.holds == Log::Holds::overlaps; ++k) {
    if (std::ranges::count(log.companions, parameters_[k].name, &Companion::role) == 0)
      hidden_.push_back({parameters_[k], centre_path(claim), moved_, moved_});
  }
  // A log that begins later has its first stretch from the start.
  if (log.step_of(0) > 0) add_row(0, as_logged(claim, log, start), as_logged(claim, log, start), start, INFINITY);
}

void EnvelopeParts::step(std::uint64_t t) {
  for (Hidden& part : hidden_) {
    if (!part.frozen) continue;
    try {
      part.frozen->step(t);
    } catch (const Breakdown&) {
      part.shown.assign(part.shown.size(), true);
      part.frozen.reset();
      continue;
    }
    State state = part.frozen->state();
    const Parameter& p = part.parameter;
    p.put_into(state.x, p.taken_from(start_.x));
    for (std::size_t k = 0; k < 2 && state.has_tail(); ++k)
      p.put_into(state.tail.at(k), Matrix<double>(p.rows, p.columns));
    part.frozen->move_to(state);
  }
}

void EnvelopeParts::add_row(std::uint64_t t, const Matrix<Quad>& logged, const Matrix<Quad>& expected,
                            const State& exact, double envelope) {
  const Claim& claim = *claim_;
  const std::size_t N = claim.c.dimension;
  const std::size_t r = claim.c.model.rank;
  const bool states = log_->holds == Log::Holds::states;
  const auto to_unit = claim.to_unit<double>();
  const Matrix<double> printed =
      2 * to_unit * printing_errors(log_->values.printing, (1 / to_unit) * approx(logged));
  const double tiny = blurring_roundings * Roundoff(claim.precision).tiny;
  // Quad is slow, and most runs have soon shown that every column moves.
  const bool all_moved = hidden_.empty() && std::ranges::count(moved_, false) == 0;
  const Matrix<double> moves = all_moved ? Matrix<double>() : approx(exact.as<Quad>() - start_.as<Quad>());

  // An overlap is blurred as the column that it comes from.
  const std::size_t height = states ? N : logged.rows();
  const double teacher = states ? 1 : norm(claim.inputs.theta) / std::sqrt(static_cast<double>(height));
  std::vector<double> blur(r);
  for (std::size_t j = 0; j < r; ++j) {
    const double own = unit_ * norm(rows_of(column_of(exact.x, j), 0, N)) + tiny * std::sqrt(claim.c.N());
    blur[j] = teacher * own + norm(rows_of(column_of(printed, j), 0, height));
    moved_[j] = moved_[j] || norm(rows_of(column_of(moves, j), 0, N)) > 2 * own;
  }
  columns_.add(t, rows_of(logged, 0, height), rows_of(expected, 0, height), blur);

  for (std::size_t k = 0; k < trained_.size(); ++k) {
    const Parameter& p = parameters_[k + 1];
    const Matrix<double> values = p.taken_from(exact.x);
    const Matrix<double> by_printing = printing_errors(log_->further[k].values.printing, values);
    blur.resize(p.columns);
    for (std::size_t j = 0; j < p.columns; ++j)
      blur[j] = unit_ * norm(column_of(values, j)) + tiny * std::sqrt(static_cast<double>(p.rows)) +
                2 * norm(column_of(by_printing, j));
    trained_[k].add(t, p.taken_from(logged), p.taken_from(expected), blur);
  }

  for (Hidden& part : hidden_) {
    if (!part.frozen) continue;
    const Matrix<double> gap = approx(as_logged(claim, *log_, part.frozen->state()) - logged);
    for (std::size_t j = 0; j < r; ++j) {
      const auto size_in = [&, &p = part.parameter](const Matrix<double>& A) {
        return norm(rows_of(column_of(A, j), p.first_row, p.rows_in_table(r)));
      };
      part.moved[j] = part.moved[j] || size_in(moves) > 2 * (unit_ * size_in(exact.x) + tiny);
      part.shown[j] = part.shown[j] || !(norm(column_of(gap, j)) <= envelope);
    }
    if (std::ranges::count(part.shown, false) == 0) part.frozen.reset();
  }
}

void EnvelopeParts::add_companion(std::size_t k, std::uint64_t t, const Matrix<double>& logged,
                                  const Expected& expected) {
  if (!std::all_of(logged.begin(), logged.end(), is_logged)) return;
  const Matrix<double> printed = printing_errors(log_->companions[k].layouts[0].printing, logged);
  std::vector<double> blur(logged.columns());
  for (std::size_t j = 0; j < blur.size(); ++j)
    blur[j] = unit_ * norm(column_of(expected.value, j)) + 2 * norm(column_of(expected.bound + printed, j));
  companions_[k].add(t, rounded_to<Quad>(logged), rounded_to<Quad>(expected.value), blur);
}

std::string EnvelopeParts::column_name(std::size_t j) const {
  const bool states = log_->holds == Log::Holds::states;
  if (claim_->c.model.rank == 1) return states ? "the state" : "the overlap";
  return fmt::format("column {} of the {}", j, states ? "state" : "overlaps");
}

std::optional<std::string> EnvelopeParts::unseen() const {
  const Case& c = claim_->c;
  if (const auto& loss = columns_.loss()) return lost_stretch(column_name(loss->part), *loss);
  for (std::size_t k = 0; k < trained_.size(); ++k) {
    if (const auto& loss = trained_[k].loss())
      return lost_stretch(name_of_column(c, parameters_[k + 1], loss->part), *loss);
  }
  for (std::size_t k = 0; k < companions_.size(); ++k) {
    if (const auto& loss = companions_[k].loss())
      return lost_stretch(fmt::format("column {} of {}", loss->part, log_->companions[k].role), *loss);
  }
  for (std::size_t j = 0; j < c.model.rank; ++j) {
    if (moved_[j] && !columns_.has_moved(j))
      return fmt::format("the exact path moves the state, and that does not show in {}", column_name(j));
    for (const Hidden& part : hidden_) {
      const Parameter& p = part.parameter;
      if (part.moved[j] && !part.shown[j])
        return fmt::format(
            "the exact path moves {}, and the overlaps would not show it if it stood still; log '{}' too",
            p.size() == c.model.rank ? name_of_column(c, p, j) : p.name, p.name);
    }
  }
  return {};
}

}  // namespace sgdref
