#include "base/text_file.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <span>

#include <dirent.h>
#include <sys/stat.h>
#include <unistd.h>

#include <fmt/format.h>

#include "base/error.hpp"
#include "base/file_descriptor.hpp"
#include "base/text.hpp"

namespace perfcore {

std::optional<std::string> read_text(const std::filesystem::path& file, int at) {
    const FileDescriptor fd(openat(at, file.c_str(), O_RDONLY | O_CLOEXEC));
    if (!fd) return std::nullopt;
    std::array<char, 65536> page;  // the largest that Linux is commonly built with
    const ssize_t length = ::read(fd.get(), page.data(), page.size());
    if (length < 0) return std::nullopt;
    return std::string(trimmed({page.data(), static_cast<std::size_t>(length)}));
}

std::vector<std::string> list_folder(const std::filesystem::path& folder, int at) {
    dirent** entries = nullptr;
    const int count = scandirat(at, folder.c_str(), &entries, nullptr, nullptr);
    if (count < 0) return {};
    std::vector<std::string> names;
    for (dirent* entry : std::span(entries, static_cast<std::size_t>(count))) {
        if (entry->d_name[0] != '.') names.emplace_back(entry->d_name);
        std::free(entry);
    }
    std::free(static_cast<void*>(entries));
    std::ranges::sort(names);
    return names;
}

void replace_file(const std::filesystem::path& path, std::string_view text) {
    std::string draft = path.native() + ".XXXXXX";  // Readers go by the name's ending.
    const FileDescriptor file(::mkstemp(draft.data()));
    if (file) errno = ENOSPC;  // A short write sets none.
    if (file && ::write(file.get(), text.data(), text.size()) == std::ssize(text) &&
        ::fchmod(file.get(), 0644) == 0 && ::rename(draft.c_str(), path.c_str()) == 0)
        return;
    const int code = errno;
    if (file) ::unlink(draft.c_str());
    throw Refusal(code, "Cannot write {}: {}.", quote(path.native()), errno_text(code));
}

bool is_our_procfs(const std::filesystem::path& proc) {
    const auto status = read_text(proc / "self/status");
    if (std::error_code none; !status) return errno != ENOENT || !is_symlink(proc / "self", none);
    // It lists our id in each namespace, from that of the procfs down to our own.
    return status->find("\nNSpid:") == std::string::npos ||
           status->find(fmt::format("\nNSpid:\t{}\n", ::getpid())) != std::string::npos;
}

}  // namespace perfcore
