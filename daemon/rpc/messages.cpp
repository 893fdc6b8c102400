#include "daemon/rpc/messages.hpp"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "common/json.hpp"
#include "daemon/store/columns.hpp"

namespace lightbench::daemon {
namespace {

constexpr std::size_t largest_piece = 1 << 20;
constexpr std::size_t smallest_piece = 120 << 10;
constexpr std::int64_t most_points_a_message = 8192;
constexpr std::size_t most_array_bytes = 16 << 20;

void fill(v1::Column& message, const std::vector<store::Cell>& cells) {
    if (message.has_axis()) {
        for (const store::Cell& cell : cells) message.add_has_array(cell != store::Cell());
        return;
    }
    const auto count = static_cast<int>(cells.size());
    for (int row = 0; row < count; ++row) {
        if (const auto* number = std::get_if<double>(&cells[row])) {
            if (message.numbers().empty()) message.mutable_numbers()->Resize(count, NAN);
            message.set_numbers(row, *number);
        } else if (const auto* text = std::get_if<std::string>(&cells[row])) {
            while (message.texts_size() < count) message.add_texts();
            message.set_texts(row, as_utf8(*text));
        }
    }
}

}  // namespace

std::string as_utf8(std::string_view text) {
    if (std::ranges::all_of(text, [](unsigned char letter) { return letter < 0x80; })) return std::string(text);
    return nlohmann::json::parse(dumped(nlohmann::json(text)));
}

v1::Value to_message(const Parameter& parameter, const Value& value) {
    v1::Value message;
    if (const auto* number = std::get_if<double>(&value)) {
        message.set_number(*number);
        message.set_unit(std::string(si_unit(parameter.dimension)));
    } else if (value != Value()) {
        message.set_text(as_utf8(parameter.format(value)));
    }
    return message;
}

Settings from_message(const Catalog& catalog, const v1::Settings& settings) {
    Settings result;
    for (const auto& [name, message] : settings.values()) {
        const Parameter& parameter = catalog.at(name);
        if (!message.has_number()) {
            result.push_back({&parameter, parameter.parse(message.text())});
        } else if (parameter.numeric && message.unit() == si_unit(parameter.dimension)) {
            parameter.check(message.number());
            result.push_back({&parameter, message.number()});
        } else {
            result.push_back({&parameter, parameter.parse(fmt::format("{} {}", message.number(), message.unit()))});
        }
    }
    // A map has no order, and the columns of a run should have one.
    std::ranges::sort(result, {}, [](const Assignment& each) { return each.parameter->index; });
    return result;
}

v1::Run to_message(const RunView& run) {
    v1::Run message;
    message.set_run(run.id);
    message.set_name(as_utf8(run.name));
    message.set_kind(run.kind);
    message.set_status(std::string(name_of(run.status)));
    message.set_cause(run.cause);
    message.set_message(as_utf8(run.message));
    message.set_planned_points(run.planned_points);
    message.set_points(run.points);
    message.set_is_virtual(run.is_virtual);
    message.set_submitted(run.submitted);
    message.set_started(run.started);
    message.set_ended(run.ended);
    for (const std::string& tag : run.tags) message.add_tags(as_utf8(tag));
    message.set_prompt(as_utf8(run.prompt));
    message.set_software(run.software);
    message.set_plan_path(as_utf8(run.plan_path));
    message.set_bench_path(as_utf8(run.bench_path));
    message.mutable_bench()->insert(run.bench.begin(), run.bench.end());
    message.set_parent(run.parent);
    return message;
}

void describe(std::span<const store::Column> columns, google::protobuf::RepeatedPtrField<v1::Column>& messages) {
    for (const store::Column& column : columns) {
        v1::Column& message = *messages.Add();
        message.set_name(as_utf8(column.name));
        message.set_role(std::string(name_of(column.role)));
        message.set_unit(std::string(si_unit(column.dimension)));
        message.set_derived(column.derived);
        if (!column.axis) continue;
        message.mutable_axis()->set_name(as_utf8(store::axis_name(columns, column)));
        message.mutable_axis()->set_unit(std::string(si_unit(column.axis->dimension)));
        message.mutable_axis()->set_size(column.axis->values.size());
    }
}

void read_points(store::Reader& reader, store::RunId run, std::int64_t first, std::int64_t end,
                 const std::function<void(v1::Points&)>& take) {
    for (std::int64_t at_once = most_points_a_message; first < end;) {
        const store::Table table =
            reader.points(run, first, std::min(end, first + at_once), 1, store::Arrays::checksums);
        if (table.points.empty()) return;
        // A client that fetches the arrays of each message then holds few at a time.
        at_once = store::points_within(most_array_bytes, table.columns, at_once);
        if (std::ssize(table.points) > at_once) continue;
        v1::Points message;
        message.set_first(first);
        message.set_count(std::ssize(table.points));
        describe(table.columns, *message.mutable_columns());
        for (int index = 0; index < message.columns_size(); ++index)
            fill(*message.mutable_columns(index), table.cells[index]);
        if (message.ByteSizeLong() > 3 * largest_piece && at_once > 1) {
            at_once = std::max<std::int64_t>(1, at_once / 4);
            continue;
        }
        first += message.count();
        take(message);
    }
}

void send_pixels(grpc::ServerWriter<v1::ArrayChunk>& stream, const Pixels& pixels) {
    send_array(stream, pixels.shape(), pixels.floats() != nullptr ? "float32" : "uint16", store::bytes_of(pixels));
}

void send_arrays(grpc::ServerWriter<v1::ArrayChunk>& stream, store::Reader& reader, store::RunId run,
                 const store::Column& column, std::int64_t first, std::int64_t end) {
    const std::vector<double> absent(column.axis->values.size(), NAN);
    const Shape shape{static_cast<int>(end - first), static_cast<int>(absent.size())};
    const std::int64_t at_once = store::points_within(most_array_bytes, {&column, 1}, most_points_a_message);
    for (std::vector<double> rows; first < end; first += at_once, rows.clear()) {
        for (const store::Array& array : reader.arrays(run, column, first, std::min(end, first + at_once))) {
            const std::vector<double>& row = array ? *array : absent;
            rows.insert(rows.end(), row.begin(), row.end());
        }
        send_array(stream, shape, "float64", std::as_bytes(std::span(rows)));
    }
}

void for_each_chunk(Shape shape, const std::string& dtype, std::span<const std::byte> bytes, v1::ArrayChunk& chunk,
                    const std::function<void()>& take) {
    chunk.set_rows(shape.rows);
    chunk.set_columns(shape.columns);
    chunk.set_dtype(dtype);
    // Few pieces are quicker. But a client's allocator keeps only about as much free memory as its last array took, and
    // would map the several copies of a larger piece afresh each time.
    const std::size_t piece = std::clamp(bytes.size() / 20, smallest_piece, largest_piece);
    for (std::size_t start = 0; start < bytes.size(); start += piece) {
        chunk.set_data(bytes.data() + start, std::min(piece, bytes.size() - start));
        take();
    }
}

void send_array(grpc::ServerWriter<v1::ArrayChunk>& stream, Shape shape, const std::string& dtype,
                std::span<const std::byte> bytes) {
    v1::ArrayChunk chunk;
    for_each_chunk(shape, dtype, bytes, chunk, [&] { send(stream, chunk); });
}

}  // namespace lightbench::daemon
