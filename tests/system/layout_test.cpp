#include "tests/support/catch.hpp"
#include "tests/support/process.hpp"

namespace perfcore::testing {

TEST_CASE("check-layout fails on a cycle, and on an include that the table forbids") {
    const Scratch tree;
    tree.write(
        "docs/architecture.md",
        "\n## Layout\n| `low/` | job | |\n| `middle/` | job | `low/` |\n| `high/` | job | `middle/` |\n");
    tree.write("low/a.hpp", "");
    tree.write("middle/b.hpp", "");
    tree.write("high/c.hpp", "#include \"low/a.hpp\"\n");
    const auto check = [&] { return run({PERFCORE_SOURCE_DIR "/scripts/check-layout", tree.root()}); };
    REQUIRE(check().status == 0);

    SECTION("against the table") {
        tree.write("low/a.cpp", "#include \"middle/b.hpp\"\n");
        CHECK_THAT(check().err, has_text("low/ may not include middle/"));
    }
    SECTION("a cycle through a source file") {
        tree.write("high/d.hpp", "#include \"high/c.hpp\"\n");
        tree.write("high/c.cpp", "#include \"high/d.hpp\"\n");
        CHECK_THAT(check().err, has_text("modules form a cycle"));
    }
    CHECK(check().status == 1);
}

}  // namespace perfcore::testing
