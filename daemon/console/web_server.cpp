#include "daemon/console/web_server.hpp"

#include <fmt/format.h>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/beast/core.hpp>
#include <boost/beast/http.hpp>
#include <boost/beast/websocket.hpp>
#include <deque>
#include <future>
#include <set>
#include <thread>

#include "common/files.hpp"
#include "common/process.hpp"
#include "daemon/console/bridge.hpp"
#include "daemon/console/guard.hpp"
#include "drivers/task.hpp"

namespace lightbench::daemon::console {
namespace {

namespace asio = boost::asio;
namespace beast = boost::beast;
namespace fs = std::filesystem;
namespace http = beast::http;
namespace websocket = beast::websocket;
using asio::use_awaitable;
using asio::ip::tcp;
using Request = http::request<http::empty_body>;
using Acceptors = std::vector<std::shared_ptr<tcp::acceptor>>;
using Response = http::response<http::string_body>;

constexpr std::size_t most_connections = 128;
constexpr int most_calls_of_a_tab = 64;
constexpr std::size_t largest_proof = 256;
constexpr std::size_t largest_request = 64 << 20;
constexpr auto time_to_speak = std::chrono::seconds(10);
constexpr auto time_to_answer_a_ping = std::chrono::seconds(60);
/// A page signs a challenge only within 2 s of connecting. So once the daemon has listened for longer than that, no
/// page can still be connected to whoever had the port before, to sign the daemon's challenges for them.
constexpr Duration restart_key_counts_after = 2.2_s;
/// Follows the proof of a page that wants the secrets.
constexpr std::string_view wish_for_secrets = " secrets";
constexpr std::uint16_t wrong_token = 4401;  // A close code, which the page knows.

const std::map<std::string, const char*> content_types{{".html", "text/html; charset=utf-8"},
                                                       {".css", "text/css; charset=utf-8"},
                                                       {".js", "text/javascript; charset=utf-8"},
                                                       {".svg", "image/svg+xml"}};

/// By target. A request chooses among these, and never forms a path.
std::map<std::string, fs::path> files_to_serve() {
    const fs::path folder = sibling_program("../share/lightbench/console");
    std::map<std::string, fs::path> files{{"/", folder / "index.html"}, {"/chart.js", LIGHTBENCH_CHART_JS}};
    for (const auto& [target, path] : files) {
        if (fs::exists(path)) continue;
        throw Error(Cause::not_found, "the console needs " + path.string(),
                    target == "/" ? "Install Lightbench again" : "Install the package libjs-chart.js");
    }
    for (const fs::path& path : fs::recursive_directory_iterator(folder)) {
        if (content_types.contains(path.extension())) files["/" + path.lexically_relative(folder).string()] = path;
    }
    return files;
}

Response response_of(http::status status, std::string body, const char* type = "text/plain") {
    Response response(status, 11, std::move(body));
    response.set(http::field::content_type, type);
    response.set(http::field::cache_control, "no-cache");
    response.set("Content-Security-Policy", content_policy);
    response.set("Cross-Origin-Opener-Policy", "same-origin");
    response.set("Cross-Origin-Resource-Policy", "same-origin");
    response.set("Referrer-Policy", "no-referrer");
    response.set("X-Content-Type-Options", "nosniff");
    response.keep_alive(false);
    response.prepare_payload();
    return response;
}

/// A browser tries both loopback addresses for a name under `localhost`, so neither may be left to another program.
/// Empty if the port is taken on either.
Acceptors listen_on_loopback(asio::io_context& context, std::uint16_t port) {
    Acceptors acceptors;
    try {
        for (const asio::ip::address& address :
             {asio::ip::address(asio::ip::address_v4::loopback()), asio::ip::address(asio::ip::address_v6::loopback())})
            acceptors.push_back(std::make_shared<tcp::acceptor>(context, tcp::endpoint(address, port)));
    } catch (const boost::system::system_error& error) {
        const bool has_no_ipv6 = error.code() == boost::system::errc::address_family_not_supported ||
                                 error.code() == boost::system::errc::address_not_available;
        if (!has_no_ipv6) return {};
    }
    return acceptors;
}

/// One connection; after the proof, one tab. All but `client` and `has_gone` belong to the server's thread.
struct Tab {
    explicit Tab(tcp::socket socket) : stream(std::move(socket)) {}

    websocket::stream<beast::tcp_stream> stream;
    std::string client;
    std::atomic<bool> has_gone = false;
    std::deque<std::string> answers;
    int calls = 0;  ///< Until their answers are written, so that a tab which reads nothing holds little.
};

Task<> write_answers(std::shared_ptr<Tab> tab) {
    while (!tab->answers.empty()) {
        co_await tab->stream.async_write(asio::buffer(tab->answers.front()), use_awaitable);
        tab->answers.pop_front();
        --tab->calls;
    }
}

}  // namespace

struct WebServer::State {
    explicit State(const fs::path& socket) : bridge(socket) {}

    Task<> accept(std::shared_ptr<tcp::acceptor> listener);
    Task<> serve(std::shared_ptr<Tab> tab);
    Task<> converse(std::shared_ptr<Tab> tab, Request request);
    void start_call(const std::shared_ptr<Tab>& tab, std::string request);
    Response respond_to(const Request& request) const;
    void stop_listening();

    /// Runs `action` on the server's thread, and waits for it.
    void on_thread(const std::function<void()>& action) {
        std::packaged_task<void()> task(action);
        std::future<void> done = task.get_future();
        asio::post(context, std::move(task));
        done.get();
    }

    Bridge bridge;
    std::map<std::string, fs::path> files;
    Secrets secrets;
    Duration listening_since;
    int tabs_so_far = 0;
    asio::io_context context{1};
    Acceptors acceptors;
    std::set<std::shared_ptr<Tab>> tabs;
    asio::executor_work_guard<asio::io_context::executor_type> busy = asio::make_work_guard(context);
    std::jthread thread{[this] { context.run(); }};
};

Task<> WebServer::State::accept(std::shared_ptr<tcp::acceptor> listener) {
    while (listener->is_open()) {
        try {
            tcp::socket socket = co_await listener->async_accept(use_awaitable);
            if (tabs.size() >= most_connections || !listener->is_open()) continue;
            socket.set_option(tcp::no_delay(true));
            const auto tab = *tabs.insert(std::make_shared<Tab>(std::move(socket))).first;
            asio::co_spawn(context, serve(tab), [this, tab](const std::exception_ptr&) {
                tabs.erase(tab);
                tab->stream.next_layer().close();
                tab->has_gone = true;
                if (!tab->client.empty())
                    std::thread([this, client = tab->client] { bridge.release(client); }).detach();
            });
            continue;
        } catch (const boost::system::system_error&) {  // NOLINT(bugprone-empty-catch): such as no free descriptor.
        }
        co_await sleep_for(100_ms);
    }
}

Response WebServer::State::respond_to(const Request& request) const {
    if (!names_loopback(request[http::field::host]) || websocket::is_upgrade(request))
        return response_of(http::status::forbidden, "The console answers only to its own pages, on loopback.\n");
    if (request.method() != http::verb::get) return response_of(http::status::method_not_allowed, "Only GET.\n");
    const auto found = files.find(std::string(request.target()));
    if (found == files.end()) return response_of(http::status::not_found, "There is no such page.\n");
    return response_of(http::status::ok, std::string(File::read(found->second).bytes()),
                       content_types.at(found->second.extension()));
}

Task<> WebServer::State::serve(std::shared_ptr<Tab> tab) {
    beast::tcp_stream& connection = tab->stream.next_layer();
    connection.expires_after(time_to_speak);
    beast::flat_buffer buffer;
    Request request;
    co_await http::async_read(connection, buffer, request, use_awaitable);
    const std::string host = request[http::field::host];
    // A browser lets any site open a WebSocket, and only tells us which site it is.
    const bool is_our_page = names_loopback(host) && request[http::field::origin] == "http://" + host;
    if (is_our_page && websocket::is_upgrade(request) && request.target() == "/calls") {
        co_await converse(tab, std::move(request));
    } else {
        Response response = respond_to(request);
        co_await http::async_write(connection, response, use_awaitable);
    }
}

Task<> WebServer::State::converse(std::shared_ptr<Tab> tab, Request request) {
    auto& stream = tab->stream;
    co_await stream.async_accept(request, use_awaitable);
    const std::string challenge = random_secret();
    const bool restart_key_counts = monotonic_now() - listening_since > restart_key_counts_after;
    co_await stream.async_write(asio::buffer(challenge), use_awaitable);
    beast::flat_buffer buffer;
    stream.read_message_max(largest_proof);
    co_await stream.async_read(buffer, use_awaitable);
    std::string proof = beast::buffers_to_string(buffer.data());
    const bool wants_secrets = proof.ends_with(wish_for_secrets);
    if (wants_secrets) proof.resize(proof.size() - wish_for_secrets.size());
    const bool has_restart_key = proves(proof, challenge, secrets.restart_key);
    if (!proves(proof, challenge, secrets.token) && !(has_restart_key && restart_key_counts)) {
        const std::uint16_t code = has_restart_key ? websocket::close_code::try_again_later : wrong_token;
        co_await stream.async_close(websocket::close_reason(code), use_awaitable);
        co_return;
    }

    stream.next_layer().expires_never();
    stream.set_option(websocket::stream_base::timeout{time_to_speak, time_to_answer_a_ping, true});
    stream.read_message_max(largest_request);
    stream.auto_fragment(false);
    tab->client = fmt::format("console tab {}", ++tabs_so_far);
    const std::string welcome =
        wants_secrets ? fmt::format("{}\n{}\n{}\n{}", tab->client, secrets.token, secrets.restart_key, secrets.host)
                      : tab->client;
    co_await stream.async_write(asio::buffer(welcome), use_awaitable);
    stream.binary(true);
    // A tab with too many calls waiting is dropped, which also ends its lease.
    while (tab->calls <= most_calls_of_a_tab) {
        buffer.clear();
        co_await stream.async_read(buffer, use_awaitable);
        start_call(tab, beast::buffers_to_string(buffer.data()));
    }
}

/// Each call has a thread, so that a stop never waits behind a move or a report.
void WebServer::State::start_call(const std::shared_ptr<Tab>& tab, std::string request) {
    ++tab->calls;
    std::thread([this, tab = tab, request = std::move(request)]() mutable {
        std::string answer = bridge.call(tab->client, request);
        // The call may have turned light on after the tab's lease was ended.
        if (tab->has_gone) bridge.release(tab->client);
        asio::post(context, [this, tab = std::move(tab), answer = std::move(answer)]() mutable {
            tab->answers.push_back(std::move(answer));
            if (tab->answers.size() == 1 && !tab->has_gone) asio::co_spawn(context, write_answers(tab), asio::detached);
        });
    }).detach();
}

void WebServer::State::stop_listening() {
    for (const auto& acceptor : acceptors) acceptor->close();
    acceptors.clear();
    for (const auto& tab : tabs) tab->stream.next_layer().close();
}

WebServer::WebServer(const fs::path& socket) : state_(std::make_unique<State>(socket)) {}

WebServer::~WebServer() = default;

bool WebServer::listen(std::uint16_t port, const Secrets& secrets) {
    auto files = files_to_serve();
    const Acceptors acceptors = listen_on_loopback(state_->context, port);
    if (acceptors.empty()) return false;
    state_->on_thread([&] {
        state_->stop_listening();
        state_->files = std::move(files);
        state_->secrets = secrets;
        state_->listening_since = monotonic_now();
        state_->acceptors = acceptors;
        for (const auto& acceptor : acceptors)
            asio::co_spawn(state_->context, state_->accept(acceptor), asio::detached);
    });
    return true;
}

void WebServer::close() {
    state_->on_thread([&] { state_->stop_listening(); });
}

}  // namespace lightbench::daemon::console
