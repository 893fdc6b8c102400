#include <fmt/format.h>
#include <unistd.h>

#include "clients/cli/store_session.hpp"
#include "clients/cli/upload.hpp"
#include "common/files.hpp"
#include "common/overwrite.hpp"
#include "lightbench/v1/exchange.grpc.pb.h"
#include "lightbench/v1/store.grpc.pb.h"

namespace lightbench::cli {
namespace {

namespace fs = std::filesystem;
using Exchange = v1::Exchange::Stub;

struct Arguments {
    std::int64_t run = 0;
    fs::path path;
    std::string format;
    std::string name;
    fs::path results;
    bool same_calibration = false;
    bool sensor_images = false;
    std::string free;
    std::string wavelength_error;
};

template <class Method, class Request>
void compute(const Session& session, const Options& options, Method method, const Request& request) {
    v1::Run last;
    const bool on_terminal = ::isatty(STDERR_FILENO) != 0;
    session.stream(method, request, [&](const v1::Run& run) {
        if (on_terminal) fmt::print(stderr, "run {}  {} of {}\r", run.run(), run.points(), run.planned_points());
        last = run;
    });
    if (!last.message().empty()) fmt::print(stderr, "Some captures have no scores: {}\n", last.message());
    if (options.json) return fmt::print("{{\"run\": {}, \"points\": {}}}\n", last.run(), last.points());
    fmt::print("run {0} is completed, with {1} points. 'lightbench report {0}' shows them.\n", last.run(),
               last.points());
}

void export_run(const Options& options, const Arguments& arguments) {
    v1::ExportRequest request;
    request.set_run(arguments.run);
    request.set_destination(fs::absolute(arguments.path));
    request.set_format(arguments.format);
    request.set_sensor_images(arguments.sensor_images);
    const StoreSession session(options);
    try {
        session.call(&Exchange::Export, request);
    } catch (const Error& error) {
        if (error.cause() != Cause::denied) throw;
        run_daemon_program(options,
                           {"--export", std::to_string(request.run()), "--to", request.destination(), "--format",
                            request.format(), fmt::format("--sensor-images={}", request.sensor_images())});
    }
    fmt::print("{}\n", request.destination());
}

void import_captures(Options options, const Arguments& arguments) {
    if (!fs::exists(arguments.path))
        throw Error(Cause::not_found, "there is no " + arguments.path.string(), "Name the folder of captures");
    v1::ImportRequest request;
    request.set_path(fs::absolute(arguments.path));
    request.set_name(arguments.name);
    options.may_create = true;
    compute(Session(options), options, &Exchange::Import, request);
}

void reprocess(const Options& options, const Arguments& arguments) {
    v1::ReprocessRequest request;
    request.set_run(arguments.run);
    request.set_same_calibration(arguments.same_calibration);
    const Session session(options);
    if (!arguments.results.empty())
        upload(arguments.results, [&](const v1::Source& results) { *request.mutable_results() = results; });
    if (arguments.path.empty()) return compute(session, options, &Exchange::Reprocess, request);
    upload(arguments.path, [&](const v1::Source& design) {
        *request.mutable_design() = design;
        compute(session, options, &Exchange::Reprocess, request);
    });
}

void fit(const Options& options, const Arguments& arguments) {
    if (!arguments.free.empty() && arguments.free != "input")
        throw Error(Cause::bad_input, "'" + arguments.free + "' cannot be set free", "Write --free input");
    const fs::path& out = arguments.path;
    if (!out.empty() && !fs::is_directory(fs::absolute(out).parent_path())) {
        throw Error(Cause::not_found, "the folder " + out.parent_path().string() + " does not exist",
                    "Make it, or change --out");
    }
    v1::FitRequest request;
    request.set_run(arguments.run);
    request.set_free_input(!arguments.free.empty());
    request.set_design_stem(out.stem());
    request.set_wavelength_error(arguments.wavelength_error);
    const Session session(options);
    if (!out.empty()) {
        // The fit reads the run's own copies, but the originals are its inputs all the same.
        const v1::Run source = session.call(&v1::Store::Stub::GetRun, run_request(arguments.run));
        note_input_with_named_files(source.bench_path());
        note_input(source.plan_path());
        refuse_overwriting(out);
    }
    std::int64_t run = 0;
    FileSet::Contents files;
    session.stream(&Exchange::Fit, request, [&](const v1::FitProgress& progress) {
        if (progress.has_run()) run = progress.run().run();
        if (!progress.json().empty()) fmt::print("{}", options.json ? progress.json() + "\n" : progress.text());
        if (progress.file_name().empty()) return;
        const bool is_design = progress.file_name() == request.design_stem() + ".yaml";
        files[is_design ? out.filename().string() : progress.file_name()] += progress.file_part();
    });
    write_files(out.parent_path(), files);
    if (options.json) return;
    for (const auto& [name, bytes] : files) fmt::print("Wrote {}.\n", (out.parent_path() / name).string());
    fmt::print("The fit is run {0}: 'lightbench report {0}' shows it, and 'lightbench reprocess {1}' scores with it.\n",
               run, arguments.run);
}

}  // namespace

void add_exchange_commands(const Command& root, Options& options) {
    const auto given = std::make_shared<Arguments>();
    const auto with = [&](auto action) { return [&options, given, action] { action(options, *given); }; };
    root.add("export", "Write a run as CSV, HDF5 (NeXus) or TIFF")
        .required("run", given->run, "The run")
        .required("out,--out", given->path, "A new file ending in .csv or .h5, or a new folder for TIFF files")
        .optional("--format", given->format, "csv, hdf5 or tiff (default: by the name)")
        .flag("--sensor-images", given->sensor_images, "Also compute the processed images at the sensor's resolution")
        .does(with(export_run));
    root.add("import", "Make a run from raw captures and a table of their settings")
        .required("folder", given->path, "The folder with captures.csv and optics.yaml, or the table itself")
        .optional("--name", given->name, "The run's name (default: the folder's)")
        .does(with(import_captures));
    root.add("fit", "Fit the twin to a run's captures, as a new run")
        .required("run", given->run, "The run")
        .optional("--out", given->path, "Write the fitted design to this file")
        .optional("--free", given->free, "With 'input': refine the complex field at the input plane too")
        .optional("--wavelength-error", given->wavelength_error, "The wavelengths' standard error, such as 0.1nm")
        .does(with(fit));
    root.add("reprocess", "Compute a run's results again, as a new run")
        .required("run", given->run, "The run")
        .optional("--design", given->path, "Compare with this design instead")
        .optional("--results", given->results, "Add the results in this YAML file")
        .flag("--same-calibration", given->same_calibration, "Keep the run's calibrations, though there are newer ones")
        .does(with(reprocess));
}

}  // namespace lightbench::cli
