#pragma once

#include <filesystem>
#include <string_view>

namespace lightbench {

/// Like `write_file`, for what no other user may read. It makes the file's folder, and makes that private too.
void write_secret_file(const std::filesystem::path& path, std::string_view bytes);

}  // namespace lightbench
