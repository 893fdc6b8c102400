#include "daemon/experiments/slm/procedure.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <numbers>

#include "calibration/exposure.hpp"
#include "daemon/engine/rig.hpp"
#include "daemon/experiments/slm/fit.hpp"
#include "daemon/experiments/slm/probes.hpp"
#include "daemon/plan/steps.hpp"

namespace lightbench::daemon::slm {
namespace {

constexpr double least_pcc = 0.95;
/// In waves rms.
constexpr double most_doubt = 0.02;

/// The unmodulated spot can be a thousand times as bright as the speckle, so each probe is taken at two exposures.
using Exposures = std::array<Duration, 2>;
using Frames = std::array<Frame, 2>;

Frame capture(const Setup& setup, ProcedureRig& rig, const Picture& probe, const Value& exposure, bool dark = false) {
    Step step = rig.step_with({{setup.pattern, probe}, {setup.exposure, exposure}});
    if (dark) {
        step.kind = PointKind::dark;
        make_dark(step.settings);
    }
    return rig.capture(std::move(step), *setup.camera->instrument).front();
}

/// From a frame in which the brightest light about fills the camera's range.
Exposures exposures_for(const Setup& setup, const Frame& frame) {
    const Layout& layout = setup.layout;
    std::vector counts(frame.pixels->values().begin(), frame.pixels->values().end());
    std::ranges::sort(counts, std::greater());
    // The brighter speckles cover about this share of the reach, and are to fill half of the range.
    constexpr double share = 0.003;
    const double pixels = share * std::numbers::pi * std::pow(layout.reach() / layout.frequency_per_pixel(), 2);
    const double dark = counts[counts.size() * 3 / 4];
    const double bright = counts[static_cast<std::size_t>(pixels)] - dark;
    const double factor = std::clamp((std::exp2(layout.sensor.bits) - dark) / 2 / std::max(bright, 1.0), 0.5, 64.0);
    const auto [shortest, longest] = setup.camera->instrument->exposure_limits;
    return {std::max(frame.exposure / 4, shortest), std::clamp(frame.exposure * factor, shortest, longest)};
}

/// Counts a second above the dark, binned. Each pixel's is from the longer exposure, unless that clips.
Image merged(const Layout& layout, const Frames& lit, const Frames& dark) {
    std::array<double, 2> ceilings{};
    for (const int which : {0, 1})
        ceilings.at(which) =
            0.95 * std::ranges::min(calibration::levels_of(lit.at(which).pixels, layout.sensor).ceilings);
    const auto rate_at = [&](int y, int x) -> double {
        for (const int which : {1, 0}) {
            const double count = (*lit.at(which).pixels)(y, x);
            if (count < ceilings.at(which))
                return (count - (*dark.at(which).pixels)(y, x)) / lit.at(which).exposure.si();
        }
        return NAN;
    };
    const int bin = layout.binning();
    Image rates({layout.sensor.shape.rows / bin, layout.sensor.shape.columns / bin});
    for (int y = 0; y < rates.rows() * bin; ++y) {
        for (int x = 0; x < rates.columns() * bin; ++x) rates(y / bin, x / bin) += static_cast<float>(rate_at(y, x));
    }
    return rates;
}

}  // namespace

void calibrate(const Setup& setup, ProcedureRig& rig) {
    const std::vector<Levels> probes = probes_for(setup.layout);
    std::vector<Picture> pictures;
    pictures.reserve(probes.size());
    for (const Levels& probe : probes)
        pictures.push_back({fmt::format("probe {}", pictures.size() + 1), std::make_shared<Levels>(probe)});

    const Exposures exposures = exposures_for(setup, capture(setup, rig, pictures.front(), std::string("auto")));
    const auto at_both = [&](const Picture& picture, bool dark) {
        return Frames{capture(setup, rig, picture, exposures[0].si(), dark),
                      capture(setup, rig, picture, exposures[1].si(), dark)};
    };
    std::vector<Frames> lit;
    lit.reserve(pictures.size());
    for (const Picture& picture : pictures) lit.push_back(at_both(picture, false));
    // The dark comes last, so that the light stays off during the fit.
    const Frames dark = at_both(pictures.back(), true);
    std::vector<Image> captures;
    captures.reserve(lit.size());
    for (Frames& frames : lit) captures.push_back(merged(setup.layout, std::exchange(frames, {}), dark));

    const Fit found = fit(setup.layout, probes, captures, [&] { rig.check_running(); });
    if (const double pcc = found.pcc; !(pcc >= least_pcc)) {
        throw Error(
            Cause::calibration,
            fmt::format("the fit explains the speckle only to a PCC of {:.3f}, and {} is needed", pcc, least_pcc),
            "Check the camera's focus, that the light is bright, steady and of one line, that the modulator "
            "has time to settle, and the bench file's 'two_pi'");
    }
    if (const double doubt = found.doubt / setup.layout.wavelength; !(doubt <= most_doubt)) {
        throw Error(Cause::calibration,
                    fmt::format("the nearest smooth wavefront is {:.3f} waves from the light's", doubt),
                    "Focus the camera, and look for dirt or an obstacle in the beam");
    }
    calibration::Record record = record_of(setup.layout, found);
    record.depends_on = setup.conditions();
    rig.keep({std::move(record)});
}

}  // namespace lightbench::daemon::slm
