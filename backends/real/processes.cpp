#include "backends/real/processes.hpp"

#include <algorithm>
#include <fstream>
#include <sstream>

#include <unistd.h>

#include <fmt/format.h>

#include "base/text.hpp"
#include "base/text_file.hpp"

namespace perfcore::real {

Processes::Processes(Roots roots, std::optional<Pid> left_out) : roots_(std::move(roots)) {
    for (const std::string& name : list_folder(roots_.proc)) {
        const auto pid = number_in<int>(name);
        if (!pid || *pid == ::getpid() || Pid{*pid} == left_out) continue;
        add_mappings(Pid{*pid});
        add_descriptors(Pid{*pid});
    }
}

// Lines like "7f10a000-7f10b000 rw-s fed00000 00:05 3    /dev/mem".
void Processes::add_mappings(Pid pid) {
    std::ifstream maps(roots_.proc / fmt::format("{}/maps", pid));
    for (std::string line; std::getline(maps, line);) {
        if (line.find("w-s ") == std::string::npos) continue;
        std::istringstream fields(line);
        std::uint64_t start = 0;
        std::uint64_t end = 0;
        std::uint64_t offset = 0;
        char dash = 0;
        std::string skipped;
        std::string file;
        fields >> std::hex >> start >> dash >> end >> skipped >> offset >> skipped >> skipped >> std::ws;
        if (std::getline(fields, file)) add({pid, file, Range::of(offset, end - start)});
    }
}

void Processes::add_descriptors(Pid pid) {
    namespace fs = std::filesystem;
    const auto folder = roots_.proc / fmt::format("{}/fd", pid);
    for (const std::string& number : list_folder(folder)) {
        std::error_code closed;
        const auto mode = fs::symlink_status(folder / number, closed).permissions();  // that of the open
        if ((mode & fs::perms::owner_write) != fs::perms::none)
            add({pid, fs::read_symlink(folder / number, closed)});
    }
}

void Processes::add(Use use) {
    if (use.file.starts_with(roots_.dev.native()) || use.file.starts_with(roots_.sysfs.native()))
        uses_.push_back(std::move(use));
}

std::optional<std::string> Processes::writer_of(const Extent& extent) const {
    std::error_code absent;
    const auto file = std::filesystem::canonical(extent.file, absent);
    const auto reaches = [&](const Use& use) {
        if (use.file != file) return false;
        if (use.mapped) return use.mapped->overlaps(extent.range);
        // /dev/mem leads to everything, so to have it open says nothing of one device.
        return file != roots_.dev / "mem" && std::ranges::none_of(uses_, [&](const Use& other) {
                   return other.mapped && other.pid == use.pid && other.file == use.file;
               });
    };
    const auto found = std::ranges::find_if(uses_, reaches);
    if (found == uses_.end()) return std::nullopt;
    const auto name = read_text(roots_.proc / fmt::format("{}/comm", found->pid));
    return fmt::format("{} (process {})", quote(name.value_or("?")), found->pid);
}

}  // namespace perfcore::real
