#pragma once

#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

namespace lightbench {

/// Why something failed. Clients map these to exception types.
enum class Cause {
    bad_input,     ///< A file or request is malformed.
    out_of_range,  ///< Well formed, but past a limit of the bench.
    too_large,     ///< Past a limit on size or memory.
    not_found,
    calibration,  ///< A calibration is missing, stale or unsound.
    busy,         ///< Someone else has control, or the state does not allow it.
    denied,
    timeout,
    link_lost,
    instrument,  ///< An instrument refused, or reported a fault.
    storage,
    cancelled,
    internal,
};

std::string_view name_of(Cause cause);
/// `internal` for a name that is unknown.
Cause cause_named(std::string_view name);

/// A place in a user's file. Lines count from 1; 0 means the whole file.
struct Place {
    std::string file;
    int line = 0;
};

/// The one exception type. `what()` reads "file:line: problem. Remedy."
class Error : public std::runtime_error {
public:
    /// `problem` is a lower-case clause and `remedy` a sentence, neither with a full stop.
    Error(Cause cause, std::string problem, std::string remedy = {}, Place place = {});

    Cause cause() const { return cause_; }
    const std::string& problem() const { return problem_; }
    const std::string& remedy() const { return remedy_; }
    const Place& place() const { return place_; }

    /// The same error at `place`, unless it has a place already.
    Error at(Place place) const;
    /// The same error, its problem prefixed with "subject: ".
    Error about(std::string_view subject) const;

private:
    Cause cause_;
    std::string problem_;
    std::string remedy_;
    Place place_;
};

/// The error for a system call that failed with `errno`, such as `os_error(Cause::storage, "cannot write x")`.
Error os_error(Cause cause, std::string_view action, std::string remedy = {});

/// A remedy for a name that is not among `valid`: the nearest one, and the choices where they are few.
std::string suggest(std::string_view given, std::span<const std::string> valid);

}  // namespace lightbench
