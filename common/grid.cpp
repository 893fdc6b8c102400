#include "common/grid.hpp"

#include <fmt/format.h>

namespace lightbench {

std::vector<GridPoint> grid_points(const std::string& name, const yaml::Node& entry) {
    constexpr std::int64_t most_points = 10'000;
    std::vector<GridPoint> points{{name}};
    const auto grid = entry.find("grid");
    if (!grid) return points;
    for (const auto& [along, range] : grid->entries()) {
        const std::int64_t count =
            range.allow_keys({"from", "step", "points"})["points"].integer(1, most_points / std::ssize(points));
        std::vector<GridPoint> more;
        for (const GridPoint& point : points) {
            for (std::int64_t step = 0; step < count; ++step)
                more.emplace_back(GridPoint{fmt::format("{}-{}", point.name, step + 1), point.steps})
                    .steps.push_back(step);
        }
        points = std::move(more);
    }
    return points;
}

Stack<float> images_for_points(const yaml::Node& node, std::size_t count, Shape shape) {
    Stack<float> stack = node.blame([&] { return read_images(node.file()); });
    if (stack.images.size() == count && stack.images.front().shape() == shape) return stack;
    if (count > 1 && stack.images.size() != count) {
        node.fail(
            fmt::format("the grid has {} points, and {} has images for {}", count, node.text(), stack.images.size()),
            "Give a stack with an image for each point");
    }
    node.fail(fmt::format("{} is not {} of {} x {} pixels", node.text(), count > 1 ? "a stack" : "one image",
                          shape.rows, shape.columns),
              "Draw each object on the design's input grid");
}

}  // namespace lightbench
