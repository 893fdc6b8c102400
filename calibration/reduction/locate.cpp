#include "calibration/reduction/locate.hpp"

#include <opencv2/imgproc.hpp>

#include "calibration/model.hpp"
#include "calibration/reduction/pixels.hpp"
#include "calibration/reduction/unmix.hpp"
#include "common/metrics.hpp"

namespace lightbench::calibration {
namespace {

/// The twin is computed once, this much finer than the sensor, and then moved by interpolation.
constexpr int oversampling = 2;
/// OpenCV interpolates in steps of 1/32 of a fine pixel, so no place is known better than this, in sensor pixels.
constexpr double finest_step = 1.0 / (32 * oversampling);
constexpr int spare_pixels = 12;
/// The errors come from leaving out, in turn, each of this many by this many parts of the field.
constexpr int tiles_across = 4;
/// Below this correlation between their gradients, what a frame and the twin share at one scale may be chance.
constexpr double least_coherence = 0.25;

/// Square roots, since they give shot noise one size everywhere, and keep bright speckles from ruling the match.
cv::Mat_<float> softened(const cv::Mat& image, double blur) {
    cv::Mat result = image.clone();
    if (blur > 0) cv::GaussianBlur(image, result, {}, blur);
    cv::sqrt(cv::max(result, 0), result);
    return result;
}

/// How much of the twin's detail a capture has.
struct Likeness {
    double coherence = 0;  ///< The correlation between their gradients.
    double contrast = 0;   ///< The slope of the capture's gradients against the twin's.
};

Likeness likeness_of(const cv::Mat& capture, const cv::Mat& twin) {
    double shared = 0;
    double of_capture = 0;
    double of_twin = 0;
    for (const int along_x : {0, 1}) {
        cv::Mat seen;
        cv::Mat predicted;
        cv::Sobel(capture, seen, CV_32F, along_x, 1 - along_x, 1);
        cv::Sobel(twin, predicted, CV_32F, along_x, 1 - along_x, 1);
        shared += seen.dot(predicted);
        of_capture += seen.dot(seen);
        of_twin += predicted.dot(predicted);
    }
    return shared > 0 ? Likeness{shared / std::sqrt(of_capture * of_twin), shared / of_twin} : Likeness();
}

/// The even light that, added to the twin, makes it most like the capture.
double background_of(const cv::Mat& capture, const cv::Mat& twin, double blur) {
    cv::Mat seen;
    cv::Mat predicted;
    cv::GaussianBlur(capture, seen, {}, blur);
    cv::GaussianBlur(twin, predicted, {}, blur);
    const double mean = cv::mean(predicted)[0];
    predicted -= mean;
    const double slope = seen.dot(predicted) / predicted.dot(predicted);
    return slope > 0 ? std::clamp(cv::mean(seen)[0] / slope - mean, 0.0, 10 * mean) : 0;
}

/// A step in x, y and rotation towards the best match.
struct Step {
    cv::Vec3d change;
    cv::Vec3d errors;
    double coherence = 0;
};

/// `predict` gives the twin's image at a place. Unless `may_turn`, the rotation stays.
template <class Predict>
Step step_towards(const cv::Mat_<float>& capture, const cv::Vec3d& at, Predict predict, bool may_turn) {
    using Vector = cv::Vec<double, 5>;
    using Matrix = cv::Matx<double, 5, 5>;
    constexpr double probe = 0.25;
    const auto slope = [&](const cv::Vec3d& change) {
        return cv::Mat_<float>((predict(at + change) - predict(at - change)) / (2 * probe));
    };
    const std::array<cv::Mat_<float>, 4> columns{slope({probe, 0, 0}), slope({0, probe, 0}),
                                                 may_turn ? slope({0, 0, probe}) : cv::Mat_<float>(capture.size(), 0),
                                                 predict(at)};
    std::vector<std::pair<Matrix, Vector>> tiles(tiles_across * tiles_across);
    for (int y = 0; y < capture.rows; ++y) {
        for (int x = 0; x < capture.cols; ++x) {
            const Vector row(columns[0](y, x), columns[1](y, x), columns[2](y, x), columns[3](y, x), 1);
            auto& [normal, right] =
                tiles[y * tiles_across / capture.rows * tiles_across + x * tiles_across / capture.cols];
            normal += row * row.t();
            right += row * capture(y, x);
        }
    }
    Matrix normal;
    Vector right;
    for (const auto& part : tiles) {
        normal += part.first;
        right += part.second;
    }
    const Vector solution = normal.solve(right, cv::DECOMP_SVD);
    // A model that is wrong errs alike in neighbouring pixels, so whole parts of the field are left out.
    Vector variance;
    for (const auto& part : tiles) {
        const Vector change = (normal - part.first).solve(right - part.second, cv::DECOMP_SVD) - solution;
        variance += change.mul(change);
    }
    // Detail that only the twin has steepens its slopes but holds nothing in place. Dividing by the brightness, as
    // plain least squares would, then makes both the step and its errors far too small.
    const auto [coherence, contrast] = likeness_of(capture, columns[3]);
    const double brightness = std::max(solution[3], 1e-30);
    return {cv::Vec3d(solution[0], solution[1], solution[2]) / std::clamp(contrast, brightness / 4, brightness),
            cv::Vec3d(std::sqrt(variance[0]), std::sqrt(variance[1]), std::sqrt(variance[2])) /
                std::clamp(contrast, brightness / 1000, brightness),
            coherence};
}

class Matcher {
public:
    Matcher(const MatchInput& input, const twin::Twin& twin)
        : input_(input),
          matrix_(unmixing_matrix({&input.response, 1}, {&input.light.wavelength, 1})),
          grey_(channels_of(input.rates, input.sensor.mosaic, matrix_).front()) {
        twin::Design design = input.design;
        const auto covering = [&](int cells) { return static_cast<int>(cells * (design.output.pitch / pitch())); };
        field_ = {covering(design.output.pixels.rows), covering(design.output.pixels.columns)};
        design.output.pixels = {oversampling * (field_.rows + 2 * spare_pixels),
                                oversampling * (field_.columns + 2 * spare_pixels)};
        design.output.pitch = pitch() / oversampling;
        // Each value becomes the mean over a sensor pixel that is centred half a fine pixel before it.
        cv::blur(mat_of(twin.simulate_amplitudes(design, {&input.amplitude, 1}, input.light).front()), fine_,
                 {oversampling, oversampling});
    }

    /// The best match among coarse copies of the two images.
    Placement search(std::span<const Orientation> orientations) const {
        const int binning = std::max(1, std::min(field_.rows, field_.columns) / 64);
        const auto binned = [&](const cv::Mat& image) {
            cv::Mat result;
            cv::resize(image(cv::Rect(0, 0, image.cols / binning * binning, image.rows / binning * binning)), result,
                       {image.cols / binning, image.rows / binning}, 0, 0, cv::INTER_AREA);
            return softened(result, 0.7);
        };
        const Shape shape{field_.rows / binning * binning, field_.columns / binning * binning};
        const int border = std::max(shape.rows, shape.columns) / binning / 2;
        const std::vector<Angle> rotations =
            input_.rotation ? std::vector{input_.rotation->value} : std::vector{0_deg, -4_deg, 4_deg, -8_deg, 8_deg};
        Placement best;
        double best_score = -2;
        for (const Orientation& orientation : orientations) {
            const Image upright = orientation.upright(grey_);
            cv::Mat frame;
            cv::copyMakeBorder(binned(mat_of(upright)), frame, border, border, border, border, cv::BORDER_REPLICATE);
            for (const Angle rotation : rotations) {
                cv::Mat scores;
                cv::matchTemplate(frame, binned(light_on({shape, pitch(), {}, rotation})), scores,
                                  cv::TM_CCOEFF_NORMED);
                double score = 0;
                cv::Point corner;
                cv::minMaxLoc(scores, nullptr, &score, nullptr, &corner);
                if (score <= best_score) continue;
                const double x = (upright.columns() - shape.columns) / 2.0 - (corner.x - border) * binning;
                const double y = (upright.rows() - shape.rows) / 2.0 - (corner.y - border) * binning;
                best = {turned({x * pitch(), y * pitch()}, rotation), rotation, orientation};
                best_score = score;
            }
        }
        return best;
    }

    /// From blurred images to sharp ones, for as long as the sharper ones place the sensor better.
    Located refine(const Placement& start, bool may_turn) const {
        const double coarsest = std::max(4.0, std::min(field_.rows, field_.columns) / 32.0);
        Located best = refine_at(coarsest, start, may_turn).first;
        for (double blur = coarsest; blur > 0;) {
            blur = blur > 2 ? blur / 2.7 : 0;
            const auto [finer, coherence] = refine_at(blur, best.placement, may_turn);
            if (coherence >= least_coherence &&
                error_at_edge(finer, input_.design.output) < 1.5 * error_at_edge(best, input_.design.output))
                best = finer;
        }
        score(best);
        return best;
    }

private:
    Length pitch() const { return input_.sensor.pitch; }

    /// Gauss-Newton steps on offset, rotation and brightness. Returns the coherence at that scale too.
    std::pair<Located, double> refine_at(double blur, const Placement& anchor, bool may_turn) const {
        const FieldMap map = map_for(anchor);
        const cv::Mat_<float> capture = softened(captured(map), blur);
        const double background =
            background_of(captured(map), predicted(map.sensor_plane(), anchor.orientation), std::max(blur, 4.0));
        // A step of 1 in each parameter moves the field's edge by about a pixel.
        const Angle turn = 2_rad / std::max(field_.rows, field_.columns);
        const auto predict = [&](const cv::Vec3d& step) {
            twin::OutputPlane plane = map.sensor_plane();
            const twin::Offset lever =
                turned({plane.offset.x - anchor.offset.x, plane.offset.y - anchor.offset.y}, step[2] * turn);
            plane.offset = {anchor.offset.x + step[0] * pitch() + lever.x,
                            anchor.offset.y + step[1] * pitch() + lever.y};
            plane.rotation += step[2] * turn;
            return softened(predicted(plane, anchor.orientation) + background, blur);
        };
        cv::Vec3d at;
        Step step;
        for (int iteration = 0; iteration < 8; ++iteration) {
            step = step_towards(capture, at, predict, may_turn);
            at += step.change / std::max(1.0, cv::norm(step.change) / (1 + blur));
            if (cv::norm(step.change) < 0.01 + blur / 50) break;
        }
        // Where the steps have not come to rest, the last one says how far they may still go.
        const auto error = [&](int index) { return std::hypot(step.errors[index], step.change[index], finest_step); };
        return {{{{anchor.offset.x + at[0] * pitch(), anchor.offset.y + at[1] * pitch()},
                  anchor.rotation + at[2] * turn,
                  anchor.orientation},
                 {error(0) * pitch(), error(1) * pitch()},
                 error(2) * turn},
                step.coherence};
    }

    /// In the field's own coordinates, as the fine image is.
    FieldMap map_for(const Placement& placement) const {
        return {input_.sensor, {input_.design.output.pixels, input_.design.output.pitch}, placement};
    }

    cv::Mat captured(const FieldMap& map) const { return mat_of(grey_)(rectangle(map.window())); }

    cv::Mat light_on(const twin::OutputPlane& plane) const {
        const double cosine = oversampling * std::cos(plane.rotation.si());
        const double sine = oversampling * std::sin(plane.rotation.si());
        const double x = (plane.pixels.columns - 1) / 2.0;
        const double y = (plane.pixels.rows - 1) / 2.0;
        const cv::Matx23d to_fine(
            cosine, -sine, fine_.cols / 2.0 + oversampling * (plane.offset.x / pitch()) - cosine * x + sine * y, sine,
            cosine, fine_.rows / 2.0 + oversampling * (plane.offset.y / pitch()) - sine * x - cosine * y);
        cv::Mat light;
        cv::warpAffine(fine_, light, to_fine, {plane.pixels.columns, plane.pixels.rows},
                       cv::INTER_CUBIC | cv::WARP_INVERSE_MAP, cv::BORDER_REPLICATE);
        return light;
    }

    /// Through the colour filters and the same reduction as the capture.
    cv::Mat predicted(const twin::OutputPlane& plane, const Orientation& orientation) const {
        const Image light = orientation.as_framed(image_of(light_on(plane)));
        Image mosaic(light.shape());
        add_as_sensed(light, input_.response, 1, input_.sensor.mosaic, mosaic);
        return mat_of(channels_of(mosaic, input_.sensor.mosaic, matrix_).front()).clone();
    }

    void score(Located& located) const {
        const FieldMap map = map_for(located.placement);
        const Image capture = image_of(captured(map));
        const Image twin = image_of(predicted(map.sensor_plane(), map.orientation()));
        located.pcc_on_sensor = pcc(capture.values(), twin.values()).value_or(0);
        located.pcc_on_field = pcc(map.resample(capture).values(), map.resample(twin).values()).value_or(0);
        cv::Mat sums;
        cv::reduce(mat_of(twin), sums, 1, cv::REDUCE_SUM);
        cv::Point brightest;
        cv::minMaxLoc(sums, nullptr, nullptr, nullptr, &brightest);
        mat_of(twin).row(brightest.y).copyTo(located.twin_profile);
        mat_of(capture)
            .row(brightest.y)
            .convertTo(located.capture_profile, CV_32F, sum_of(twin.values()) / sum_of(capture.values()));
    }

    const MatchInput& input_;
    ColourMatrix matrix_;
    Image grey_;
    Shape field_;  ///< In sensor pixels.
    cv::Mat fine_;
};

}  // namespace

Length error_at_edge(const Located& located, const twin::OutputPlane& field) {
    const Length radius = std::max(field.pixels.rows, field.pixels.columns) * field.pitch / 2;
    return Length::from_si(std::hypot(std::max(located.offset_error.x, located.offset_error.y).si(),
                                      located.rotation_error.si() * radius.si()));
}

Located locate(const MatchInput& input, const twin::Twin& twin, std::optional<Orientation> orientation) {
    const Matcher matcher(input, twin);
    const Placement start =
        matcher.search(orientation ? std::span<const Orientation>(&*orientation, 1) : all_orientations());
    const std::optional<KnownRotation>& known = input.rotation;
    if (!known) return matcher.refine(start, true);
    if (known->error > Angle()) {
        Located own = matcher.refine(start, true);
        const Angle apart = abs(own.placement.rotation - known->value);
        const bool differs = apart > 4 * own.rotation_error;
        // A device's errors can turn its image by some tenths of a degree, so only a close match is believed over
        // the other view, and it is no surer than the two agree.
        const bool is_close = own.pcc_on_sensor >= 0.9;
        if (is_close ? differs || own.rotation_error < 2 * known->error : differs && apart > 1_deg) {
            own.rotation_error = std::max(own.rotation_error, apart / 2);
            return own;
        }
    }
    Located held = matcher.refine(start, false);
    held.rotation_error = known->error;
    return held;
}

std::optional<std::array<double, 2>> shift_between(const Image& image, const Image& target) {
    cv::Mat smooth;
    cv::GaussianBlur(mat_of(target), smooth, {}, 1);
    std::array<cv::Mat, 3> columns{cv::Mat(), cv::Mat(), smooth};
    cv::Sobel(smooth, columns[0], CV_32F, 1, 0, 1, -0.5);
    cv::Sobel(smooth, columns[1], CV_32F, 0, 1, 1, -0.5);
    cv::Mat seen;
    cv::GaussianBlur(mat_of(image), seen, {}, 1);
    cv::Matx33d normal;
    cv::Vec3d right;
    for (int row = 0; row < 3; ++row) {
        right[row] = columns[row].dot(seen);
        for (int column = 0; column < 3; ++column) normal(row, column) = columns[row].dot(columns[column]);
    }
    const cv::Vec3d solution = normal.solve(right, cv::DECOMP_CHOLESKY);
    if (!(solution[2] > 0)) return std::nullopt;
    return std::array{solution[0] / solution[2], solution[1] / solution[2]};
}

}  // namespace lightbench::calibration
