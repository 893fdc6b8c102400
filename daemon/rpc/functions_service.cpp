#include <set>
#include <thread>

#include "daemon/analysis/expression.hpp"
#include "daemon/analysis/served_functions.hpp"
#include "daemon/rpc/messages.hpp"
#include "daemon/rpc/server.hpp"
#include "lightbench/v1/functions.grpc.pb.h"

namespace lightbench::daemon {
namespace {

using Stream = grpc::ServerReaderWriter<v1::FunctionRequest, v1::FunctionReply>;

void write(Stream& stream, const v1::FunctionRequest& request) {
    if (!stream.Write(request)) throw Error(Cause::cancelled, "the client has gone");
}

/// A call as its first message, and the arrays that follow that. It refers to the call's memory.
class CallMessages {
public:
    explicit CallMessages(const FunctionCall& call) {
        v1::FunctionCall& head = *head_.mutable_call();
        head.set_id(call.id);
        head.set_function(as_utf8(call.function));
        head.set_point(call.point);
        for (const auto& [column, cell] : call.values) add_value(column, cell);
        for (const Capture& capture : call.captures) {
            for (const Frame& frame : capture.frames) add_frame(capture, "frame", frame);
            for (const Frame& frame : capture.dark) add_frame(capture, "dark", frame);
        }
    }

    void send(Stream& stream) const {
        write(stream, head_);
        v1::FunctionRequest request;
        for (const auto& [shape, dtype, bytes] : arrays_)
            for_each_chunk(shape, dtype, bytes, *request.mutable_chunk(), [&] { write(stream, request); });
    }

private:
    struct Array {
        Shape shape;
        std::string dtype;
        std::span<const std::byte> bytes;
    };

    void add_value(const store::Column& column, const store::Cell& cell) {
        if (const auto* array = std::get_if<store::Array>(&cell)) {
            add_row(column.name, column.dimension, **array);
            if (axes_.insert(axis_name(column)).second)
                add_row(axis_name(column), column.axis->dimension, column.axis->values);
            return;
        }
        v1::FunctionCall& head = *head_.mutable_call();
        auto& values = column.role == store::Role::result  ? *head.mutable_results()
                       : column.role == store::Role::asked ? *head.mutable_asked()
                                                           : *head.mutable_about();
        v1::Value& value = values[as_utf8(column.name)];
        if (const auto* text = std::get_if<std::string>(&cell)) return value.set_text(as_utf8(*text));
        value.set_number(std::get<double>(cell));
        value.set_unit(si_unit(column.dimension));
    }

    void add_row(const std::string& name, Dimension dimension, std::span<const double> values) {
        add_array(name, "values", dimension, {{1, static_cast<int>(values.size())}, "float64", std::as_bytes(values)});
    }

    void add_frame(const Capture& capture, const char* role, const Frame& frame) {
        const auto bytes = frame.pixels.visit([](const auto& pixels) { return std::as_bytes(pixels.values()); });
        add_array(capture.camera, role, capture.format.floats.value_or(Dimension::counts),
                  {frame.pixels.shape(), frame.pixels.floats() != nullptr ? "float32" : "uint16", bytes});
    }

    void add_array(const std::string& name, const char* role, Dimension dimension, Array array) {
        v1::FunctionArray& entry = *head_.mutable_call()->add_arrays();
        entry.set_name(as_utf8(name));
        entry.set_role(role);
        entry.set_unit(si_unit(dimension));
        arrays_.push_back(std::move(array));
    }

    v1::FunctionRequest head_;
    std::vector<Array> arrays_;
    std::set<std::string> axes_;
};

void read_replies(Stream& stream, FunctionServer& server) {
    for (v1::FunctionReply reply; stream.Read(&reply);) {
        if (reply.has_offer()) server.offer(reply.offer().name(), reply.offer().takes_frames());
        if (!reply.has_answer()) continue;
        FunctionAnswer answer{.error = reply.answer().error()};
        for (const auto& [name, value] : reply.answer().values())
            answer.values[name] = {{value.numbers().begin(), value.numbers().end()}, value.unit()};
        server.answer(reply.answer().id(), std::move(answer));
    }
    server.close();
}

void write_requests(Stream& stream, FunctionServer& server) {
    while (const std::optional<FunctionServer::Outgoing> message = server.next()) {
        if (const auto* call = std::get_if<FunctionCall>(&*message)) {
            CallMessages(*call).send(stream);
        } else {
            v1::FunctionRequest request;
            request.set_verdict(as_utf8(std::get<std::string>(*message)));
            write(stream, request);
        }
    }
}

class FunctionsService final : public v1::Functions::Service {
public:
    grpc::Status Serve(grpc::ServerContext* context, Stream* stream) override {
        return answer(context, Right::command, [&] {
            const auto server = std::make_shared<FunctionServer>(client_of(*context));
            const std::jthread reader([&] { read_replies(*stream, *server); });
            try {
                write_requests(*stream, *server);
            } catch (...) {
                context->TryCancel();  // Ends the reader.
                throw;
            }
        });
    }
};

}  // namespace

std::unique_ptr<grpc::Service> make_functions_service() { return std::make_unique<FunctionsService>(); }

}  // namespace lightbench::daemon
