// The files and commands of docs/bring-up.md, taken from the page itself.

#include <sstream>

#include "base/data/toml_file.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/test_daemon.hpp"

namespace perfcore::testing {
namespace {

std::vector<std::string> fenced_blocks(const std::string& page, const std::string& language) {
    const std::string opening = "```" + language + "\n";
    std::vector<std::string> blocks;
    for (auto start = page.find(opening); start != std::string::npos; start = page.find(opening, start)) {
        start += opening.size();
        blocks.push_back(page.substr(start, page.find("```", start) - start));
    }
    return blocks;
}

}  // namespace

TEST_CASE("The tutorial's files work, and its commands print what it shows") {
    const std::string page = contents(PERFCORE_SOURCE_DIR "/docs/bring-up.md");
    const Scratch folder;
    for (const std::string& file : fenced_blocks(page, "toml"))
        folder.write(file.substr(2, file.find('\n') - 2), file);  // each begins with "# NAME"

    // The step on the real bus is a `sh` block, and is not run.
    const auto sessions = fenced_blocks(page, "console");
    CHECK(sessions.size() == 4);
    for (const std::string& session : sessions) {
        std::istringstream lines(session);
        std::string command;
        std::getline(lines, command);
        CAPTURE(command);
        REQUIRE_THAT(command, has_text("--emulate"));
        const Finished finished =
            run({"/bin/sh", "-c", R"(cd "$0" && PATH="$1:$PATH" && )" + command.substr(2), folder.root(),
                 PERFCORE_BIN_DIR});
        const bool is_refused = command.find("typo") != std::string::npos;
        CHECK((finished.status != 0) == is_refused);

        // Counts on the real clock differ from run to run, so of those only the names are compared.
        const bool counts = command.starts_with("$ perfcore --emulate rehearsal.toml stat");
        for (std::string line; std::getline(lines, line);) {
            const auto name = line.find("dma_0/");
            if (!counts) CHECK_THAT(finished.output(), has_text(line));
            if (counts && name != std::string::npos)
                CHECK_THAT(finished.output(), has_text(line.substr(name, line.find(' ', name) - name)));
        }
        CHECK_THAT(finished.output(), !has_text("<not "));
    }

    const auto device_without_bus = [&](const char* file) {
        Setting device = data::read_toml(folder.root() / file).tables("device").at(0);
        device.overlay(data::parse_toml("bus = 0", ""));
        return device;
    };
    CHECK(device_without_bus("board.toml") == device_without_bus("rehearsal.toml"));
}

}  // namespace perfcore::testing
