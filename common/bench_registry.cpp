#include "common/bench_registry.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <pwd.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <fstream>

#include "common/error.hpp"
#include "common/light_note.hpp"

namespace lightbench {
namespace {

namespace fs = std::filesystem;

/// Not XDG_RUNTIME_DIR, which cron and sudo leave unset and which goes when the user logs out. The host is in the path
/// because several machines may share one home folder.
fs::path registry_folder() {
    const auto variable = [](const char* name) {
        const char* value = std::getenv(name);
        return fs::path(value != nullptr ? value : "");
    };
    fs::path state = variable("XDG_STATE_HOME");
    if (!state.is_absolute()) {
        fs::path home = variable("HOME");
        if (const passwd* user = home.empty() ? ::getpwuid(::getuid()) : nullptr) home = user->pw_dir;
        state = "/" / home / ".local" / "state";
    }
    return state / "lightbench" / host_name();
}

/// The file has the data folder, the bench file and each endpoint, each ended by a NUL.
std::optional<RegisteredBench> read_entry(const fs::path& path) {
    const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    std::vector<std::string> fields;
    std::ifstream stream(path);
    for (std::string field; std::getline(stream, field, '\0');) fields.push_back(field);
    if (!file || fields.size() < 2) return std::nullopt;
    return RegisteredBench{
        fields[0], fields[1], {fields.begin() + 2, fields.end()}, ::flock(file.get(), LOCK_SH | LOCK_NB) != 0};
}

}  // namespace

Descriptor register_bench(const RegisteredBench& bench) {
    const fs::path folder = registry_folder();
    std::error_code ignored;
    fs::create_directories(folder, ignored);
    fs::permissions(folder, fs::perms::owner_all, ignored);
    // Of two daemons that start together, the second must see the first.
    const Descriptor turn = Descriptor::open(folder / "lock", O_RDWR | O_CREAT);
    ::flock(turn.get(), LOCK_EX);
    registered_benches();
    refuse_endpoints_in_use(bench.endpoints, bench.data);

    const fs::path path =
        folder / fmt::format("{}-{}", ::getpid(), std::chrono::system_clock::now().time_since_epoch().count());
    Descriptor entry = Descriptor::open(path, O_RDWR | O_CREAT | O_EXCL);
    ::flock(entry.get(), LOCK_EX);
    std::string bytes = fs::weakly_canonical(bench.data).string() + '\0' + bench.bench.string() + '\0';
    for (const std::string& endpoint : bench.endpoints) bytes += endpoint + '\0';
    entry.write_all(bytes, path);
    return entry;
}

std::vector<RegisteredBench> registered_benches() {
    std::vector<RegisteredBench> benches;
    std::error_code ignored;
    for (const fs::path& path : fs::directory_iterator(registry_folder(), ignored)) {
        const auto bench = read_entry(path);
        if (!bench) continue;
        if (bench->is_served || !notes_left_in(bench->data).empty()) {
            benches.push_back(*bench);
        } else {
            fs::remove(path, ignored);
        }
    }
    return benches;
}

std::optional<RegisteredBench> bench_that_drives(const std::string& endpoint, const fs::path& own_data) {
    for (const RegisteredBench& bench : registered_benches()) {
        std::error_code ignored;
        if (!bench.is_served || fs::equivalent(bench.data, own_data, ignored)) continue;
        if (std::ranges::count(bench.endpoints, endpoint) > 0) return bench;
    }
    return std::nullopt;
}

void refuse_endpoints_in_use(const std::vector<std::string>& endpoints, const fs::path& own_data) {
    for (const std::string& endpoint : endpoints) {
        const auto other = bench_that_drives(endpoint, own_data);
        if (!other) continue;
        throw Error(Cause::busy,
                    fmt::format("{} is in use by the daemon of {}, with {}", endpoint, other->data.string(),
                                other->bench.string()),
                    "Name that folder with --data, or end its daemon first");
    }
}

std::string host_name() {
    std::array<char, 256> name{};
    ::gethostname(name.data(), name.size() - 1);
    return name.data();
}

}  // namespace lightbench
