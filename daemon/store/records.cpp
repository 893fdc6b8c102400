#include "daemon/store/records.hpp"

#include <algorithm>
#include <chrono>

#include "common/error.hpp"

namespace lightbench::store {
namespace {

const std::vector<std::string> status_names{"queued", "running", "paused",   "interrupted",
                                            "failed", "aborted", "completed"};

}  // namespace

Timestamp wall_clock() {
    return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

std::string_view name_of(Status status) { return status_names.at(static_cast<std::size_t>(status)); }

Status parse_status(std::string_view name) {
    const auto found = std::ranges::find(status_names, name);
    if (found == status_names.end()) {
        throw Error(Cause::bad_input, "'" + std::string(name) + "' is not a status", suggest(name, status_names));
    }
    return static_cast<Status>(found - status_names.begin());
}

const std::vector<Cell>* Table::find(std::string_view name, Role role) const {
    for (std::size_t index = 0; index < columns.size(); ++index) {
        if (columns[index].name == name && columns[index].role == role) return &cells[index];
    }
    return nullptr;
}

}  // namespace lightbench::store
