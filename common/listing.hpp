#pragma once

#include <filesystem>
#include <string>

#include "common/files.hpp"

// Files that were handed over could be any part of their folder. So the sender adds the folder's listing: an entry
// under the folder's path and a slash, which has the relative path of each of its files on a line.
namespace lightbench {

inline std::string listing_path(const std::filesystem::path& folder) { return folder / ""; }
inline bool is_listing(const std::string& path) { return path.ends_with('/'); }

/// For files that are known to be whole, such as a run's own copy: the same, with a listing of every folder.
FileSet with_listings(FileSet::Contents whole);

}  // namespace lightbench
