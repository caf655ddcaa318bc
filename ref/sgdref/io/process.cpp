#include "sgdref/io/process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstring>
#include <thread>

#include "sgdref/base/error.hpp"

namespace sgdref {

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

  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_addopen(&files, STDOUT_FILENO, log.c_str(), O_WRONLY | O_CREAT | O_TRUNC, 0644);
  posix_spawn_file_actions_adddup2(&files, STDOUT_FILENO, STDERR_FILENO);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  pid_t child = 0;
  const int problem = posix_spawnp(&child, argv[0], &files, &attributes, argv.data(), environ);
  posix_spawn_file_actions_destroy(&files);
  posix_spawnattr_destroy(&attributes);
  if (problem != 0) return {Ending::How::not_started, problem};

  // The child is reaped only after its group is killed, so that its number cannot have gone to another process.
  const auto finish = [child] {
    kill(-child, SIGKILL);
    int status = 0;
    waitpid(child, &status, 0);
    return WIFSIGNALED(status) ? Ending{Ending::How::killed, WTERMSIG(status)}
                               : Ending{Ending::How::exited, WEXITSTATUS(status)};
  };
  const auto started = std::chrono::steady_clock::now();
  try {
    for (siginfo_t info{}; waitid(P_PID, child, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid == 0;) {
      if (std::chrono::steady_clock::now() - started > std::chrono::duration<double>(seconds)) {
        finish();
        return {Ending::How::timed_out};
      }
      report(progress, 0);
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
  } catch (...) {
    finish();
    throw;
  }
  return finish();
}

}  // namespace sgdref
