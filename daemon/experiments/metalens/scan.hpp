// A scan takes a picture in each of a row of planes behind the lens, with all else unchanged.
#pragma once

#include "daemon/analysis/analysis.hpp"
#include "daemon/experiments/metalens/lens_model.hpp"

namespace lightbench::daemon {
namespace report {
struct Findings;
struct RunData;
}  // namespace report

namespace metalens {

/// Where a point looks, and with what light. The store keeps it with the point.
struct Plane {
    static constexpr const char* column = "metalens";

    static std::optional<Plane> of(const Observation& observation);
    static Plane parse(const std::string& text);
    void put(Observation& observation) const;

    Length wavelength;
    Length distance;          ///< From the lens.
    std::int64_t scan = 0;    ///< The planes of one scan share it, and so does their reference.
    std::int64_t planes = 0;  ///< In that scan.
};

/// Each result of the camera has one of the twin beside it, whose name begins with the second of these.
inline const std::array<std::string, 2> sources{"", "twin_"};
inline constexpr std::size_t least_planes = 5;

/// Measures the spot in each plane, and the light that falls on the lens at each reference point.
std::shared_ptr<Analysis> make_plane_analysis(std::string camera, LensModel model, const twin::Twin& twin);
const std::vector<store::Column>& plane_columns();

/// Follows that, and gives the lens's figures at the last point of each scan.
std::shared_ptr<Analysis> make_scan_analysis(bool has_references);
const std::vector<store::Column>& scan_columns();

void report_scans(const report::RunData& data, report::Findings& findings);

}  // namespace metalens
}  // namespace lightbench::daemon
