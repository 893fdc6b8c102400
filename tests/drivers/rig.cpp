#include "tests/drivers/rig.hpp"

#include <boost/asio/io_context.hpp>
#include <nlohmann/json.hpp>
#include <sstream>
#include <thread>

#include "sim/bench/bench.hpp"

namespace lightbench::testing {

struct Rig::State {
    explicit State(const std::string& text)
        : bench(loop, File::read(folder.write("virtual.yaml", text)), [this](const std::string& line) {
              const auto event = nlohmann::json::parse(line);
              events.push_back(
                  {event["time"].get<double>() * 1_s, event["instrument"], event["event"], event["detail"]});
          }) {}

    nlohmann::json command(const std::string& line) {
        std::string answer;
        loop.exclusively([&] { answer = bench.command(line); });
        const auto json = nlohmann::json::parse(answer);
        if (json.contains("error")) throw std::runtime_error(line + ": " + answer);
        return json;
    }

    ScratchFolder folder;
    std::vector<Event> events;
    virtual_bench::Loop loop;
    virtual_bench::Bench bench;
    std::thread thread;
    boost::asio::io_context io{1};
    drivers::Context context{io.get_executor(), folder.path()};
    std::vector<std::unique_ptr<drivers::Device>> devices;
    bool breaches_seen = false;
};

Rig::Rig(const std::string& virtual_bench) : state_(std::make_unique<State>(virtual_bench)) {
    state_->bench.open(folder());
    state_->thread = std::thread([this] { state_->loop.run(); });
}

Rig::~Rig() {
    if (!state_->breaches_seen) {
        EXPECT_THAT(breaches(), ::testing::IsEmpty());
    }
    state_->loop.stop();
    state_->thread.join();
}

drivers::Device& Rig::make(const std::string& entry) {
    const drivers::DeviceEntry parsed{"device", yaml::Node::parse(File::from_bytes(folder() / "bench.yaml", entry))};
    return *state_->devices.emplace_back(drivers::driver_of(parsed).make(parsed, context()));
}

drivers::Parts Rig::connect(const std::string& entry) {
    drivers::Device& device = make(entry);
    run(device.connect());
    return device.parts();
}

drivers::Context& Rig::context() { return state_->context; }
const std::filesystem::path& Rig::folder() const { return state_->folder.path(); }

void Rig::run(Task<> task) {
    struct Outcome {
        std::exception_ptr failure;
        Task<> of(Task<> work) {
            try {
                co_await std::move(work);
            } catch (...) {
                failure = std::current_exception();
            }
        }
    } outcome;
    const Job job = start(outcome.of(std::move(task)));
    const auto working =
        boost::asio::require(state_->io.get_executor(), boost::asio::execution::outstanding_work.tracked);
    state_->io.restart();
    while (!job.done()) state_->io.run_one();
    if (outcome.failure) std::rethrow_exception(outcome.failure);
}

void Rig::until(const std::function<bool()>& condition) {
    for (const Duration deadline = monotonic_now() + 10_s; !condition(); run(sleep_for(1_ms))) {
        if (monotonic_now() > deadline) throw std::runtime_error("the condition never held");
    }
}

void Rig::control(const std::string& command) { state_->command(command); }

double Rig::state(const std::string& key, const std::string& instrument) {
    return state_->command("state " + instrument).at(key);
}

std::string Rig::port(const std::string& instrument) { return state_->command("port " + instrument).at("port"); }

std::vector<Rig::Event> Rig::events(const std::string& event) {
    std::vector<Event> found;
    state_->loop.exclusively([&] { found = state_->events; });
    std::erase_if(found, [&](const Event& each) { return each.event != event; });
    return found;
}

std::vector<std::string> Rig::breaches() {
    state_->breaches_seen = true;
    std::vector<std::string> rules;
    for (const Event& event : events("breach")) rules.push_back(event.detail);
    return rules;
}

std::string hex(std::string_view text) {
    std::istringstream stream{std::string(text)};
    std::string bytes;
    for (int byte = 0; stream >> std::hex >> byte;) bytes += static_cast<char>(byte);
    return bytes;
}

}  // namespace lightbench::testing
