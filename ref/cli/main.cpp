#include <unistd.h>

#include <chrono>
#include <csignal>
#include <iostream>
#include <thread>

#include "command_line.hpp"
#include "sgdref/base/cleanup.hpp"
#include "sgdref/base/error.hpp"

namespace {

// One thread does nothing but wait for a signal, so it does not matter what the others are busy with. It clears
// away what is unfinished, and the process then dies of that signal. Call this before any other thread starts.
void stop_on_signals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    if (std::signal(number, SIG_DFL) == SIG_IGN && number == SIGHUP) {
      std::signal(number, SIG_IGN);  // as nohup asks
    } else {
      sigaddset(&signals, number);
    }
  }
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  std::thread([signals] {
    int number = 0;
    sigwait(&signals, &number);
    sgdref::abandon_work();
    pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
    std::raise(number);
    std::_Exit(128 + number);  // the first process of a container survives its own signal
  }).detach();
}

// Work that is being abandoned fails for want of its files. This then waits for the end, and reports nothing.
void complain(const char* message) {
  sgdref::uninterrupted().unlock();
  std::cerr << "sgdref: " << message << '\n';
}

class ProgressLine {
 public:
  ProgressLine() = default;
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine() {
    if (shown_) std::cerr << "\r\033[K";
  }

  void operator()(double share) {
    if (std::isnan(share) || !terminal_ || std::chrono::steady_clock::now() < next_) return;
    next_ = std::chrono::steady_clock::now() + std::chrono::milliseconds(250);
    shown_ = true;
    const double spent = std::chrono::duration<double>(std::chrono::steady_clock::now() - started_).count();
    const double left = spent * (1 - share) / share;
    std::cerr << fmt::format("\r{:5.1f}%", 100 * share);
    if (share > 0 && share < 1)
      std::cerr << (left < 120 ? fmt::format(", about {:.0f} s left", left)
                               : fmt::format(", about {:.0f} min left", left / 60));
    std::cerr << "\033[K";
  }

 private:
  bool terminal_ = isatty(STDERR_FILENO) != 0;
  bool shown_ = false;
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  std::chrono::steady_clock::time_point next_ = started_ + std::chrono::seconds(1);
};

int run_front(int argc, char** argv) {
  const sgdref::Result result = [&] {
    ProgressLine line;
    return sgdref::carry_out(argc, argv, std::ref(line));
  }();
  if (!result.warning.empty()) std::cerr << "sgdref: " << result.warning << '\n';
  std::cout << result.text << std::flush;
  if (!std::cout) sgdref::refuse("the standard output cannot be written");
  return result.exit_status;
}

}  // namespace

int main(int argc, char** argv) {
  try {
    stop_on_signals();
    return run_front(argc, argv);
  } catch (const std::bad_alloc&) {
    complain("there is not enough memory for this case");
  } catch (const std::exception& problem) {
    complain(problem.what());
  }
  return 2;
}
