#pragma once

#include "common/yaml.hpp"
#include "daemon/exchange/derived_run.hpp"

namespace lightbench::daemon::exchange {

/// A stored run that is being made ready to be computed again.
struct Reprocessing {
    /// Whether any of its points has this `about` column.
    bool has(std::string_view about) const { return !reader.cells(derived.run.id, about, store::Role::about).empty(); }
    /// Its own copy of its bench file.
    yaml::Node bench() const { return yaml::Node::parse(files.open(derived.run.bench_path)); }

    store::Reader& reader;
    twin::Twin& twin;
    std::optional<File> design;  ///< To stand in for its own.
    bool same_calibration = false;

    FileSet files;
    /// It starts as the stored run, with the records that it used.
    DerivedRun derived;
    std::vector<std::string> input_images;  ///< Those of a point's images that are not computed.
};

struct ReprocessRequest {
    store::RunId run = 0;
    std::optional<File> design;
    std::optional<File> results;
    bool same_calibration = false;
};

/// `reader` must outlive the result.
DerivedRun plan_reprocessing(store::Reader& reader, const ReprocessRequest& request, twin::Twin& twin);

}  // namespace lightbench::daemon::exchange
