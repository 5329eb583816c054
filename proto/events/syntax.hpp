#pragma once

// perf's event grammar, before any name is looked up. Bad syntax is refused with EINVAL.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "base/event_code.hpp"

namespace perfcore::events {

/// The limit on one event, in bytes. A list may be longer.
inline constexpr std::size_t longest_event = 4096;

/// The letters after an event or a group.
struct Modifiers {
    /// Refuses an unknown or repeated letter.
    static Modifiers parse(std::string_view letters);

    bool user = false;          ///< u
    bool kernel = false;        ///< k
    bool hv = false;            ///< h
    bool exclude_idle = false;  ///< I
    bool guest = false;         ///< G
    bool host = false;          ///< H
    bool pinned = false;        ///< D
    bool exclusive = false;     ///< e
    bool weak = false;          ///< W

    bool operator==(const Modifiers&) const = default;
    Exclude exclude() const;
    std::string letters() const;
};

/// `name`, `name=5` or `name=word`.
struct Term {
    std::string name;
    std::variant<std::monostate, std::uint64_t, std::string> value;

    bool operator==(const Term&) const = default;
};

/// `pmu/terms/`, `name`, `name/terms/`, `subsystem:tracepoint`, `rHEX` or libpfm4's `pmu::EVENT:UMASK:c=1`,
/// with modifiers.
struct EventSyntax {
    std::string typed;                       ///< as the user wrote it, without its group's modifiers
    std::string head;                        ///< what stands before the terms and modifiers
    std::optional<std::vector<Term>> terms;  ///< without `name=`, `metric-id=` and `percore=`
    Modifiers modifiers;                     ///< with its group's added
    std::optional<std::string> label;        ///< from `name=`
    bool percore = false;                    ///< Its rows for CPUs are added up by core.

    /// A spelling that parses to the same head, terms, label and modifiers.
    std::string spelling() const;
};

/// `name{a,b}:mods`, or a lone event.
struct GroupSyntax {
    std::vector<EventSyntax> events;
    bool braced = false;
    bool weak = false;
};

/// The argument of `perf stat -e`.
std::vector<GroupSyntax> parse_event_list(std::string_view list);

/// Exactly one event, outside any group.
EventSyntax parse_event(std::string_view event);

/// What stands between an event's slashes, or in an alias's definition.
std::vector<Term> parse_terms(std::string_view terms);

/// Refuses a named event that could not be typed, or whose terms are bad.
void check_alias(std::string_view name, std::string_view terms);

}  // namespace perfcore::events
