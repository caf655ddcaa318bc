#include "sgdref/io/process.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstring>

#include "sgdref/base/error.hpp"

namespace sgdref {
namespace {

// Adds what comes through the pipe within so many milliseconds, and returns whether anything did. Only the end of
// the output is kept, so that a program that prints without end fills no disk.
bool read_some(int pipe, int wait, std::string& output) {
  constexpr std::size_t kept = 1 << 16;
  pollfd ready{pipe, POLLIN, 0};
  std::array<char, kept> buffer;
  const ssize_t got = ::poll(&ready, 1, wait) > 0 ? read(pipe, buffer.data(), kept) : 0;
  if (got > 0) output.append(buffer.data(), got);
  if (output.size() > kept) output.erase(0, output.size() - kept);
  return got > 0;
}

}  // namespace

std::string Ending::text() const {
  if (how == How::timed_out) return "did not end within its time limit";
  if (how == How::not_started) return fmt::format("could not be started: {}", std::strerror(code));
  return how == How::killed ? fmt::format("was killed by signal {} ({})", code, strsignal(code))
                            : fmt::format("ended with exit status {}", code);
}

Ending run_process(const std::vector<std::string>& arguments, const fs::path& log, double seconds,
                   const Progress& progress) {
  std::vector<std::string> copies = arguments;
  std::vector<char*> argv(copies.size() + 1, nullptr);
  for (std::size_t i = 0; i < copies.size(); ++i) argv[i] = copies[i].data();

  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) refuse("a pipe cannot be made: {}", std::strerror(errno));
  const Descriptor reading(ends[0]), writing(ends[1]);
  std::string output;
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&files, writing, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  // The command blocks the signals that stop it, and a child would inherit that.
  sigset_t none;
  sigemptyset(&none);
  posix_spawnattr_setsigmask(&attributes, &none);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
  pid_t child = 0;
  int status = 0;
  auto starting = uninterrupted();
  const int problem = posix_spawnp(&child, argv[0], &files, &attributes, argv.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  posix_spawnattr_destroy(&attributes);
  if (problem != 0) return {Ending::How::not_started, problem};

  bool timed_out = false;
  {
    // The child is reaped only after its group is killed, so that its number cannot have gone to another process.
    const Cleanup end_of_child([&] {
      kill(-child, SIGKILL);
      waitpid(child, &status, 0);
    });
    starting.unlock();
    const auto started = std::chrono::steady_clock::now();
    for (siginfo_t info{}; waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid == 0;) {
      timed_out = std::chrono::steady_clock::now() - started > std::chrono::duration<double>(seconds);
      if (timed_out) break;
      report(progress, 0);
      read_some(reading, 1, output);
    }
  }
  for (int k = 0; k < 64 && read_some(reading, 0, output);) ++k;
  write_file(log, output);
  if (timed_out) return {Ending::How::timed_out};
  return WIFSIGNALED(status) ? Ending{Ending::How::killed, WTERMSIG(status)}
                             : Ending{Ending::How::exited, WEXITSTATUS(status)};
}

}  // namespace sgdref
