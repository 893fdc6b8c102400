#include "daemon/console/bridge.hpp"

#include <fmt/format.h>
#include <google/protobuf/util/json_util.h>
#include <grpcpp/create_channel.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/security/credentials.h>

#include <set>

#include "common/error.hpp"
#include "common/json.hpp"
#include "lightbench/v1/bench.grpc.pb.h"

namespace lightbench::daemon::console {
namespace {

namespace protobuf = google::protobuf;
using Json = nlohmann::json;
using Messages = std::vector<std::unique_ptr<protobuf::Message>>;

/// None of them deletes anything, names a file of the daemon's machine, or streams without end.
const std::set<std::string, std::less<>> offered{
    "Bench/Status",
    "Bench/ListDevices",
    "Bench/Get",
    "Bench/Set",
    "Bench/Renew",
    "Bench/Release",
    "Bench/Stop",
    "Bench/Home",
    "Bench/ResetInterlock",
    "Runs/Check",
    "Runs/Submit",
    "Runs/Calibrate",
    "Runs/Pause",
    "Runs/Resume",
    "Runs/Abort",
    "Runs/Confirm",
    "Store/ListRuns",
    "Store/GetRun",
    "Store/ReadPoints",
    "Store/ListEvents",
    "Store/ListCalibrations",
    "Store/Annotate",
    "Store/Report",
    "Live/View",
    "Live/Compare",
    "Console/Budget",
    "Console/DescribeOptics",
    "Console/DescribeRun",
    "Console/ReadColumns",
    "Bench/Show",
    "Console/SampleArrays",
};

const protobuf::MethodDescriptor& method_named(std::string name) {
    if (!offered.contains(name))
        throw Error(Cause::denied, "the console does not offer that call", "Use the command line");
    name[name.find('/')] = '.';
    return *protobuf::DescriptorPool::generated_pool()->FindMethodByName("lightbench.v1." + name);
}

std::unique_ptr<protobuf::Message> new_message(const protobuf::Descriptor* type) {
    return std::unique_ptr<protobuf::Message>(protobuf::MessageFactory::generated_factory()->GetPrototype(type)->New());
}

void introduce(grpc::ClientContext& context, const std::string& client) {
    context.AddMetadata("lightbench-client", client);
    context.AddMetadata("lightbench-relayed", "1");
}

/// On the wire a call with one reply is a stream of one.
grpc::Status exchange(const std::shared_ptr<grpc::Channel>& channel, grpc::ClientContext& context,
                      const protobuf::MethodDescriptor& method, const protobuf::Message& request, Messages& replies) {
    grpc::CompletionQueue queue;
    const auto completed = [&queue] {
        void* tag = nullptr;
        bool succeeded = false;
        return queue.Next(&tag, &succeeded) && succeeded;
    };
    grpc::TemplatedGenericStub<protobuf::Message, protobuf::Message> stub(channel);
    const auto call = stub.PrepareCall(&context, "/" + method.service()->full_name() + "/" + method.name(), &queue);
    call->StartCall(&queue);
    if (completed()) {
        call->WriteLast(request, {}, &queue);
        completed();
        for (;;) {
            auto reply = new_message(method.output_type());
            call->Read(reply.get(), &queue);
            if (!completed()) break;
            replies.push_back(std::move(reply));
        }
    }
    grpc::Status status;
    call->Finish(&status, &queue);
    completed();
    return status;
}

/// Pixels and columns would be slow as text, so they follow the JSON as they are.
std::string encoded(std::string_view id, const Messages& replies) {
    protobuf::util::JsonPrintOptions options;
    options.always_print_primitive_fields = true;
    options.preserve_proto_field_names = true;
    std::vector<std::string> texts;
    std::vector<std::string> parts;
    std::string bytes;
    for (const auto& reply : replies) {
        for (int index = 0; index < reply->GetDescriptor()->field_count(); ++index) {
            const protobuf::FieldDescriptor* field = reply->GetDescriptor()->field(index);
            if (field->type() != protobuf::FieldDescriptor::TYPE_BYTES || field->is_repeated()) continue;
            std::string scratch;
            const std::string& value = reply->GetReflection()->GetStringReference(*reply, field, &scratch);
            parts.push_back(fmt::format(R"([{},"{}",{}])", texts.size(), field->name(), value.size()));
            bytes += value;
            reply->GetReflection()->ClearField(reply.get(), field);
        }
        if (!protobuf::util::MessageToJsonString(*reply, &texts.emplace_back(), options).ok())
            throw Error(Cause::internal, "a reply cannot be written as JSON");
    }
    return fmt::format("{{\"id\":{},\"replies\":[{}],\"parts\":[{}]}}\n", id, fmt::join(texts, ","),
                       fmt::join(parts, ",")) +
           bytes;
}

std::string refusal(std::string_view id, const std::string& message, std::string_view cause,
                    const std::string& missing_file = {}) {
    const Json failure{{"message", message}, {"cause", cause}, {"missing", missing_file}};
    return fmt::format("{{\"id\":{},\"failure\":{}}}\n", id, dumped(failure));
}

}  // namespace

Bridge::Bridge(const std::filesystem::path& socket) : socket_(socket) {
    grpc::ChannelArguments arguments;
    arguments.SetMaxReceiveMessageSize(-1);
    channel_ = grpc::CreateCustomChannel("unix:" + socket_.short_path(), grpc::InsecureChannelCredentials(), arguments);
}

std::string Bridge::call(const std::string& client, std::string_view request) const {
    const std::size_t digits = request.find_first_not_of("0123456789");
    const std::size_t line = request.find('\n');
    if (digits == 0 || line == std::string_view::npos || request[digits] != ' ')
        return refusal("0", "The request is malformed.", name_of(Cause::bad_input));
    const std::string_view id = request.substr(0, digits);
    try {
        const auto& method = method_named(std::string(request.substr(digits + 1, line - digits - 1)));
        const auto message = new_message(method.input_type());
        const auto parsed = protobuf::util::JsonStringToMessage(std::string(request.substr(line + 1)), message.get());
        if (!parsed.ok()) throw Error(Cause::bad_input, "the request is not a " + method.input_type()->name());

        grpc::ClientContext context;
        introduce(context, client);
        Messages replies;
        const grpc::Status status = exchange(channel_, context, method, *message, replies);
        if (status.ok()) return encoded(id, replies);
        const auto trailer = [&](const char* name, const char* otherwise) -> std::string {
            const auto found = context.GetServerTrailingMetadata().find(name);
            if (found == context.GetServerTrailingMetadata().end()) return otherwise;
            return {found->second.data(), found->second.size()};
        };
        return refusal(id, status.error_message(), trailer("lightbench-cause", "link_lost"),
                       trailer("lightbench-missing-file-bin", ""));
    } catch (const Error& error) {
        return refusal(id, error.what(), name_of(error.cause()));
    } catch (const std::exception& error) {
        return refusal(id, error.what(), name_of(Cause::internal));
    }
}

void Bridge::release(const std::string& client) const {
    v1::Bench::Stub bench(channel_);
    grpc::ClientContext asking;
    v1::BenchStatus status;
    // Asking first keeps every closed tab out of the audit trail.
    if (!bench.Status(&asking, {}, &status).ok() || status.controller() != client || status.run() != 0) return;
    grpc::ClientContext releasing;
    introduce(releasing, client);
    protobuf::Empty nothing;
    // If the light does not go off, the daemon raises its alarm.
    static_cast<void>(bench.Release(&releasing, {}, &nothing));
}

}  // namespace lightbench::daemon::console
