#pragma once

#include <future>

#include "calibration/classification.hpp"
#include "calibration/comparison.hpp"
#include "calibration/dark_levels.hpp"
#include "daemon/engine/recorder.hpp"
#include "daemon/plan/plan.hpp"

namespace lightbench::daemon {

/// Adds to the point's "fault" why one of its values is absent.
void add_fault(store::RunWriter& writer, store::Point& point, std::string_view cause);

/// What a compared or classified point shows.
struct View {
    calibration::Scene scene;
    /// Points with the same text are lit alike, so that one with the device out is the others' reference.
    std::string lighting;
    std::optional<calibration::Sample> sample;  ///< In place of those.
};

/// As the store keeps it, in the column "scene".
std::string to_text(const View& view);
View parse_view(const std::string& text);
/// Likewise in the column "sample", without the input, which is the point's image "object".
std::string to_text(const calibration::Sample& sample);
calibration::Sample parse_sample(const std::string& text, Image input);

/// Stores a point's frames, and turns them into results. It needs no bench.
class Analyst {
public:
    struct Comparing {
        std::string camera;
        std::shared_ptr<const calibration::Comparer> comparer;
        std::shared_ptr<const calibration::Classifier> classifier;  ///< In its place. It may have no camera.
        bool has_references = false;  ///< The run takes the device out, so each point should have an efficiency.
    };

    /// For a run that has points already, it recalls their dark frames and references.
    Analyst(store::RunWriter& writer, store::Reader& reader, std::optional<Comparing> comparing);

    /// Call it for each point in order. `analysis` is time for which the work is to occupy its worker.
    void record(Recorder& recorder, store::Point point, PointKind kind, std::vector<Capture> captures,
                std::optional<View> view, Duration analysis);

private:
    /// One camera's dark points.
    struct Darks {
        std::vector<Frame> latest;
        calibration::DarkLevels levels;
    };
    struct Errand;

    void remember_dark(const Capture& capture);
    std::optional<double> dark_level_for(const store::Point& point, const Capture& capture);
    void describe(store::Point& point, const Errand& errand, const Capture& capture);
    void explain_gaps(store::Point& point, const Errand& errand, const calibration::Signals& reference);
    void compare(store::Point& point, Errand& errand, const Capture& capture);
    void classify(store::Point& point, const Errand& errand);
    void put(store::Point& point, std::string name, store::Cell cell, Dimension dimension = Dimension::number,
             store::Role role = store::Role::result);

    store::RunWriter& writer_;
    std::optional<Comparing> comparing_;
    std::map<std::string, Darks> darks_;
    std::map<std::string, std::shared_future<calibration::Signals>> references_;
};

}  // namespace lightbench::daemon
