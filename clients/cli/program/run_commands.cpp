#include <fmt/format.h>

#include "clients/cli/actions.hpp"
#include "clients/cli/follow.hpp"
#include "clients/cli/output.hpp"
#include "clients/cli/upload.hpp"
#include "lightbench/v1/bench.grpc.pb.h"
#include "lightbench/v1/runs.grpc.pb.h"
#include "lightbench/v1/store.grpc.pb.h"

namespace lightbench::cli {
namespace {

using Runs = v1::Runs::Stub;

struct Arguments {
    std::filesystem::path plan;
    std::int64_t run = 0;
    bool detach = false;
    std::vector<std::string> fields;
};

void check(const Options& options, const Arguments& arguments) {
    const Session session(options);
    v1::Forecast forecast;
    upload(arguments.plan, [&](const v1::Source& source) { forecast = session.call(&Runs::Check, source); });
    if (options.json) {
        fmt::print(R"({{"points": {}, "seconds": {}, "bytes": {:.0f}, "pace": "{}"}})"
                   "\n",
                   forecast.points(), forecast.seconds(), forecast.bytes(), forecast.pace());
    } else {
        print_table(
            {{"points", std::to_string(forecast.points())},
             {"time", shown_duration(forecast.seconds()) + (forecast.needs_operator() ? ", and the operator's" : "")},
             {"pace", forecast.pace()},
             {"disk", fmt::format("{:.{}f} MB", forecast.bytes() / 1e6, forecast.bytes() < 1e7 ? 3 : 0)}});
    }
    print_warnings(forecast);
}

void require_lasting_daemon(const Session& session) {
    if (session.owns_daemon())
        throw Error(Cause::bad_input, "--detach needs a daemon that goes on", "Start lightbenchd first");
}

void run(const Options& options, const Arguments& arguments) {
    const Fields fields = parse_fields(arguments.fields);
    const Session session(options);
    if (arguments.detach) {
        require_lasting_daemon(session);
        return fmt::print("{}\n", submit(session, arguments.plan, fields).run());
    }
    const std::int64_t run = run_plan(session, arguments.plan, options.json, Operator::person, fields);
    if (!options.json) fmt::print("Run {} is completed.\n", run);
}

void resume(const Options& options, const Arguments& arguments) {
    const Session session(options);
    if (arguments.detach) require_lasting_daemon(session);
    const std::int64_t had = session.call(&v1::Store::Stub::GetRun, run_request(arguments.run)).points();
    session.call(&Runs::Resume, run_request(arguments.run));
    if (arguments.detach) return;
    follow(session, {.run = arguments.run, .first_point = had, .json = options.json});
    if (!options.json) fmt::print("Run {} is completed.\n", arguments.run);
}

std::int64_t named_or_active(const Session& session, std::int64_t run) {
    if (run == 0) run = session.call(&v1::Bench::Stub::Status).run();
    if (run == 0) throw Error(Cause::not_found, "no run has the bench", "Name the run");
    return run;
}

}  // namespace

void add_run_commands(const Command& root, Options& options) {
    const auto given = std::make_shared<Arguments>();
    const std::string detach_help = "Leave it to the daemon, and return at once";
    root.add("check", "Check a plan, and say how much time and disk it will take")
        .required("plan", given->plan, "The plan file")
        .does([&options, given] { check(options, *given); });
    root.add("run", "Check and run a plan. Ctrl-C pauses it, with the light off")
        .required("plan", given->plan, "The plan file")
        .flag("--detach", given->detach, detach_help)
        .optional("--field", given->fields, "A field of the run, such as sample=W12")
        .does([&options, given] { run(options, *given); });
    root.add("resume", "Go on with a run that is not completed")
        .required("run", given->run, "The run")
        .flag("--detach", given->detach, detach_help)
        .does([&options, given] { resume(options, *given); });
    add_calibrate(root, options);

    const std::string run_help = "The run (default: the one that has the bench)";
    root.add("watch", "Follow a run without steering it").optional("run", given->run, run_help).does([&options, given] {
        const Session session(options);
        follow(session, {.run = named_or_active(session, given->run), .json = options.json, .in_charge = false});
    });
    const auto add_steering = [&](const std::string& name, const std::string& help, auto method) {
        root.add(name, help).optional("run", given->run, run_help).does([&options, given, method, name] {
            const Session session(options);
            const v1::Run run = session.call(method, run_request(named_or_active(session, given->run)));
            if (run.status() == "failed") throw Error(cause_named(run.cause()), run.message());
            if (name != "confirm") fmt::print("Run {} is {} after {} points.\n", run.run(), run.status(), run.points());
        });
    };
    add_steering("pause", "Pause a run, with the light off", &Runs::Pause);
    add_steering("abort", "End a run, with the light off", &Runs::Abort);
    add_steering("confirm", "Tell a run that the operator's step is done", &Runs::Confirm);
}

}  // namespace lightbench::cli
