#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "common/error.hpp"

namespace lightbench::store {

/// Stored data is lost, or does not match its checksum. Other storage errors, such as a full disk, are plain Errors.
class Damaged : public Error {
public:
    /// How much of what was asked for is in doubt.
    enum class Extent { part, whole_run };

    /// `subject` is such as "run 3, point 12", and may be empty.
    Damaged(const std::string& subject, std::string defect, Extent extent = Extent::part, Place place = {},
            std::string remedy =
                "Restore it from a backup, or save all that is sound with 'lightbench backup' or 'export'");

    const std::string& defect() const { return defect_; }
    Extent extent() const { return extent_; }

private:
    std::string defect_;
    Extent extent_;
};

/// The damage that was met by work which goes on past it.
class Faults {
public:
    /// Returns false, and lists the damage, if `read` meets any.
    bool attempt(const std::function<void()>& read);
    /// Each is listed once.
    void add(const std::string& fault);
    const std::vector<std::string>& list() const { return list_; }

    /// Fails if there are any, once all that is sound is in `result`. `listing` is the file that has every fault.
    void report(const std::string& result, const std::string& listing) const;

private:
    std::vector<std::string> list_;
    std::set<std::string> known_;
};

}  // namespace lightbench::store
