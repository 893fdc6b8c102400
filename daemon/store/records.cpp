#include "daemon/store/records.hpp"

#include <algorithm>
#include <chrono>

#include "common/error.hpp"

namespace lightbench::store {
namespace {

const std::vector<std::string> status_names{"queued", "running", "paused",   "interrupted",
                                            "failed", "aborted", "completed"};
const std::vector<std::string> role_names{"result", "asked", "about"};

template <class Enum>
Enum parse_name(std::string_view name, const std::vector<std::string>& names, const std::string& noun) {
    const auto found = std::ranges::find(names, name);
    if (found == names.end())
        throw Error(Cause::bad_input, "'" + std::string(name) + "' is not a " + noun, suggest(name, names));
    return static_cast<Enum>(found - names.begin());
}

}  // namespace

Timestamp wall_clock() {
    return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

std::string_view name_of(Status status) { return status_names.at(static_cast<std::size_t>(status)); }

Status parse_status(std::string_view name) { return parse_name<Status>(name, status_names, "status"); }

std::string_view name_of(Role role) { return role_names.at(static_cast<std::size_t>(role)); }

Role parse_role(std::string_view name) { return parse_name<Role>(name, role_names, "column's role"); }

const std::vector<Cell>* Table::find(std::string_view name, Role role) const {
    for (std::size_t index = 0; index < columns.size(); ++index) {
        if (columns[index].name == name && columns[index].role == role) return &cells[index];
    }
    return nullptr;
}

}  // namespace lightbench::store
