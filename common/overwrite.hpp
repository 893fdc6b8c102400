#pragma once

#include <filesystem>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>

#include "common/error.hpp"

// No result replaces a file that this process has read, or a file of a store. Every `File` from disk counts as read,
// and `write_file` checks, so a new command needs none of this unless it writes in some other way.
namespace lightbench {

/// Refuses a `result` that is an input under any name, or that lies among a store's own files. Call it ahead of long
/// work, so that the refusal comes first. `inputs` are those that have yet to be read.
void refuse_overwriting(const std::filesystem::path& result, std::initializer_list<std::filesystem::path> inputs = {});

/// Writes files that belong together, by name, into `folder`. If one is refused, none is written.
void write_files(const std::filesystem::path& folder, const std::map<std::string, std::string>& files);

/// The file that writing to `path` would reach, with all symbolic links followed.
std::filesystem::path link_target(const std::filesystem::path& path);

void note_input(const std::filesystem::path& path);
/// For a YAML file that a daemon reads on this command's behalf. The files that it names are inputs too.
void note_input_with_named_files(const std::filesystem::path& document);

/// For what Lightbench keeps for itself and replaces on purpose, such as a checkpoint or the files of a data folder.
/// These two are `File::read` and `write_file` without the guard.
std::string read_own_file(const std::filesystem::path& path);
void write_own_file(const std::filesystem::path& path, std::string_view bytes);

}  // namespace lightbench
