#include <fmt/format.h>

#include <Eigen/Cholesky>
#include <algorithm>

#include "daemon/experiments/metalens/focal_spot.hpp"
#include "daemon/experiments/metalens/scan.hpp"

namespace lightbench::daemon::metalens {
namespace {

/// As shares of the brightest plane's peak: the planes that place the focus, the least that its neighbours may have,
/// and what the scan must fall to on both sides.
constexpr double fitted_share = 0.75;
constexpr double least_beside = 0.4;
constexpr double most_at_ends = 0.9;

/// One plane's results, each NaN where it has none.
struct Sample {
    double distance;
    double peak;
    double fwhm;
    double strehl;
    double power;
};

/// The planes round the brightest, through which parabolas give each result at the focus.
class Focus {
public:
    explicit Focus(std::vector<Sample> samples) {
        std::ranges::sort(samples, {}, &Sample::distance);
        const auto top =
            std::ranges::max_element(samples, {}, [](const Sample& each) { return std::fmax(each.peak, 0); });
        const auto is_dim = [&](const Sample& each) { return each.peak < most_at_ends * top->peak; };
        if (std::isnan(top->peak)) throw Error(Cause::out_of_range, "no plane has a spot");
        if (std::none_of(samples.begin(), top, is_dim) || std::none_of(top, samples.end(), is_dim))
            throw Error(Cause::out_of_range, "the scan does not pass through the focus", "Widen it");
        auto first = top - 1;
        auto last = top + 1;
        if (std::isnan(first->peak + last->peak))
            throw Error(Cause::out_of_range, "a plane beside the brightest has a fault");
        if (std::min(first->peak, last->peak) < least_beside * top->peak)
            throw Error(Cause::out_of_range, "the steps are too long for the depth of focus", "Take more planes");
        while (first != samples.begin() && first[-1].peak > fitted_share * top->peak) --first;
        while (last + 1 != samples.end() && last[1].peak > fitted_share * top->peak) ++last;
        near_.assign(first, last + 1);

        const Eigen::Vector3d curve = parabola(&Sample::peak);
        place_ = -curve[1] / (2 * curve[2]);
        const bool has_peak = curve[2] < 0 && place_ > 0 && place_ < 1;
        if (!has_peak)
            throw Error(Cause::out_of_range, "the peak has no clear maximum along the scan", "Average more frames");
    }

    double at(double Sample::* result) const { return std::exp(parabola(result).dot(terms_at(place_))); }
    double distance() const { return std::lerp(near_.front().distance, near_.back().distance, place_); }

private:
    static Eigen::Vector3d terms_at(double place) { return {1, place, place * place}; }

    /// Of a result's logarithm, against a place that runs from 0 at the first of the planes to 1 at the last.
    Eigen::Vector3d parabola(double Sample::* result) const {
        Eigen::Matrix3d normal = Eigen::Matrix3d::Zero();
        Eigen::Vector3d sums = Eigen::Vector3d::Zero();
        for (const Sample& sample : near_) {
            const Eigen::Vector3d terms =
                terms_at((sample.distance - near_.front().distance) / (near_.back().distance - near_.front().distance));
            normal += terms * terms.transpose();
            sums += terms * std::log(sample.*result);
        }
        return normal.llt().solve(sums);
    }

    std::vector<Sample> near_;
    double place_ = 0;
};

class ScanAnalysis final : public Analysis {
public:
    explicit ScanAnalysis(bool has_references) : has_references_(has_references) {}

    std::vector<std::string> inputs() const override { return {"plane_peak"}; }
    std::vector<store::Column> outputs() const override { return scan_columns(); }
    bool is_sequential() const override { return true; }

    void recall(store::Reader& reader, store::RunId run) override {
        constexpr std::int64_t page = 1000;
        store::Columns columns;
        const std::int64_t points = reader.run(run).points;
        for (std::int64_t first = 0; first < points; first += page) {
            const store::Table table = reader.points(run, first, first + page);
            for (std::size_t row = 0; row < table.points.size(); ++row) add(Observation(columns, table, row));
        }
    }

    void compute(Observation& observation) override {
        const std::optional<Scan> scan = add(observation);
        for (std::size_t source = 0; scan && source < sources.size(); ++source) {
            try {
                conclude(*scan, source, observation);
            } catch (const Error& error) {
                observation.add_fault(error.about("no " + sources[source] + "focal_length").what());
            }
        }
    }

private:
    struct Scan {
        std::array<std::vector<Sample>, 2> samples;  ///< By source.
        std::optional<double> incident;
    };

    /// Returns the scan that ends at this point, if one does.
    std::optional<Scan> add(const Observation& observation) {
        const auto plane = Plane::of(observation);
        if (!plane) return std::nullopt;
        Scan& scan = scans_[plane->scan];
        if (const auto incident = observation.number("incident_power")) scan.incident = incident;
        if (observation.kind != PointKind::measure) return std::nullopt;
        for (std::size_t source = 0; source < sources.size(); ++source) {
            const auto value = [&](const char* name) {
                return observation.number(sources[source] + name).value_or(NAN);
            };
            scan.samples[source].push_back({plane->distance.si(), value("plane_peak"), value("plane_fwhm"),
                                            value("plane_strehl"), value("plane_power")});
        }
        if (std::ssize(scan.samples[0]) < plane->planes) return std::nullopt;
        return std::move(scans_.extract(plane->scan).mapped());
    }

    void conclude(const Scan& scan, std::size_t source, Observation& observation) const {
        const Focus focus(scan.samples[source]);
        const auto put = [&](const char* figure, double value, std::string_view cause_of_none = {}) {
            const std::string name = sources[source] + figure;
            observation.put(column_for(name, scan_columns()), value);
            if (std::isnan(value)) observation.add_fault(fmt::format("no {}: {}", name, cause_of_none));
        };
        const auto cut_within = [](double widths) {
            return fmt::format("the frame ends within {} widths of the spot", widths);
        };
        put("focal_length", focus.distance());
        put("fwhm", focus.at(&Sample::fwhm), "the spot has no half maximum");
        put("strehl", focus.at(&Sample::strehl), cut_within(strehl_widths));
        // The twin's power is a share already.
        if (source == 1 || scan.incident) {
            put("focusing_efficiency", focus.at(&Sample::power) / (source == 1 ? 1 : *scan.incident),
                cut_within(focused_widths));
        } else if (has_references_) {
            put("focusing_efficiency", NAN, "the scan has no sound reference with the lens out");
        }
    }

    bool has_references_;
    std::map<std::int64_t, Scan> scans_;  ///< Those under way.
};

}  // namespace

const std::vector<store::Column>& scan_columns() {
    static const std::vector<store::Column> columns = [] {
        std::vector<store::Column> all;
        for (const auto& [name, dimension] : {std::pair("focal_length", Dimension::length),
                                              {"fwhm", Dimension::length},
                                              {"strehl", Dimension::number},
                                              {"focusing_efficiency", Dimension::fraction}}) {
            for (const std::string& source : sources) all.push_back(result_column(source + name, dimension));
        }
        return all;
    }();
    return columns;
}

std::shared_ptr<Analysis> make_scan_analysis(bool has_references) {
    return std::make_shared<ScanAnalysis>(has_references);
}

}  // namespace lightbench::daemon::metalens
