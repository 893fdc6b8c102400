#include "common/file_part.hpp"

#include <algorithm>
#include <array>

#include "common/text.hpp"

namespace lightbench {
namespace {

bool holds_named_arrays(std::string_view file) {
    constexpr std::array extensions{".mat", ".npz", ".h5", ".hdf5", ".hdf", ".nxs"};
    return std::ranges::any_of(extensions, [name = lowered(file)](const char* end) { return name.ends_with(end); });
}

/// Options have no dot or slash, so "scan 12:30:gain=2.png" is still the name of a file.
bool are_options(std::string_view text) {
    const auto end_of_key = text.find_first_not_of("abcdefghijklmnopqrstuvwxyz");
    return end_of_key != 0 && end_of_key != text.npos && text[end_of_key] == '=' &&
           text.find_first_of("./") == text.npos;
}

}  // namespace

std::string whole_file(const std::string& name) {
    const std::string_view text = name;
    for (auto colon = text.find(':'); colon != text.npos; colon = text.find(':', colon + 1)) {
        if (holds_named_arrays(text.substr(0, colon)) || are_options(text.substr(colon + 1)))
            return name.substr(0, colon);
    }
    return name;
}

std::string part_of(const std::string& name) { return name.substr(std::min(whole_file(name).size() + 1, name.size())); }

}  // namespace lightbench
