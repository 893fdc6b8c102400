#include "daemon/experiments/slm/showing.hpp"

#include <fmt/format.h>

#include <cmath>
#include <numbers>

#include "common/cache.hpp"
#include "daemon/bench/projector_field.hpp"
#include "daemon/experiments/slm/comparison.hpp"
#include "daemon/experiments/slm/correction.hpp"

namespace lightbench::daemon::slm {
namespace {

constexpr std::size_t bytes_of_patterns_kept = 128 << 20;

/// A design's phase layer, in the middle of the modulator but for its own offset. The phase is zero all round it.
Picture picture_of_layer(const Layout& layout, const yaml::Node& options) {
    const yaml::Node file = options["design"];
    const twin::Design design = twin::load_design(file.file());
    if (design.layer_count() == 0) file.fail("the design has no layer", "Name one with a 'phase' layer");
    const auto number = design.layer_count() > 1 || options.find("layer")
                            ? static_cast<int>(options["layer"].integer(1, design.layer_count()))
                            : 1;
    const twin::Layer& layer = design.layer(number - 1);
    if (layer.kind != twin::Layer::Kind::phase || layer.conversion || layer.rotation != Angle() || design.slab)
        file.fail(fmt::format("a modulator cannot show layer {}", number), "Name a 'phase' layer that is not turned");
    const double ratio = layer.pitch / layout.pitch;
    if (ratio < 0.5 || std::abs(ratio - std::round(ratio)) > 1e-6) {
        file.fail(fmt::format("the layer's pitch is {:.4g} of the modulator's pixels", ratio),
                  "Make it a whole number of them");
    }
    const Image& phases = layer.relief.values();
    const auto first_pixel = [&](int features, int pixels, Length offset) {
        const double first = std::floor((pixels - features * std::round(ratio)) / 2 + offset / layout.pitch + 0.5);
        if (first < 0 || first + features * std::round(ratio) > pixels)
            file.fail("the layer reaches past the modulator", "Make it smaller, or change its offset");
        return static_cast<int>(first);
    };
    const int top = first_pixel(phases.rows(), layout.pixels.rows, layer.offset.y);
    const int left = first_pixel(phases.columns(), layout.pixels.columns, layer.offset.x);
    Levels levels(phases.shape());
    std::ranges::transform(phases.values(), levels.data(), [&](float phase) {
        const double waves = phase / (2 * std::numbers::pi);
        return static_cast<std::uint8_t>(std::lround((waves - std::floor(waves)) * layout.levels) % layout.levels);
    });
    const auto side = static_cast<int>(std::lround(ratio));
    const ProjectorField field{layout.pixels, phases.shape(), phases.shape(), side, side, top, left};
    return {fmt::format("{} layer {}", file.text(), number), field.on_mirrors(levels)};
}

class Showing final : public PlanPart {
public:
    Showing(const Setup& setup, Plan& plan, const yaml::Node& key)
        : setup_(setup), plan_(plan), field_(ProjectorField::of(*setup.pattern->instrument)) {
        place = key.place();
        if (key.is_map()) read_options(plan, key);
        plan.set_by_default(setup.pattern, Picture{"flat", std::make_shared<Levels>(setup.layout.pixels)});
        if (compares_) plan.measure(*setup.camera);
        setup.keep_patterns(plan);
    }

    std::optional<bool> uses(const calibration::Subject& other) const override {
        return other == subject ? std::optional(corrects_ || compares_) : std::nullopt;
    }

    Analyses start(const RunStart& run) override {
        if (!corrects_ && !compares_) return {};
        const Findings findings = findings_in(setup_.layout, calibration::require(plan_.records, subject));
        if (corrects_) correction_.emplace(setup_.layout, findings);
        if (!compares_) return {};
        return {make_comparison(setup_.pattern->instrument->name(), setup_.camera->name(), setup_.layout, findings,
                                run.twin)};
    }

    void adjust(Step& step) const override {
        if (corrects_ || compares_) setup_.require_own_wavelength(step.settings);
        if (!correction_) return;
        Picture picture = std::get<Picture>(*find_value(step.settings, setup_.pattern));
        const auto wanted = picture.pattern;
        picture.pattern = corrected_.get(wanted, setup_.layout.pixels.size(), [&] {
            const bool is_small = field_ && wanted->shape() == field_->pixels;
            return correction_->applied_to(is_small ? *field_->on_mirrors(*wanted) : *wanted);
        });
        assign(step.settings, {setup_.pattern, std::move(picture)});
    }

private:
    void read_options(Plan& plan, const yaml::Node& options) {
        options.allow_keys({"correct", "compare", "design", "layer"});
        corrects_ = options.get("correct", true);
        compares_ = options.get("compare", false);
        if (!options.find("design") && !options.find("layer")) return;
        if (plan.names(setup_.pattern))
            options.fail(setup_.pattern->name + " is set in two places", "Keep either it or the design");
        if (!corrects_) options.fail("a layer has phases, which need the correction", "Remove 'correct'");
        plan.set_by_default(setup_.pattern, picture_of_layer(setup_.layout, options));
    }

    const Setup& setup_;
    const Plan& plan_;
    std::optional<ProjectorField> field_;
    bool corrects_ = true;
    bool compares_ = false;
    std::optional<Correction> correction_;
    /// A pattern that stays the same object from step to step is shown only once.
    mutable Cache<std::shared_ptr<const Levels>, Levels> corrected_{bytes_of_patterns_kept};
};

}  // namespace

std::shared_ptr<PlanPart> join_showing(const Setup& setup, Plan& plan, const yaml::Node& key) {
    return std::make_shared<Showing>(setup, plan, key);
}

}  // namespace lightbench::daemon::slm
