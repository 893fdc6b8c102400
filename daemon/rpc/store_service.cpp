#include <fmt/format.h>

#include "daemon/engine/calibrations.hpp"
#include "daemon/report/report.hpp"
#include "daemon/rpc/messages.hpp"
#include "daemon/rpc/reader_permit.hpp"
#include "daemon/rpc/server.hpp"
#include "daemon/store/upkeep.hpp"
#include "lightbench/v1/store.grpc.pb.h"

namespace lightbench::daemon {
namespace {

using Context = grpc::ServerContext;
using Empty = google::protobuf::Empty;
using store::Reader;

v1::Calibration to_message(const store::CalibrationEntry& entry) {
    const calibration::Record& record = entry.record;
    v1::Calibration message;
    message.set_id(record.id);
    message.set_kind(record.subject.kind);
    message.set_key(record.subject.key);
    message.set_run(entry.run);
    message.set_time(entry.time);
    message.set_summary(as_utf8(record.summary));
    message.mutable_values()->insert(record.values.begin(), record.values.end());
    message.mutable_depends_on()->insert(record.depends_on.begin(), record.depends_on.end());
    message.set_plot(as_utf8(record.plot));
    return message;
}

/// Damage to the audit trail hides no run from a list. `verify` reports it.
v1::Run with_fields(Reader& reader, const RunView& run) {
    v1::Run message = daemon::to_message(run);
    store::Faults().attempt([&] {
        for (const auto& [name, value] : reader.fields(run.id))
            (*message.mutable_fields())[as_utf8(name)] = as_utf8(value);
    });
    return message;
}

/// Of an annotation's fields and points. It refuses the whole if any is wrong.
std::vector<store::Event> events_for(const v1::Annotation& annotation, const RunView& run, const std::string& client) {
    const auto stored = [&](std::int64_t point) {
        if (point >= 0 && point < run.points) return point;
        throw Error(Cause::not_found, fmt::format("run {} has no point {}", run.id, point),
                    fmt::format("It has {} points, counted from 0", run.points));
    };
    std::vector<store::Event> events;
    for (const auto& [name, value] : annotation.fields())
        events.push_back(store::field_event(run.id, client, name, value));
    for (const auto& [point, why] : annotation.reject())
        events.push_back(store::reject_event(run.id, client, stored(point), why));
    for (const std::int64_t point : annotation.restore())
        events.push_back(store::restore_event(run.id, client, stored(point)));
    return events;
}

class StoreService final : public v1::Store::Service {
public:
    explicit StoreService(Daemon& daemon) : daemon_(daemon) {}

    grpc::Status ListRuns(Context* context, const v1::Search* request, grpc::ServerWriter<v1::Run>* stream) override {
        return reading(context, Right::watch, [&](Reader& reader) {
            const store::Search search{request->text(),   request->tag(),
                                       request->status(), request->newest(),
                                       request->name(),   {request->fields().begin(), request->fields().end()},
                                       request->since(),  request->before()};
            for (store::Run& run : reader.runs(search))
                send(*stream, with_fields(reader, daemon_.progress.view(std::move(run))));
        });
    }

    grpc::Status GetRun(Context* context, const v1::RunRequest* request, v1::Run* reply) override {
        return reading(context, Right::watch,
                       [&](Reader& reader) { *reply = with_fields(reader, view(reader, request->run())); });
    }

    grpc::Status ReadPoints(Context* context, const v1::PointRange* request,
                            grpc::ServerWriter<v1::Points>* stream) override {
        return reading(context, Right::watch, [&](Reader& reader) {
            read_points(reader, request->run(), request->first(), end_of(reader, *request),
                        [&](v1::Points& points) { send(*stream, points); });
        });
    }

    grpc::Status ReadArrays(Context* context, const v1::ArrayRange* request,
                            grpc::ServerWriter<v1::ArrayChunk>* stream) override {
        return reading(context, Right::watch, [&](Reader& reader) {
            send_arrays(*stream, reader, request->run(), reader.array_column(request->run(), request->name()),
                        request->first(), end_of(reader, *request));
        });
    }

    grpc::Status ReadAxis(Context* context, const v1::ArrayRange* request,
                          grpc::ServerWriter<v1::ArrayChunk>* stream) override {
        return reading(context, Right::watch, [&](Reader& reader) {
            const auto axis = reader.array_column(request->run(), request->name()).axis;
            send_array(*stream, {1, static_cast<int>(axis->values.size())}, "float64",
                       std::as_bytes(std::span(axis->values)));
        });
    }

    grpc::Status ReadFrame(Context* context, const v1::FrameRequest* request,
                           grpc::ServerWriter<v1::ArrayChunk>* stream) override {
        return reading(context, Right::watch, [&](Reader& reader) {
            const auto cameras = reader.cameras(view(reader, request->run()).id);
            const std::string camera =
                request->camera().empty() && cameras.size() == 1 ? cameras.front().name : request->camera();
            const std::vector<Frame> frames = reader.frames(request->run(), request->point(), camera);
            if (request->index() >= frames.size()) {
                throw Error(Cause::not_found, fmt::format("point {} of run {} has {} frames from '{}'",
                                                          request->point(), request->run(), frames.size(), camera));
            }
            send_pixels(*stream, frames[request->index()].pixels);
        });
    }

    grpc::Status ListEvents(Context* context, const v1::RunRequest* request,
                            grpc::ServerWriter<v1::Event>* stream) override {
        return reading(context, Right::watch, [&](Reader& reader) {
            for (const store::Event& event : reader.events(request->run())) {
                v1::Event message;
                message.set_time(event.time);
                message.set_run(event.run);
                message.set_actor(as_utf8(event.actor));
                message.set_action(event.action);
                message.set_detail(as_utf8(event.detail));
                send(*stream, message);
            }
        });
    }

    grpc::Status ListCalibrations(Context* context, const v1::RunRequest* request,
                                  grpc::ServerWriter<v1::Calibration>* stream) override {
        return reading(context, Right::watch, [&](Reader& reader) {
            const auto entries = reader.calibrations(request->run());
            std::vector<std::string> states(entries.size());
            if (request->run() == 0 && daemon_.has_bench() && !daemon_.controller().bench.experiments.empty()) {
                states = states_of(reader, entries, present_conditions(daemon_.controller().facilities));
            }
            for (std::size_t index = 0; index < entries.size(); ++index) {
                v1::Calibration message = to_message(entries[index]);
                message.set_state(as_utf8(states[index]));
                send(*stream, message);
            }
        });
    }

    grpc::Status Annotate(Context* context, const v1::Annotation* request, v1::Run* reply) override {
        return reading(context, Right::command, [&](Reader& reader) {
            const store::RunId run = reader.run(request->run()).id;
            const std::vector<store::Event> events = events_for(*request, view(reader, run), client_of(*context));
            for (const bool present : {true, false}) {
                for (const std::string& tag : present ? request->add_tags() : request->remove_tags()) {
                    daemon_.store.set_tag(run, tag, present);
                    daemon_.store.log({run, client_of(*context), present ? "tag" : "untag", tag});
                }
            }
            if (!request->note().empty()) daemon_.store.log({run, client_of(*context), "note", request->note()});
            for (const store::Event& event : events) daemon_.store.log(event);
            *reply = with_fields(reader, view(reader, run));
        });
    }

    grpc::Status Report(Context* context, const v1::ReportRequest* request,
                        grpc::ServerWriter<v1::Bytes>* stream) override {
        return reading(context, Right::watch, [&](Reader& reader) {
            const std::vector<std::int64_t> runs(request->runs().begin(), request->runs().end());
            const std::string page = render_report(reader, runs);
            constexpr std::size_t piece = 1 << 20;
            for (std::size_t start = 0; start < page.size(); start += piece) {
                v1::Bytes message;
                message.set_data(page.substr(start, piece));
                send(*stream, message);
            }
        });
    }

    grpc::Status Verify(Context* context, const v1::RunRequest* request, v1::Verdict* reply) override {
        return reading(context, Right::watch, [&](Reader& reader) {
            const store::Verdict verdict = store::verify(reader, request->run());
            reply->set_runs(verdict.runs);
            reply->set_points(verdict.points);
            reply->set_frames(verdict.frames);
            for (const std::string& fault : verdict.faults) reply->add_faults(as_utf8(fault));
        });
    }

    grpc::Status Backup(Context* context, const v1::BackupRequest* request, Empty*) override {
        return reading(context, Right::command, [&](Reader& reader) {
            store::back_up(reader, local_path(*context, request->destination()));
            daemon_.store.log_if_possible({0, client_of(*context), "backup", request->destination()});
        });
    }

    grpc::Status Delete(Context* context, const v1::RunRequest* request, Empty*) override {
        return reading(context, Right::command, [&](Reader& reader) {
            RunView run{{.id = request->run(), .status = store::Status::failed}};
            store::Faults().attempt([&] { run = view(reader, run.id); });
            if (run.under_way())
                throw Error(Cause::busy, fmt::format("run {} is {}", run.id, name_of(run.status)), "Abort it first");
            daemon_.store.remove(run.id);
            daemon_.progress.touched(run.id);
            daemon_.store.log_if_possible({run.id, client_of(*context), "delete", run.name});
        });
    }

private:
    RunView view(Reader& reader, store::RunId run) const { return daemon_.progress.view(reader, run); }

    /// Of a range of points, as far as the run has them.
    std::int64_t end_of(Reader& reader, const auto& range) const {
        if (range.first() < 0 || range.count() < 0) throw Error(Cause::bad_input, "points are counted from 0");
        const std::int64_t left = view(reader, range.run()).points - range.first();
        return range.first() + (range.count() == 0 ? left : std::min(left, range.count()));
    }

    grpc::Status reading(Context* context, Right right, const std::function<void(Reader&)>& action) const {
        return answer(context, right, [&] {
            const ReaderPermit permit;
            Reader reader = daemon_.reader();
            action(reader);
        });
    }

    Daemon& daemon_;
};

}  // namespace

std::unique_ptr<grpc::Service> make_store_service(Daemon& daemon) { return std::make_unique<StoreService>(daemon); }

}  // namespace lightbench::daemon
