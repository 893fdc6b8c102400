#pragma once

#include <array>
#include <map>
#include <mutex>

#include "daemon/store/records.hpp"

namespace lightbench::store {

/// The columns of one run, each with its position among a point's cells. Thread-safe.
class Columns {
public:
    /// The column is added if it is new.
    std::size_t position(const Column& column);
    std::optional<std::size_t> find(std::string_view name, Role role) const;
    /// Those from this position on.
    std::vector<Column> from(std::size_t first) const;

private:
    mutable std::mutex mutex_;
    std::vector<Column> columns_;
    std::array<std::map<std::string, std::size_t, std::less<>>, 3> positions_;  ///< By role.
};

}  // namespace lightbench::store
