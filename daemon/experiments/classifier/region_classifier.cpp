#include "daemon/experiments/classifier/region_classifier.hpp"

#include <algorithm>

#include "calibration/model.hpp"
#include "calibration/reduction/colour.hpp"
#include "calibration/reduction/placement.hpp"
#include "calibration/reduction/unmix.hpp"
#include "common/cache.hpp"
#include "common/metrics.hpp"
#include "sim/twin/geometry.hpp"
#include "sim/twin/regions.hpp"

namespace lightbench::calibration {
namespace {

/// Of a region's pixels. An automatic exposure lets the few brightest of a frame clip, and those lie in the winner.
constexpr double most_clipped = 0.01;

/// With no dark calibration, only the run's own dark frames take the dark level off.
Records with_some_dark(Records records, const SensorFormat& sensor) {
    records.try_emplace(
        {"dark", ""},
        std::make_shared<Record>(Record{.values = {{"read_noise", 0}, {"current", 0}, {"current_error", 0}},
                                        .arrays = {{"level", Image(sensor.shape)}, {"current", Image(sensor.shape)}}}));
    return records;
}

/// The sensor's pixels on a region, as a field of one pixel. Refuses a region that the frame does not hold whole.
FieldMap map_of_region(const SensorFormat& sensor, const twin::Region& region, Placement placement) {
    placement.offset = {placement.offset.x - region.centre.x, placement.offset.y - region.centre.y};
    try {
        const FieldMap map(sensor, {{1, 1}, region.size}, placement);
        map.require_whole();
        return map;
    } catch (const Error& error) {
        throw error.about("the region of '" + region.name + "'");
    }
}

class RegionClassifier final : public Classifier {
public:
    RegionClassifier(Optics optics, Records records, twin::Twin& twin)
        : optics_(std::move(optics)),
          records_(with_some_dark(std::move(records), optics_.sensor)),
          corrector_(optics_.sensor, records_),
          twin_(twin),
          layouts_(optics_.tasks.size()) {}

    std::vector<Subject> needed_for(const Sample& sample) const override {
        std::vector<Subject> subjects{{"dark", ""}, {"regions", sample.task}};
        if (!optics_.layer_stages.empty()) subjects.push_back({"layers", sample.task});
        if (optics_.sensor.mosaic != Mosaic::mono) subjects.push_back(colour_subject(sample.wavelength));
        return subjects;
    }

    void check(const Sample& sample) const override {
        const twin::Design& design = layout_of(sample.task)->design;
        check_sample(sample, design.input.pixels, design.regions.size());
        weights_for(sample.wavelength);
    }

    Classified classify(const Sample& sample, std::span<const Frame> frames,
                        std::span<const Frame> dark) const override {
        check(sample);
        const auto layout = layout_of(sample.task);
        const ColourMatrix weights = weights_for(sample.wavelength);
        const auto on_field = [&](const FieldMap& map, const Corrected& corrected) {
            return map.resample(channels_of(corrected.rates, optics_.sensor.mosaic, weights).front());
        };

        Classified classified;
        bool has_signal = false;
        double clipped = 0;
        for (std::size_t index = 0; index < layout->regions.size(); ++index) {
            const twin::Region& region = layout->design.regions[index];
            const Corrected corrected = corrector_.correct(frames, dark, layout->regions[index].window());
            if (corrected.clipped > most_clipped) refuse_clipping(corrected);
            clipped = std::max(clipped, corrected.clipped);
            const double mean = on_field(layout->regions[index], corrected)(0, 0);
            has_signal = has_signal || mean > corrected.faintest;
            classified.classes.push_back(region.name);
            classified.energies.push_back(mean * std::pow(region.size / optics_.sensor.pitch, 2));
        }
        if (!has_signal) {
            throw Error(Cause::out_of_range, "there is no signal in any region",
                        "Check the light and the analyser, or lengthen the exposure");
        }
        classified.scores.emplace_back("clipped", clipped);
        if (!sample.with_twin) return classified;

        Image capture = on_field(layout->field, corrector_.correct(frames, dark, layout->field.window()));
        Image twin = twin_.simulate(twin::moved(layout->design, sample.moves), sample.input,
                                    light_at(optics_, records_, sample.wavelength));
        classified.twin = twin::energies_in(layout->masks, twin);
        if (const auto likeness = pcc(capture.values(), twin.values()))
            classified.scores.emplace_back("pcc_capture_twin", *likeness);
        classified.images = {{"capture", std::move(capture)}, {"twin", std::move(twin)}};
        return classified;
    }

private:
    /// Where one task's light falls on the sensor.
    struct Layout {
        const twin::Design& design;
        std::vector<twin::RegionMask> masks;
        FieldMap field;
        std::vector<FieldMap> regions;
    };

    std::shared_ptr<const Layout> layout_of(const std::string& task) const {
        return layouts_.get(task, 1, [&] {
            const auto found = std::ranges::find(optics_.tasks, task, &TaskOptics::name);
            if (found == optics_.tasks.end()) {
                throw Error(Cause::bad_input,
                            task.empty() ? "the design has no regions" : "the design of '" + task + "' has no regions",
                            "Give it 'regions', with one for each class");
            }
            const twin::Design& design = found->design;
            const Record* record = find(records_, {"regions", task});
            const Placement placement = record != nullptr ? Placement::from(*record) : Placement();
            Layout layout{design, twin::masks_of(design), {optics_.sensor, design.output, placement}};
            for (const twin::Region& region : design.regions)
                layout.regions.push_back(map_of_region(optics_.sensor, region, placement));
            return layout;
        });
    }

    ColourMatrix weights_for(Length line) const {
        return unmixing_matrix(responses_to({&line, 1}, optics_.sensor.mosaic, records_), {&line, 1});
    }

    Optics optics_;
    Records records_;
    Corrector corrector_;
    twin::Twin& twin_;
    mutable Cache<std::string, Layout> layouts_;
};

}  // namespace

std::shared_ptr<const Classifier> make_region_classifier(Optics optics, Records records, twin::Twin& twin) {
    return std::make_shared<RegionClassifier>(std::move(optics), std::move(records), twin);
}

}  // namespace lightbench::calibration
