// A lens that is scanned through its focus at each wavelength.
#include <fmt/format.h>

#include <algorithm>

#include "daemon/exchange/reprocess.hpp"
#include "daemon/exchange/setup.hpp"
#include "daemon/experiments/metalens/scan.hpp"
#include "daemon/plan/plan.hpp"

namespace lightbench::daemon {
namespace metalens {
namespace {

using Role = Parameter::Role;

LensModel read_model(const yaml::Node& section, twin::Design design, const SensorFormat& sensor) {
    const Length bandwidth = section.get("bandwidth", 0_nm);
    if (bandwidth < 0_nm) section["bandwidth"].fail("the bandwidth is negative", "Give the full width of a line");
    return section["design"].blame([&] { return LensModel(std::move(design), bandwidth, sensor); });
}

const Detector& read_camera(const yaml::Node& name, const Bench& bench) {
    std::vector<const Detector*> cameras;
    std::vector<std::string> names;
    for (const auto& detector : bench.detectors) {
        if (!detector->format) continue;
        cameras.push_back(&*detector);
        names.push_back(detector->name());
    }
    const Detector& camera = *cameras[name.choice(names)];
    const SensorFormat& format = camera.format.value();
    if (format.mosaic != Mosaic::mono || format.floats || format.pitch <= Length())
        name.fail(camera.name() + " cannot measure a focus",
                  "Name a monochrome camera with raw frames and a known pitch");
    return camera;
}

/// The bench file's section.
struct Setup {
    Setup(const yaml::Node& section, const Bench& bench)
        : camera(read_camera(section["camera"], bench)),
          model(read_model(section, twin::load_design(section["design"].file()), camera.format.value())),
          axis(bench.catalog.linear_axis(section["focus"].allow_keys({"axis", "surface", "scale"})["axis"])),
          surface(section["focus"]["surface"].as<Length>()),
          scale(section["focus"].get("scale", 1.0)),
          device(bench.catalog.find("device")) {
        const yaml::Node light = section["wavelength"];
        if (!light.text().empty() && std::isalpha(static_cast<unsigned char>(light.text().front())) != 0) {
            wavelength = &bench.catalog.at(light.text(), light);
            if (wavelength->dimension != Dimension::length || wavelength->role == Role::axis)
                light.fail(wavelength->name + " is not a wavelength", "Name that of the filter or the laser");
        } else {
            fixed_wavelength = light.as<Length>();
        }
        if (device == nullptr) return;
        for (const char* choice : {"in", "out"}) bench.file.root["selectors"]["device"][choice];
    }

    const Detector& camera;
    LensModel model;
    const Parameter& axis;
    Length surface;  ///< Where the axis stands when the lens itself is in focus.
    double scale;
    const Parameter* device;                ///< The selector that takes the lens out, or null.
    const Parameter* wavelength = nullptr;  ///< Null where the source has one line.
    Length fixed_wavelength;
};

/// The part of a plan that has `metalens: true`.
class Scanning final : public PlanPart {
public:
    Scanning(const Setup& setup, Plan& plan, const yaml::Node& key) : setup_(setup) {
        place = key.place();
        const auto& entries = plan.sweep.entries();
        const auto along = std::ranges::find_if(entries, [&](const Sweep::Entry& entry) {
            return entry.series.size() == 1 && &entry.series[0].parameter() == &setup.axis;
        });
        if (along == entries.end() || std::cmp_less(along->size, least_planes)) {
            key.fail("the plan does not scan through the focus",
                     fmt::format("Sweep {} by itself over {} planes or more", setup.axis.name, least_planes));
        }
        planes_ = along->size;
        for (auto inner = along + 1; inner != entries.end(); ++inner) stride_ *= inner->size;

        plan.measure(setup.camera);
        plan.set_by_default(plan.bench.catalog.find(setup.camera.instrument, Role::exposure), "auto");
        if (setup.wavelength == nullptr) plan.fixed_line = setup.fixed_wavelength;
        const auto is_light = [&](const Parameter& each) { return each.role == Role::gate && plan.names(&each); };
        if (std::ranges::any_of(plan.bench.catalog.all(), is_light)) plan.interleaving.dark_every = planes_;
        if (setup.device != nullptr) {
            plan.set_by_default(setup.device, "in");
            plan.reference_settings = plan.bench.catalog.expanded({{setup.device, "out"}});
            // Where scans follow one another, one reference serves each.
            plan.interleaving.reference_every = stride_ == 1 && plan.sweep.has_rows() ? planes_ : 1;
        }
        const auto matters = [&setup](const Parameter& each) {
            return &each == setup.wavelength || &each == &setup.axis;
        };
        variety = {matters, 1'000'000, "the plan has over a million planes"};
    }

    Analyses start(const RunStart& run) override {
        return {make_plane_analysis(setup_.camera.name(), setup_.model, run.twin),
                make_scan_analysis(setup_.device != nullptr)};
    }

    std::vector<std::string> warnings() const override {
        if (setup_.device != nullptr) return {};
        return {"the bench has no selector 'device' to take the lens out, so no efficiency is measured"};
    }

    void adjust(Step& step) const override {
        const Value* device = find_value(step.settings, setup_.device);
        if (step.kind == PointKind::measure && device != nullptr && *device == Value("out"))
            throw Error(Cause::bad_input, "a scan takes the lens out by itself", "Leave 'device: out' out of the plan");
    }

    void describe(const Step& step, Observation& observation) const override {
        if (step.kind == PointKind::dark) return;
        const auto* line = std::get_if<double>(find_value(step.settings, setup_.wavelength));
        if (setup_.wavelength != nullptr && line == nullptr)
            throw Error(Cause::bad_input, "a scan needs one " + setup_.wavelength->name, "Set it or sweep it");
        const Value& position = *find_value(step.settings, &setup_.axis);
        const Plane plane{line != nullptr ? Length::from_si(*line) : setup_.fixed_wavelength,
                          setup_.scale * (Length::from_si(std::get<double>(position)) - setup_.surface),
                          step.grid_index - step.grid_index / stride_ % planes_ * stride_, planes_};
        if (plane.distance <= Length()) {
            throw Error(Cause::out_of_range,
                        fmt::format("with {} at {}, the camera does not look behind the lens", setup_.axis.name,
                                    setup_.axis.format(position)),
                        "Check the scan, and the bench file's 'metalens.focus'");
        }
        plane.put(observation);
    }

private:
    const Setup& setup_;
    std::int64_t planes_ = 0;
    std::int64_t stride_ = 1;  ///< Between a scan's planes, in the sweep's grid.
};

class Metalens final : public Experiment {
public:
    explicit Metalens(const Bench& bench)
        : setup_(bench.file.root["metalens"].allow_keys({"design", "camera", "wavelength", "bandwidth", "focus"}),
                 bench) {}

    std::shared_ptr<PlanPart> join(Plan& plan, const yaml::Node& file) const override {
        return file.get("metalens", false) ? std::make_shared<Scanning>(setup_, plan, file["metalens"]) : nullptr;
    }

    bool reserves(const std::string& name) const override {
        return std::ranges::count(plane_columns(), name, &store::Column::name) +
                   std::ranges::count(scan_columns(), name, &store::Column::name) >
               0;
    }

private:
    Setup setup_;
};

bool reprocess(exchange::Reprocessing& reprocessing) {
    if (!reprocessing.has(Plane::column)) return false;
    exchange::DerivedRun& derived = reprocessing.derived;
    const yaml::Node bench = reprocessing.bench();
    const yaml::Node section = bench["metalens"];
    const auto earlier = derived.run.bench.find(exchange::other_design);
    const twin::Design design =
        twin::load_design(reprocessing.design                  ? *reprocessing.design
                          : earlier != derived.run.bench.end() ? reprocessing.files.open(earlier->second)
                                                               : section["design"].file());
    if (reprocessing.design) exchange::keep_design(derived, *reprocessing.design, design);
    std::vector<std::string> cameras;
    cameras.reserve(derived.cameras.size());
    for (const auto& [name, format] : derived.cameras) cameras.push_back(name);
    const std::string& camera = cameras[section["camera"].choice(cameras)];
    derived.analyses.push_back(
        make_plane_analysis(camera, read_model(section, design, derived.cameras.at(camera)), reprocessing.twin));
    derived.analyses.push_back(make_scan_analysis(bench.find("selectors") && bench["selectors"].find("device")));
    return true;
}

}  // namespace
}  // namespace metalens

ExperimentKind metalens_kind() {
    return {.section = "metalens",
            .make = make_experiment<metalens::Metalens>,
            .plan_keys = {"metalens"},
            .reprocess = metalens::reprocess,
            .report = metalens::report_scans};
}

}  // namespace lightbench::daemon
