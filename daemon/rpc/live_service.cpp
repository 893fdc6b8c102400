#include <algorithm>

#include "calibration/exposure.hpp"
#include "daemon/console/picture.hpp"
#include "daemon/console/viewfinder.hpp"
#include "daemon/experiments/imager/live_comparison.hpp"
#include "daemon/experiments/optics/optics.hpp"
#include "daemon/rpc/messages.hpp"
#include "daemon/rpc/reader_permit.hpp"
#include "daemon/rpc/server.hpp"
#include "lightbench/v1/console.grpc.pb.h"

namespace lightbench::daemon {
namespace {

using Context = grpc::ServerContext;

constexpr std::uint32_t longest_side = 1024;

std::uint64_t frame_number(double after) {
    return after >= 1 && after < 0x1p53 ? static_cast<std::uint64_t>(after) : 0;
}

template <class T>
std::string bytes_in(const Array2<T>& array) {
    return {reinterpret_cast<const char*>(array.data()), array.values().size_bytes()};
}

void describe(const Frame& frame, const SensorFormat& format, const v1::ViewRequest& request, v1::Picture& reply) {
    const auto pixels = [](std::uint32_t count) { return static_cast<int>(std::min(count, 1U << 30)); };
    const console::Region region{
        pixels(request.top()), pixels(request.left()), {pixels(request.rows()), pixels(request.columns())}};
    const int side = pixels(request.side() == 0 ? longest_side : std::min(request.side(), longest_side));
    calibration::FrameLevels levels = calibration::levels_of(frame.pixels, format);
    const int bits = format.floats ? 16 : format.bits;
    console::Quantized floats;
    if (format.floats) {
        floats = console::quantized(*frame.pixels.floats());
        levels.ceilings.fill((1 << bits) - 1);
        reply.mutable_floats()->set_zero(floats.zero);
        reply.mutable_floats()->set_step(floats.step);
        reply.mutable_floats()->set_unit(si_unit(*format.floats));
    }
    const RawImage& counts = format.floats ? floats.counts : *frame.pixels;
    const console::Binned picture =
        console::binned(counts, format.mosaic, region, side, levels.clipped > 0 ? &levels.ceilings : nullptr);
    reply.set_top(picture.top);
    reply.set_left(picture.left);
    reply.set_bin(picture.bin);
    reply.set_rows(picture.levels.rows());
    reply.set_columns(picture.levels.columns());
    reply.set_levels(bytes_in(picture.levels));
    reply.set_clipped(bytes_in(picture.clipped));
    reply.set_mean(levels.mean);
    reply.set_peak(levels.peak);
    reply.set_clipped_share(levels.clipped);
    for (const std::uint32_t count : console::histogram_of(counts, bits)) reply.add_histogram(count);
    reply.set_full_scale((1U << bits) - 1);
    reply.set_exposure(frame.exposure.si());
    reply.set_pitch(format.pitch.si());
}

void describe(const LiveScores& comparison, const std::string& wanted, v1::Likeness& reply) {
    constexpr std::string_view capture = "capture";
    for (const auto& [name, image] : comparison.images) {
        if (name.starts_with(capture)) reply.add_lines(name.substr(capture.size()));
    }
    if (reply.lines().empty()) return;
    reply.set_line(std::ranges::count(reply.lines(), wanted) > 0 ? wanted : reply.lines(0));
    const std::string& line = reply.line();
    for (const auto& [name, image] : comparison.images) {
        if (name == "twin" + line) reply.set_twin(bytes_in(image));
        if (name != "capture" + line) continue;
        reply.set_capture(bytes_in(image));
        reply.set_rows(image.rows());
        reply.set_columns(image.columns());
    }
    for (const auto& [name, score] : comparison.scores) {
        if (name.ends_with(line)) (*reply.mutable_scores())[name.substr(0, name.size() - line.size())] = score;
    }
}

class LiveService final : public v1::Live::Service {
public:
    explicit LiveService(Daemon& daemon) : daemon_(daemon), viewfinder_(daemon) {}

    grpc::Status View(Context* context, const v1::ViewRequest* request, v1::Picture* reply) override {
        return answer(context, Right::watch, [&] {
            const ReaderPermit permit;
            Instrument& camera = viewfinder_.camera(request->camera());
            const auto shot = viewfinder_.next_shot(camera, frame_number(request->after()));
            reply->set_frame(static_cast<double>(shot.number));
            reply->set_run(shot.run);
            if (shot.frame.pixels) describe(shot.frame, camera.parts().camera->format(), *request, *reply);
        });
    }

    grpc::Status Compare(Context* context, const v1::CompareRequest* request, v1::Likeness* reply) override {
        return answer(context, Right::watch, [&] {
            const ReaderPermit permit;
            const Bench& bench = daemon_.controller().bench;
            const Settings scene = from_message(bench.catalog, request->scene());
            const auto shot = viewfinder_.next_shot(*optics_of(bench).path.camera, frame_number(request->after()));
            reply->set_frame(static_cast<double>(shot.number));
            reply->set_run(shot.run);
            if (shot.run == 0) {
                if (shot.frame.pixels)
                    describe(live_.compare(daemon_.controller().facilities, shot.frame, scene), request->line(),
                             *reply);
                return;
            }
            store::Reader reader = daemon_.reader();
            const auto point = reader.newest_with_images(shot.run, daemon_.progress.view(reader, shot.run).points);
            if (!point) return;
            reply->set_point(*point);
            describe(scores_of(reader.points(shot.run, *point, *point + 1), reader.images(shot.run, *point)),
                     request->line(), *reply);
        });
    }

private:
    Daemon& daemon_;
    console::Viewfinder viewfinder_;
    LiveComparison live_;
};

}  // namespace

std::unique_ptr<grpc::Service> make_live_service(Daemon& daemon) { return std::make_unique<LiveService>(daemon); }

}  // namespace lightbench::daemon
