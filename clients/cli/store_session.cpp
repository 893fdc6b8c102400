#include "clients/cli/store_session.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

#include "common/read_only_store.hpp"

namespace lightbench::cli {
namespace {

namespace fs = std::filesystem;

bool is_read_only(const fs::path& data) {
    const fs::path database = data / "lightbench.sqlite";
    return ::access(database.c_str(), R_OK) == 0 &&
           (::access(data.c_str(), W_OK) != 0 || ::access(database.c_str(), W_OK) != 0);
}

/// A daemon locks the first byte of this file.
bool is_served(const fs::path& data) {
    const Descriptor file(::open((data / "lock").c_str(), O_RDONLY | O_CLOEXEC));
    struct flock lock{.l_type = F_RDLCK, .l_whence = SEEK_SET, .l_start = 0, .l_len = 1};
    return file && ::fcntl(file.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
}

}  // namespace

ScratchFolder::ScratchFolder() {
    std::string name = fs::temp_directory_path() / "lightbench-XXXXXX";
    if (::mkdtemp(name.data()) == nullptr) throw os_error(Cause::storage, "cannot make " + name, "Set TMPDIR");
    path_ = name;
}

ScratchFolder::~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
}

ReachedStore::ReachedStore(const Options& given) : options(given) {
    if (!is_read_only(given.data) || is_served(given.data)) return;
    options.data = stand_in.emplace().path();
    options.bench.clear();
    options.may_create = true;
    fs::create_directory_symlink(fs::absolute(given.data), read_only_store_link(options.data));
}

}  // namespace lightbench::cli
