#include <absl/cleanup/cleanup.h>

#include <algorithm>
#include <deque>

#include "common/bench_registry.hpp"
#include "daemon/bench/endpoints.hpp"
#include "daemon/bench/trial_moves.hpp"
#include "daemon/rpc/messages.hpp"
#include "daemon/rpc/server.hpp"
#include "daemon/virtual_bench.hpp"
#include "drivers/checkup/discover.hpp"
#include "drivers/checkup/doctor.hpp"
#include "drivers/transport/wire_log.hpp"
#include "lightbench/v1/checkup.grpc.pb.h"

namespace lightbench::daemon {
namespace {

using Context = grpc::ServerContext;
using drivers::Finding;

/// With the findings, this stays within gRPC's default limit on a message.
constexpr std::size_t longest_wire_log = 3 << 20;
constexpr std::size_t piece_size = 1 << 20;

void add(const Finding& finding, v1::Diagnosis& diagnosis) {
    v1::Diagnosis::Finding& message = *diagnosis.add_findings();
    message.set_device(as_utf8(finding.device));
    message.set_check(as_utf8(finding.check));
    message.set_outcome(std::array{"ok", "warning", "fault"}.at(static_cast<std::size_t>(finding.outcome)));
    const std::string subject = finding.device + ": ";
    message.set_detail(as_utf8(finding.detail.substr(finding.detail.starts_with(subject) ? subject.size() : 0)));
    message.set_remedy(as_utf8(finding.remedy));
}

/// Connects through the instrument, so that the bench knows how that went.
class Examined final : public drivers::Device {
public:
    explicit Examined(Instrument& instrument) : instrument_(instrument) {}

    Task<drivers::Identity> connect() override {
        // An instrument connects again only after it has seen its link fail.
        try {
            co_await instrument_.call(doubt_link());
        } catch (const Error& error) {
            if (error.cause() != Cause::link_lost) throw;
        }
        co_await instrument_.connect();
        co_return instrument_.identity();
    }
    drivers::Parts parts() override { return instrument_.parts(); }
    bool is_ideal() const override { return instrument_.is_ideal(); }

private:
    static Task<> doubt_link() {
        throw Error(Cause::link_lost, "it is being examined");
        co_return;
    }

    Instrument& instrument_;
};

/// Limits, selectors and optics can be checked only against instruments that answer.
Task<> check_rest_of_file(BenchFile* file, std::optional<Bench>& bench, std::shared_ptr<v1::Diagnosis> diagnosis) {
    Finding finding{"bench file", "the rest", Finding::Outcome::passed, "its limits and sections fit the devices"};
    try {
        co_await connect_all(file->instruments);
    } catch (const Error&) {
        finding = {finding.device, finding.check, Finding::Outcome::warning, "not checked",
                   "Cure the faults above first"};
    }
    try {
        if (finding.outcome == Finding::Outcome::passed) bench.emplace(*file);
    } catch (const Error& error) {
        const Error placed(error.cause(), error.problem(), "", error.place());
        finding = {finding.device, finding.check, Finding::Outcome::failed, placed.what(), error.remedy()};
    }
    add(finding, *diagnosis);
}

Task<> check_moves(Bench* bench, std::shared_ptr<v1::Diagnosis> diagnosis) {
    const auto leaves_light = [](const v1::Diagnosis::Finding& finding) {
        return finding.outcome() == "fault" && (finding.check() == "turning off" || finding.check() == "link");
    };
    if (bench == nullptr || std::ranges::any_of(diagnosis->findings(), leaves_light)) {
        co_return add({"bench file", "moves", Finding::Outcome::warning, "not made", "Cure the faults above first"},
                      *diagnosis);
    }
    for (const Finding& finding : co_await try_small_moves(*bench)) add(finding, *diagnosis);
}

/// `bench` is null for a file that no daemon serves.
Task<> examine(BenchFile* file, Bench* bench, v1::DiagnoseRequest request, std::shared_ptr<v1::Diagnosis> diagnosis) {
    const bool exercise = request.exercise() || request.move();
    std::vector<drivers::Patient> patients;
    std::deque<Examined> devices;
    for (const auto& each : file->instruments) patients.push_back({each->name(), &devices.emplace_back(*each)});
    const absl::Cleanup recording = [sink = file->context.record_wire] { *sink = nullptr; };
    if (exercise) {
        *file->context.record_wire = [diagnosis](const std::string& line) {
            if (diagnosis->wire_log().size() < longest_wire_log) diagnosis->mutable_wire_log()->append(as_utf8(line));
        };
    }
    const std::vector<Finding> findings = co_await drivers::diagnose(std::move(patients), exercise);
    for (const Finding& finding : findings) add(finding, *diagnosis);
    diagnosis->set_is_virtual(!file->virtual_file.empty());
    std::optional<Bench> of_file;
    if (bench == nullptr) co_await check_rest_of_file(file, of_file, diagnosis);
    if (request.move()) co_await check_moves(of_file ? &*of_file : bench, diagnosis);
}

class CheckupService final : public v1::Checkup::Service {
public:
    explicit CheckupService(Daemon& daemon) : daemon_(daemon) {}

    grpc::Status Discover(Context* context, const v1::DiscoverRequest* request, v1::Discovery* reply) override {
        return answer_own_user(context, [&] {
            const drivers::Context ports = daemon_.loop.call([&] {
                if (daemon_.has_bench()) return daemon_.controller().bench.file.context;
                return drivers::Context{daemon_.loop.executor()};
            });
            const auto found =
                daemon_.loop.wait(drivers::discover(ports, {request->ports().begin(), request->ports().end()}));
            reply->set_bench(drivers::bench_file_of(found));
        });
    }

    grpc::Status Diagnose(Context* context, const v1::DiagnoseRequest* request, v1::Diagnosis* reply) override {
        return answer_own_user(context, [&] {
            const auto diagnosis = std::make_shared<v1::Diagnosis>();
            if (daemon_.has_bench() || request->path().empty()) {
                diagnose_own_bench(client_of(*context), *request, diagnosis);
            } else {
                diagnose_file(local_path(*context, request->path()), *request, diagnosis);
            }
            *reply = *diagnosis;
            reply->set_software(std::string(store::Store::software()));
        });
    }

    grpc::Status DecodeWire(Context* context, const v1::Source* request,
                            grpc::ServerWriter<v1::WireText>* stream) override {
        return answer_own_user(context, [&] {
            const std::string text = drivers::decode_wire_log(open_source(*context, *request));
            for (std::size_t at = 0; at < text.size(); at += piece_size) {
                v1::WireText piece;
                piece.set_text(text.substr(at, piece_size));
                send(*stream, piece);
            }
        });
    }

private:
    template <class Action>
    static grpc::Status answer_own_user(Context* context, Action action) {
        return answer(context, Right::command, [&] {
            require_local(*context);
            action();
        });
    }

    void diagnose_own_bench(const std::string& client, const v1::DiagnoseRequest& request,
                            const std::shared_ptr<v1::Diagnosis>& diagnosis) {
        Controller& controller = daemon_.controller();
        const std::string& own = controller.bench.file.root.source().path();
        std::error_code ignored;
        if (!request.path().empty() && !std::filesystem::equivalent(request.path(), own, ignored)) {
            throw Error(Cause::busy, "the daemon has the instruments of " + own, "Stop it, or leave out the file");
        }
        daemon_.store.log_if_possible({0, client, "doctor",
                                       request.move()       ? "move"
                                       : request.exercise() ? "exercise"
                                                            : ""});
        daemon_.loop.wait(controller.control.command(
            {client}, examine(&controller.bench.file, &controller.bench, request, diagnosis)));
    }

    void diagnose_file(const std::filesystem::path& path, const v1::DiagnoseRequest& request,
                       const std::shared_ptr<v1::Diagnosis>& diagnosis) {
        // Its ports belong to the loop, so they are closed there.
        const std::shared_ptr<BenchFile> file(new BenchFile(path, daemon_.store.folder(), daemon_.loop.executor()),
                                              [&](BenchFile* own) { daemon_.loop.call([own] { delete own; }); });
        refuse_light_of_other_users(file->instruments);
        refuse_endpoints_in_use(endpoints_of(file->instruments), daemon_.store.folder());
        const Descriptor virtual_bench = hold_virtual_bench(*file);
        start_virtual_bench(*file);
        daemon_.loop.wait(examine(file.get(), nullptr, request, diagnosis));
    }

    Daemon& daemon_;
};

}  // namespace

std::unique_ptr<grpc::Service> make_checkup_service(Daemon& daemon) { return std::make_unique<CheckupService>(daemon); }

}  // namespace lightbench::daemon
