#include "calibration/record.hpp"

#include "common/error.hpp"

namespace lightbench::calibration {

std::string to_string(const Subject& subject) {
    return subject.key.empty() ? subject.kind : subject.kind + " (" + subject.key + ")";
}

const Record* find(const Records& records, const Subject& subject) {
    const auto found = records.find(subject);
    return found == records.end() ? nullptr : found->second.get();
}

const Record& require(const Records& records, const Subject& subject) {
    if (const Record* record = find(records, subject)) return *record;
    throw Error(Cause::calibration, "the calibration " + to_string(subject) + " is missing or stale",
                "Run 'lightbench calibrate " + subject.kind + "'");
}

}  // namespace lightbench::calibration
