#pragma once

#include <functional>
#include <limits>
#include <span>

#include "calibration/uncertainty.hpp"
#include "daemon/analysis/signal.hpp"

/// Fits a model to each pass of a sweep. A kind of fit brings only its model.
namespace lightbench::daemon {

/// A point that has this cell gives no sample to a fit over several points. `reprocess` puts it on rejected ones.
inline const store::Column left_out_column{.name = "left_out", .role = store::Role::about, .derived = true};

/// What is fitted, and against what.
struct FitSubject {
    /// From `{KEY: NAME, against: NAME}`. With `wanted`, it has to be against that dimension. Without, an array with no
    /// `against` is fitted along its own axis.
    FitSubject(const yaml::Node& spec, const std::string& key, const RunLayout& layout,
               std::optional<Dimension> wanted = {});

    Dimension x_dimension() const { return against ? against->dimension : signal.column().axis->dimension; }
    Dimension y_dimension() const { return signal.column().dimension; }

    Signal signal;
    std::optional<store::Column> against;
    std::int64_t pass_size = 0;  ///< 0 where the points lie on no grid.
    std::int64_t stride = 1;     ///< How far a pass's neighbours are apart in the grid's flat index.
};

struct FitModel {
    struct Sample {
        double x = 0;
        double y = 0;
    };

    struct Outcome {
        std::vector<std::optional<calibration::Estimate>> figures;  ///< It may stop short.
        std::string gap;                                            ///< Why some or all are absent.
    };

    std::vector<std::pair<std::string, Dimension>> figures;
    std::size_t least_samples = 0;
    /// The samples are finite, and in order of x.
    std::function<Outcome(std::span<const Sample>)> fit;
    /// Samples beyond these are left out.
    double lowest_x = -std::numeric_limits<double>::infinity();
    double highest_x = std::numeric_limits<double>::infinity();
};

/// It stores each figure as NAME.FIGURE, with NAME.FIGURE_error.
std::shared_ptr<Analysis> make_fit(const std::string& name, FitSubject subject, FitModel model);

}  // namespace lightbench::daemon
