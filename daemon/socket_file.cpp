#include "daemon/socket_file.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/error.hpp"
#include "base/text.hpp"

namespace perfcore::daemon {
namespace {

[[noreturn]] void refuse_socket(const std::filesystem::path& path, int code) {
    throw Refusal(code, "Cannot listen on {}: {}; choose another path with --socket.", quote(path.native()),
                  errno_text(code));
}

FileDescriptor stream_socket() {
    return FileDescriptor(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
}

}  // namespace

SocketFile::SocketFile(std::filesystem::path path)
    : path_(std::move(path)), lock_path_(path_.native() + ".lock") {
    if (path_.native().size() >= sizeof(sockaddr_un::sun_path)) refuse_socket(path_, ENAMETOOLONG);
    std::error_code error;
    if (path_.has_parent_path()) std::filesystem::create_directories(path_.parent_path(), error);
    if (error) refuse_socket(path_, error.value());

    lock();
    try {
        listen();
    } catch (const Refusal&) {
        ::unlink(lock_path_.c_str());
        throw;
    }
}

SocketFile::SocketFile(std::filesystem::path path, FileDescriptor lock, FileDescriptor listener)
    : path_(std::move(path)),
      lock_path_(path_.native() + ".lock"),
      lock_(std::move(lock)),
      listener_(std::move(listener)) {
    ::listen(listener_.get(), SOMAXCONN);  // so that SO_PEERCRED tells new clients of this process
}

SocketFile::~SocketFile() {
    ::unlink(path_.c_str());
    ::unlink(lock_path_.c_str());
}

void SocketFile::lock() {
    // A daemon removes its lock as it exits, so a lock on a file with no name excludes nobody.
    struct stat status{};
    while (status.st_nlink == 0) {
        lock_ = FileDescriptor(::open(lock_path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
        if (!lock_) refuse_socket(path_, errno);
        if (::flock(lock_.get(), LOCK_EX | LOCK_NB) != 0) {
            throw Refusal(
                EADDRINUSE,
                "Another perfcored is serving {}; stop it, replace it with --takeover, or choose another "
                "path with --socket.",
                quote(path_.native()));
        }
        if (::fstat(lock_.get(), &status) != 0) refuse_socket(path_, errno);
    }
}

void SocketFile::listen() {
    sockaddr_un address{.sun_family = AF_UNIX};
    path_.native().copy(address.sun_path, sizeof address.sun_path);
    const auto* name = reinterpret_cast<const sockaddr*>(&address);

    if (struct stat status{}; ::lstat(path_.c_str(), &status) == 0) {
        if (!S_ISSOCK(status.st_mode)) refuse_socket(path_, EEXIST);
        const bool is_dead =
            ::connect(stream_socket().get(), name, sizeof address) != 0 && errno == ECONNREFUSED;
        if (!is_dead) {
            throw Refusal(
                EADDRINUSE,
                "Something listens on {} already, such as systemd for perfcored.socket; stop it, or "
                "choose another path with --socket.",
                quote(path_.native()));
        }
        ::unlink(path_.c_str());
    }

    // Anyone may connect, and is then let in, or told why not, by their credentials.
    listener_ = stream_socket();
    const mode_t usual_mask = ::umask(0111);
    const bool bound = ::bind(listener_.get(), name, sizeof address) == 0;
    ::umask(usual_mask);
    if (!bound || ::listen(listener_.get(), SOMAXCONN) != 0) refuse_socket(path_, errno);
}

}  // namespace perfcore::daemon
