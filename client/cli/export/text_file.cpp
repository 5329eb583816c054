#include "client/cli/export/text_file.hpp"

#include <sys/stat.h>

#include "base/file_descriptor.hpp"
#include "base/text.hpp"
#include "client/cli/common/command.hpp"

namespace perfcore::cli::exporter {
namespace {

[[noreturn]] void refuse_file(const std::filesystem::path& path, int code) {
    throw Refusal(code, "Cannot write {}: {}.", quote(path.native()), errno_text(code));
}

}  // namespace

TextFile::TextFile(std::filesystem::path path) : path_(std::move(path)) {
    if (access(std::filesystem::absolute(path_).parent_path().c_str(), W_OK) != 0) refuse_file(path_, errno);
    // To rename over /dev/stdout, say, would replace it for everyone.
    if (const auto status = symlink_status(path_); exists(status) && !is_regular_file(status))
        throw UsageError("{} is no plain file, and --textfile would replace it.", quote(path_.native()));
}

// The collector reads only names that end in .prom.
void TextFile::replace(const Page& page) const {
    const std::string text = page.text();
    std::string draft = path_.native() + ".XXXXXX";
    const FileDescriptor file(mkstemp(draft.data()));
    if (!file) refuse_file(path_, errno);
    errno = ENOSPC;  // A short write sets none.
    if (write(file.get(), text.data(), text.size()) == std::ssize(text) && fchmod(file.get(), 0644) == 0 &&
        rename(draft.c_str(), path_.c_str()) == 0)
        return;
    const int code = errno;
    unlink(draft.c_str());
    refuse_file(path_, code);
}

}  // namespace perfcore::cli::exporter
