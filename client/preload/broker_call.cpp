#include "client/preload/broker_call.hpp"

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include <pthread.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/descriptor_passing.hpp"

namespace perfcore::preload {
namespace {

template <typename Call>
auto uninterrupted(Call call) {
    auto result = call();
    while (result < 0 && errno == EINTR) result = call();
    return result;
}

bool connect_to_broker(int channel) {
    const char* path = std::getenv(socket_variable);
    if (path == nullptr) return false;
    sockaddr_un address{.sun_family = AF_UNIX};
    std::strncpy(address.sun_path, path, sizeof address.sun_path - 1);
    const auto* generic = reinterpret_cast<const sockaddr*>(&address);
    return uninterrupted([&] { return connect(channel, generic, sizeof address); }) == 0;
}

Answer converse(int channel, const Request& request, void* result, int descriptor) {
    if (!connect_to_broker(channel)) return {ECONNREFUSED};
    const std::span<const int> passed(&descriptor, descriptor == -1 ? 0 : 1);
    const auto send_request = [&] {
        return send_with_descriptors(channel, &request, sizeof request, passed);
    };
    if (uninterrupted(send_request) <= 0) return {errno};

    Answer answer;
    iovec parts[] = {{&answer.error, sizeof answer.error}, {result, request.room}};
    const ssize_t size =
        uninterrupted([&] { return receive_with_descriptors(channel, parts, {&answer.descriptor, 1}); });
    if (size <= 0) return {size < 0 ? errno : ECONNRESET};
    answer.size = static_cast<std::size_t>(size) - sizeof answer.error;
    return answer;
}

}  // namespace

Answer call_broker(const Request& request, void* result, int descriptor) {
    const int channel = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    if (channel < 0) return {errno};

    int cancellation = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancellation);
    Answer answer = converse(channel, request, result, descriptor);
    close(channel);
    pthread_setcancelstate(cancellation, nullptr);
    return answer;
}

}  // namespace perfcore::preload
