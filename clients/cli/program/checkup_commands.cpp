#include <fmt/format.h>

#include <algorithm>

#include "clients/cli/actions.hpp"
#include "clients/cli/output.hpp"
#include "clients/cli/session.hpp"
#include "clients/cli/store_session.hpp"
#include "clients/cli/upload.hpp"
#include "common/files.hpp"
#include "common/overwrite.hpp"
#include "lightbench/v1/checkup.grpc.pb.h"

namespace lightbench::cli {
namespace {

namespace fs = std::filesystem;
using Checkup = v1::Checkup::Stub;

struct Arguments {
    std::vector<std::string> ports;
    fs::path file;
    fs::path out = "lightbench-doctor.log";
    bool exercise = false;
    bool move = false;
};

/// The data folder's daemon, or one with no bench. These commands come before there is a data folder, and leave none.
void with_daemon(Options options, const std::function<void(const Session&)>& action) {
    options.bench.clear();
    options.may_create = true;
    if (fs::exists(options.data)) return action(Session(options));
    const ScratchFolder scratch;
    options.data = scratch.path();
    action(Session(options));
}

void discover(const Session& session, const Arguments& arguments) {
    v1::DiscoverRequest request;
    for (const std::string& port : arguments.ports) {
        request.add_ports(port.find(':') == std::string::npos ? fs::absolute(port).string() : port);
    }
    fmt::print("{}", session.call(&Checkup::Discover, request).bench());
}

std::string log_of(const v1::Diagnosis& diagnosis) {
    std::string text = fmt::format("# {}, on {} instruments\n", diagnosis.software(),
                                   diagnosis.is_virtual() ? "virtual" : "the bench's");
    for (const auto& finding : diagnosis.findings()) {
        text += printable(fmt::format("# {} {}, {}: {}", finding.outcome(), finding.device(), finding.check(),
                                      finding.detail())) +
                '\n';
    }
    return text + diagnosis.wire_log();
}

void doctor(const Session& session, const fs::path& bench, const Arguments& arguments) {
    v1::DiagnoseRequest request;
    if (!bench.empty()) request.set_path(fs::absolute(bench));
    note_input_with_named_files(bench);
    if (arguments.exercise) refuse_overwriting(session, arguments.out);
    request.set_exercise(arguments.exercise);
    request.set_move(arguments.move);
    const v1::Diagnosis diagnosis = session.call(&Checkup::Diagnose, request);
    std::vector<std::vector<std::string>> rows{{"DEVICE", "CHECK", "RESULT", "DETAIL"}};
    for (const auto& finding : diagnosis.findings()) {
        rows.push_back({finding.device(), finding.check(), finding.outcome(), finding.detail()});
        if (!finding.remedy().empty()) rows.push_back({"", "", "", finding.remedy() + "."});
    }
    print_table(rows);
    if (diagnosis.is_virtual()) fmt::print("\nThese instruments are virtual.\n");
    if (arguments.exercise) {
        write_file(arguments.out, log_of(diagnosis));
        fmt::print("\nThe findings and the wire traffic are in {}.\n", arguments.out.string());
    }
    const auto faults = std::ranges::count(diagnosis.findings(), "fault", &v1::Diagnosis::Finding::outcome);
    if (faults > 0)
        throw Error(Cause::instrument, fmt::format("the bench has {} fault{}", faults, faults > 1 ? "s" : ""),
                    "Each remedy is above");
}

void print_wire(const Session& session, const Arguments& arguments) {
    const auto decode = [&](const v1::Source& log) {
        session.stream(&Checkup::DecodeWire, log, [](const v1::WireText& piece) { fmt::print("{}", piece.text()); });
    };
    // A log may be larger than a message, so it is sent only to a daemon that will not read it.
    v1::Source on_disk;
    on_disk.set_path(fs::absolute(arguments.file));
    try {
        decode(on_disk);
    } catch (const FileNotSupplied&) {
        upload(arguments.file, decode);
    }
}

}  // namespace

void add_checkup_commands(const Command& root, Options& options) {
    const auto given = std::make_shared<Arguments>();
    root.add("discover", "List the attached instruments, as a bench file to start from")
        .optional("port", given->ports, "Try every protocol on these, such as /dev/ttyUSB0 or tcp://HOST:PORT")
        .does([&options, given] { with_daemon(options, [&](const Session& session) { discover(session, *given); }); });
    root.add("doctor", "Check a bench's instruments, and give the remedy for each fault")
        .optional("file", given->file, "The bench file (default: --bench, or the daemon's)")
        .flag("--exercise", given->exercise, "Also try each driver harmlessly, and write a file to send us")
        .flag("--move", given->move, "Exercise, and then move each axis a little and back")
        .optional("--out", given->out, "The file to send (default: lightbench-doctor.log)")
        .does([&options, given] {
            given->exercise = given->exercise || given->move;
            const fs::path bench = given->file.empty() ? options.bench : given->file;
            with_daemon(options, [&](const Session& session) { doctor(session, bench, *given); });
        });
    root.add("wire", "Print a wire log as decoded messages")
        .required("file", given->file, "What a device's 'record' key or 'doctor --exercise' wrote")
        .does(
            [&options, given] { with_daemon(options, [&](const Session& session) { print_wire(session, *given); }); });
}

}  // namespace lightbench::cli
