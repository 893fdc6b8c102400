#include "daemon/exchange/processed_images.hpp"

#include <fmt/format.h>

#include <cstdio>
#include <iostream>

#include "daemon/exchange/setup.hpp"
#include "daemon/exchange/stored_run.hpp"
#include "daemon/experiments/imager/comparing.hpp"

namespace lightbench::daemon::exchange {

ImageSource sensor_images_of(store::Reader& reader, store::RunId run, twin::Twin& twin) {
    const auto is_capture = [](const auto& image) { return image.first.starts_with("capture"); };
    const store::Run record = reader.run(run);
    if (std::ranges::none_of(reader.image_shapes(run), is_capture) ||
        std::ranges::count(reader.columns(run), scene_column.name, &store::Column::name) == 0) {
        throw Error(Cause::not_found, fmt::format("run {} has no processed images", run),
                    "Only a run that compared its captures with the twin has them");
    }
    auto [camera, optics] = stored_optics(reader, record);
    const auto comparer =
        std::make_shared<calibration::Comparer>(std::move(optics), records_used_by(reader, run), twin);
    const FrameSource darks = dark_frames_of(reader, run, camera);
    return [=, &reader, camera = camera](std::int64_t point) {
        if (std::ranges::none_of(reader.images(run, point), is_capture)) return store::NamedImages();
        const store::Table row = reader.points(run, point, point + 1);
        const auto& scene = std::get<std::string>(row.find(scene_column.name, scene_column.role)->front());
        return comparer->sensor_images(parse_scene(scene).scene, reader.frames(run, point, camera), darks(point));
    };
}

void print_sensor_images(store::Reader& reader, store::RunId run) {
    twin::Twin twin;
    const ImageSource images = sensor_images_of(reader, run, twin);
    for (std::int64_t point = 0; std::cin >> point;) {
        for (const auto& [name, image] : images(point)) {
            fmt::print("{} {} {} {}\n", point, image.rows(), image.columns(), name);
            std::fwrite(image.data(), sizeof(float), image.size(), stdout);
        }
    }
}

}  // namespace lightbench::daemon::exchange
