#include "proto/events/encoding.hpp"

#include <algorithm>
#include <bit>
#include <charconv>

#include <fmt/ranges.h>

#include "base/text.hpp"
#include "proto/events/generic_names.hpp"

namespace perfcore::events {
namespace {

std::optional<Format> find_field(const Catalog& catalog, std::string_view name) {
    if (const auto word = config_word(name)) return Format{std::string(name), *word, ~std::uint64_t{0}};
    const auto format = std::ranges::find_if(catalog.formats(), [&](const Format& each) {
        return each.name == name || std::ranges::count(each.former_names, name) > 0;
    });
    if (format == catalog.formats().end()) return std::nullopt;
    return *format;
}

std::uint64_t number_of(const Term& term) {
    if (const auto* word = std::get_if<std::string>(&term.value)) {
        throw Refusal(EINVAL, "The term {} takes a number, not {}; write it like 421 or 0x1a5.",
                      quote(term.name), quote(*word));
    }
    const auto* number = std::get_if<std::uint64_t>(&term.value);
    return number != nullptr ? *number : 1;
}

bool is_left_to_user(const Term& term) {
    const auto* word = std::get_if<std::string>(&term.value);
    return word != nullptr && *word == "?";
}

}  // namespace

std::optional<Alias> find_alias(const NamedCatalog& pmu, std::string_view name) {
    try {
        return pmu.catalog->find(name);
    } catch (const Refusal& refusal) {
        if (is_tracepoint(name) || refusal.code() == EINVAL) throw;
        return std::nullopt;
    }
}

std::optional<Alias> find_first_alias(const NamedCatalog& pmu, std::span<const std::string> names) {
    for (const std::string& name : names) {
        if (auto alias = find_alias(pmu, name)) return alias;
    }
    return std::nullopt;
}

std::optional<std::uint64_t> parse_raw_code(std::string_view word) {
    if (!word.starts_with('r')) return std::nullopt;
    std::uint64_t code = 0;
    const auto [end, error] = std::from_chars(word.begin() + 1, word.end(), code, 16);
    if (error == std::errc::invalid_argument || end != word.end()) return std::nullopt;
    if (error == std::errc{}) return code;
    throw Refusal(EINVAL, "The raw code {} is wider than 64 bits; give at most 16 hex digits.", quote(word));
}

std::vector<std::string> term_names(const Catalog& catalog) {
    std::vector<std::string> names;
    std::ranges::transform(catalog.formats(), std::back_inserter(names), &Format::name);
    names.insert(names.end(), {"config", "config1", "config2", "config3", "period", "name"});
    return names;
}

void Encoder::add(Alias alias) {
    if (alias_) {
        throw Refusal(EINVAL, "{} and {} are both events of {}; write each as an event of its own.",
                      quote(alias_->name), quote(alias.name), pmu_->pmu);
    }
    alias_ = std::move(alias);
}

bool Encoder::add(const Term& term) {
    const auto* word = std::get_if<std::string>(&term.value);
    if (word != nullptr && term.name == "event") return add_named_alias(*word);

    if (!std::holds_alternative<std::monostate>(term.value) || is_term(term.name)) {
        terms_.push_back(term);
        return true;
    }
    // An alias comes before a raw code, since `read` is also r followed by hex digits.
    if (add_named_alias(term.name)) return true;
    const auto raw = parse_raw_code(term.name.starts_with("r0x") ? "r" + term.name.substr(3) : term.name);
    if (raw) add_raw(*raw);
    return raw.has_value();
}

bool Encoder::add_named_alias(const std::string& name) {
    auto alias = find_alias(*pmu_, name);
    if (!alias) {
        const auto generic = find_generic_name(name);
        if (generic && (generic->software || pmu_->cpu_pmu)) alias = find_first_alias(*pmu_, generic->names);
    }
    if (alias) add(*alias);
    return alias.has_value();
}

bool Encoder::is_term(std::string_view name) const {
    return name == "period" || name == "name" || find_field(*pmu_->catalog, name);
}

ResolvedEvent Encoder::encode(const Modifiers& modifiers) const {
    ResolvedEvent event{.modifiers = modifiers, .spelling = spelling(modifiers)};
    if (alias_ && alias_->in_libpfm_spelling && (modifiers.exclusive || modifiers.exclude_idle)) {
        throw Refusal(
            EINVAL,
            "After {}, 'e' and 'I' could be libpfm4's or perf's. Write ':e=1' or ':i=1' for libpfm4's, "
            "or spell the event as perf does.",
            quote(alias_->name));
    }
    if (alias_) apply_alias(event);
    const std::uint64_t alias_config = event.code.config[0];
    for (const Term& term : terms_) apply(term, event);

    // Such a config is a serial number, so more bits would count some other event under this one's name.
    const bool has_fields =
        event.code.numbering == EventCode::Numbering::pmu && !pmu_->catalog->formats().empty();
    if (alias_ && !has_fields && event.code.config[0] != alias_config) {
        throw Refusal(EINVAL,
                      "The terms of {} would turn {} into another event; give its name or a code, not both.",
                      quote(event.spelling), quote(alias_->name));
    }
    return event;
}

void Encoder::apply_alias(ResolvedEvent& event) const {
    event.code.numbering = alias_->numbering;
    event.listed = alias_->listed;
    event.warning = alias_->warning;
    event.unit = alias_->unit;
    event.scale = alias_->scale;
    for (const Term& term : parse_terms(alias_->terms)) {
        if (term.name == "name") continue;
        if (!is_left_to_user(term)) {
            apply(term, event);
        } else if (std::ranges::find(terms_, term.name, &Term::name) == terms_.end()) {
            throw Refusal(EINVAL, "The event {} needs a value for {}; write {}/{},{}=NUMBER/.",
                          quote(alias_->name), quote(term.name), pmu_->pmu, alias_->name, term.name);
        }
    }
}

void Encoder::apply(const Term& term, ResolvedEvent& event) const {
    if (term.name == "period") {
        event.period = number_of(term);
        return;
    }
    const auto field = find_field(*pmu_->catalog, term.name);
    if (!field) {
        const auto names = term_names(*pmu_->catalog);
        throw Refusal(EINVAL, "{} has no term {}; its terms are {}.{}", pmu_->pmu, quote(term.name),
                      fmt::join(names, ", "), did_you_mean(term.name, names));
    }
    const std::uint64_t value = number_of(term);
    const auto bits = field->place(value);
    if (!bits) {
        const int width = std::popcount(field->mask);
        throw Refusal(EINVAL, "{:#x} is too wide for the {}-bit term {} of {}; the most it takes is {:#x}.",
                      value, width, quote(term.name), pmu_->pmu, (std::uint64_t{1} << width) - 1);
    }
    std::uint64_t& word = event.code.config.at(field->word);
    word = (field->replaces ? word & ~field->mask : word) | *bits;
}

std::string Encoder::spelling(const Modifiers& modifiers) const {
    EventSyntax syntax{.head = pmu_->pmu, .terms = terms_, .modifiers = modifiers};
    if (alias_ && is_tracepoint(alias_->name)) {
        syntax.head = alias_->name;
        if (terms_.empty()) syntax.terms.reset();
    } else if (alias_) {
        const std::string& name = alias_->name;
        syntax.terms->insert(syntax.terms->begin(), is_term(name) ? Term{"event", name} : Term{name});
    }
    return syntax.spelling();
}

}  // namespace perfcore::events
