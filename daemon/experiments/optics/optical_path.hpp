#pragma once

#include "calibration/record.hpp"
#include "calibration/scene.hpp"
#include "daemon/bench/catalog.hpp"

namespace lightbench::daemon {

/// An entry of `optics.follows`: a part of the design that an axis moves.
struct Tie {
    std::string term;  ///< As `twin::geometry_of` names it.
    const Parameter* axis;
    double at;     ///< The axis's position at which the part is where the design has it, and the bench is calibrated.
    double scale;  ///< How far the part moves for each unit of the axis.
};

/// The `optics` section of a bench file: what lets a capture be compared with the twin.
struct OpticalPath {
    OpticalPath(const yaml::Node& bench, const Catalog& catalog, const Instruments& instruments);

    calibration::Optics optics;
    Instrument* camera = nullptr;
    const Parameter* wavelength = nullptr;  ///< Null where the source has one fixed line.
    const Parameter* amplitude = nullptr;
    Length fixed_wavelength;
    /// The selectors of these names. The last two may be null.
    const Parameter* object = nullptr;
    const Parameter* direction = nullptr;
    const Parameter* device = nullptr;

    /// Those that calibration may trim, and the selector that sets each. Null where there is none.
    std::array<const Parameter*, calibration::stage_names.size()> stages{};
    std::array<const Parameter*, calibration::stage_names.size()> stage_selectors{};
    std::vector<const Parameter*> wafer_stages;
    Length stage_approach;
    const Parameter* projector = nullptr;
    const Parameter* task = nullptr;  ///< The selector, if there is one.
    std::vector<const Parameter*> layer_stages;
    std::vector<const Parameter*> ignored;  ///< Axes that a plan may move although the twin does not follow them.
    std::vector<Tie> ties;
    Settings diffuser_settings;
    std::vector<Settings> line_filter_settings;  ///< In the order of the optics' line filters.

    std::optional<std::vector<std::string>> usual_procedures;  ///< What `calibrate all` is limited to.
    Settings calibration_settings;
    std::vector<Length> calibration_wavelengths;
    /// All but those that a plan can change.
    calibration::Conditions conditions;

    /// What the camera sees under expanded settings. Refuses those that leave it open.
    calibration::Scene scene(const Settings& settings) const;
    /// What the tied axes have moved under expanded settings, as in `Scene::moves`.
    std::map<std::string, double> moves(const Settings& settings) const;
    /// The settings that give a scene.
    Settings settings_for(const calibration::Scene& scene) const;
    /// Adds `trim` to the stages that selectors have set among expanded settings.
    void add_trim(Settings& settings, const calibration::Trim& trim) const;
    /// Likewise, with the trim that `records` give for what the settings show.
    void add_trim(Settings& settings, const calibration::Records& records) const;

private:
    void read_stages(const yaml::Node& node, const Catalog& catalog);
    void read_wafer(const yaml::Node& node, const Catalog& catalog);
    /// The settings that put something in the beam. Refuses those that no other step of a calibration would undo.
    Settings read_insertion(const yaml::Node& node, const Catalog& catalog) const;
    void read_line_filters(const yaml::Node& node, const Catalog& catalog);
    void read_aids(const yaml::Node& node, const Catalog& catalog);
    void read_tasks(const yaml::Node& node, const Catalog& catalog);
    void read_ties(const yaml::Node& node, const Catalog& catalog);
    void align_layers(Settings& settings, const calibration::Records& records) const;
};

}  // namespace lightbench::daemon
