#include "drivers/remote/client.hpp"

#include <absl/cleanup/cleanup.h>
#include <fmt/format.h>
#include <grpc/grpc.h>
#include <grpcpp/create_channel.h>

#include <algorithm>

#include "common/descriptor.hpp"
#include "common/text.hpp"
#include "drivers/remote/process.hpp"
#include "drivers/transport/port.hpp"

namespace lightbench::drivers::remote {

struct Client::Endpoint {
    std::string address;
    std::string device;
    std::filesystem::path socket;  ///< Empty for TCP.
    std::string token;
    std::string certificate;
    Duration patience;
};

struct Client::Connection {
    std::optional<SocketPath> socket;
    std::unique_ptr<Stub> stub;
};

struct Client::Moves {
    int under_way = 0;
    Duration last_end;
};

namespace {

struct Call {
    grpc::ClientContext context;
    grpc::Status status;
};

constexpr std::size_t chunk_size = 1 << 20;
/// A long trace comes in one message.
constexpr int largest_reply = 1 << 27;
const std::string start_server = "Start the program that serves the device, and check the address";

/// As gRPC's metadata must be.
bool is_one_word(const std::string& text) {
    return !text.empty() && std::ranges::all_of(text, [](char letter) { return letter > ' ' && letter <= '~'; });
}

Client::Endpoint endpoint_of(const yaml::Node& options, const Context& context) {
    const yaml::Node address = options["address"];
    Client::Endpoint endpoint{.address = address.text(), .patience = 5_s};
    if (const auto device = options.find("device")) {
        endpoint.device = device->text();
        if (!is_one_word(endpoint.device))
            device->fail("this is not a device's name", "Give the one that its server has");
    }
    if (const auto timeout = options.find("timeout"))
        endpoint.patience = read_within<Duration>("the timeout", *timeout, {10_ms, 3600_s});
    if (const auto path = virtual_path(address, context)) {
        endpoint.socket = *path;
        return endpoint;
    }
    if (endpoint.address.starts_with("unix:")) {
        endpoint.socket = std::filesystem::path(options.source().path()).parent_path() / endpoint.address.substr(5);
        return endpoint;
    }
    if (endpoint.address.starts_with("tcp://")) endpoint.address.erase(0, 6);
    const auto colon = endpoint.address.rfind(':');
    if (colon == std::string::npos || !parse_number(endpoint.address.substr(colon + 1))) {
        address.fail("\"" + address.text() + "\" is not an address", "Write unix:PATH or HOST:PORT");
    }
    const auto token = options.find("token_file");
    if (!token) address.fail("a device on TCP needs a token", "Add 'token_file: FILE'");
    // Read apart from the bench's own files, of which every run keeps a copy.
    const auto token_path = std::filesystem::path(options.source().path()).parent_path() / token->text();
    endpoint.token = token->blame([&] { return std::string(trimmed(File::read(token_path).bytes())); });
    if (!is_one_word(endpoint.token)) {
        token->fail("the file does not hold a token", "It must hold one word of ASCII");
    }
    if (const auto certificate = options.find("certificate")) {
        endpoint.certificate = certificate->file().bytes();
    } else if (const auto beside = token_path.parent_path() / "certificate.pem"; std::filesystem::exists(beside)) {
        endpoint.certificate = token->blame([&] { return std::string(File::read(beside).bytes()); });
    }
    // Also on loopback, where another user could take the port and be sent the token.
    if (endpoint.certificate.empty())
        address.fail("a device on TCP needs TLS", "Add 'certificate: FILE', the server's certificate");
    return endpoint;
}

Error error_of(const grpc::Status& status, const std::string& what, const std::string& address, Duration limit) {
    const std::string& message = status.error_message();
    switch (status.error_code()) {
        case grpc::DEADLINE_EXCEEDED:
            return {Cause::timeout, fmt::format("{} did not finish {} within {}", address, what, to_string(limit)),
                    "Check the program that serves it, or raise the device's 'timeout'"};
        case grpc::UNAVAILABLE:
        case grpc::CANCELLED:
            return {Cause::link_lost, fmt::format("{} cannot be reached ({})", address, message), start_server};
        case grpc::UNAUTHENTICATED:
        case grpc::PERMISSION_DENIED:
            return {Cause::denied, address + " refuses the token", "Give both sides the same token file"};
        case grpc::OUT_OF_RANGE:
        case grpc::INVALID_ARGUMENT:
            return {Cause::out_of_range, message};
        default:
            return {Cause::instrument, fmt::format("{} failed: {}", what, message)};
    }
}

/// Gathers the chunks of a frame, and refuses one that is not as the camera was described.
class FrameBuilder {
public:
    explicit FrameBuilder(const SensorFormat& format) : format_(format) {}

    void add(const v1::ArrayChunk& chunk) {
        if (width_ == 0) begin(chunk);
        const std::string& data = chunk.data();
        if (data.size() > format_.shape.size() * width_ - filled_) throw bad("has more data than its shape holds");
        if (width_ == 1) {
            std::copy_n(reinterpret_cast<const std::uint8_t*>(data.data()), data.size(), counts_->data() + filled_);
        } else {
            void* start = floats_ ? static_cast<void*>(floats_->data()) : counts_->data();
            std::ranges::copy(data, static_cast<char*>(start) + filled_);
        }
        filled_ += data.size();
    }

    bool is_whole() const { return width_ != 0 && filled_ == format_.shape.size() * width_; }

    Pixels finish() const {
        if (!is_whole()) throw bad("is incomplete");
        if (floats_) return floats_;
        std::uint16_t used = 0;
        for (const std::uint16_t value : counts_->values()) used |= value;
        if (used >> format_.bits != 0) throw bad(fmt::format("has values of more than {} bits", format_.bits));
        return counts_;
    }

private:
    void begin(const v1::ArrayChunk& chunk) {
        if (Shape{static_cast<int>(chunk.rows()), static_cast<int>(chunk.columns())} != format_.shape) {
            throw bad(fmt::format("has {} x {} pixels, not {} x {}", chunk.rows(), chunk.columns(), format_.shape.rows,
                                  format_.shape.columns));
        }
        if (format_.floats) {
            if (chunk.dtype() != "float32") throw bad("is " + chunk.dtype() + ", not float32");
            floats_ = std::make_shared<Image>(format_.shape);
            width_ = sizeof(float);
            return;
        }
        if (chunk.dtype() != "uint8" && chunk.dtype() != "uint16")
            throw bad("is " + chunk.dtype() + ", not uint8 or uint16");
        counts_ = std::make_shared<RawImage>(format_.shape);
        width_ = chunk.dtype() == "uint8" ? 1 : 2;
    }
    static Error bad(const std::string& how) {
        return {Cause::instrument, "the frame " + how, "Have the server send raw frames as it describes them"};
    }

    SensorFormat format_;
    std::shared_ptr<RawImage> counts_;
    std::shared_ptr<Image> floats_;
    std::size_t width_ = 0;  ///< The bytes of a pixel, as it is sent.
    std::size_t filled_ = 0;
};

Duration exposure_in(const wire::FrameChunk& chunk, Duration asked) {
    if (!chunk.has_exposure()) return asked;
    if (std::isfinite(chunk.exposure()) && chunk.exposure() >= 0) return Duration::from_si(chunk.exposure());
    throw Error(Cause::instrument, "the frame's exposure is not a time", "Have the server give it in seconds");
}

/// Fills `chunk` with each piece of the pattern in turn, for as long as `send` succeeds.
bool send_pattern(const Pattern& pattern, v1::ArrayChunk& chunk, const std::function<bool()>& send) {
    chunk.set_rows(pattern.rows());
    chunk.set_columns(pattern.columns());
    chunk.set_dtype("uint8");
    for (std::size_t at = 0; at < pattern.size(); at += chunk_size) {
        chunk.set_data(pattern.data() + at, std::min(chunk_size, pattern.size() - at));
        if (!send()) return false;
        chunk.Clear();
    }
    return true;
}

}  // namespace

Client::Client(const DeviceEntry& entry, Context& context)
    : name_(entry.name),
      process_(DriverProcess::of(entry, context)),
      endpoint_(std::make_shared<Endpoint>(endpoint_of(entry.options, context))),
      moves_(std::make_shared<Moves>()) {
    // Never undone: gRPC's shutdown, which dropping its last channel would start, can block the loop for 10 s.
    grpc_init();
}

const std::string& Client::address() const { return endpoint_->address; }

const std::string& Client::device() const { return endpoint_->device; }

void Client::end_as_hung() const {
    if (process_ && !lost_its_process()) process_->end_as_hung();
}

bool Client::lost_its_process() const { return process_ && process_->instance() != instance_; }

Task<> Client::as_move(Task<> move) const {
    ++moves_->under_way;
    const absl::Cleanup ending = [moves = moves_] { *moves = {moves->under_way - 1, monotonic_now()}; };
    co_await std::move(move);
}

bool Client::has_moved_since(Duration time) const { return moves_->under_way > 0 || moves_->last_end > time; }

Task<> Client::reconnect() {
    if (process_) {
        co_await process_->start(name_);
        instance_ = process_->instance();
    }
    auto connection = std::make_shared<Connection>();
    std::string target = "dns:///" + endpoint_->address;
    if (!endpoint_->socket.empty()) {
        if (!std::filesystem::exists(endpoint_->socket)) {
            throw Error(Cause::link_lost, "there is no socket " + endpoint_->socket.string(), start_server);
        }
        target = "unix:" + connection->socket.emplace(endpoint_->socket).short_path();
    }
    grpc::ChannelArguments arguments;
    arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
    arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
    arguments.SetMaxReceiveMessageSize(largest_reply);
    if (!endpoint_->socket.empty()) arguments.SetString(GRPC_ARG_DEFAULT_AUTHORITY, "localhost");
    const auto credentials = endpoint_->certificate.empty() ? grpc::InsecureChannelCredentials()
                                                            : grpc::SslCredentials({endpoint_->certificate, "", ""});
    connection->stub = wire::RemoteDevice::NewStub(grpc::CreateCustomChannel(target, credentials, arguments));
    connection_ = std::move(connection);
}

Task<> Client::run(std::string what, Duration working_time, Work work) const {
    if (lost_its_process()) {
        throw Error(Cause::link_lost, "the driver that served " + address() + " has ended",
                    "See " + endpoint_->socket.string() + ".log");
    }
    const Duration limit = std::min(endpoint_->patience + working_time, 1e6_s);
    const auto call = std::make_shared<Call>();
    call->context.set_deadline(std::chrono::system_clock::now() +
                               std::chrono::microseconds(std::llround(limit / 1_us)));
    if (!endpoint_->token.empty()) call->context.AddMetadata("authorization", "Bearer " + endpoint_->token);
    if (!device().empty()) call->context.AddMetadata("lightbench-device", device());
    const absl::Cleanup cancel_on_exit = [call] { call->context.TryCancel(); };
    const std::function<void()> job = [call, connection = connection_, work = std::move(work)] {
        call->status = work(*connection->stub, call->context);
    };
    const Duration began = monotonic_now();
    co_await off_loop(job);
    if (process_ && call->status.ok()) process_->note_answer(name_, what);
    // A move has a working time, so its own timeout still counts.
    const bool was_held_up = working_time == 0_s && has_moved_since(began);
    if (process_ && call->status.error_code() == grpc::DEADLINE_EXCEEDED && !was_held_up && !lost_its_process())
        process_->note_timeout(name_, what, began);
    if (call->status.error_code() == grpc::UNIMPLEMENTED)
        throw Unsupported(Cause::instrument, fmt::format("{} does not support {}", address(), what),
                          "Add it to the server");
    if (!call->status.ok()) throw error_of(call->status, what, endpoint_->address, limit);
}

Task<Frame> Client::capture(Duration exposure, SensorFormat format, Duration readout_time) const {
    const auto frame = std::make_shared<Frame>(Frame{nullptr, exposure});
    const Work work = [frame, format](Stub& stub, grpc::ClientContext& context) {
        wire::Number request;
        request.set_value(frame->exposure.si());
        const auto reader = stub.Capture(&context, request);
        FrameBuilder builder(format);
        bool is_ready = true;
        for (wire::FrameChunk chunk; reader->Read(&chunk);) {
            is_ready = is_ready && !chunk.not_ready();
            if (!is_ready) continue;
            frame->exposure = exposure_in(chunk, frame->exposure);
            builder.add(chunk.pixels());
        }
        grpc::Status status = reader->Finish();
        if (status.ok() && is_ready) frame->pixels = builder.finish();
        return status;
    };
    const Duration began = monotonic_now();
    while (true) {
        co_await run("the capture", exposure + 2 * readout_time, work);
        if (frame->pixels) break;
        if (monotonic_now() - began > 600_s) {
            throw Error(Cause::timeout, address() + " was not ready to capture within ten minutes",
                        "Check the program that serves it");
        }
        co_await sleep_for(10_ms);
    }
    co_return *frame;
}

Task<> Client::capture_triggered(wire::TriggerRequest request, SensorFormat format,
                                 std::shared_ptr<FrameQueue> frames) const {
    const Work work = [request, format, frames](Stub& stub, grpc::ClientContext& context) {
        const auto reader = stub.CaptureTriggered(&context, request);
        std::optional<FrameBuilder> builder;
        TimedFrame timed;
        for (wire::FrameChunk chunk; reader->Read(&chunk);) {
            frames->note_working();
            if (chunk.not_ready()) continue;
            if (!builder) {
                if (!chunk.has_time() || !std::isfinite(chunk.time()))
                    throw Error(Cause::instrument, "a triggered frame has no time",
                                "Have the server give the camera's");
                timed = {{nullptr, exposure_in(chunk, 1_s * request.exposure())}, 1_s * chunk.time(), chunk.number()};
                builder.emplace(format);
            }
            builder->add(chunk.pixels());
            if (!builder->is_whole()) continue;
            timed.frame.pixels = builder->finish();
            frames->add(timed);
            builder.reset();
        }
        return reader->Finish();
    };
    co_await run("the triggered capture", 600_s + 100_s * request.exposure(), work);
}

Task<> Client::show(std::shared_ptr<const Pattern> pattern) const {
    const Work work = [pattern](Stub& stub, grpc::ClientContext& context) {
        wire::Nothing reply;
        const auto writer = stub.Show(&context, &reply);
        v1::ArrayChunk chunk;
        send_pattern(*pattern, chunk, [&] { return writer->Write(chunk); });
        writer->WritesDone();
        return writer->Finish();
    };
    co_await run("showing a pattern", 0_s, work);
}

Task<> Client::load(PatternSequence sequence, Duration working_time) const {
    const Work work = [sequence = std::move(sequence)](Stub& stub, grpc::ClientContext& context) {
        wire::Nothing reply;
        const auto writer = stub.LoadSequence(&context, &reply);
        wire::SequenceChunk chunk;
        chunk.set_output(sequence.output);
        chunk.set_period(sequence.period.si());
        for (const auto& [pattern, top, left] : sequence.patterns) {
            chunk.set_top(top);
            chunk.set_left(left);
            if (!send_pattern(*pattern, *chunk.mutable_pattern(), [&] { return writer->Write(chunk); })) break;
        }
        writer->WritesDone();
        return writer->Finish();
    };
    co_await run("loading a sequence", working_time, work);
}

}  // namespace lightbench::drivers::remote
