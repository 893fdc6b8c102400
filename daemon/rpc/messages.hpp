#pragma once

#include "daemon/engine/progress.hpp"
#include "daemon/rpc/call.hpp"

// Between the daemon's types and the API's.
namespace lightbench::daemon {

/// Protobuf refuses a string that is not UTF-8, and users' files need not be.
std::string as_utf8(std::string_view text);

v1::Value to_message(const Parameter& parameter, const Value& value);
/// Within their limits, and not expanded.
Settings from_message(const Catalog& catalog, const v1::Settings& settings);

v1::Run to_message(const RunView& run);
/// All the columns of a run, with no values.
void describe(std::span<const store::Column> columns, google::protobuf::RepeatedPtrField<v1::Column>& messages);

/// Reads the points from `first` to before `end`, in messages that fit gRPC's default limit.
void read_points(store::Reader& reader, store::RunId run, std::int64_t first, std::int64_t end,
                 const std::function<void(v1::Points&)>& take);

void send_pixels(grpc::ServerWriter<v1::ArrayChunk>& stream, const Pixels& pixels);
/// The arrays of the points from `first` to before `end`, as the rows of one.
void send_arrays(grpc::ServerWriter<v1::ArrayChunk>& stream, store::Reader& reader, store::RunId run,
                 const store::Column& column, std::int64_t first, std::int64_t end);

/// `bytes` may be a part of the array, if further calls send the rest.
void send_array(grpc::ServerWriter<v1::ArrayChunk>& stream, Shape shape, const std::string& dtype,
                std::span<const std::byte> bytes);
/// Puts each piece of the array into `chunk` in turn, and calls `take`.
void for_each_chunk(Shape shape, const std::string& dtype, std::span<const std::byte> bytes, v1::ArrayChunk& chunk,
                    const std::function<void()>& take);

}  // namespace lightbench::daemon
