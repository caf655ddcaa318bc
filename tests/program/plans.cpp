// A program shares equal operations, uses its slots again and loops over pieces. None of that may change a result.
#include "sgdref/arithmetic/machine.hpp"
#include "sgdref/program/batch.hpp"
#include "support/dice.hpp"

namespace sgdref::test {
namespace {

// Random operations on 2×2 arrays, some of them on the pieces of a batch. Each is recorded, and also done at once
// on matrices of its own. An array that depends on samples has one matrix for each piece.
class RandomText {
 public:
  explicit RandomText(Dice& dice) : dice_(&dice), pieces_(dice.between(1, 3)) {
    for (const char* name : {"x", "y"}) {
      start.emplace_back(name, dice.normals(2, 2));
      known_.push_back({Value::variable(name, 2, 2), {start.back().second}});
    }
    const Matrix<double> fixed = dice.normals(2, 2);
    known_.push_back({Value(fixed), {fixed}});
    for (int loop = 1; loop <= 2; ++loop) {
      for (int k = dice.between(0, 8); k > 0; --k) operate();
      add_loop(loop);
    }
    for (int k = dice.between(0, 8); k > 0; --k) operate();
    for (int k = dice.between(1, 4); k > 0; --k) {
      const Known output = dice.among(known_);
      outputs.push_back(output.value);
      expected.push_back(output.pieces[0]);
    }
  }

  std::vector<std::pair<std::string, Matrix<double>>> start;
  Values outputs;
  std::vector<Matrix<double>> expected;

 private:
  struct Known {
    Value value;
    std::vector<Matrix<double>> pieces;
    [[nodiscard]] const Matrix<double>& in(std::size_t piece) const { return pieces[piece % pieces.size()]; }
  };

  void operate() {
    const Known a = dice_->among(known_);
    const Known b = dice_->among(known_);
    const int kind = dice_->between(0, 7);
    const auto apply = [kind]<class T>(const T& A, const T& B) -> T {
      if (kind == 0) return A + B;
      if (kind == 1) return A - B;
      if (kind == 2) return 0.5 * A;
      if (kind == 6) return A - 0.5 * B;
      if (kind == 7) return 0.5 * A + B;
      if (kind == 3) return transpose(A);
      return kind == 4 ? 0.25 * inner(A, B) : above(rows_of(A, 1, 1), rows_of(B, 0, 1));
    };
    Known result{apply(a.value, b.value)};
    for (std::size_t k = 0; k < std::max(a.pieces.size(), b.pieces.size()); ++k)
      result.pieces.push_back(apply(a.in(k), b.in(k)));
    known_.push_back(result);
  }

  void add_loop(int number) {
    const Batch batch{.loop = {number, pieces_}};
    std::vector<Known> outside = known_;
    const auto samples = std::make_shared<std::vector<Matrix<double>>>();
    while (samples->size() < pieces_) samples->push_back(dice_->normals(2, 2));
    const auto read = [samples](const Moment& moment) { return Given{&samples->at(moment.piece)}; };
    known_.push_back({Value::input({"samples", read}, 2, 2, batch.loop), *samples});
    for (int k = dice_->between(0, 8); k > 0; --k) operate();
    for (int sums = dice_->between(1, 2); sums > 0; --sums) {
      const Known term = dice_->among(known_);
      // With two columns, so that it is a sum even where there is one piece.
      Matrix<double> total = term.in(0) + term.in(0);
      for (std::size_t k = 1; k < pieces_; ++k) total = total + term.in(k) + term.in(k);
      outside.push_back({reshape(batch.sum(beside(flat(term.value), flat(term.value))), 2, 2), {total}});
    }
    known_ = outside;
  }

  Dice* dice_;
  std::size_t pieces_;
  std::vector<Known> known_;
};

RC_GTEST_PROP(Programs, GiveWhatTheOperationsGiveOneByOne, ()) {
  Dice dice;
  for (int trial = 0; trial < 20; ++trial) {
    Dice choices = dice.fork();
    const RandomText text(choices);
    const Program program(text.outputs, Purpose::run);
    Machine<Arithmetic<double>> machine{{}};
    for (const auto& [name, X] : text.start) machine.variable(name) = X;
    // The second run finds the slots used, and its outputs taken away.
    for (const std::uint64_t t : {1, 2}) {
      machine.run(program, t);
      for (std::size_t k = 0; k < text.outputs.size(); ++k)
        RC_ASSERT(std::exchange(machine.output(k), {}) == text.expected[k]);
    }
  }
}

TEST(Programs, DoEqualOperationsOnceAndNeedFewSlots) {
  const Value x = Value::variable("x", 100, 1);
  Value sum = x;
  for (int k = 0; k < 50; ++k) sum = sum + math::tanh(x);
  const Program program({sum}, Purpose::run);
  EXPECT_EQ(program.sections.at(0).instructions.size(), 51);
  EXPECT_EQ(program.slots, 3);  // x, tanh x and the sum
}

TEST(Programs, OfARunLeaveOutWhatOnlyTheJudgeNeeds) {
  const Value x = Value::variable("x", 3, 1);
  const Value allowed = allow(Allowance::norm_of_errors, column_norms(x), {x + x});
  EXPECT_EQ(Program({allowed}, Purpose::run).sections.at(0).instructions.size(), 2);
  EXPECT_EQ(Program({allowed}, Purpose::bound).sections.at(0).instructions.size(), 4);
}

TEST(Programs, RefuseShapesThatDoNotFitAndBranchesOnValues) {
  const Value x = Value::variable("x", 3, 2);
  EXPECT_THROW(x + transpose(x), InputError);
  EXPECT_THROW(product(x, x), InputError);
  EXPECT_THROW(rows_of(x, 2, 2), InputError);
  EXPECT_THROW(math::approx(x), InputError);
}

}  // namespace
}  // namespace sgdref::test
