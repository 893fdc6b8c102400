#include <fmt/format.h>
#include <unistd.h>

#include <cmath>
#include <numeric>

#include "clients/cli/actions.hpp"
#include "clients/cli/output.hpp"
#include "clients/cli/points.hpp"
#include "clients/cli/store_session.hpp"
#include "lightbench/v1/exchange.grpc.pb.h"
#include "lightbench/v1/store.grpc.pb.h"

namespace lightbench::cli {
namespace {

using Store = v1::Store::Stub;
using Rows = std::vector<std::vector<std::string>>;

struct Arguments {
    std::int64_t run = 0;
    std::vector<std::int64_t> runs;
    std::string text;
    std::string tag;
    std::string status;
    std::string name;
    std::vector<std::string> fields;
    std::string since;
    std::string until;
    std::vector<std::int64_t> points;
    std::int64_t newest = 0;
    std::vector<std::string> words;
    std::filesystem::path path;
    bool remove = false;
    bool yes = false;
};

/// The range of one result over a run.
struct Summary {
    std::string unit;
    std::int64_t numbers = 0;
    double sum = 0;
    double least = INFINITY;
    double most = -INFINITY;
    std::vector<std::string> texts;
    std::int64_t arrays = 0;
    v1::ArrayAxis axis;

    void add(const v1::Column& column, int row) {
        constexpr std::size_t most_texts = 12;
        if (const double number = number_at(column, row); !std::isnan(number)) {
            ++numbers;
            sum += number;
            least = std::min(least, number);
            most = std::max(most, number);
        }
        if (column.has_axis() && column.has_array(row) && arrays++ == 0) axis = column.axis();
        const std::string& text = text_at(column, row);
        if (!text.empty() && texts.size() < most_texts && std::ranges::count(texts, text) == 0) texts.push_back(text);
    }

    std::string text(const std::string& name) const {
        if (arrays > 0) return fmt::format("{} values along {}, at {} points", axis.size(), axis.name(), arrays);
        std::vector<std::string> parts = texts;
        const auto brief = [&](double number) { return shown(name, number, unit); };
        if (least == most) parts.push_back(brief(least));
        if (least < most)
            parts.push_back(
                fmt::format("{} to {}, mean {}", brief(least), brief(most), brief(sum / static_cast<double>(numbers))));
        return fmt::format("{}", fmt::join(parts, "; "));
    }
};

/// As in a report, dark, reference and rejected points would only distort the ranges and means. A calibration has no
/// others.
std::map<std::string, Summary> summaries_of(const Session& session, const v1::Run& run) {
    std::map<std::string, Summary> summaries;
    const v1::Layout layout = session.call(&v1::Exchange::Stub::GetLayout, run_request(run.run()));
    session.stream(&Store::ReadPoints, all_points_of(run.run()), [&](const v1::Points& points) {
        std::vector<int> every_row(points.count());
        std::iota(every_row.begin(), every_row.end(), 0);
        std::vector<int> measured = run.kind() == "calibration" ? every_row : ordinary_rows(points);
        std::erase_if(measured, [&](int row) { return layout.rejected().contains(points.first() + row); });
        for (const v1::Column& column : points.columns()) {
            const bool is_fault = column.name() == "fault";
            if (column.role() != "result" && !is_fault) continue;
            Summary& summary = summaries.try_emplace(column.name(), Summary{column.unit()}).first->second;
            for (const int row : is_fault ? every_row : measured) summary.add(column, row);
        }
    });
    return summaries;
}

std::string points_of(const v1::Run& run) {
    const bool short_of_plan = run.points() < run.planned_points();
    return std::to_string(run.points()) + (short_of_plan ? " of " + std::to_string(run.planned_points()) : "");
}

std::string fields_of(const v1::Run& run) {
    std::vector<std::string> words;
    for (const auto& [name, value] : run.fields()) words.push_back(fmt::format("{}={}", name, value));
    std::ranges::sort(words);
    return fmt::to_string(fmt::join(words, ", "));
}

v1::Search search_for(const Arguments& arguments) {
    v1::Search search;
    search.set_text(arguments.text);
    search.set_tag(arguments.tag);
    search.set_status(arguments.status);
    search.set_newest(arguments.newest);
    search.set_name(arguments.name);
    for (const auto& [name, pattern] : parse_fields(arguments.fields)) (*search.mutable_fields())[name] = pattern;
    if (!arguments.since.empty()) search.set_since(parse_moment(arguments.since, false));
    if (!arguments.until.empty()) search.set_before(parse_moment(arguments.until, true));
    return search;
}

void list_runs(const Options& options, const Arguments& arguments) {
    Rows rows{{"RUN", "SUBMITTED", "STATUS", "POINTS", "BENCH", "NAME", "TAGS"}};
    StoreSession(options).stream(&Store::ListRuns, search_for(arguments), [&](const v1::Run& run) {
        rows.push_back({std::to_string(run.run()), shown_time(run.submitted()), run.status(), points_of(run),
                        run.is_virtual() ? "virtual" : "real", run.name(),
                        fmt::format("{}", fmt::join(run.tags(), ", ")), fields_of(run)});
        if (!run.fields().empty()) rows.front().resize(rows.back().size(), "FIELDS");
    });
    print_table(rows);
}

void print_events(const Session& session, std::int64_t run) {
    Rows rows;
    session.stream(&Store::ListEvents, run_request(run), [&](const v1::Event& event) {
        rows.push_back({shown_time(event.time()), event.run() == 0 ? "" : fmt::format("run {}", event.run()),
                        event.actor(), event.action(), event.detail()});
    });
    print_table(rows);
}

void print_calibrations(const Session& session, std::int64_t run) {
    Rows rows;
    session.stream(&Store::ListCalibrations, run_request(run), [&](const v1::Calibration& record) {
        rows.push_back({std::to_string(record.id()), shown_time(record.time()), record.kind(), record.key(),
                        record.state(), record.summary()});
    });
    print_table(rows);
}

void show(const Options& options, const Arguments& arguments) {
    const StoreSession session(options);
    const v1::Run run = session.call(&Store::GetRun, run_request(arguments.run));
    if (options.json)
        return session.stream(&Store::ReadPoints, all_points_of(run.run()),
                              [&](const v1::Points& points) { print_json(run.run(), points); });

    Rows rows{{"run", std::to_string(run.run())},
              {"name", run.name()},
              {"status", run.status() + (run.message().empty() ? "" : ": " + run.message())},
              {"points", points_of(run)},
              {"started", shown_time(run.started())},
              {"ended", shown_time(run.ended())},
              {"plan", run.plan_path()},
              {"bench", run.bench_path() + (run.is_virtual() ? " (virtual: its figures are simulated)" : "")},
              {"software", run.software()},
              {"tags", fmt::format("{}", fmt::join(run.tags(), ", "))},
              {"fields", fields_of(run)}};
    for (const auto& [name, fact] : std::map<std::string, std::string>(run.bench().begin(), run.bench().end())) {
        if (name.ends_with(".serial")) rows.push_back({name, fact});
    }
    std::erase_if(rows, [](const auto& row) { return row[1].empty(); });
    rows.emplace_back();
    for (const auto& [name, summary] : summaries_of(session, run)) rows.push_back({name, summary.text(name)});
    rows.emplace_back();
    print_table(rows);
    print_calibrations(session, run.run());
    print_events(session, run.run());
}

void report(const Options& options, const Arguments& arguments) {
    const StoreSession session(options);
    std::vector<std::int64_t> runs = arguments.runs;
    v1::Search search = search_for(arguments);
    const bool searches = search.ByteSizeLong() > 0;
    if (searches && !runs.empty())
        throw Error(Cause::bad_input, "the runs are both named and searched for", "Give their numbers or a search");
    if (!searches) search.set_newest(1);
    if (runs.empty()) session.stream(&Store::ListRuns, search, [&](const v1::Run& run) { runs.push_back(run.run()); });
    if (runs.empty() && searches) throw Error(Cause::not_found, "no run matches", "'lightbench runs' lists them");
    if (runs.empty()) throw Error(Cause::not_found, "there are no runs to report", "Run a plan first");
    // A service's data folder is its own.
    const std::filesystem::path folder = ::access(options.data.c_str(), W_OK) == 0 ? options.data : "";
    const auto path = arguments.path.empty() ? folder / fmt::format("report-{}.html", runs.front()) : arguments.path;
    write_report(session, runs, path);
    fmt::print("{}\n", std::filesystem::absolute(path).string());
}

void annotate(const Options& options, const Arguments& arguments, bool as_note) {
    v1::Annotation annotation;
    annotation.set_run(arguments.run);
    if (as_note) {
        annotation.set_note(fmt::format("{}", fmt::join(arguments.words, " ")));
    } else {
        (arguments.remove ? annotation.mutable_remove_tags() : annotation.mutable_add_tags())
            ->Add(arguments.words.begin(), arguments.words.end());
    }
    StoreSession(options).call(&Store::Annotate, annotation);
}

void set_fields(const Options& options, const Arguments& arguments) {
    v1::Annotation annotation;
    annotation.set_run(arguments.run);
    for (const auto& [name, value] : parse_fields(arguments.words)) (*annotation.mutable_fields())[name] = value;
    StoreSession(options).call(&Store::Annotate, annotation);
}

void reject(const Options& options, const Arguments& arguments) {
    v1::Annotation annotation;
    annotation.set_run(arguments.run);
    for (const std::int64_t point : arguments.points) {
        if (arguments.remove) {
            annotation.add_restore(point);
        } else {
            (*annotation.mutable_reject())[point] = arguments.text;
        }
    }
    StoreSession(options).call(&Store::Annotate, annotation);
}

void verify(const Options& options, const Arguments& arguments) {
    const v1::Verdict verdict = StoreSession(options).call(&Store::Verify, run_request(arguments.run));
    if (!verdict.faults().empty())
        throw Error(Cause::storage, fmt::format("the store is damaged:\n{}", fmt::join(verdict.faults(), "\n")));
    fmt::print("{} runs, {} points and {} frames match their checksums.\n", verdict.runs(), verdict.points(),
               verdict.frames());
}

void back_up(const Options& options, const Arguments& arguments) {
    v1::BackupRequest request;
    request.set_destination(std::filesystem::absolute(arguments.path));
    const StoreSession session(options);
    try {
        session.call(&Store::Backup, request);
    } catch (const Error& error) {
        if (error.cause() != Cause::denied) throw;
        run_daemon_program(options, {"--backup", request.destination()});
    }
    fmt::print("The store is copied to {}.\n", request.destination());
}

void delete_runs(const Options& options, const Arguments& arguments) {
    const StoreSession session(options);
    std::vector<std::string> doomed;
    for (const std::int64_t id : arguments.runs) {
        try {
            const v1::Run run = session.call(&Store::GetRun, run_request(id));
            doomed.push_back(fmt::format("run {}, '{}', and its {} points", id, printable(run.name()), run.points()));
        } catch (const Error& error) {
            if (error.cause() != Cause::storage) throw;
            doomed.push_back(fmt::format("run {}, whose record is damaged", id));
        }
    }
    if (!arguments.yes)
        throw Error(Cause::bad_input, fmt::format("this would remove {} for good", fmt::join(doomed, "; ")),
                    "Add --yes to do so");
    for (const std::int64_t id : arguments.runs) session.call(&Store::Delete, run_request(id));
}

}  // namespace

void add_store_commands(const Command& root, Options& options) {
    const auto given = std::make_shared<Arguments>();
    const auto with = [&](auto action) { return [&options, given, action] { action(options, *given); }; };
    const auto searching = [&](const Command& command) {
        return command.optional("--name", given->name, "Only runs whose name fits this pattern, such as 'raster*'")
            .optional("--field", given->fields, "Only those with such a field, such as 'sample=W1?'")
            .optional("--tag", given->tag, "Only those with this tag")
            .optional("--status", given->status, "Only those with this status")
            .optional("--since", given->since, "Only those submitted from this date or time on")
            .optional("--until", given->until, "Only those submitted up to this date or time")
            .optional("--newest", given->newest, "Only this many");
    };
    searching(root.add("runs", "List and search the runs"))
        .optional("text", given->text, "In the name, a tag, a note or a field's value")
        .does(with(list_runs));
    root.add("show", "Show a run, or with --json its points").required("run", given->run, "The run").does(with(show));
    searching(root.add("report", "Write runs as one self-contained HTML file"))
        .optional("run", given->runs, "The runs (default: the newest)")
        .optional("--out", given->path,
                  "The file (default: report-RUN.html in the data folder, or here if that is read-only)")
        .does(with(report));
    root.add("calibrations", "List the calibrations").does([&options] {
        print_calibrations(StoreSession(options), 0);
    });
    root.add("log", "Show the audit trail").optional("run", given->run, "Only this run's").does([&options, given] {
        print_events(StoreSession(options), given->run);
    });
    root.add("tag", "Tag a run")
        .required("run", given->run, "The run")
        .required("tag", given->words, "The tags")
        .flag("--remove", given->remove, "Take them off")
        .does([&options, given] { annotate(options, *given, false); });
    root.add("field", "Give a run fields of your own")
        .required("run", given->run, "The run")
        .required("field", given->words, "Such as sample=W12. With no value, the field is removed")
        .does(with(set_fields));
    root.add("reject", "Leave points out of plots, reports and fits. Their data is kept")
        .required("run", given->run, "The run")
        .required("point", given->points, "The points, from 0")
        .optional("--reason", given->text, "Why")
        .flag("--undo", given->remove, "Let them count again")
        .does(with(reject));
    root.add("note", "Add a note to a run")
        .required("run", given->run, "The run")
        .required("text", given->words, "The note")
        .does([&options, given] { annotate(options, *given, true); });
    root.add("verify", "Check the store against its checksums")
        .optional("run", given->run, "Only this run")
        .does(with(verify));
    root.add("backup", "Copy the store, also during a run")
        .required("folder", given->path, "A folder that is new or empty")
        .does(with(back_up));
    root.add("delete", "Remove runs and their frames for good")
        .required("run", given->runs, "The runs")
        .flag("--yes", given->yes, "Really do it")
        .does(with(delete_runs));
}

}  // namespace lightbench::cli
