#include "proto/events/syntax.hpp"

#include <algorithm>
#include <array>
#include <cctype>

#include <fmt/ranges.h>

#include "base/error.hpp"
#include "base/number.hpp"
#include "base/text.hpp"

namespace perfcore::events {
namespace {

struct ModifierLetter {
    char letter;
    bool Modifiers::* flag;
    bool leader_only = false;  ///< when given to a group
};
constexpr std::array<ModifierLetter, 9> modifier_letters{{{'u', &Modifiers::user},
                                                          {'k', &Modifiers::kernel},
                                                          {'h', &Modifiers::hv},
                                                          {'I', &Modifiers::exclude_idle},
                                                          {'G', &Modifiers::guest},
                                                          {'H', &Modifiers::host},
                                                          {'D', &Modifiers::pinned, true},
                                                          {'e', &Modifiers::exclusive, true},
                                                          {'W', &Modifiers::weak}}};

const ModifierLetter* find_modifier(char letter) {
    const auto* found = std::ranges::find(modifier_letters, letter, &ModifierLetter::letter);
    return found != modifier_letters.end() ? found : nullptr;
}

// These choose how perf takes samples or reads its counts, and change no count.
bool is_ignored_modifier(char letter) {
    return std::string_view("pPSb").find(letter) != std::string_view::npos;
}
bool is_modifier(char letter) { return find_modifier(letter) != nullptr || is_ignored_modifier(letter); }

bool is_one_of(char c, std::string_view set) { return set.find(c) != std::string_view::npos; }
bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_blank(char c) { return is_one_of(c, " \t\r\n"); }
bool in_name(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0 || is_one_of(c, "_.-*?[]!"); }
bool in_term(char c) { return in_name(c) || c == ':'; }
bool in_quotes(char c) { return c != '\'' && c != ' ' && std::iscntrl(static_cast<unsigned char>(c)) == 0; }

void check_length(std::string_view event) {
    if (event.size() <= longest_event) return;
    throw Refusal(EINVAL, "The event {} is {} bytes long; shorten it to at most {}.", quote(event),
                  event.size(), longest_event);
}

std::uint64_t parse_number(std::string_view term, std::string_view text) {
    if (const auto number = integer_in(text)) return *number;
    throw Refusal(EINVAL, "The value {} of {} is not an unsigned 64-bit number; write it like 421 or 0x1a5.",
                  quote(text), quote(term));
}

/// Recursive descent over the grammar in the comments below. Blanks may stand between any two tokens.
class Parser {
public:
    explicit Parser(std::string_view text) : text_(text) {}

    // list: group {"," group}
    std::vector<GroupSyntax> whole_list() {
        std::vector<GroupSyntax> groups{group()};
        while (accept(',')) groups.push_back(group());
        if (!at_end()) expected("a comma before the next event");
        return groups;
    }

    std::vector<Term> whole_terms() {
        if (at_end()) return {};
        std::vector<Term> result = terms();
        if (!at_end()) expected("a comma before the next term");
        return result;
    }

private:
    // group: event | [NAME] "{" event {"," event} "}" [":" MODIFIERS]
    // perf passes over quotes around a group and a slash before an event, and scripts have both.
    GroupSyntax group() {
        accept('\'');
        const std::size_t start = at_;
        token(in_name);  // as in perf, a group's name changes nothing
        GroupSyntax result{.braced = accept('{')};
        if (!result.braced) at_ = start;

        result.events.push_back(event());
        if (result.braced) {
            while (accept(',')) result.events.push_back(event());
            if (!accept('}')) expected("a comma or the group's closing '}'");
            accept('\'');
            if (accept(':')) add_to_members(modifiers(), result.events);
        }
        accept('\'');
        result.weak = std::ranges::any_of(result.events, &Modifiers::weak, &EventSyntax::modifiers);
        return result;
    }

    static void add_to_members(const Modifiers& shared, std::vector<EventSyntax>& members) {
        for (const auto& [letter, flag, leader_only] : modifier_letters) {
            if (!(shared.*flag)) continue;
            for (EventSyntax& member : members) {
                member.modifiers.*flag = true;
                if (leader_only) break;
            }
        }
    }

    // event: head ["/" [terms] "/" [MODIFIERS]] | head ["/" [terms] "/"] ":" MODIFIERS
    EventSyntax event() {
        accept('/');
        const std::size_t start = at_;
        EventSyntax result{.head = head()};
        const bool has_levels = result.head.find(':') != std::string::npos && take_levels(result);
        if (accept('/')) {
            result.terms = next_is('/') ? std::vector<Term>{} : terms();
            if (!accept('/')) expected("a comma or the closing '/'");
            result.label = take_label(*result.terms);
            result.percore = take_percore(*result.terms);
            std::erase_if(*result.terms, [](const Term& each) { return each.name == "metric-id"; });
        }
        if (!has_levels && (accept(':') || (result.terms && !at_end() && in_name(text_[at_]))))
            result.modifiers = modifiers();
        result.typed = trimmed(text_.substr(start, at_ - start));
        check_length(result.typed);
        return result;
    }

    // head: [NAME "::"] NAME {":" NAME ["=" VALUE]}, which does not end in modifier letters alone
    // A tracepoint has two names, and only libpfm4's events have more.
    std::string head() {
        std::string result(token(in_name));
        if (next_is('{'))
            throw Refusal(EINVAL, "Groups cannot be nested, as in {}; flatten them.", quote(text_));
        if (result.empty()) expected("an event such as cycles or PMU/EVENT/");
        const std::string_view rest = text_.substr(at_);
        if (result == "mem" && rest.size() > 1 && rest[0] == ':' && is_digit(rest[1])) {
            throw Refusal(EINVAL,
                          "{} has a breakpoint, which perfcored does not support; count it with perf.",
                          quote(text_));
        }
        if (rest.starts_with("::")) {
            at_ += 2;
            result.append("::") += required(in_name, "an event's name");
        }

        for (std::size_t end = at_; accept(':'); end = at_) {
            std::string part(token(in_name));
            if (accept('=')) part.append("=") += required(in_name, "a value");
            if (part.empty() || (std::ranges::all_of(part, is_modifier) && !next_is(':'))) {
                at_ = end;
                break;
            }
            result.append(":") += part;
        }
        return result;
    }

    /// Moves libpfm4's `:u`, `:k=1` and the like from the head to the modifiers, if any turns a level on.
    bool take_levels(EventSyntax& event) {
        const auto parts = split_at(':', event.head);
        std::string head(parts.front());
        std::string letters;
        for (const std::string_view part : std::span(parts).subspan(1)) {
            const bool is_level = !part.empty() && is_one_of(part.front(), "ukh");
            if (is_level && (part.size() == 1 || part.substr(1) == "=1")) {
                letters += part.front();
            } else if (!is_level || part.substr(1) != "=0") {
                head.append(":") += part;
            }
        }
        if (letters.empty()) return false;
        event.head = std::move(head);
        if (accept(':')) letters += required(in_name, "modifiers such as u or k");
        event.modifiers = Modifiers::parse(letters);
        return true;
    }

    // terms: term {"," term}
    std::vector<Term> terms() {
        std::vector<Term> result{term()};
        while (accept(',')) result.push_back(term());
        return result;
    }

    // term: "name" "=" label | WORD ["=" (NUMBER | WORD)]
    Term term() {
        std::string name(required(in_term, "a term such as event=0x1a5"));
        if (name == "name" || name == "metric-id") return {std::move(name), label()};
        if (!accept('=')) return {std::move(name)};

        const std::string_view value = required(in_term, "a value");
        if (is_digit(value.front()) || value.front() == '-') return {name, parse_number(name, value)};
        return {std::move(name), std::string(value)};
    }

    // label: WORD | "'" TEXT "'"
    std::string label() {
        if (!accept('=')) expected("'=' and a label");
        if (!accept('\'')) return std::string(required(in_term, "a label"));
        const std::string_view text = run_of(in_quotes);
        if (text.empty() || !text_.substr(at_).starts_with('\'')) {
            expected("a label without spaces and its closing quote");
        }
        ++at_;
        return std::string(text);
    }

    static std::optional<std::string> take_label(std::vector<Term>& terms) {
        const auto first = std::ranges::find(terms, "name", &Term::name);
        if (first == terms.end()) return std::nullopt;
        std::string text = std::get<std::string>(first->value);
        std::erase_if(terms, [](const Term& t) { return t.name == "name"; });
        return text;
    }

    static bool take_percore(std::vector<Term>& terms) {
        std::erase(terms, Term{"percore", std::uint64_t{0}});
        return std::erase_if(terms, [](const Term& each) { return each.name == "percore"; }) > 0;
    }

    Modifiers modifiers() { return Modifiers::parse(required(in_name, "modifiers such as u or k")); }

    using CharacterClass = bool (*)(char);

    std::string_view run_of(CharacterClass belongs) {
        const std::size_t start = at_;
        while (at_ < text_.size() && belongs(text_[at_])) ++at_;
        return text_.substr(start, at_ - start);
    }

    std::string_view token(CharacterClass belongs) {
        run_of(is_blank);
        return run_of(belongs);
    }

    std::string_view required(CharacterClass belongs, std::string_view what) {
        const std::string_view found = token(belongs);
        if (found.empty()) expected(what);
        return found;
    }

    bool at_end() {
        run_of(is_blank);
        return at_ == text_.size();
    }

    bool next_is(char c) { return !at_end() && text_[at_] == c; }

    bool accept(char c) {
        if (!next_is(c)) return false;
        ++at_;
        return true;
    }

    [[noreturn]] void expected(std::string_view what) const {
        const std::string where = at_ == text_.size() ? "its end" : quote(text_.substr(at_));
        throw Refusal(EINVAL, "The event string {} needs {} at {}.", quote(text_), what, where);
    }

    std::string_view text_;
    std::size_t at_ = 0;
};

bool ends_in_modifier_letters(std::string_view head) {
    const std::size_t colon = head.rfind(':');
    return colon != std::string_view::npos && !head.substr(0, colon).ends_with(':') &&
           std::ranges::all_of(head.substr(colon + 1), is_modifier);
}

std::string spell_term(const Term& term) {
    if (const auto* word = std::get_if<std::string>(&term.value)) return term.name + "=" + *word;
    const auto* number = std::get_if<std::uint64_t>(&term.value);
    if (number == nullptr) return term.name;
    if (*number < 10 || term.name == "period") return fmt::format("{}={}", term.name, *number);
    return fmt::format("{}={:#x}", term.name, *number);
}

}  // namespace

Modifiers Modifiers::parse(std::string_view letters) {
    Modifiers modifiers;
    for (const char letter : letters) {
        if (is_ignored_modifier(letter)) continue;
        const ModifierLetter* known = find_modifier(letter);
        if (known == nullptr) {
            throw Refusal(
                EINVAL,
                "There is no modifier {}, as in {}; use u (user), k (kernel), h (hypervisor), I (not "
                "idle), G (guest), H (host), D (pinned), e (exclusive) or W (weak group).",
                quote({&letter, 1}), quote(letters));
        }
        if (std::exchange(modifiers.*known->flag, true)) {
            throw Refusal(EINVAL, "The modifier '{}' is repeated in {}; give it once.", letter,
                          quote(letters));
        }
    }
    return modifiers;
}

Exclude Modifiers::exclude() const {
    const bool some_levels = user || kernel || hv;
    return {.user = some_levels && !user,
            .kernel = some_levels && !kernel,
            .hv = some_levels && !hv,
            .idle = exclude_idle,
            .host = guest && !host,
            .guest = host && !guest};
}

std::string Modifiers::letters() const {
    std::string result;
    for (const ModifierLetter& modifier : modifier_letters) {
        if (this->*modifier.flag) result += modifier.letter;
    }
    return result;
}

std::string EventSyntax::spelling() const {
    const std::string letters = modifiers.letters();
    if (!terms && !label) {
        if (!letters.empty()) return head + ":" + letters;
        // An ignored modifier keeps a name such as L2_LINES_IN:S from losing its last part.
        return ends_in_modifier_letters(head) ? head + ":p" : head;
    }

    std::vector<std::string> parts;
    if (terms) std::ranges::transform(*terms, std::back_inserter(parts), spell_term);
    if (label)
        parts.push_back(
            fmt::format("name={1}{0}{1}", *label, std::ranges::all_of(*label, in_term) ? "" : "'"));
    return fmt::format("{}/{}/{}", head, fmt::join(parts, ","), letters);
}

std::vector<GroupSyntax> parse_event_list(std::string_view list) { return Parser(list).whole_list(); }

EventSyntax parse_event(std::string_view event) {
    check_length(event);
    std::vector<GroupSyntax> groups = parse_event_list(event);
    if (groups.size() > 1 || groups.front().braced) {
        throw Refusal(EINVAL, "{} is a list or a group; give one event at a time.", quote(event));
    }
    return std::move(groups.front().events.front());
}

std::vector<Term> parse_terms(std::string_view terms) { return Parser(terms).whole_terms(); }

void check_alias(std::string_view name, std::string_view terms) {
    const auto belongs = [](char c) { return in_name(c) && !is_one_of(c, "*?[]!"); };
    if (name.empty() || !std::ranges::all_of(name, belongs))
        throw Refusal(EINVAL, "{} cannot be typed; a name has letters, digits, '_', '.' and '-'.",
                      quote(name));
    if (parse_terms(terms).empty())
        throw Refusal(EINVAL, "{} has no terms; give some, like event=0x3c.", quote(name));
}

}  // namespace perfcore::events
