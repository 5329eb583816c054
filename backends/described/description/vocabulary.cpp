#include "backends/described/description/vocabulary.hpp"

#include <algorithm>
#include <bit>
#include <cctype>

#include "backends/described/description/variant.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "proto/events/event_table.hpp"
#include "proto/events/syntax.hpp"

namespace perfcore::described {
namespace {

void require_word(const Setting& where, std::string_view word, std::string_view marks) {
    constexpr std::size_t longest = 64;
    const auto fits = [&](unsigned char c) {
        return std::isalnum(c) != 0 || marks.find(static_cast<char>(c)) != std::string_view::npos;
    };
    if (!word.empty() && word.size() <= longest &&
        std::isalpha(static_cast<unsigned char>(word.front())) != 0 && std::ranges::all_of(word, fits)) {
        return;
    }
    where.reject(
        fmt::format("an event string cannot spell {}; start with a letter, and use at most {} letters, "
                    "digits and \"{}\".",
                    quote(word), longest, marks));
}

bool is_built_in_term(std::string_view word) {
    return word == "name" || word == "period" || events::config_word(word);
}

const events::Format* find_format(const events::Catalog& catalog, std::string_view name) {
    const auto found = std::ranges::find(catalog.formats(), name, &events::Format::name);
    return found != catalog.formats().end() ? &*found : nullptr;
}

const events::Format& require_format(const Setting& where, const events::Catalog& catalog,
                                     std::string_view name) {
    if (const events::Format* format = find_format(catalog, name)) return *format;
    std::vector<std::string> names;
    for (const events::Format& format : catalog.formats()) names.push_back(format.name);
    where.reject(fmt::format("[formats] has no term {}.{}", quote(name), did_you_mean(name, names)));
}

std::vector<events::Term> terms_from(const Setting& terms) {
    const std::string& text = terms.text();
    try {
        return events::parse_terms(text);
    } catch (const Refusal& refusal) {
        terms.reject(refusal.what());
    }
}

[[noreturn]] void refuse_wide_value(const Setting& terms, const events::Format& format) {
    terms.reject(fmt::format("the value is too wide for the {}-bit term {}; correct it, or widen the format.",
                             std::popcount(format.mask), quote(format.name)));
}

/// Nothing if a term is left to the user, as in "port=?".
std::optional<Pattern> encode_terms(const Setting& terms, const events::Catalog& catalog) {
    Pattern pattern;
    bool complete = true;
    for (const events::Term& term : terms_from(terms)) {
        const events::Format& format = require_format(terms, catalog, term.name);
        if ((pattern.mask[format.word] & format.mask) != 0)
            terms.reject(fmt::format("the term {} is given twice; keep one.", quote(term.name)));
        pattern.mask[format.word] |= format.mask;

        if (const auto* word = std::get_if<std::string>(&term.value)) {
            if (*word != "?")
                terms.reject(
                    fmt::format("the term {} takes a number, not {}.", quote(term.name), quote(*word)));
            complete = false;
            continue;
        }
        const auto* number = std::get_if<std::uint64_t>(&term.value);
        const auto bits = format.place(number != nullptr ? *number : 1);
        if (!bits) refuse_wide_value(terms, format);
        pattern.bits[format.word] |= *bits;
    }
    return complete ? std::optional(pattern) : std::nullopt;
}

void check_formats(const Setting& table, const events::Catalog& catalog) {
    const auto& formats = catalog.formats();
    for (std::size_t i = 0; i < formats.size(); ++i) {
        const Setting& entry = table.entries()[i];
        require_word(entry, entry.key(), "_");
        if (!entry.is<std::string>()) entry.reject("give the term's bits in quotes, like \"config:0-7\".");
        if (is_built_in_term(entry.key()))
            entry.reject("every PMU has this term already; choose another name.");
        for (std::size_t earlier = 0; earlier < i; ++earlier) {
            if (formats[earlier].word != formats[i].word || (formats[earlier].mask & formats[i].mask) == 0)
                continue;
            entry.reject(fmt::format("its bits overlap those of {}, {}; give each term bits of its own.",
                                     quote(formats[earlier].name), formats[earlier].layout()));
        }
    }
}

}  // namespace

void read_vocabulary(const Setting& file, Description& description) {
    constexpr std::size_t most_events = 4096;
    const auto& named = file.at("events").entries();
    if (named.size() > most_events)
        named[most_events].reject(fmt::format("the limit is {} events.", most_events));

    const events::Catalog as_written = data::catalog_from(file);
    check_formats(file.at("formats"), as_written);
    std::vector<events::Format> formats = as_written.formats();
    // Users add to those two as they do under perf. A filter that was ORed would be neither its own nor
    // theirs.
    for (events::Format& format : formats) format.replaces = format.name != "event" && format.name != "umask";
    description.catalog = {std::move(formats), as_written.aliases()};
    for (const Setting& event : named) {
        require_word(event, event.key(), "_-.");
        if (is_built_in_term(event.key()) || find_format(description.catalog, event.key()) != nullptr)
            event.reject("an event string would take this name for the term; choose another.");
        if (const auto pattern = encode_terms(event.at("terms"), description.catalog))
            description.codes.emplace(event.key(), pattern->bits);
    }
}

const events::Format& format_named(const Setting& name, const events::Catalog& catalog) {
    return require_format(name, catalog, name.text());
}

Pattern pattern_from(const Setting& terms, const events::Catalog& catalog) {
    if (const auto pattern = encode_terms(terms, catalog)) return *pattern;
    terms.reject("only an event can leave a term to its user; give a number, or leave the term out.");
}

Condition condition_from(const Setting& terms, const events::Catalog& catalog) {
    Condition condition;
    for (const auto& alternative : alternatives_from(terms)) {
        auto& tests = condition.alternatives.emplace_back();
        for (const auto& [name, comparison] : alternative) {
            const events::Format& format = require_format(terms, catalog, name);
            if (!format.place(comparison.value)) refuse_wide_value(terms, format);
            tests.push_back({format, comparison});
        }
    }
    return condition;
}

const std::string& pmu_name_from(const Setting& name) {
    require_word(name, name.text(), "_");
    return name.text();
}

}  // namespace perfcore::described
