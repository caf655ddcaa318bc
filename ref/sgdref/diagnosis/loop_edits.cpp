// Edits in which some loops miss the last coordinates.
#include <set>

#include "sgdref/diagnosis/changes.hpp"

namespace sgdref {
namespace {

// The loops that may do so. Under `stale` the last coordinates are not divided by the norm either.
namespace loop {
constexpr unsigned gradient = 1, projection = 2, update = 4, norm = 8, stale = 16;
}

// The first rows of A, over the last `count` of B.
Value with_tail(const Value& A, std::size_t count, const Value& B) {
  const std::size_t first = A.rows() - count;
  return above(rows_of(A, 0, first), rows_of(broadcast(B, A.rows(), A.columns()), first, count));
}

Value without_tail(const Value& A, std::size_t count) { return with_tail(A, count, Value(0.0)); }

// The stage does not see the last coordinates of the weights.
void hide_tail_from(Stage& stage, std::size_t count) {
  stage = stages::Custom{[inner = stage, count](Step& step) {
    Value& x = step.parameters[0].x;
    const Value whole = std::exchange(x, without_tail(x, count));
    record_stage(inner, step);
    x = whole;
  }};
}

// The stage's sums miss the last entries of G, which it otherwise treats as it should. It must be linear in G.
void hide_gradients_tail_from(Stage& stage, std::size_t count) {
  stage = stages::Custom{[inner = stage, count](Step& step) {
    Value& G = step.parameters[0].G;
    const Value whole = std::exchange(G, without_tail(G, count));
    const Value hidden = whole - G;
    record_stage(inner, step);
    G = G + hidden;
  }};
}

void drop_coordinates(std::size_t count, unsigned loops, Claim& claim) {
  const auto misses = [loops](unsigned which) { return (loops & which) != 0; };
  if (misses(loop::gradient)) hide_tail_from(*required<stages::MeanGradient>(claim), count);
  if (misses(loop::projection)) hide_gradients_tail_from(*required<stages::Project>(claim), count);
  const auto spare_tail = [count](Trained& p) { p.U = p.first_row == 0 ? without_tail(p.U, count) : p.U; };
  if (misses(loop::update)) changing_moves(on_each(spare_tail))(claim);
  if (!misses(loop::norm | loop::stale)) return;
  *required<stages::Retract>(claim) = on_each([=](Trained& p) {
    if (p.first_row != 0) return just_add(p);
    const Value z = p.x + p.U;
    const Value normalised = z / column_norms(rows_of(z, 0, p.rows - (misses(loop::norm) ? count : 0)));
    p.x = misses(loop::stale) ? with_tail(normalised, count, p.x) : normalised;
  });
}

}  // namespace

void loop_edits(const Case& c, Offer& offer) {
  // Any of the first three that the program has, and the usual ways in which the norm comes in.
  const unsigned of_direction = loop::gradient | (c.update.gradient != Gradient::euclidean ? loop::projection : 0);
  std::vector<unsigned> choices;
  for (unsigned loops = 1; loops < loop::norm; ++loops) {
    if ((loops & ~(of_direction | loop::update)) == 0) choices.push_back(loops);
  }
  if (c.space().constrains_each_column())
    choices.insert(choices.end(),
                   {loop::norm, of_direction | loop::norm, of_direction | loop::update | loop::norm | loop::stale,
                    loop::update | loop::stale});
  std::set<std::size_t> counts{1};
  for (const std::size_t width : {4, 8, 16, 32}) counts.insert(c.dimension % width);
  for (const std::size_t count : counts) {
    if (count == 0 || count + 3 > c.dimension) continue;  // fewer coordinates than that would fit anything
    const std::string message = fmt::format(
        "matches if a loop misses the last {}: check its bound, and the remainder after the vector width",
        count == 1 ? "coordinate" : fmt::format("{} coordinates", count));
    for (const unsigned loops : choices)
      Topic{offer, Slot::loops, "dropped-coordinates"}.add(message,
                                                           std::bind_front(drop_coordinates, count, loops));
  }
}

}  // namespace sgdref
