#pragma once

#include <algorithm>
#include <cmath>
#include <map>
#include <random>
#include <string>
#include <vector>

#include <fmt/format.h>

namespace perfcore::testing {

/// The description of a PMU that nobody has built, with a random choice of everything that the format offers.
class Invention {
public:
    struct Event {
        std::string name;
        std::uint64_t per_second = 0;  ///< within the peak rate, and whole in every millisecond
    };

    explicit Invention(unsigned seed) : random_(seed), access_(pick(2) == 0 ? 32 : 64) {
        text = fmt::format("name = 'dut'\nwindow = 0x10000\naccess = {}\n", access_);
        text += "formats = { event = 'config:0-5', port = 'config1:4-6', bank = 'config:32-33' }\n";
        for (unsigned n = pick(3); n > 0; --n)
            text += fmt::format("[[setup]]\noffset = {}\nbits = '3-6'\nvalue = {}\n", control(0x78),
                                1 + pick(15));
        for (unsigned n = pick(3); n > 0; --n) {
            text += pick(2) == 0 ? fmt::format("[[enable]]\noffset = {}\nbits = '8-9'\non = 1\noff = 2\n",
                                               control(0x300))
                                 : fmt::format("[[enable]]\nset = {0}\noffset = {0}\nclear = {1}\nbits = 0\n",
                                               next_ + 8, next_);
            block();
        }
        for (unsigned bank = pick(3) + 1; bank-- > 0;) add_bank(bank);
        text += "[events]\n" + aliases_;
    }

    std::string text;
    std::vector<Event> events;
    /// Some registers that hold fields, and the bits that those may take.
    std::map<std::uint32_t, std::uint64_t> described_bits;

private:
    unsigned pick(unsigned choices) { return static_cast<unsigned>(random_() % choices); }
    std::uint32_t block() { return next_ += 0x80, next_ - 0x80; }
    std::uint32_t control(std::uint64_t bits) {
        const std::uint32_t offset = block();
        described_bits[offset] = bits;
        return offset;
    }

    void add_bank(unsigned bank) {
        const unsigned count = 1 + pick(5);
        const unsigned width = 10 + pick(pick(2) == 0 ? 30 : 55);
        const double peak = std::min(std::ldexp(8, static_cast<int>(width)), 1e13);
        const std::uint32_t values = block();
        text += fmt::format(
            "[[bank]]\ncount = {}\noffset = {}\nstride = {}\nwidth = {}\npeak_per_second = {:e}\n", count,
            values, 8 << pick(2), width, peak * 1.001);
        if (width > 32 && access_ == 32)
            text += fmt::format("high = {}\n", pick(2) == 0 ? values + 4 : block());
        if (pick(4) == 0) text += "counts_down = true\n";

        const bool fixed = pick(3) == 0;
        std::string names;
        for (unsigned n = 0; n < (fixed ? count : count + 2); ++n) {
            events.push_back({fmt::format("e{}_{}", bank, n),
                              static_cast<std::uint64_t>(peak / (1000 << pick(3))) * 1000});
            names += fmt::format("'{}',", events.back().name);
            aliases_ += fmt::format("{}.terms = 'bank={},event={},port={}'\n", events.back().name, bank,
                                    n + 1, pick(8));
        }
        const std::uint32_t selects = control(0xffff'3f3f);
        const bool enabled = pick(3) != 0;
        const unsigned packed = 1 + pick(2);
        const std::string beside_select = fmt::format("offset = {}, per_register = {}", selects, packed);
        if (fixed) {
            text += fmt::format("events = [{}]\n", names);
        } else {
            text += fmt::format("only = 'bank={}'\nlive_select = {}\n", bank, pick(2) == 0);
            if (pick(2) == 0)
                text += fmt::format("constraint = {{ terms = 'event=1', counters = [{}] }}\n", pick(count));
            text += fmt::format(
                "select = [{{ term = 'event', {}, bits = '0-5', spacing = 8{} }},\n"
                "          {{ term = 'port', offset = {}, bits = '2-4', per_register = 5 }},\n"
                "          {{ value = 2, {}, bits = '16-17' }}]\n",
                beside_select, !enabled && pick(3) != 0 ? ", off = 0" : "", control(0x1fffc), beside_select);
        }
        if (enabled)
            text += fmt::format("enable = {{ {} }}\n", bit_for_each(beside_select + ", bits = 20", true));
        if ((enabled || !fixed) && pick(2) == 0)
            text += fmt::format("overflow = {{ {} }}\n", bit_for_each(beside_select + ", bits = 24", false));
    }

    std::string bit_for_each(const std::string& beside_select, bool is_enable) {
        const std::string packing = "bits = 3, per_register = 8";
        const std::uint32_t first = block();
        switch (pick(is_enable ? 6 : 3)) {
            case 0: return beside_select;
            case 1: return fmt::format("offset = {}, {}", first, packing);
            case 2:
                return fmt::format("offset = {}, clear = {}, {}{}", first, first + 8, packing,
                                   is_enable ? fmt::format(", set = {}", first + 16) : "");
            case 3:
                return fmt::format("offset = {0}, set = {0}, clear = {1}, {2}", first, first + 8, packing);
            case 4: return fmt::format("set = {}, clear = {}, {}", first, first + 8, packing);
            default: return fmt::format("offset = {}, on = 0, off = 1, {}", control(0x7f8), packing);
        }
    }

    std::mt19937 random_;
    unsigned access_;
    std::uint32_t next_ = 0;
    std::string aliases_;
};

}  // namespace perfcore::testing
