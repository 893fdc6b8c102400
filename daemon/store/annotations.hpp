#pragma once

#include "daemon/store/records.hpp"

// A run's fields and rejected points are events of its audit trail, of which the latest holds.
namespace lightbench::store {

using Fields = std::map<std::string, std::string>;
/// The reason, by point.
using Rejections = std::map<std::int64_t, std::string>;

/// An empty value removes the field. Refuses a name that a search could not give, and a value that is too long.
Event field_event(RunId run, const std::string& actor, const std::string& name, const std::string& value);
Event reject_event(RunId run, const std::string& actor, std::int64_t point, const std::string& reason);
Event restore_event(RunId run, const std::string& actor, std::int64_t point);

/// The column that exports give the reasons.
inline const Column rejected_column{"rejected", Role::about};

}  // namespace lightbench::store
