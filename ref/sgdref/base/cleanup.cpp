#include "sgdref/base/cleanup.hpp"

#include <vector>

namespace sgdref {
namespace {

struct PendingActions {
  std::recursive_mutex mutex;
  std::vector<const std::function<void()>*> actions;
};

// It is never destroyed, because a signal may come while the process exits.
PendingActions& pending() {
  static auto* const all = new PendingActions;
  return *all;
}

}  // namespace

std::unique_lock<std::recursive_mutex> uninterrupted() { return std::unique_lock(pending().mutex); }

Cleanup::Cleanup(std::function<void()> action) : action_(std::move(action)) {
  const auto whole = uninterrupted();
  pending().actions.push_back(&action_);
}

Cleanup::~Cleanup() {
  const auto whole = uninterrupted();
  std::erase(pending().actions, &action_);
  action_();
}

void abandon_work() {
  pending().mutex.lock();
  for (auto& actions = pending().actions; !actions.empty(); actions.pop_back()) (*actions.back())();
}

}  // namespace sgdref
