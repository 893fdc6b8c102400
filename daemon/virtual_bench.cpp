#include "daemon/virtual_bench.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/process.hpp"
#include "common/text.hpp"

namespace lightbench::daemon {

void start_virtual_bench(const BenchFile& bench) {
    if (bench.virtual_file.empty()) return;
    auto [ours, theirs] = socket_pair();
    const int process = spawn(sibling_program("lightbench-virtual"),
                              {bench.virtual_file, "--folder", bench.context.virtual_folder, "--detach"},
                              {{STDOUT_FILENO, theirs.get()}, {STDERR_FILENO, theirs.get()}});
    theirs = Descriptor();
    const std::string output = read_text(ours);
    if (!succeeded(process)) throw Error(Cause::bad_input, std::string(trimmed(output)));
}

Descriptor hold_virtual_bench(const BenchFile& bench) {
    if (bench.virtual_file.empty()) return {};
    std::filesystem::create_directories(bench.context.virtual_folder);
    Descriptor clients = Descriptor::open(bench.context.virtual_folder / "clients", O_RDWR | O_CREAT);
    ::flock(clients.get(), LOCK_SH);
    return clients;
}

}  // namespace lightbench::daemon
