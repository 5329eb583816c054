#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/event_code.hpp"

namespace perfcore::events {

/// The index into EventCode::config that "config" or "config1" to "config3" stands for.
std::optional<unsigned> config_word(std::string_view name);

/// A named bit field of an event's code, like a file in a PMU's sysfs `format` folder.
struct Format {
    /// Reads "config:0-7" or "config1:32-33,36-37". Refuses anything else with EINVAL.
    static Format parse(std::string name, std::string_view layout);

    std::string layout() const;

    /// `value` moved into the field's bits, or nothing if it is too wide for them.
    std::optional<std::uint64_t> place(std::uint64_t value) const;

    std::string name;
    unsigned word = 0;                      ///< an index into EventCode::config
    std::uint64_t mask = 0;                 ///< a value fills these bits from the lowest up
    std::vector<std::string> former_names;  ///< these still work, and are not advertised
    /// A user's value takes the place of an alias's. Otherwise the two are ORed, as in perf.
    bool replaces = false;
};

/// A named event, like a file in a PMU's sysfs `events` folder.
struct Alias {
    std::string name;
    std::string terms;  ///< "event=0x1a5,filter=?", where `?` is a term that the user must give
    std::string unit;
    double scale = 1;
    std::string description;
    bool listed = true;  ///< false for a name that opens but is not advertised
    EventCode::Numbering numbering = EventCode::Numbering::pmu;
    std::string warning;  ///< a sentence for whoever uses it, if its count is not to be trusted
    /// There `:e` and `:I` count edges and invert, which perf's modifiers of those letters do not.
    bool in_libpfm_spelling = false;
};

/// The words that one PMU understands in an event string.
class Catalog {
public:
    Catalog() = default;
    Catalog(std::vector<Format> formats, std::vector<Alias> aliases)
        : formats_(std::move(formats)), aliases_(std::move(aliases)) {}
    Catalog(const Catalog&) = default;
    Catalog(Catalog&&) = default;
    Catalog& operator=(const Catalog&) = default;
    Catalog& operator=(Catalog&&) = default;
    virtual ~Catalog() = default;

    const std::vector<Format>& formats() const { return formats_; }

    /// Every name, for listing and suggestions. A catalog that looks events up on demand may leave out
    /// `terms`.
    virtual std::vector<Alias> aliases() const { return aliases_; }
    /// The alias of that name in any case. May refuse, to say why names cannot be looked up.
    virtual std::optional<Alias> find(std::string_view name) const;

private:
    std::vector<Format> formats_;
    std::vector<Alias> aliases_;
};

}  // namespace perfcore::events
