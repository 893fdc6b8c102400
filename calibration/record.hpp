#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "common/array.hpp"

namespace lightbench::calibration {

/// Facts about the bench on which a calibration can depend, as text. They have names such as "camera.region",
/// "filter.serial", "design" and "mounting".
using Conditions = std::map<std::string, std::string>;

/// Which calibration: {"dark", ""}, {"colour", "525 nm"}, {"registration", "backward"}.
struct Subject {
    std::string kind;
    std::string key;

    auto operator<=>(const Subject&) const = default;
};

/// The outcome of a procedure. Once stored it never changes.
struct Record {
    Subject subject;
    Conditions depends_on;                 ///< A change in any of these makes it stale.
    std::map<std::string, double> values;  ///< SI units. An uncertainty is named like its value, plus "_error".
    std::map<std::string, Image> arrays;
    std::string summary;  ///< One line, for people.
    std::string plot;     ///< SVG, or empty.
    std::int64_t id = 0;  ///< Given by the store.
};

/// The newest record of each subject that is not stale.
using Records = std::map<Subject, std::shared_ptr<const Record>>;

/// "colour (525 nm)".
std::string to_string(const Subject& subject);

/// Null if there is none.
const Record* find(const Records& records, const Subject& subject);
/// Refuses a calibration that is missing, naming the command that makes it.
const Record& require(const Records& records, const Subject& subject);

}  // namespace lightbench::calibration
