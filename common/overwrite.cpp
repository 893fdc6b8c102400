#include "common/overwrite.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <fstream>
#include <mutex>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "common/file_part.hpp"
#include "common/text.hpp"
#include "common/yaml.hpp"

namespace lightbench {
namespace {

namespace fs = std::filesystem;

/// A file under any of its names: device, inode and time of birth, since a new file can get a deleted one's inode.
using Identity = std::array<std::uint64_t, 5>;

std::optional<Identity> identity_of(const fs::path& path) {
    struct statx found{};
    if (::statx(AT_FDCWD, path.c_str(), 0, STATX_TYPE | STATX_INO | STATX_BTIME, &found) != 0 ||
        !S_ISREG(found.stx_mode))
        return std::nullopt;
    return Identity{found.stx_dev_major, found.stx_dev_minor, found.stx_ino,
                    static_cast<std::uint64_t>(found.stx_btime.tv_sec), found.stx_btime.tv_nsec};
}

struct Inputs {
    std::mutex mutex;
    std::set<Identity> files;
    /// Searched only when a file is about to be replaced, which few commands do.
    std::set<fs::path> documents;
};

Inputs& inputs_of_process() {
    static Inputs inputs;
    return inputs;
}

void note_named_files(const fs::path& document, std::set<Identity>& searched);

void note_named_files(const yaml::Node& node, std::set<Identity>& searched) {
    if (node.is_scalar()) {
        std::string name = node.text();
        std::ranges::replace(name, '\\', '/');
        note_named_files(fs::path(node.source().path()).parent_path() / whole_file(name), searched);
    } else if (node.is_map()) {
        for (const auto& [key, value] : node.entries()) note_named_files(value, searched);
    } else {
        for (const yaml::Node& item : node.items()) note_named_files(item, searched);
    }
}

void note_named_files(const fs::path& document, std::set<Identity>& searched) {
    const bool is_first = searched.empty();
    const auto identity = identity_of(document);
    if (!identity || !searched.insert(*identity).second) return;
    note_input(document);
    const std::string extension = lowered(document.extension().string());
    if (!is_first && extension != ".yaml" && extension != ".yml") return;
    try {
        note_named_files(yaml::Node::parse(File::read(document)), searched);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): what is not YAML names nothing.
    }
}

bool is_input(const fs::path& path) {
    const auto identity = identity_of(path);
    if (!identity) return false;
    Inputs& inputs = inputs_of_process();
    std::unique_lock lock(inputs.mutex);
    const std::set<fs::path> documents = std::exchange(inputs.documents, {});
    lock.unlock();
    for (const fs::path& document : documents) {
        std::set<Identity> searched;
        note_named_files(document, searched);
    }
    lock.lock();
    return inputs.files.contains(*identity);
}

bool is_present(const fs::path& path) {
    std::error_code unreachable;
    return fs::exists(path, unreachable);
}

/// Whether the path leads through a name that a data folder keeps for itself. docs/store.md lists them.
bool passes_through_store(const fs::path& path) {
    static const std::set<std::string> own{"lightbench.sqlite",
                                           "lightbench.sqlite-wal",
                                           "lightbench.sqlite-shm",
                                           "lightbench.sqlite-journal",
                                           "lightbench.sock",
                                           "frames",
                                           "arrays",
                                           "reserve",
                                           "lock",
                                           "virtual",
                                           "console",
                                           "access",
                                           "lights"};
    for (fs::path part = path; part.has_relative_path(); part = part.parent_path()) {
        if (own.contains(part.filename()) && is_present(part.parent_path() / "lightbench.sqlite")) return true;
    }
    return false;
}

bool is_database(const fs::path& path) {
    std::string start(15, '\0');
    return identity_of(path) && std::ifstream(path).read(start.data(), std::ssize(start)) && start == "SQLite format 3";
}

bool belongs_to_store(const fs::path& path) {
    const fs::path target = link_target(path);
    // A store's frames and its database may have been moved to another disk, with a link left in their place.
    return passes_through_store(target) || passes_through_store(fs::absolute(path).lexically_normal()) ||
           is_present(target.parent_path() / ".zarray") || is_database(target);
}

}  // namespace

fs::path link_target(const fs::path& path) {
    constexpr int most_links = 40;
    std::error_code code;
    fs::path target = fs::absolute(path, code);
    // Followed by hand, since the last link may lead to a file that does not exist yet.
    for (int links = 0; links < most_links && fs::is_symlink(target, code); ++links)
        target = target.parent_path() / fs::read_symlink(target, code);
    const fs::path resolved = fs::weakly_canonical(target, code);
    return code ? target : resolved;
}

void refuse_overwriting(const fs::path& result, std::initializer_list<fs::path> inputs) {
    if (result.empty()) return;
    for (const fs::path& input : inputs) note_input(whole_file(input));
    if (belongs_to_store(result)) {
        throw Error(Cause::bad_input, "the result would replace a store's own file, or lie among them",
                    "Choose another name for it", {result});
    }
    if (is_input(result))
        throw Error(Cause::bad_input, "the result would replace this input", "Choose another name for it", {result});
}

void write_files(const fs::path& folder, const std::map<std::string, std::string>& files) {
    for (const auto& [name, bytes] : files) refuse_overwriting(folder / name);
    for (const auto& [name, bytes] : files) write_file(folder / name, bytes);
}

void note_input(const fs::path& path) {
    const auto identity = identity_of(path);
    Inputs& inputs = inputs_of_process();
    const std::lock_guard lock(inputs.mutex);
    if (identity) inputs.files.insert(*identity);
}

void note_input_with_named_files(const fs::path& document) {
    Inputs& inputs = inputs_of_process();
    const std::lock_guard lock(inputs.mutex);
    inputs.documents.insert(document);
}

}  // namespace lightbench
