#include "proto/events/catalog.hpp"

#include "tests/support/catch.hpp"
#include "tests/support/refusal.hpp"

namespace perfcore::events {

TEST_CASE("A format reads and writes sysfs layouts") {
    const auto [layout, word, mask] = GENERATE(table<std::string, unsigned, std::uint64_t>({
        {"config:0-7", 0, 0xff},
        {"config1:4", 1, 0x10},
        {"config2:32-33,36-37", 2, 0x33'0000'0000},
        {"config3:0-63", 3, ~std::uint64_t{0}},
        {"config:0,63", 0, 0x8000'0000'0000'0001},
    }));
    const Format format = Format::parse("field", layout + "\n");
    CHECK(format.word == word);
    CHECK(format.mask == mask);
    CHECK(format.layout() == layout);
}

TEST_CASE("A malformed layout is refused") {
    const std::string layout =
        GENERATE("", "config", "config:", "config4:0", "event:0-7", "config:64", "config:7-0", "config:0-",
                 "config:-1", "config:0-7,", "config:0x1", "config:1-2-3");
    CAPTURE(layout);
    CHECK_THAT(testing::refusal_of([&] { Format::parse("field", layout); }),
               testing::has_text("EINVAL: The term 'field' has the layout"));
}

TEST_CASE("A value fills a field from its lowest bit") {
    const Format split = Format::parse("split", "config:32-33,36-37");
    CHECK(split.place(0b0110) == 0x12'0000'0000U);
    CHECK(split.place(0b1111) == split.mask);
    CHECK_FALSE(split.place(0b10000));
    CHECK(Format::parse("all", "config:0-63").place(~std::uint64_t{0}) == ~std::uint64_t{0});
}

TEST_CASE("A catalog finds an alias in any case, and prefers the case as typed") {
    const Catalog catalog({}, {{"Reads", "event=1"}, {"reads", "event=2"}, {"writes", "event=3"}});
    CHECK(catalog.find("reads").value().terms == "event=2");
    CHECK(catalog.find("Reads").value().terms == "event=1");
    CHECK(catalog.find("WRITES").value().name == "writes");
    CHECK_FALSE(catalog.find("write"));
}

}  // namespace perfcore::events
