#include "daemon/exchange/derived_run.hpp"
#include "daemon/exchange/export.hpp"
#include "daemon/rpc/messages.hpp"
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
    for (const store::Column& column : reader.columns(run.id)) *layout.add_columns() = to_message(column);
    for (const store::CameraEntry& camera : reader.cameras(run.id)) {
        if (camera.frames == 0) continue;
        v1::StoredCamera& entry = *layout.add_cameras();
        entry.set_name(camera.name);
        entry.set_rows(camera.format.shape.rows);
        entry.set_columns(camera.format.shape.columns);
        entry.set_mosaic(std::string(name_of(camera.format.mosaic)));
        entry.set_bits(camera.format.bits);
        entry.set_pitch(camera.format.pitch.si());
        entry.set_most_frames_a_point(reader.most_frames_a_point(run.id, camera.name));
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

    grpc::Status Export(Context* context, const v1::ExportRequest* request, google::protobuf::Empty*) override {
        return answer(context, Right::command, [&] {
            store::Reader reader = daemon_.reader();
            exchange::export_run(reader, request->run(), local_path(*context, request->destination()),
                                 request->format());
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
            std::optional<File> design;
            if (request->has_design()) design = open_source(*context, request->design());
            store::Reader reader = daemon_.reader();
            compute(*context, exchange::plan_reprocessing(reader, request->run(), design, request->same_calibration()),
                    *stream);
        });
    }

private:
    void compute(const Context& context, exchange::DerivedRun derived, grpc::ServerWriter<v1::Run>& stream) {
        exchange::compute(std::move(derived), daemon_.store, daemon_.loop, daemon_.twin, client_of(context),
                          [&](const store::Run& run) {
                              daemon_.progress.touched(run.id);
                              send(stream, to_message(daemon_.progress.view(run)));
                          });
    }

    Daemon& daemon_;
};

}  // namespace

std::unique_ptr<grpc::Service> make_exchange_service(Daemon& daemon) {
    return std::make_unique<ExchangeService>(daemon);
}

}  // namespace lightbench::daemon
