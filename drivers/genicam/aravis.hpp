#pragma once

#include <arv.h>

#include <memory>

#include "common/error.hpp"

namespace lightbench::drivers::genicam {

struct Unref {
    void operator()(void* object) const { g_object_unref(object); }
};
template <class T>
using Owned = std::unique_ptr<T, Unref>;

/// Frees `error`, if there is one, and throws it as ours.
void check(GError* error);

/// Calls a function whose last argument is a GError.
template <class Function, class... Arguments>
auto call(Function function, Arguments... arguments) {
    GError* error = nullptr;
    if constexpr (std::is_void_v<decltype(function(arguments..., &error))>) {
        function(arguments..., &error);
        check(error);
    } else {
        const auto result = function(arguments..., &error);
        check(error);
        return result;
    }
}

bool is_ipv4_address(const std::string& text);

/// Talks to that address alone: nothing is broadcast.
Owned<ArvCamera> open_gige(const std::string& address);
/// The only one attached if `serial` is empty.
Owned<ArvCamera> open_usb(const std::string& serial);

}  // namespace lightbench::drivers::genicam
