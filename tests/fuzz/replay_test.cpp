#include <filesystem>
#include <fstream>
#include <sstream>

#include "tests/fuzz/targets.hpp"
#include "tests/support/catch.hpp"

namespace perfcore::fuzz {

TEST_CASE("Every seed, and every input that once broke a promise, keeps them all") {
    const auto [folder, target] = GENERATE(table<std::string, void (*)(std::string_view)>({
        {"tests/fuzz/seeds/apmt", &apmt},
        {"tests/fuzz/seeds/capabilities", &capabilities},
        {"tests/fuzz/seeds/configuration", &configuration},
        {"tests/fuzz/seeds/descriptions", &descriptions},
        {"tests/fuzz/seeds/direct", &direct},
        {"tests/fuzz/seeds/events", &events},
        {"tests/fuzz/seeds/requests", &requests},
        {"tests/fuzz/seeds/sequences", &sequences},
        {"config/descriptions", &descriptions},
        {"config/machines", &configuration},
    }));
    for (const auto& seed : std::filesystem::directory_iterator(PERFCORE_SOURCE_DIR "/" + folder)) {
        CAPTURE(seed.path());
        std::ostringstream bytes;
        REQUIRE(bytes << std::ifstream(seed.path(), std::ios::binary).rdbuf());
        CHECK_NOTHROW(target(bytes.str()));
    }
}

}  // namespace perfcore::fuzz
