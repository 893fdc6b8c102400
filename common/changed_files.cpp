#include "common/changed_files.hpp"

#include <algorithm>
#include <filesystem>

#include "common/yaml.hpp"

namespace lightbench {
namespace {

bool are_alike(const yaml::Node& one, const yaml::Node& other) {
    if (one.is_null() || other.is_null()) return one.is_null() && other.is_null();
    if (one.is_scalar() && other.is_scalar()) return one.text() == other.text();
    if (one.is_list() && other.is_list()) return std::ranges::equal(one.items(), other.items(), are_alike);
    return one.is_map() && other.is_map() &&
           std::ranges::equal(one.entries(), other.entries(), [](const auto& first, const auto& second) {
               return first.first == second.first && are_alike(first.second, second.second);
           });
}

bool has_changed(const File& loaded) {
    // One that has been moved away says nothing new, and every run keeps the copy that was loaded.
    if (std::error_code unreachable; !std::filesystem::exists(loaded.path(), unreachable)) return false;
    try {
        const File present = File::read(loaded.path());
        if (present.bytes() == loaded.bytes()) return false;
        const bool is_yaml = loaded.path().ends_with(".yaml") || loaded.path().ends_with(".yml");
        return !is_yaml || !are_alike(yaml::Node::parse(loaded), yaml::Node::parse(present));
    } catch (const Error&) {
        return true;
    }
}

}  // namespace

std::optional<std::string> first_changed(const FileSet& files) {
    for (const auto& [path, bytes] : files.contents()) {
        if (has_changed(files.open(path))) return path;
    }
    return std::nullopt;
}

}  // namespace lightbench
