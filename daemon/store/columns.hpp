#pragma once

#include <array>
#include <map>
#include <mutex>
#include <span>

#include "daemon/store/records.hpp"

namespace lightbench::store {

/// The columns of one run, each with its position among a point's cells. Thread-safe.
class Columns {
public:
    /// The column is added if it is new. One that is known must keep its axis, or its lack of one.
    std::size_t position(const Column& column);
    std::optional<std::size_t> find(std::string_view name, Role role) const;
    /// Those from this position on.
    std::vector<Column> from(std::size_t first) const;

private:
    mutable std::mutex mutex_;
    std::vector<Column> columns_;
    std::array<std::map<std::string, std::size_t, std::less<>>, 3> positions_;  ///< By role.
};

/// The full name of the axis of a run's column of arrays, such as "spec.wavelength". It takes after the first column
/// that lies along it, so a spectrum and what is computed from it share one.
std::string axis_name(std::span<const Column> columns, const Column& column);

/// Whether it is the user's own result or an experiment's score, and not one of the levels that every camera gets.
bool is_computed_result(std::span<const Column> columns, const Column& column);

}  // namespace lightbench::store
