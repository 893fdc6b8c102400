#pragma once

#include "drivers/registry.hpp"
#include "tests/support.hpp"

namespace lightbench::testing {

/// Real drivers on a loop of their own, and the virtual bench that they talk to on another thread.
class Rig {
public:
    struct Event {
        Duration time;
        std::string instrument;
        std::string event;
        std::string detail;
    };

    /// `virtual_bench` is the text of its file.
    explicit Rig(const std::string& virtual_bench);
    /// One instrument, named "it", whose entry is `{emulate: ENTRY}`. Motion takes a thousandth of its time.
    static Rig of(const std::string& entry) {
        return Rig("{time_factor: 0.001, instruments: {it: {emulate: " + entry + "}}}");
    }
    Rig(Rig&&) = delete;
    /// Fails the test if a rule of an instrument was broken, unless `breaches` has been asked.
    ~Rig();

    /// From an entry of a bench file, such as "{driver: nkt-superk, port: virtual:it}".
    drivers::Device& make(const std::string& entry);
    drivers::Parts connect(const std::string& entry);
    drivers::Context& context();
    const std::filesystem::path& folder() const;

    void run(Task<> task);
    template <class T>
    T run(Task<T> task) {
        const auto result = std::make_shared<std::optional<T>>();
        run(detail::store_result(std::move(task), result));
        return std::move(**result);
    }
    /// The error that ends `task`. Fails the test if there is none.
    template <class T>
    Error failure(Task<T> task) {
        try {
            run(std::move(task));
        } catch (...) {
            return to_error(std::current_exception());
        }
        ADD_FAILURE() << "it did not fail";
        return {Cause::internal, "it did not fail"};
    }
    /// It proceeds whenever the loop runs.
    template <class T>
    Job start(Task<T> task) {
        if constexpr (std::is_void_v<T>) {
            return {context().executor, std::move(task)};
        } else {
            return start(detail::store_result(std::move(task), std::make_shared<std::optional<T>>()));
        }
    }
    /// Runs the loop until `condition` holds, for at most 10 s.
    void until(const std::function<bool()>& condition);

    /// A command of the control socket, which must succeed.
    void control(const std::string& command);
    double state(const std::string& key, const std::string& instrument = "it");
    std::string port(const std::string& instrument = "it");
    std::vector<Event> events(const std::string& event);
    std::vector<std::string> breaches();

private:
    struct State;
    std::unique_ptr<State> state_;
};

template <class Q>
drivers::Axis<Q>& axis_of(const drivers::Parts& parts, std::size_t index = 0) {
    return *std::get<drivers::Axis<Q>*>(parts.axes.at(index).axis);
}

/// Bytes from text such as "0D 0F A2".
std::string hex(std::string_view text);

}  // namespace lightbench::testing
