#include <fmt/format.h>

#include <cmath>
#include <cstring>

#include "daemon/experiments/optics/optics.hpp"
#include "daemon/rpc/messages.hpp"
#include "daemon/rpc/server.hpp"
#include "lightbench/v1/twin.grpc.pb.h"

namespace lightbench::daemon {
namespace {

constexpr int images_at_once = 16;

Length length_of(const v1::Value& value, std::string_view name) {
    try {
        return parse<Length>(value.has_number() ? fmt::format("{} {}", value.number(), value.unit()) : value.text());
    } catch (const Error& error) {
        throw error.about(name);
    }
}

Field field_of(const v1::ArrayChunk& chunk) {
    const bool is_complex = chunk.dtype() == "complex64";
    const std::size_t width = is_complex ? sizeof(std::complex<float>) : sizeof(float);
    const std::string& data = chunk.data();
    if ((!is_complex && chunk.dtype() != "float32") || data.empty() || data.size() % width != 0 ||
        std::uint64_t{chunk.rows()} * chunk.columns() != data.size() / width) {
        throw Error(Cause::bad_input, "an input is not rows x columns of float32 or complex64",
                    "Send each whole, in one piece");
    }
    Field field({static_cast<int>(chunk.rows()), static_cast<int>(chunk.columns())});
    for (std::size_t index = 0; index < field.size(); ++index) {
        std::array<float, 2> parts{};
        std::memcpy(parts.data(), data.data() + index * width, width);
        if (!std::isfinite(parts[0]) || !std::isfinite(parts[1]))
            throw Error(Cause::bad_input, "an input has values that are not finite", "Replace them");
        field.data()[index] = {parts[0], parts[1]};
    }
    return field;
}

class TwinService final : public v1::Twin::Service {
public:
    explicit TwinService(Daemon& daemon) : daemon_(daemon) {}

    grpc::Status Simulate(grpc::ServerContext* context, const v1::SimulateRequest* request,
                          grpc::ServerWriter<v1::ArrayChunk>* stream) override {
        // It changes nothing, but takes processors from the bench.
        return answer(context, Right::command, [&] {
            const twin::Design design = request->has_design()
                                            ? twin::load_design(open_source(*context, request->design()))
                                            : optics_of(daemon_.controller().bench).path.optics.design;
            const twin::Light light{length_of(request->wavelength(), "the wavelength"),
                                    request->has_bandwidth() ? length_of(request->bandwidth(), "the bandwidth") : 0_nm,
                                    request->backward() ? twin::Direction::backward : twin::Direction::forward};
            for (int next = 0; next < request->inputs_size();) {
                std::vector<Field> amplitudes;
                while (next < request->inputs_size() && std::ssize(amplitudes) < images_at_once)
                    amplitudes.push_back(twin::amplitude_of(design.input, field_of(request->inputs(next++))));
                for (const Image& image : daemon_.twin.simulate_amplitudes(design, amplitudes, light))
                    send_array(*stream, image.shape(), "float32", std::as_bytes(image.values()));
            }
        });
    }

private:
    Daemon& daemon_;
};

}  // namespace

std::unique_ptr<grpc::Service> make_twin_service(Daemon& daemon) { return std::make_unique<TwinService>(daemon); }

}  // namespace lightbench::daemon
