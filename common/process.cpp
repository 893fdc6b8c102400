#include "common/process.hpp"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>

#include "common/error.hpp"

namespace lightbench {

std::filesystem::path sibling_program(const std::string& name) {
    return std::filesystem::read_symlink("/proc/self/exe").parent_path() / name;
}

int spawn(const std::filesystem::path& program, std::vector<std::string> arguments,
          const std::map<int, int>& descriptors) {
    arguments.insert(arguments.begin(), program.string());
    std::vector<char*> argv;
    argv.reserve(arguments.size() + 1);
    for (std::string& argument : arguments) argv.push_back(argument.data());
    argv.push_back(nullptr);

    posix_spawn_file_actions_t actions;
    ::posix_spawn_file_actions_init(&actions);
    for (const auto& [theirs, ours] : descriptors) ::posix_spawn_file_actions_adddup2(&actions, ours, theirs);
    // An inherited serial port or lock would stay open after we had closed it.
    const int first_unused = std::max(3, descriptors.empty() ? 0 : descriptors.rbegin()->first + 1);
    for (int number = 3; number < first_unused; ++number) {
        if (!descriptors.contains(number)) ::posix_spawn_file_actions_addclose(&actions, number);
    }
    ::posix_spawn_file_actions_addclosefrom_np(&actions, first_unused);
    posix_spawnattr_t attributes;
    ::posix_spawnattr_init(&attributes);
    sigset_t none;
    ::sigemptyset(&none);
    ::posix_spawnattr_setsigmask(&attributes, &none);
    ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);

    pid_t process = 0;
    const int failure = ::posix_spawn(&process, program.c_str(), &actions, &attributes, argv.data(), environ);
    ::posix_spawn_file_actions_destroy(&actions);
    ::posix_spawnattr_destroy(&attributes);
    errno = failure;
    if (failure != 0)
        throw os_error(Cause::internal, "cannot start " + program.string(), "Build or install all the programs");
    return process;
}

bool succeeded(int process) {
    int status = -1;
    while (::waitpid(process, &status, 0) < 0 && errno == EINTR) continue;
    return status == 0;
}

std::pair<Descriptor, Descriptor> socket_pair() {
    std::array<int, 2> ends{};
    if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
        throw os_error(Cause::internal, "cannot make a socket");
    return {Descriptor(ends[0]), Descriptor(ends[1])};
}

std::string read_text(const Descriptor& from, std::string_view until) {
    std::string text;
    while (until.empty() || !text.ends_with(until)) {
        char letter = 0;
        const auto count = ::read(from.get(), &letter, 1);
        if (count == 0 || (count < 0 && errno != EINTR)) break;
        if (count > 0) text += letter;
    }
    return text;
}

}  // namespace lightbench
