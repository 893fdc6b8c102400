#include <fmt/format.h>

#include <algorithm>

#include "daemon/console/host.hpp"
#include "daemon/experiments/imager/imager.hpp"
#include "daemon/experiments/optics/optics.hpp"
#include "daemon/rpc/messages.hpp"
#include "daemon/rpc/reader_permit.hpp"
#include "daemon/rpc/server.hpp"
#include "daemon/store/packed_columns.hpp"
#include "lightbench/v1/console.grpc.pb.h"

namespace lightbench::daemon {
namespace {

using Context = grpc::ServerContext;
using Empty = google::protobuf::Empty;

constexpr int most_columns = 8;
constexpr int most_arrays = 1000;
constexpr std::int64_t most_numbers = 500'000;

std::vector<store::Column> columns_in(const v1::ColumnsRequest& request) {
    if (request.columns_size() > most_columns) throw Error(Cause::too_large, "that is over 8 columns", "Ask for fewer");
    std::vector<store::Column> columns;
    for (const v1::Column& column : request.columns())
        columns.push_back({column.name(), store::parse_role(column.role())});
    return columns;
}

void append(std::string& bytes, const std::vector<double>& numbers) {
    bytes.append(reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(double));
}

class ConsoleService final : public v1::Console::Service {
public:
    ConsoleService(Daemon& daemon, console::Host& host) : daemon_(daemon), host_(host) {}

    grpc::Status Open(Context* context, const v1::OpenRequest* request, v1::ConsoleAddress* reply) override {
        return answer(context, Right::command, [&] {
            require_local(*context);
            if (request->port() > UINT16_MAX)
                throw Error(Cause::bad_input, "there is no such port", "Give one to 65535");
            const console::Host::Address address = host_.open(request->port());
            reply->set_url(address.url);
            reply->set_link(address.link);
            daemon_.store.log_if_possible({0, client_of(*context), "open console", address.url});
        });
    }

    grpc::Status Close(Context* context, const Empty*, Empty*) override {
        return answer(context, Right::command, [&] {
            require_local(*context);
            host_.close();
            daemon_.store.log_if_possible({0, client_of(*context), "close console"});
        });
    }

    grpc::Status DescribeOptics(Context* context, const Empty*, v1::OpticsOutline* reply) override {
        return answer(context, Right::watch, [&] {
            const Bench& bench = daemon_.controller().bench;
            if (const auto* optics = bench.experiment<OpticsExperiment>())
                reply->set_camera(optics->path.camera->name());
            for (const std::string& name : bench.procedures()) reply->add_procedures(name);
        });
    }

    grpc::Status DescribeRun(Context* context, const v1::RunRequest* request, v1::RunOutline* reply) override {
        return answer(context, Right::watch, [&] {
            const ReaderPermit permit;
            store::Reader reader = daemon_.reader();
            const store::Run run = reader.run(request->run());
            describe(reader.columns(run.id), *reply->mutable_columns());
            for (const store::SweepAxis& axis : run.axes) {
                v1::SweepEntry& entry = *reply->add_sweep();
                for (const std::string& name : axis.names) entry.add_names(as_utf8(name));
                entry.set_size(static_cast<double>(axis.size));
            }
            reply->set_plan(as_utf8(reader.plan_text(run)));
        });
    }

    grpc::Status ReadColumns(Context* context, const v1::ColumnsRequest* request, v1::PackedColumns* reply) override {
        return answer(context, Right::watch, [&] {
            const ReaderPermit permit;
            const std::vector<store::Column> columns = columns_in(*request);
            store::Reader reader = daemon_.reader();
            const RunView run = daemon_.progress.view(reader, request->run());
            const std::int64_t first = std::clamp<std::int64_t>(request->first(), 0, run.points);
            const store::PointSelection points{first, std::clamp(request->end(), first, run.points),
                                               std::max<std::int64_t>(1, request->stride()), run.kind != "calibration"};
            if ((points.end - first) / points.stride * (std::ssize(columns) + 1) > most_numbers)
                throw Error(Cause::too_large, "that is over 500,000 numbers", "Ask for fewer points at a time");
            const std::vector<store::PackedColumn> packed = store::read_packed(reader, run.id, columns, points);
            reply->set_rows(packed.front().numbers.size());
            reply->mutable_numbers()->reserve(packed.size() * reply->rows() * sizeof(double));
            for (const store::PackedColumn& column : packed) {
                append(*reply->mutable_numbers(), column.numbers);
                if (&column == &packed.front()) continue;
                v1::Labels& labels = *reply->add_labels();
                for (const std::string& text : column.texts) labels.add_texts(as_utf8(text));
                labels.mutable_rows()->Add(column.text_of_row.begin(), column.text_of_row.end());
            }
        });
    }

    grpc::Status SampleArrays(Context* context, const v1::ArraySampleRequest* request,
                              v1::ArraySample* reply) override {
        return answer(context, Right::watch, [&] {
            const ReaderPermit permit;
            const std::int64_t values = std::max(1U, request->most_values());
            if (request->points_size() > most_arrays || (request->points_size() + 1) * values > most_numbers)
                throw Error(Cause::too_large, "that is over 500,000 numbers, or 1,000 points", "Ask for fewer");
            store::Reader reader = daemon_.reader();
            const store::ArraySample sample = store::sample_arrays(
                reader, request->run(), reader.array_column(request->run(), request->name()),
                {request->points().data(), static_cast<std::size_t>(request->points_size())}, values);
            reply->set_bin(sample.bin);
            append(*reply->mutable_numbers(), sample.axis);
            append(*reply->mutable_numbers(), sample.values);
        });
    }

    grpc::Status Budget(Context* context, const v1::BudgetRequest* request, v1::Markup* reply) override {
        return answer(context, Right::watch, [&] {
            const ReaderPermit permit;
            store::Reader reader = daemon_.reader();
            for (const store::CalibrationEntry& entry : reader.calibrations()) {
                if (entry.record.id == request->calibration())
                    reply->set_html(as_utf8(report::fit_section(reader, {&entry, 1}).markup()));
            }
            if (reply->html().empty())
                throw Error(Cause::not_found,
                            fmt::format("calibration {} has no error budget", request->calibration()));
        });
    }

private:
    Daemon& daemon_;
    console::Host& host_;
};

}  // namespace

std::unique_ptr<grpc::Service> make_console_service(Daemon& daemon, console::Host& host) {
    return std::make_unique<ConsoleService>(daemon, host);
}

}  // namespace lightbench::daemon
