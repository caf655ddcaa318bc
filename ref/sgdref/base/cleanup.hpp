// What has to happen even if the process is stopped in the middle of its work, which no loop need look out for.
#pragma once

#include <functional>
#include <mutex>

namespace sgdref {

// `abandon_work` waits while this is held. It is for short changes that must be made whole or not at all.
[[nodiscard]] std::unique_lock<std::recursive_mutex> uninterrupted();

// An action that is taken once: at the end of its scope, or by `abandon_work`. It must not throw. Make the thing
// that it clears away, and the Cleanup, under one `uninterrupted`.
class Cleanup {
 public:
  explicit Cleanup(std::function<void()> action);
  Cleanup(const Cleanup&) = delete;
  Cleanup& operator=(const Cleanup&) = delete;
  ~Cleanup();

 private:
  std::function<void()> action_;
};

// Takes every pending action, the latest first. From then on any other thread that wants to be uninterrupted waits
// for ever, so the caller must end the process.
void abandon_work();

}  // namespace sgdref
