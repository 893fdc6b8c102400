#include "common/secret_file.hpp"

#include "common/overwrite.hpp"

namespace lightbench {

void write_secret_file(const std::filesystem::path& path, std::string_view bytes) {
    namespace fs = std::filesystem;
    // The folder comes first, since the file is made with the usual permissions.
    fs::create_directories(path.parent_path());
    fs::permissions(path.parent_path(), fs::perms::owner_all);
    write_own_file(path, bytes);
    fs::permissions(path, fs::perms::owner_read | fs::perms::owner_write);
}

}  // namespace lightbench
