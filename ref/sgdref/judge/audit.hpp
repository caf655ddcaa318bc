// What a pass needs besides steps that are within their bounds: no part is unseen, and no errors add up.
#pragma once

#include <map>
#include <mutex>

#include "sgdref/judge/coverage.hpp"
#include "sgdref/judge/drift.hpp"
#include "sgdref/judge/verdict.hpp"

namespace sgdref {

// Threads measure pieces of the log. Those are joined in the log's order, so the result does not depend on them.
class Audit {
 public:
  struct Piece {
    std::vector<StepInParts> steps;
    Drift drift;
  };

  Audit(const Claim& claim, std::uint64_t steps) : coverage_(claim, steps), drift_(claim) {}

  // Pieces are numbered from 0, and may come in any order.
  void take(std::size_t number, Piece piece) {
    const std::lock_guard lock(mutex_);
    waiting_.emplace(number, std::move(piece));
    for (; !waiting_.empty() && waiting_.begin()->first == joined_; ++joined_) {
      const auto next = waiting_.extract(waiting_.begin());
      for (const StepInParts& step : next.mapped().steps) coverage_.add(step);
      drift_.merge(next.mapped().drift);
    }
  }

  // Why the log should not pass, once every piece has been taken.
  [[nodiscard]] std::optional<Doubt> doubt() const {
    if (const std::optional<std::string>& words = coverage_.unseen()) return Doubt{Doubt::Kind::unseen, *words};
    if (const std::optional<std::string> words = drift_.found()) return Doubt{Doubt::Kind::drift, *words};
    return {};
  }

 private:
  std::mutex mutex_;
  std::map<std::size_t, Piece> waiting_;
  std::size_t joined_ = 0;
  Coverage coverage_;
  Drift drift_;
};

}  // namespace sgdref
