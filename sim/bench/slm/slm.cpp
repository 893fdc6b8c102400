#include "sim/bench/slm/slm.hpp"

#include <algorithm>

#include "lightbench/v1/device.grpc.pb.h"
#include "sim/bench/device_server.hpp"

namespace lightbench::virtual_bench {
namespace {

namespace wire = v1::device;
using Levels = Array2<std::uint8_t>;

constexpr Duration settling = 50_ms;

class ServedSlm final : public Slm, wire::RemoteDevice::Service {
public:
    ServedSlm(const yaml::Node& entry, const Wiring& wiring) : loop_(wiring.loop), time_factor_(wiring.time_factor) {
        const auto sides = entry["pixels"].items(2);
        shape_ = {static_cast<int>(sides[0].integer(2, 4096)), static_cast<int>(sides[1].integer(2, 4096))};
        if (const auto levels = entry.find("levels")) levels_ = static_cast<int>(levels->integer(2, 256));
        pattern_ = std::make_shared<Levels>(shape_);
    }

    void serve(const std::filesystem::path& socket) override { server_.start(*this, socket); }
    void set(const std::string& key, bool on) override {
        (choose(key, {"hung", "unplugged"}) == 0 ? server_.hung : server_.unplugged) = on;
    }
    Emulator::State state() const override { return {{"patterns", patterns_}, {"hung", server_.hung}}; }
    int levels() const override { return levels_; }
    std::shared_ptr<const Levels> pattern() const override { return pattern_; }

private:
    grpc::Status Describe(grpc::ServerContext*, const wire::Nothing*, wire::Description* description) override {
        if (server_.unplugged) return DeviceServer::gone();
        description->set_model("virtual SLM");
        description->set_serial("V0003");
        description->mutable_projector()->set_rows(shape_.rows);
        description->mutable_projector()->set_columns(shape_.columns);
        description->mutable_projector()->set_levels(levels_);
        return grpc::Status::OK;
    }

    grpc::Status Show(grpc::ServerContext* context, grpc::ServerReader<v1::ArrayChunk>* reader,
                      wire::Nothing*) override {
        std::string bytes;
        for (v1::ArrayChunk chunk; bytes.size() <= shape_.size() && reader->Read(&chunk);) bytes += chunk.data();
        if (bytes.size() != shape_.size()) return {grpc::OUT_OF_RANGE, "the pattern is not of the SLM's size"};
        const auto pattern = std::make_shared<Levels>(shape_);
        std::ranges::copy(bytes, pattern->data());
        if (std::ranges::max(pattern->values()) >= levels_) return {grpc::OUT_OF_RANGE, "a level is too high"};
        if (grpc::Status status = server_.wait(settling * time_factor_, *context); !status.ok()) return status;
        loop_.exclusively([&] {
            pattern_ = pattern;
            ++patterns_;
        });
        return grpc::Status::OK;
    }

    Loop& loop_;
    double time_factor_;
    Shape shape_;
    int levels_ = 256;
    std::shared_ptr<const Levels> pattern_;
    int patterns_ = 0;
    DeviceServer server_;
};

}  // namespace

std::unique_ptr<Slm> make_slm(const yaml::Node& entry, const Wiring& wiring) {
    return std::make_unique<ServedSlm>(entry, wiring);
}

}  // namespace lightbench::virtual_bench
