#include "daemon/exchange/derived_run.hpp"

#include <fmt/format.h>

#include <mutex>

#include "calibration/reduction/placement.hpp"
#include "daemon/engine/progress.hpp"
#include "daemon/engine/recorder.hpp"
#include "daemon/store/database.hpp"

namespace lightbench::daemon::exchange {
namespace {

using store::Status;

constexpr auto news_interval = std::chrono::milliseconds(200);

store::RunId store_run(const DerivedRun& derived, store::Store& store) {
    std::vector<std::int64_t> used;
    std::vector<calibration::Record> own;
    for (const auto& [subject, record] : derived.records) {
        if (record->id != 0) used.push_back(record->id);
        if (record->id == 0) own.push_back(*record);
    }
    const store::RunId run = store.create_run(derived.run, derived.files, used);
    // No bench meets this condition, so another camera's calibration never comes into force here.
    keep_records(store, run, std::move(own), {{derived.run.kind, fmt::format("run {}", run)}});
    return run;
}

void add_points(const DerivedRun& derived, store::RunWriter& writer, store::Reader& reader, const Loop& loop,
                const std::function<void()>& now_and_then) {
    std::atomic<bool> failed = false;
    Recorder recorder(writer, derived.analyses, reader, loop,
                      {[](std::int64_t) {}, [&](const Error&) { failed = true; }});
    for (std::int64_t index = 0; index < derived.run.planned_points && !failed; ++index) {
        recorder.add(derived.observe(index, writer.columns()));
        now_and_then();
        while (recorder.full() && !failed) std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    recorder.finish();
}

/// A reprocessed run has the same points as its parent, and so their rejections too.
void inherit_annotations(store::Store& store, store::Reader& reader, const store::Run& run) {
    for (const auto& [name, value] : reader.fields(run.parent))
        store.log(store::field_event(run.id, "daemon", name, value));
    if (run.kind != "reprocess") return;
    for (const auto& [point, why] : reader.rejections(run.parent))
        store.log(store::reject_event(run.id, "daemon", point, why));
}

/// What the user must know of a run that completes all the same.
std::optional<Error> refusal_in(const calibration::Records& records) {
    for (const auto& [subject, record] : records) {
        try {
            if (subject.kind == "registration") calibration::Placement::from(*record);
        } catch (const Error& error) {
            return error;
        }
    }
    return std::nullopt;
}

}  // namespace

void keep_records(store::Store& store, store::RunId run, std::vector<calibration::Record> records,
                  const calibration::Conditions& depends_on) {
    for (calibration::Record& record : records) record.depends_on = depends_on;
    store.add_calibrations(records, run);
    store.transact([&](SQLite::Database& database) {
        for (const calibration::Record& record : records)
            store::query(database, "INSERT INTO run_calibrations VALUES (?, ?)", run, record.id).exec();
    });
}

void conduct(store::Store& store, store::RunId run, const Requester& requester, const Work& work) {
    store::Reader reader(store.folder());
    std::mutex mutex;
    auto next_news = std::chrono::steady_clock::now();
    const auto now_and_then = [&] {
        const std::lock_guard lock(mutex);
        if (std::chrono::steady_clock::now() < next_news) return;
        next_news = std::chrono::steady_clock::now() + news_interval;
        const store::Run state = reader.run(run);
        if (state.status != Status::running) throw why_stopped(state);
        requester.tell(state);
    };
    std::optional<Error> warning;
    try {
        store.set_status(run, Status::running);
        const store::Run state = reader.run(run);
        store.log({run, requester.client, state.kind,
                   state.parent != 0 ? fmt::format("run {}", state.parent) : state.plan_path});
        if (state.parent != 0) inherit_annotations(store, reader, state);
        warning = work(now_and_then);
    } catch (...) {
        const Error error = to_error(std::current_exception());
        store.set_status(run, error.cause() == Cause::cancelled ? Status::aborted : Status::failed, error);
        store.reconcile_frames(run);
        throw;
    }
    store.set_status(run, Status::completed, warning);
    requester.tell(reader.run(run));
}

void compute(const DerivedRun& derived, store::Store& store, const Loop& loop, const Requester& requester) {
    const store::RunId run = store_run(derived, store);
    conduct(store, run, requester, [&](const std::function<void()>& now_and_then) {
        store::Reader reader(store.folder());
        store::RunWriter writer(store, run, derived.cameras);
        add_points(derived, writer, reader, loop, now_and_then);
        return refusal_in(derived.records);
    });
}

}  // namespace lightbench::daemon::exchange
