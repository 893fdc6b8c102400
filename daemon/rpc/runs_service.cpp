#include <fmt/format.h>

#include "daemon/rpc/messages.hpp"
#include "daemon/rpc/reader_permit.hpp"
#include "daemon/rpc/server.hpp"
#include "lightbench/v1/runs.grpc.pb.h"

namespace lightbench::daemon {
namespace {

using Context = grpc::ServerContext;
using store::Status;

void fill(v1::Forecast& message, const Forecast& forecast) {
    message.set_points(forecast.points);
    message.set_seconds(forecast.duration.si());
    message.set_bytes(forecast.disk.si());
    message.set_needs_operator(forecast.needs_operator);
    message.set_pace(forecast.pace);
    for (const std::string& warning : forecast.warnings) message.add_warnings(warning);
}

Caller caller_of(const Context& context) {
    return {client_of(context), [&context] { return context.IsCancelled(); }};
}

constexpr Duration longest_unexplained_wait = 700_ms;

class RunsService final : public v1::Runs::Service {
public:
    explicit RunsService(Daemon& daemon) : daemon_(daemon) {}

    grpc::Status Check(Context* context, const v1::Source* request, v1::Forecast* reply) override {
        return answer(context, Right::watch, [&] {
            fill(*reply,
                 prepare_plan(daemon_.controller().facilities, open_source(*context, *request), false).forecast);
        });
    }

    grpc::Status Submit(Context* context, const v1::Source* request, v1::Submitted* reply) override {
        return submit(context, *request, false, *reply);
    }

    grpc::Status Open(Context* context, const v1::Source* request, v1::Submitted* reply) override {
        return submit(context, *request, true, *reply);
    }

    grpc::Status Calibrate(Context* context, const v1::CalibrateRequest* request, v1::Submitted* reply) override {
        return answer(context, Right::command, [&] {
            std::vector<Length> wavelengths;
            for (const std::string& text : request->wavelengths()) wavelengths.push_back(parse<Length>(text));
            reply->set_run(intake().calibrate(request->name(), wavelengths, caller_of(*context)));
        });
    }

    grpc::Status Watch(Context* context, const v1::WatchRequest* request,
                       grpc::ServerWriter<v1::Update>* stream) override {
        return answer(context, Right::watch, [&] {
            const ReaderPermit permit;
            store::Reader reader = daemon_.reader();
            std::int64_t sent = std::max<std::int64_t>(0, request->first_point());
            std::string told;
            Duration queued_since = monotonic_now();
            follow(*context, reader, request->run(), [&](RunView run) {
                // Every run is queued for a moment, and a resumed one is so before the engine has it.
                if (run.status != Status::queued || run.active) queued_since = monotonic_now();
                if (monotonic_now() - queued_since > longest_unexplained_wait) run.message = why_waiting(run.id);
                v1::Update update;
                if (!request->without_points()) {
                    read_points(reader, run.id, sent, run.points, [&](v1::Points& points) {
                        update.mutable_points()->Swap(&points);
                        send(*stream, update);
                        update.Clear();
                    });
                    sent = std::max(sent, run.points);
                }
                // The count tells apart two operator steps with the same words.
                const bool counts = request->without_points() || !run.prompt.empty();
                const std::string state =
                    fmt::format("{} {} {} {}", name_of(run.status), run.message, run.prompt, counts ? run.points : 0);
                if (std::exchange(told, state) != state) {
                    *update.mutable_run() = to_message(run);
                    send(*stream, update);
                }
                return run.under_way() || run.status == Status::paused;
            });
        });
    }

    grpc::Status Pause(Context* context, const v1::RunRequest* request, v1::Run* reply) override {
        return steer(context, *request, *reply, [&](const RunView& run) {
            if (run.kind == "calibration")
                throw Error(Cause::bad_input, "a calibration cannot be paused", "Abort it, and start it again later");
            end(*context, run, Status::paused, "pause");
        });
    }

    grpc::Status Abort(Context* context, const v1::RunRequest* request, v1::Run* reply) override {
        return steer(context, *request, *reply,
                     [&](const RunView& run) { end(*context, run, Status::aborted, "abort"); });
    }

    grpc::Status Resume(Context* context, const v1::RunRequest* request, v1::Run* reply) override {
        return steer(context, *request, *reply, [&](const RunView& run) {
            if (!daemon_.has_bench() && run.status != Status::completed) {
                throw Error(Cause::not_found, "there is no bench to resume on", "Add --bench " + run.bench_path);
            }
            if (daemon_.has_bench()) intake().resume(run.id, caller_of(*context));
        });
    }

    grpc::Status Confirm(Context* context, const v1::RunRequest* request, v1::Run* reply) override {
        return steer(context, *request, *reply, [&](const RunView& run) {
            if (!daemon_.controller().engine.confirm(run.id)) {
                throw Error(Cause::busy, fmt::format("run {} is not waiting for the operator", run.id),
                            "'lightbench status' shows what is");
            }
            daemon_.store.log_if_possible({run.id, client_of(*context), "confirm", run.prompt});
        });
    }

    grpc::Status Measure(Context* context, const v1::MeasureRequest* request,
                         grpc::ServerWriter<v1::Points>* stream) override {
        return answer(context, Right::command, [&] {
            std::vector<Settings> steps;
            for (const v1::Settings& point : request->points())
                steps.push_back(from_message(daemon_.controller().bench.catalog, point));
            const std::string client = client_of(*context);
            auto [sent, end] = intake().request(request->run(), client, steps);
            store::Reader reader = daemon_.reader();
            follow(*context, reader, request->run(), [&, &sent = sent, end = end](const RunView& run) {
                daemon_.loop.post([this, client] { daemon_.controller().control.renew(client, false); });
                read_points(reader, run.id, sent, std::min(end, run.points),
                            [&](v1::Points& points) { send(*stream, points); });
                sent = std::max(sent, run.points);
                if (sent < end && !run.under_way()) throw why_stopped(run);
                return sent < end;
            });
        });
    }

    grpc::Status Adjust(Context* context, const v1::AdjustRequest* request, v1::Settings* reply) override {
        return answer(context, Right::command, [&] {
            const Settings changes = from_message(daemon_.controller().bench.catalog, request->settings());
            for (const auto& [parameter, value] : intake().adjust(request->run(), caller_of(*context), changes))
                (*reply->mutable_values())[parameter->name] = to_message(*parameter, value);
        });
    }

    grpc::Status Finish(Context* context, const v1::RunRequest* request, v1::Run* reply) override {
        return steer(context, *request, *reply, [&](const RunView& run) {
            intake().finish(run.id, client_of(*context));
            store::Reader reader = daemon_.reader();
            follow(*context, reader, run.id, [](const RunView& now) { return now.under_way(); });
        });
    }

private:
    Intake& intake() const { return daemon_.controller().intake; }

    std::string why_waiting(store::RunId run) const {
        if (daemon_.has_bench() && daemon_.controller().engine.find(run)) return "it waits for the runs ahead of it";
        return fmt::format("it is held, since the queue was stopped. 'lightbench resume {}' releases it", run);
    }

    grpc::Status submit(Context* context, const v1::Source& source, bool adaptive, v1::Submitted& reply) {
        return answer(context, Right::command, [&] {
            const Accepted accepted = intake().submit(open_source(*context, source), caller_of(*context), adaptive,
                                                      {source.fields().begin(), source.fields().end()});
            reply.set_run(accepted.run);
            fill(*reply.mutable_forecast(), accepted.forecast);
        });
    }

    /// Calls `look` now and after each change, while it returns true.
    void follow(const Context& context, store::Reader& reader, store::RunId run,
                const std::function<bool(const RunView&)>& look) const {
        for (;;) {
            const auto version = daemon_.progress.version();
            if (!look(daemon_.progress.view(reader, run))) return;
            if (context.IsCancelled()) throw Error(Cause::cancelled, "the client has gone");
            daemon_.progress.wait(version, 250_ms);
        }
    }

    grpc::Status steer(Context* context, const v1::RunRequest& request, v1::Run& reply,
                       const std::function<void(const RunView&)>& action) {
        return answer(context, Right::command, [&] {
            store::Reader reader = daemon_.reader();
            action(daemon_.progress.view(reader, request.run()));
            reply = to_message(daemon_.progress.view(reader, request.run()));
        });
    }

    void end(const Context& context, const RunView& run, Status status, const std::string& action) {
        if (run.status == Status::completed || (status == Status::paused && !run.under_way() && run.status != status)) {
            throw Error(Cause::busy, fmt::format("run {} is {} already", run.id, name_of(run.status)));
        }
        const store::Event event{run.id, client_of(context), action};
        const Error why(Cause::cancelled, "asked for by " + event.actor);
        if (daemon_.has_bench()) {
            daemon_.controller().engine.end(run.id, status, why);
        } else {
            daemon_.store.set_status(run.id, status, why);
        }
        daemon_.store.log_if_possible(event);
    }

    Daemon& daemon_;
};

}  // namespace

std::unique_ptr<grpc::Service> make_runs_service(Daemon& daemon) { return std::make_unique<RunsService>(daemon); }

}  // namespace lightbench::daemon
