#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include <sys/types.h>

#include "base/clock.hpp"
#include "base/file_descriptor.hpp"
#include "core/driver/shared_write_log.hpp"

namespace perfcore::real {

/// The file in which the daemons of a machine log their latest writes, with a page for each PMU instance that
/// has had a limit. It is one file so that it can be opened before privileges are dropped, for limits that
/// only a reload will bring. It must outlive the logs that it makes.
class WriteLogFile {
public:
    WriteLogFile(const std::filesystem::path& folder, Clock& clock);

    /// Why the file cannot be used, as the end of a sentence. If it could not be opened, there are no logs.
    const std::optional<std::string>& failure() const { return failure_; }
    /// `instance` is a name that every daemon would give it.
    std::unique_ptr<SharedWriteLog> log_of(std::string instance);

private:
    struct Page;
    class Log;

    bool fail();
    std::optional<off_t> find_or_add(const std::string& instance);

    std::filesystem::path folder_;
    Clock& clock_;
    FileDescriptor fd_;
    std::optional<std::string> failure_;
    std::map<std::string, off_t> pages_;
    off_t scanned_until_ = 0;
};

}  // namespace perfcore::real
