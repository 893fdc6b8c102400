#include "daemon/exchange/export.hpp"
#include "daemon/exchange/reprocess.hpp"
#include "daemon/experiments/imager/fit_run.hpp"
#include "daemon/rpc/messages.hpp"
#include "daemon/rpc/reader_permit.hpp"
#include "daemon/rpc/server.hpp"
#include "lightbench/v1/exchange.grpc.pb.h"

namespace lightbench::daemon {
namespace {

using Context = grpc::ServerContext;

void describe(store::Reader& reader, const store::Run& run, v1::Layout& layout) {
    for (const store::SweepAxis& axis : run.axes) {
        v1::SweepAxis& entry = *layout.add_axes();
        entry.mutable_names()->Add(axis.names.begin(), axis.names.end());
        entry.set_size(axis.size);
    }
    daemon::describe(reader.columns(run.id), *layout.mutable_columns());
    for (const auto& [name, shape] : reader.image_shapes(run.id)) {
        v1::StoredImage& entry = *layout.add_images();
        entry.set_name(as_utf8(name));
        entry.set_rows(shape.rows);
        entry.set_columns(shape.columns);
    }
    for (const auto& [point, reason] : reader.rejections(run.id)) (*layout.mutable_rejected())[point] = as_utf8(reason);
    for (const store::CameraEntry& camera : reader.cameras(run.id)) {
        if (camera.frames == 0) continue;
        v1::StoredCamera& entry = *layout.add_cameras();
        entry.set_name(camera.name);
        entry.set_rows(camera.format.shape.rows);
        entry.set_columns(camera.format.shape.columns);
        entry.set_mosaic(std::string(name_of(camera.format.mosaic)));
        entry.set_bits(camera.format.bits);
        if (camera.format.floats) entry.set_float_unit(si_unit(*camera.format.floats));
        entry.set_pitch(camera.format.pitch.si());
        entry.set_most_frames_a_point(reader.most_frames_a_point(run.id, camera.name));
    }
}

void send_outcome(grpc::ServerWriter<v1::FitProgress>& stream, const exchange::FitOutcome& outcome) {
    constexpr std::size_t part_bytes = 1 << 20;
    v1::FitProgress summary;
    summary.set_json(outcome.json);
    summary.set_text(outcome.text);
    send(stream, summary);
    for (const auto& [name, bytes] : outcome.files) {
        for (std::size_t start = 0; start < bytes.size(); start += part_bytes) {
            v1::FitProgress part;
            part.set_file_name(name);
            part.set_file_part(bytes.substr(start, part_bytes));
            send(stream, part);
        }
    }
}

class ExchangeService final : public v1::Exchange::Service {
public:
    explicit ExchangeService(Daemon& daemon) : daemon_(daemon) {}

    grpc::Status GetLayout(Context* context, const v1::RunRequest* request, v1::Layout* reply) override {
        return answer(context, Right::watch, [&] {
            store::Reader reader = daemon_.reader();
            describe(reader, reader.run(request->run()), *reply);
        });
    }

    grpc::Status ReadImages(Context* context, const v1::ImagesRequest* request,
                            grpc::ServerWriter<v1::NamedChunk>* stream) override {
        return answer(context, Right::watch, [&] {
            const ReaderPermit permit;
            store::Reader reader = daemon_.reader();
            const store::RunId run = reader.run(request->run()).id;
            const store::NamedImages images =
                request->at_sensor_resolution()
                    ? exchange::sensor_images_of(reader, run, daemon_.twin)(request->point())
                    : reader.images(run, request->point());
            for (const auto& [name, image] : images) {
                v1::NamedChunk piece;
                piece.set_name(as_utf8(name));
                for_each_chunk(image.shape(), "float32", std::as_bytes(image.values()), *piece.mutable_chunk(),
                               [&] { send(*stream, piece); });
            }
        });
    }

    grpc::Status Export(Context* context, const v1::ExportRequest* request, google::protobuf::Empty*) override {
        return answer(context, Right::command, [&] {
            store::Reader reader = daemon_.reader();
            exchange::export_run(reader, request->run(), local_path(*context, request->destination()),
                                 request->format(), request->sensor_images() ? &daemon_.twin : nullptr);
        });
    }

    grpc::Status Import(Context* context, const v1::ImportRequest* request,
                        grpc::ServerWriter<v1::Run>* stream) override {
        return answer(context, Right::command, [&] {
            const auto path = local_path(*context, request->path());
            compute(*context, exchange::plan_import(path, request->name(), daemon_.twin), *stream);
        });
    }

    grpc::Status Reprocess(Context* context, const v1::ReprocessRequest* request,
                           grpc::ServerWriter<v1::Run>* stream) override {
        return answer(context, Right::command, [&] {
            exchange::ReprocessRequest asked{.run = request->run(), .same_calibration = request->same_calibration()};
            if (request->has_design()) asked.design = open_source(*context, request->design());
            if (request->has_results()) asked.results = open_source(*context, request->results());
            store::Reader reader = daemon_.reader();
            compute(*context, exchange::plan_reprocessing(reader, asked, daemon_.twin), *stream);
        });
    }

    grpc::Status Fit(Context* context, const v1::FitRequest* request,
                     grpc::ServerWriter<v1::FitProgress>* stream) override {
        return answer(context, Right::command, [&] {
            exchange::FitRequest fit{request->run(), request->free_input(), {}, request->design_stem()};
            if (!request->wavelength_error().empty()) fit.wavelength_error = parse<Length>(request->wavelength_error());
            if (fit.wavelength_error.value_or(0_nm) < 0_nm)
                throw Error(Cause::bad_input, "the wavelengths' error is negative", "Give a standard error");
            const auto tell = [&](const store::Run& run) {
                v1::FitProgress progress;
                *progress.mutable_run() = announced(run);
                send(*stream, progress);
            };
            exchange::fit_run(fit, daemon_.store, daemon_.twin, {client_of(*context), tell},
                              [&](const exchange::FitOutcome& outcome) { send_outcome(*stream, outcome); });
        });
    }

private:
    /// Tells the run's watchers that it has changed.
    v1::Run announced(const store::Run& run) {
        daemon_.progress.touched(run.id);
        return to_message(daemon_.progress.view(run));
    }

    void compute(const Context& context, const exchange::DerivedRun& derived, grpc::ServerWriter<v1::Run>& stream) {
        exchange::compute(derived, daemon_.store, daemon_.loop,
                          {client_of(context), [&](const store::Run& run) { send(stream, announced(run)); }});
    }

    Daemon& daemon_;
};

}  // namespace

std::unique_ptr<grpc::Service> make_exchange_service(Daemon& daemon) {
    return std::make_unique<ExchangeService>(daemon);
}

}  // namespace lightbench::daemon
