#pragma once

#include "common/svg_plot.hpp"
#include "daemon/report/html.hpp"

// Figures that can be taken out of the page. The links hold their files, so the page stays self-contained.
namespace lightbench::daemon::report {

/// Links to the figure as SVG and, unless `numbers` is empty, to those as CSV.
Html download_links(std::string_view title, std::string_view svg, std::string_view numbers);

/// The plot, with its links.
Html plot_figure(const Plot& plot);
/// Likewise for one from the store. It is shown as an image, in which no script can run.
Html stored_plot(std::string_view svg, std::string_view description);

/// Parts of a figure that is made of images. Lengths are in the SVG's pixels.
std::string svg_image(double x, double y, double width, double height, std::string_view url);
std::string svg_text(double x, double y, std::string_view text, std::string_view anchor = "middle");
std::string svg_file(double width, double height, std::string_view title, std::string_view body);

}  // namespace lightbench::daemon::report
