#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server_builder.h>

#include <atomic>
#include <cmath>
#include <thread>

#include "lightbench/v1/device.grpc.pb.h"
#include "tests/drivers/rig.hpp"

namespace lightbench::testing {
namespace {

namespace wire = v1::device;
using grpc::ServerContext;
using grpc::Status;
using ::testing::HasSubstr;

/// A server with every part, as a user might write it.
class Server final : public wire::RemoteDevice::Service {
public:
    explicit Server(const std::string& address) {
        description.set_model("mock");
        description.mutable_source()->set_power_unit("W");
        description.mutable_source()->set_has_watchdog(true);
        description.mutable_meter();
        description.mutable_projector()->set_rows(1200);
        description.mutable_projector()->set_columns(1920);
        wire::Camera& camera = *description.mutable_camera();
        camera.set_rows(2);
        camera.set_columns(3);
        camera.set_bits(10);
        camera.set_pitch(5e-6);
        wire::Axis& axis = *description.add_axes();
        axis.set_name("position");
        axis.set_unit("m");
        axis.mutable_travel()->set_high(0.01);
        grpc::ServerBuilder builder;
        builder.AddListeningPort(address, grpc::InsecureServerCredentials()).RegisterService(this);
        server_ = builder.BuildAndStart();
    }
    ~Server() override { server_->Shutdown(std::chrono::system_clock::now()); }

    wire::Description description;
    v1::ArrayChunk frame;
    std::string shown;
    std::atomic<bool> lit = false;
    std::atomic<bool> obeys = true;
    std::atomic<bool> holds_on_back = false;
    std::atomic<bool> measuring = false;
    std::atomic<double> watchdog = 0;
    std::atomic<double> position = 0;

private:
    Status Describe(ServerContext*, const wire::Nothing*, wire::Description* reply) override {
        *reply = description;
        return Status::OK;
    }
    Status Move(ServerContext*, const wire::NamedNumber* request, wire::Nothing*) override {
        position = request->value();
        return Status::OK;
    }
    Status ReadAxis(ServerContext*, const wire::Name*, wire::AxisState* reply) override {
        reply->set_position(position);
        return Status::OK;
    }
    Status SetLit(ServerContext*, const wire::Switch* request, wire::Nothing*) override {
        while (request->on() && holds_on_back) std::this_thread::sleep_for(std::chrono::milliseconds(1));
        if (obeys) lit = request->on();
        return Status::OK;
    }
    Status ReadLight(ServerContext*, const wire::Nothing*, wire::LightState* reply) override {
        reply->set_lit(lit);
        return Status::OK;
    }
    Status ArmWatchdog(ServerContext*, const wire::Number* request, wire::Nothing*) override {
        watchdog = request->value();
        return Status::OK;
    }
    Status Measure(ServerContext* context, const wire::Nothing*, wire::Number*) override {
        for (measuring = true; !context->IsCancelled();) std::this_thread::sleep_for(std::chrono::milliseconds(1));
        measuring = false;
        return Status::CANCELLED;
    }
    Status Acquire(ServerContext*, const wire::Number*, wire::Numbers* reply) override {
        reply->add_values(1);
        return Status::OK;
    }
    Status Capture(ServerContext*, const wire::Number*, grpc::ServerWriter<wire::FrameChunk>* writer) override {
        wire::FrameChunk chunk;
        *chunk.mutable_pixels() = frame;
        for (const char byte : frame.data()) {
            chunk.mutable_pixels()->set_data(&byte, 1);
            writer->Write(chunk);
        }
        return Status::OK;
    }
    Status Show(ServerContext*, grpc::ServerReader<v1::ArrayChunk>* reader, wire::Nothing*) override {
        for (v1::ArrayChunk chunk; reader->Read(&chunk);) shown += chunk.data();
        return Status::OK;
    }

    std::unique_ptr<grpc::Server> server_;
};

class Remote : public ::testing::Test {
protected:
    drivers::Parts connect() { return rig.connect("{driver: remote-source, address: unix:server}"); }

    Rig rig{"instruments: {}"};
    std::optional<Server> server{"unix:" + (rig.folder() / "server").string()};
};

TEST_F(Remote, MovesAndShows) {
    const drivers::Parts parts = connect();
    rig.run(axis_of<Length>(parts).move_to(2_mm));
    EXPECT_EQ(rig.run(axis_of<Length>(parts).position()), 2_mm);
    EXPECT_EQ(rig.failure(axis_of<Length>(parts).move_to(11_mm)).cause(), Cause::out_of_range);
    server->position = std::nan("");
    EXPECT_THAT(rig.failure(axis_of<Length>(parts).position()).what(), HasSubstr("nan"));

    const auto pattern = std::make_shared<drivers::Pattern>(parts.projector->shape());
    pattern->values().back() = 7;
    rig.run(parts.projector->show(pattern));
    EXPECT_TRUE(server->shown == std::string(pattern->size() - 1, '\0') + '\7');
    EXPECT_EQ(rig.failure(parts.projector->show(std::make_shared<drivers::Pattern>(Shape{2, 2}))).cause(),
              Cause::bad_input);
}

TEST_F(Remote, GoesDarkPastAHungCallAndReadsThatBack) {
    const drivers::Parts parts = connect();
    EXPECT_TRUE(rig.run(parts.source->arm_watchdog(2_s)));
    EXPECT_EQ(server->watchdog, 2);
    rig.run(parts.source->set_lit(true));
    const Job reading = rig.start(parts.meter->read_channels());
    rig.until([&] { return server->measuring.load(); });
    server->obeys = false;
    EXPECT_THAT(rig.failure(parts.source->set_lit(false)).what(), HasSubstr("did not go off"));
    server->obeys = true;
    rig.run(parts.source->set_lit(false));
    EXPECT_FALSE(server->lit);
    reading.cancel();
    rig.until([&] { return !server->measuring; });
}

TEST_F(Remote, EndsDarkWhenAnOffOvertakesAnOn) {
    drivers::LightSource& source = *connect().source;
    server->holds_on_back = true;
    const Job on = rig.start(source.set_lit(true));
    rig.run(source.set_lit(false));
    server->holds_on_back = false;
    EXPECT_EQ(rig.failure(on.result()).cause(), Cause::cancelled);
    EXPECT_FALSE(server->lit);
}

TEST_F(Remote, RefusesADescriptionThatWouldFailLater) {
    const wire::Description sound = server->description;
    const auto refused = [&](void (*spoil)(wire::Description&)) {
        server->description = sound;
        spoil(server->description);
        return refusal([&] { connect(); });
    };
    EXPECT_THAT(refused([](auto& it) { it.mutable_meter()->set_readout_time(NAN); }), HasSubstr("time of nan"));
    EXPECT_THAT(refused([](auto& it) { it.mutable_camera()->set_readout_time(-9); }), HasSubstr("time of -9"));
    EXPECT_THAT(refused([](auto& it) { it.mutable_camera()->set_top(1U << 31); }), HasSubstr("from row 2147483648"));
    EXPECT_THAT(refused([](auto& it) { it.mutable_camera()->mutable_exposure()->set_low(1); }), HasSubstr("low end"));
    EXPECT_THAT(refused([](auto& it) { it.mutable_axes(0)->set_unit("mm"); }), HasSubstr("not in m, rad or V"));
}

TEST_F(Remote, RefusesAnArrayThatIsNotSound) {
    server->description.clear_camera();
    wire::ArrayDetector& array = *server->description.mutable_array();
    const auto refused = [&](std::vector<double> places) {
        array.mutable_places()->Assign(places.begin(), places.end());
        return refusal([&] { rig.run(connect().array->acquire(0_s)); });
    };
    EXPECT_THAT(refused({1}), HasSubstr("no channel"));
    array.add_channels()->set_unit("mV");
    EXPECT_THAT(refused({1}), HasSubstr("not an SI unit"));
    array.mutable_channels(0)->set_unit("V");
    EXPECT_THAT(refused({}), HasSubstr("axis of 0 values"));
    for (const double last : {2.0, 1.5, double{NAN}, double{INFINITY}})
        EXPECT_THAT(refused({1, 2, last}), HasSubstr("does not rise or fall"));
    EXPECT_THAT(refused({3, 2, 1}), HasSubstr("has 1 values, not 3"));
}

TEST_F(Remote, RefusesANamedDeviceFromAServerThatIgnoresTheName) {
    EXPECT_THAT(refusal([&] { rig.connect("{driver: remote-source, address: unix:server, device: left}"); }),
                HasSubstr("serves no device 'left'"));
}

TEST_F(Remote, RefusesAFrameThatIsNotAsDescribed) {
    drivers::Camera& camera = *connect().camera;
    const auto capture = [&](const std::string& dtype, int columns, const std::string& bytes) {
        server->frame.set_rows(2);
        server->frame.set_columns(columns);
        server->frame.set_dtype(dtype);
        server->frame.set_data(hex(bytes));
        return camera.capture(1_ms);
    };
    EXPECT_EQ((*rig.run(capture("uint16", 3, "0 0 0 0 0 0 0 0 0 0 FF 03")).pixels)(1, 2), 1023);
    EXPECT_EQ((*rig.run(capture("uint8", 3, "0 0 0 FF 0 0")).pixels)(1, 0), 255);
    EXPECT_THAT(rig.failure(capture("uint16", 3, "0 0 0 0 0 0 0 0 0 0 00 04")).what(), HasSubstr("more than 10 bits"));
    EXPECT_THAT(rig.failure(capture("uint8", 3, "0 0 0 0 0")).what(), HasSubstr("incomplete"));
    EXPECT_THAT(rig.failure(capture("uint8", 3, "0 0 0 0 0 0 0")).what(), HasSubstr("more data"));
    EXPECT_THAT(rig.failure(capture("uint8", 2, "0 0 0 0")).what(), HasSubstr("2 x 2 pixels"));
    EXPECT_THAT(rig.failure(capture("float32", 3, "0")).what(), HasSubstr("float32"));
}

TEST_F(Remote, ReconnectsOnlyToTheSameDevice) {
    drivers::Device& device = rig.make("{driver: remote-source, address: unix:server}");
    rig.run(device.connect());
    server.reset();
    EXPECT_EQ(rig.failure(device.parts().source->lit()).cause(), Cause::link_lost);
    EXPECT_EQ(rig.failure(device.connect()).cause(), Cause::link_lost);
    server.emplace("unix:" + (rig.folder() / "server").string());
    rig.run(device.connect());
    EXPECT_FALSE(rig.run(device.parts().source->lit()));
    server->description.mutable_camera()->set_bits(12);
    EXPECT_THAT(rig.failure(device.connect()).what(), HasSubstr("different device"));
}

TEST_F(Remote, LightNeedsADriverThatTheGuardianWatches) {
    EXPECT_THAT(rig.failure(rig.make("{driver: remote-meter, address: unix:server}").connect()).what(),
                HasSubstr("guardian"));
    EXPECT_THAT(rig.failure(rig.make("{driver: remote-shutter, address: unix:server}").connect()).what(),
                HasSubstr("serves no shutter"));
}

TEST_F(Remote, TcpNeedsATokenAndACertificateEvenOnLoopback) {
    // Making a device does no I/O, so nothing is sent to this port.
    const std::string entry = "{driver: remote-source, address: 127.0.0.1:5000";
    EXPECT_THAT(refusal([&] { rig.make(entry + "}"); }), HasSubstr("needs a token"));
    std::ofstream(rig.folder() / "token") << "secret\r\n";
    EXPECT_THAT(refusal([&] { rig.make(entry + ", token_file: token}"); }), HasSubstr("needs TLS"));
}

}  // namespace
}  // namespace lightbench::testing
