#include "calibration/procedures/find/misplacement.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <opencv2/imgproc.hpp>

#include "calibration/model.hpp"
#include "calibration/reduction/matching.hpp"
#include "calibration/reduction/pixels.hpp"
#include "common/metrics.hpp"
#include "common/parabola.hpp"

namespace lightbench::calibration {
namespace {

constexpr int bins_across_field = 32;
constexpr int bins_predicted = 48;
constexpr int bins_seen = 96;
/// A tilted beam moves the shadow by up to this many bins.
constexpr int most_shift = 2;
constexpr double least_pcc = 0.75;
constexpr double sure_pcc = 0.94;

const twin::Gap& last_gap(const twin::Design& design) { return design.gap(design.gap_count() - 1); }

/// A device's flaws change its speckle, but hardly where the light goes.
cv::Mat_<float> outline_of(const cv::Mat& light) {
    cv::Mat smooth;
    cv::GaussianBlur(light, smooth, {}, 0.8);
    cv::sqrt(cv::max(smooth, 0), smooth);
    return smooth;
}

class Search {
public:
    Search(const Context& context, twin::Design design, const Snapshot& forward, const Placement& shadow,
           Length distance)
        : twin_(context.twin),
          design_(std::move(design)),
          field_(field_width(context.optics)),
          bin_(field_ / bins_across_field),
          distance_(distance),
          amplitude_(amplitude_for(context.optics, {}, forward.scene.object)),
          light_{.wavelength = forward.scene.lines.front().wavelength, .sampling = design_.input.pitch} {
        // Thin reliefs and one sample for each feature give the outline at a small part of the cost.
        design_.relief_model = twin::ReliefOptics::thin;
        for (int index = 0; index < design_.layer_count(); ++index)
            light_.sampling = std::min(light_.sampling, design_.layer(index).pitch);
        design_.output.pixels = {bins_predicted, bins_predicted};
        design_.output.pitch = bin_;

        const FieldMap map(context.optics.sensor, {{bins_seen, bins_seen}, bin_}, shadow);
        const Image light = map.resample(image_of(mat_of(forward.corrected.rates)(rectangle(map.window()))));
        const Image coverage = map.coverage();
        cv::Mat weights;
        cv::GaussianBlur(mat_of(coverage), weights, {}, 0.8);
        cv::sqrt(cv::max(weights, 0.01), weights);
        seen_ = outline_of(mat_of(light)) / weights;
        is_seen_ = mat_of(coverage) > 0.5;
    }

    /// The best place on a coarse grid. The object is moved within a wider input, so that one layout serves for all.
    Move over_grid() const {
        const int step = std::max(1, static_cast<int>(std::lround(field_ / 5 / design_.input.pitch)));
        const int margin = step;
        const Shape wider{amplitude_.rows() + 2 * margin, amplitude_.columns() + 2 * margin};
        std::vector<twin::Offset> places;
        std::vector<Field> inputs;
        for (int y = -3 * step; y <= 3 * step; y += step) {
            for (int x = -3 * step; x <= 3 * step; x += step) {
                places.push_back({x * design_.input.pitch, y * design_.input.pitch});
                Field& input = inputs.emplace_back(wider);
                for (int row = std::max(0, -y - margin); row < std::min(amplitude_.rows(), wider.rows - y - margin);
                     ++row) {
                    for (int column = std::max(0, -x - margin);
                         column < std::min(amplitude_.columns(), wider.columns - x - margin); ++column)
                        input(row + y + margin, column + x + margin) = amplitude_(row, column);
                }
            }
        }
        Misplacement best{.pcc = -1};
        for (const double share : {0.0, -0.3, 0.3, -0.6, 0.6}) {
            const Move focus = move_to({}, share * last_gap(design_).length);
            if (!is_possible(focus)) continue;
            twin::Design design = design_with(focus);
            design.input.pixels = wider;
            const std::vector<Image> images = twin_.simulate_amplitudes(design, inputs, light_);
            for (std::size_t index = 0; index < places.size(); ++index) {
                const double pcc = overall_pcc(images[index], places[index]);
                if (pcc > best.pcc) best = {move_to(places[index], focus.sensor_gap), pcc};
            }
        }
        return best.off;
    }

    /// A shifted layer or a tilted beam blurs the image much as a wrong focus does, so the later layers may move too.
    Misplacement climbed_from(const Move& start) const {
        Trial at{start.object.x, start.object.y, start.sensor_gap};
        for (const double scale : {1.0, 0.5}) {
            const Trial steps{field_ / 14, field_ / 14, last_gap(design_).length / 10, field_ / 90, field_ / 90};
            for (const Part part : {object_x, object_y, layers_x, layers_y, sensor_gap}) {
                if (part >= layers_x && design_.layer_count() == 1) continue;
                const auto after = [&, from = at](double count) {
                    Trial trial = from;
                    trial[part] += count * scale * steps[part];
                    return trial;
                };
                at = after(climb_to_top([&](double count) { return pcc_at(after(count)); }, part < layers_x ? 4 : 2));
            }
        }
        return {move_to({at[object_x], at[object_y]}, at[sensor_gap]), pcc_at(at)};
    }

    double overall_pcc_at(const Move& off) const {
        return is_possible(off) ? overall_pcc(predicted(design_with(off)), off.object) : -1;
    }

    /// The gaps share the error in the whole distance.
    Move move_to(const twin::Offset& object, Length last) const { return {object, distance_ - last, last}; }

private:
    enum Part { object_x, object_y, sensor_gap, layers_x, layers_y };
    using Trial = std::array<Length, 5>;

    bool is_possible(const Move& off) const {
        return off.object_gap > -0.9 * design_.gap(0).length && off.sensor_gap > -0.9 * last_gap(design_).length;
    }

    twin::Design design_with(const Move& off) const {
        twin::Design design = design_;
        design.input.offset = {design.input.offset.x + off.object.x, design.input.offset.y + off.object.y};
        design.gap(0).length += off.object_gap;
        design.gap(design.gap_count() - 1).length += off.sensor_gap;
        design.output.cover = {};
        return design;
    }

    double pcc_at(const Trial& trial) const {
        const Move off = move_to({trial[object_x], trial[object_y]}, trial[sensor_gap]);
        if (!is_possible(off)) return -1;
        if (const auto known = tried_.find(trial); known != tried_.end()) return known->second;
        twin::Design design = design_with(off);
        for (int index = 1; index < design.layer_count(); ++index) {
            const double share = index / (design.layer_count() - 1.0);
            design.layer(index).offset.x += share * trial[layers_x];
            design.layer(index).offset.y += share * trial[layers_y];
        }
        return tried_[trial] = pcc_with(predicted(design), off.object);
    }

    Image predicted(const twin::Design& design) const {
        return twin_.simulate_amplitudes(design, {&amplitude_, 1}, light_).front();
    }

    /// Of a prediction, among the bins that are seen. With the object `off` the device's axis, the field lies as far
    /// from the shadow the other way.
    cv::Point corner_for(const twin::Offset& off) const {
        return {(bins_seen - bins_predicted) / 2 - static_cast<int>(std::lround(off.x / bin_)),
                (bins_seen - bins_predicted) / 2 - static_cast<int>(std::lround(off.y / bin_))};
    }

    /// For choosing between places that lie far apart: light that falls beside the prediction counts against it.
    double overall_pcc(const Image& prediction, const twin::Offset& off) const {
        const cv::Rect place(corner_for(off), cv::Size(bins_predicted, bins_predicted));
        cv::Mat_<float> all(seen_.size(), std::ranges::min(prediction.values()));
        const cv::Rect both = place & cv::Rect({}, all.size());
        if (both.empty()) return -1;
        mat_of(prediction)(both - place.tl()).copyTo(all(both));
        return pcc_where_seen(outline_of(all), {});
    }

    double pcc_with(const Image& prediction, const twin::Offset& off) const {
        const cv::Mat_<float> wanted = outline_of(mat_of(prediction));
        const cv::Point corner = corner_for(off);
        cv::Mat_<float> scores(2 * most_shift + 1, 2 * most_shift + 1);
        for (int y = 0; y < scores.rows; ++y) {
            for (int x = 0; x < scores.cols; ++x)
                scores(y, x) =
                    static_cast<float>(pcc_where_seen(wanted, corner + cv::Point(x - most_shift, y - most_shift)));
        }
        return peak_of(image_of(scores));
    }

    double pcc_where_seen(const cv::Mat_<float>& wanted, cv::Point corner) const {
        const cv::Rect both = cv::Rect(corner, wanted.size()) & cv::Rect({}, seen_.size());
        std::vector<float> ours;
        std::vector<float> theirs;
        for (int y = both.y; y < both.br().y; ++y) {
            for (int x = both.x; x < both.br().x; ++x) {
                if (is_seen_(y, x) == 0) continue;
                ours.push_back(seen_(y, x));
                theirs.push_back(wanted(y - corner.y, x - corner.x));
            }
        }
        return 3 * std::ssize(ours) < bins_predicted * bins_predicted ? 0 : pcc(ours, theirs).value_or(0);
    }

    const twin::Twin& twin_;
    twin::Design design_;
    Length field_;
    Length bin_;
    Length distance_;
    Field amplitude_;
    twin::Light light_;
    cv::Mat_<float> seen_;  ///< Upright, with the shadow's place in its middle.
    cv::Mat_<std::uint8_t> is_seen_;
    mutable std::map<Trial, double> tried_;
};

}  // namespace

bool Misplacement::is_credible() const { return pcc >= least_pcc; }
bool Misplacement::is_sure() const { return pcc >= sure_pcc; }

Misplacement find_misplacement(const Context& context, const twin::Design& design, const Snapshot& forward,
                               const Placement& shadow, Length distance) {
    const Search search(context, design, forward, shadow, distance);
    const Misplacement near = search.climbed_from(search.move_to({}, {}));
    if (near.is_sure()) return near;
    const Misplacement far = search.climbed_from(search.over_grid());
    return search.overall_pcc_at(far.off) > search.overall_pcc_at(near.off) ? far : near;
}

Move reach_of_fit(const Optics& optics) {
    const Length sideways = field_width(optics) / 25;
    return {{sideways, sideways}, optics.design.gap(0).length / 10, last_gap(optics.design).length / 10};
}

double times_the_reach(const Optics& optics, const Move& off) {
    const Move reach = reach_of_fit(optics);
    return std::max({abs(off.object.x) / reach.object.x, abs(off.object.y) / reach.object.y,
                     abs(off.object_gap) / reach.object_gap, abs(off.sensor_gap) / reach.sensor_gap});
}

std::string described(const Optics& optics, const Move& off) {
    std::vector<std::string> parts;
    if (times_the_reach(optics, {.object = off.object}) > 1) {
        parts.push_back(fmt::format("the object lies ({:+.0f}, {:+.0f}) um from the device's axis", off.object.x / 1_um,
                                    off.object.y / 1_um));
    }
    const auto add_gap = [&](const char* what, Length error) {
        parts.push_back(fmt::format("the {} is {:.0f} um too {} the device", what, abs(error) / 1_um,
                                    error > Length() ? "far from" : "near to"));
    };
    if (times_the_reach(optics, {.object_gap = off.object_gap}) > 1) add_gap("object", off.object_gap);
    if (times_the_reach(optics, {.sensor_gap = off.sensor_gap}) > 1) add_gap("sensor", off.sensor_gap);
    return fmt::format("{}", fmt::join(parts, ", and "));
}

}  // namespace lightbench::calibration
