#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "daemon/bench/commands.hpp"
#include "daemon/bench/loaded_files.hpp"
#include "daemon/engine/calibrations.hpp"
#include "daemon/rpc/messages.hpp"
#include "daemon/rpc/server.hpp"
#include "drivers/grey_projector.hpp"
#include "lightbench/v1/bench.grpc.pb.h"

namespace lightbench::daemon {
namespace {

using Context = grpc::ServerContext;
using Empty = google::protobuf::Empty;

void describe(const Instrument& instrument, const Lights& lights, v1::Device& device) {
    const drivers::Parts& parts = instrument.parts();
    device.set_name(instrument.name());
    device.set_driver(instrument.driver().name);
    device.set_model(as_utf8(instrument.identity().model));
    device.set_serial(as_utf8(instrument.identity().serial));
    device.set_firmware(as_utf8(instrument.identity().firmware));
    device.set_connected(instrument.connected());
    for (const auto& [kind, present] : {std::pair("source", parts.source != nullptr),
                                        {"shutter", parts.shutter != nullptr},
                                        {"filter", parts.filter != nullptr},
                                        {"axis", !parts.axes.empty()},
                                        {"camera", parts.camera != nullptr},
                                        {"meter", parts.meter != nullptr},
                                        {"array", parts.array != nullptr},
                                        {"projector", parts.projector != nullptr},
                                        {"modulator", drivers::levels_of(parts) > 0},
                                        {"gate", lights.switches(instrument)}}) {
        if (present) device.add_kinds(kind);
    }
    Shape shape;
    if (parts.camera != nullptr) shape = parts.camera->format().shape;
    if (parts.projector != nullptr) shape = parts.projector->shape();
    device.set_rows(shape.rows);
    device.set_columns(shape.columns);
    if (parts.camera != nullptr) {
        if (const auto floats = parts.camera->format().floats) device.set_float_unit(si_unit(*floats));
    }
    const auto add = [&](const std::vector<drivers::Channel>& channels) {
        for (const drivers::Channel& channel : channels) device.add_channels(instrument.name() + "." + channel.name);
    };
    if (parts.meter != nullptr) add(parts.meter->channels());
    if (parts.array != nullptr) add(parts.array->array_format().channels);
}

void describe(const Parameter& parameter, v1::Parameter& message) {
    message.set_name(parameter.name);
    message.set_readable(static_cast<bool>(parameter.read));
    message.set_settable(parameter.settable());
    message.set_numeric(parameter.numeric);
    message.set_unit(std::string(si_unit(parameter.dimension)));
    message.set_low(parameter.range.low);
    message.set_high(parameter.range.high);
    for (const std::string& choice : parameter.choices) message.add_choices(as_utf8(choice));
}

Image to_image(const v1::ArrayChunk& chunk) {
    if (chunk.dtype() != "uint8" || chunk.data().empty() ||
        std::uint64_t{chunk.rows()} * chunk.columns() != chunk.data().size()) {
        throw Error(Cause::bad_input, "the image is not rows x columns bytes of uint8", "Send it whole, in one piece");
    }
    Image image({static_cast<int>(chunk.rows()), static_cast<int>(chunk.columns())});
    std::ranges::transform(chunk.data(), image.data(), [](unsigned char level) { return level; });
    return image;
}

void send_trace(grpc::ServerWriter<v1::Trace>& stream, const std::string& name, Dimension dimension,
                std::span<const double> values) {
    constexpr std::size_t most_in_a_piece = 1 << 16;
    v1::Trace trace;
    trace.set_name(name);
    trace.set_unit(si_unit(dimension));
    for (std::size_t start = 0; start < values.size(); start += most_in_a_piece) {
        const std::span piece = values.subspan(start, std::min(most_in_a_piece, values.size() - start));
        trace.mutable_values()->Assign(piece.begin(), piece.end());
        send(stream, trace);
    }
}

Task<> finish_get(Control& control, const Parameter& parameter, grpc::CallbackServerContext* context,
                  grpc::ServerUnaryReactor* reactor, v1::Value* reply) {
    grpc::Status status;
    try {
        // A page reads by itself, also when nobody is there.
        if (!is_relayed(*context))
            control.note_reading(client_of(*context), parameter.role == Parameter::Role::reading);
        const Value value = co_await read_parameter(parameter);
        *reply = to_message(parameter, value);
    } catch (...) {
        status = to_status(*context, std::current_exception());
    }
    reactor->Finish(status);
}

/// Get is answered from the loop, which saves it two changes of thread.
class BenchService final : public v1::Bench::WithCallbackMethod_Get<v1::Bench::Service> {
public:
    explicit BenchService(Daemon& daemon) : daemon_(daemon) {}

    grpc::Status Status(Context* context, const Empty*, v1::BenchStatus* reply) override {
        return answer(context, Right::watch, [&] {
            reply->set_software(std::string(store::Store::software()));
            reply->set_process(::getpid());
            reply->set_stopping(daemon_.stopping());
            if (!daemon_.has_bench()) return;
            reply->set_bench_path(as_utf8(bench().file.root.source().path()));
            reply->set_is_virtual(!bench().file.virtual_file.empty());
            for (const auto run : daemon_.controller().engine.queue()) reply->add_queue(run);
            daemon_.loop.call([&] {
                reply->set_light_may_be_on(bench().lights.may_be_lit());
                reply->set_alarm(as_utf8(bench().lights.alarm()));
                reply->set_controller(control().holder());
                reply->set_run(control().run());
            });
        });
    }

    grpc::Status ListDevices(Context* context, const Empty*, v1::DeviceList* reply) override {
        return answer(context, Right::watch, [&] {
            daemon_.loop.call([&] {
                for (const auto& instrument : bench().instruments())
                    describe(*instrument, bench().lights, *reply->add_devices());
            });
            for (const Parameter& parameter : bench().catalog.all()) {
                if (parameter.role != Parameter::Role::prompt) describe(parameter, *reply->add_parameters());
            }
        });
    }

    grpc::ServerUnaryReactor* Get(grpc::CallbackServerContext* context, const v1::GetRequest* request,
                                  v1::Value* reply) override {
        grpc::ServerUnaryReactor* reactor = context->DefaultReactor();
        const grpc::Status status = answer(context, Right::watch, [&] {
            daemon_.loop.start(
                finish_get(control(), bench().catalog.at(request->parameter()), context, reactor, reply));
        });
        if (!status.ok()) reactor->Finish(status);
        return reactor;
    }

    grpc::Status Set(Context* context, const v1::Settings* request, v1::Settings* reply) override {
        return answer(context, Right::command, [&] {
            const Asker asker{client_of(*context)};
            for (const auto& [parameter, value] : set(*context, asker, from_message(bench().catalog, *request))) {
                (*reply->mutable_values())[parameter->name] = to_message(*parameter, value);
            }
        });
    }

    grpc::Status Renew(Context* context, const v1::RenewRequest* request, v1::Lease* reply) override {
        return answer(context, Right::command, [&] {
            reply->set_held(daemon_.loop.call([&] { return control().renew(client_of(*context), request->take()); }));
        });
    }

    grpc::Status Release(Context* context, const Empty*, Empty*) override {
        return answer(context, Right::command,
                      [&] { audited(*context, "release", "", control().release(client_of(*context))); });
    }

    grpc::Status Stop(Context* context, const Empty*, Empty*) override {
        return answer(context, Right::command, [&] {
            const store::Event event{0, client_of(*context), "stop"};
            const absl::Cleanup logged = [&] { daemon_.store.log_if_possible(event); };
            daemon_.controller().engine.stop(store::Status::aborted,
                                             Error(Cause::cancelled, "stopped by " + event.actor), false);
        });
    }

    grpc::Status Home(Context* context, const v1::HomeRequest* request, Empty*) override {
        return answer(context, Right::command, [&] {
            const Asker asker{client_of(*context)};
            require_unchanged_files(bench().file);
            const std::vector<std::string> names(request->names().begin(), request->names().end());
            audited(*context, "home", fmt::format("{}", fmt::join(names, ", ")),
                    home_axes(bench(), control(), asker, names, request->force()));
        });
    }

    grpc::Status ResetInterlock(Context* context, const v1::DeviceRequest* request, Empty*) override {
        return answer(context, Right::command, [&] {
            audited(*context, "reset interlock", request->device(),
                    reset_interlock(control(), {client_of(*context)}, bench().instrument(request->device())));
        });
    }

    grpc::Status Snap(Context* context, const v1::DeviceRequest* request,
                      grpc::ServerWriter<v1::ArrayChunk>* stream) override {
        return answer(context, Right::command, [&] {
            const Asker asker{client_of(*context)};
            require_unchanged_files(bench().file);
            Instrument& camera = bench().instrument(request->device());
            const calibration::Records records = corrections();
            int lag = 0;
            for (const auto& experiment : bench().experiments)
                lag = std::max(lag, experiment->frame_lag(camera, records));
            const Frame frame = daemon_.loop.wait(snap(control(), asker, camera, lag));
            context->AddInitialMetadata("lightbench-exposure", fmt::format("{}", frame.exposure.si()));
            send_pixels(*stream, frame.pixels);
        });
    }

    grpc::Status Acquire(Context* context, const v1::DeviceRequest* request,
                         grpc::ServerWriter<v1::Trace>* stream) override {
        return answer(context, Right::command, [&] {
            require_unchanged_files(bench().file);
            Instrument& detector = bench().instrument(request->device());
            const auto values = daemon_.loop.wait(acquire_by_hand(control(), {client_of(*context)}, detector));
            const drivers::ArrayFormat& format = detector.parts().array->array_format();
            const std::vector<double>& places = format.axis.values;
            send_trace(*stream, detector.name() + "." + format.axis.name, format.axis.dimension, places);
            for (std::size_t channel = 0; const auto& [name, dimension] : format.channels) {
                send_trace(*stream, detector.name() + "." + name, dimension,
                           std::span(values).subspan(channel++ * places.size(), places.size()));
            }
        });
    }

    grpc::Status Show(Context* context, const v1::ShowRequest* request, Empty*) override {
        return answer(context, Right::command, [&] {
            const Asker asker{client_of(*context)};
            const Parameter* pattern =
                bench().catalog.find(&bench().instrument(request->device()), Parameter::Role::picture);
            if (pattern == nullptr)
                throw Error(Cause::bad_input, request->device() + " is not a projector", "Name a projector");
            set(*context, asker, {{pattern, pattern->picture("an image from the client", to_image(request->image()))}});
        });
    }

private:
    Bench& bench() const { return daemon_.controller().bench; }
    Control& control() const { return daemon_.controller().control; }

    calibration::Records corrections() const {
        if (bench().experiments.empty()) return {};
        store::Reader reader = daemon_.reader();
        return records_by_hand(reader, bench());
    }

    /// Acts first, so that a slow disk never delays an off command.
    template <class T>
    T audited(const Context& context, std::string action, std::string detail, Task<T> task) {
        store::Event event{0, client_of(context), std::move(action), std::move(detail)};
        const absl::Cleanup logged = [&] { daemon_.store.log_if_possible(event); };
        try {
            return daemon_.loop.wait(std::move(task));
        } catch (const Error& error) {
            event.detail += " (failed: " + error.problem() + ")";
            throw;
        }
    }

    Settings set(const Context& context, const Asker& asker, const Settings& settings) {
        // No edit of a file stands in the way of turning off light, or a filter behind it.
        const auto is_harmless = [&](const Assignment& each) {
            return bench().lights.darkens(each) ||
                   (each.parameter->role == Parameter::Role::passing && each.value == off);
        };
        if (!std::ranges::all_of(settings, is_harmless)) require_unchanged_files(bench().file);
        std::string detail;
        for (const auto& [parameter, value] : settings)
            detail += (detail.empty() ? "" : "; ") + parameter->name + " = " + parameter->format(value);
        const auto is_selector = [](const Assignment& each) {
            return each.parameter->role == Parameter::Role::selector;
        };
        calibration::Records records =
            std::ranges::any_of(settings, is_selector) ? corrections() : calibration::Records();
        return audited(context, "set", detail, set_parameters(bench(), control(), asker, settings, std::move(records)));
    }

    Daemon& daemon_;
};

}  // namespace

std::unique_ptr<grpc::Service> make_bench_service(Daemon& daemon) { return std::make_unique<BenchService>(daemon); }

}  // namespace lightbench::daemon
