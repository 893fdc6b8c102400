#pragma once

#include <map>
#include <string>
#include <vector>

#include "common/yaml.hpp"

// The one place that says what a calibration record, and a run that is to be resumed, depend on in a bench file.
// Every key counts, also one that a driver adds tomorrow, unless it is declared harmless.
namespace lightbench::daemon {

/// A bench file's values by path, such as "/devices/stage/count". A value that names a file is a digest of that file.
/// They stand among a record's other conditions, from which the slash sets them apart.
using BenchFacts = std::map<std::string, std::string>;

inline bool is_bench_fact(const std::string& name) { return name.starts_with('/'); }

/// Paths of facts, in which `*` stands for one key. Each covers all that is below it.
using Patterns = std::vector<std::string>;

/// The `keys` below `parent`.
Patterns below(const std::string& parent, Patterns keys);

/// Which facts one kind of calibration record depends on: those of the experiments' sections, and with them the entries
/// of the devices and the choices of the selectors that they name.
struct Dependence {
    Patterns only;      ///< If there are any, the rest of the sections does not count.
    Patterns harmless;  ///< To this kind.
    /// The record lists these among its own conditions, so that a change makes only the right records stale.
    Patterns named_by_record;
    Patterns keys_of_choices;  ///< What counts of a choice that is named other than under a `set`.
    /// Choices, such as "/selectors/device/in/", whose devices count although their positions do not.
    std::vector<std::string> mounting;
};

/// All that can change a result.
BenchFacts facts_of(const yaml::Node& bench);
/// Those of `facts` that can change a record of this kind.
BenchFacts facts_for_record(const BenchFacts& facts, const std::string& kind);

/// The first difference, in words; empty if there is none. A device or a selector's choice that only one side has is no
/// difference: whatever uses it is. Conditions other than bench facts are passed over.
std::string change_between(const BenchFacts& then, const BenchFacts& now);

}  // namespace lightbench::daemon
