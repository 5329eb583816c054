#include "client/cli/import/expression.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "base/error.hpp"
#include "base/text.hpp"

namespace perfcore::cli::importer {
namespace {

/// Recursive descent over perf's grammar. Its arithmetic and comparisons bind as ours do, and are copied.
class Translator {
public:
    Translator(std::string_view text, const std::function<std::string(const std::string&)>& variable_for)
        : text_(text), variable_for_(variable_for) {}

    std::string whole() {
        std::string formula = conditional();
        if (!trimmed(text_).empty()) fail();
        return formula;
    }

private:
    // conditional: either ["if" either "else" conditional]
    std::string conditional() {
        const Nested nested(depth_);
        std::string taken = either();
        if (!accept_word("if")) return taken;
        const std::string condition = either();
        if (!accept_word("else")) fail();
        return fmt::format("{} ? {} : {}", condition, taken, conditional());
    }

    // `|`, `^` and `&` are logical, and bind ever more tightly in that order.
    std::string either() {
        std::string result = just_one();
        while (accept('|')) result += " || " + just_one();
        return result;
    }

    std::string just_one() {
        std::string result = both();
        while (accept('^')) result = fmt::format("((({}) != 0) != (({}) != 0))", result, both());
        return result;
    }

    std::string both() {
        std::string result = sum();
        for (char sign = 0; (sign = accept_one_of("&<>")) != 0;)
            result += (sign == '&' ? " && " : fmt::format(" {} ", sign)) + sum();
        return result;
    }

    std::string sum() {
        std::string result = product();
        for (char sign = 0; (sign = accept_one_of("+-")) != 0;)
            result += fmt::format(" {} {}", sign, product());
        return result;
    }

    std::string product() {
        std::string result = operand();
        for (char sign = 0; (sign = accept_one_of("*/%")) != 0;)
            result = sign == '%' ? fmt::format("mod({}, {})", result, operand())
                                 : fmt::format("{} {} {}", result, sign, operand());
        return result;
    }

    std::string operand() {
        const Nested nested(depth_);
        if (accept('-')) return "(-" + operand() + ')';
        if (accept('(')) return '(' + closed(conditional()) + ')';
        if (accept('#')) return '#' + lower_case(word());
        if (text_.starts_with('.') ||
            (!text_.empty() && std::isdigit(static_cast<unsigned char>(text_.front())) != 0)) {
            double number = 0;
            text_.remove_prefix(static_cast<std::size_t>(
                std::from_chars(text_.begin(), text_.end(), number).ptr - text_.begin()));
            return fmt::format("{}", number);
        }
        const std::string name = word();
        if (!accept('(')) return name == "duration_time" ? "seconds" : variable_for_(name);
        if (name == "strcmp_cpuid_str") return fmt::format("{}({})", name, closed(word()));
        if (name == "has_event" || name == "source_count")
            return fmt::format("{}({})", name, closed(variable_for_(word())));
        if (name != "min" && name != "max" && name != "d_ratio")
            throw Refusal(EINVAL, "It calls {}, which is unknown.", quote(name));
        const std::string first = conditional();
        if (!accept(',')) fail();
        return fmt::format("{}({}, {})", name, first, closed(conditional()));
    }

    /// In a name, `@` stands for a slash, and a backslash makes the next character part of it.
    std::string word() {
        text_ = trimmed(text_);
        std::string name;
        for (; !text_.empty(); text_.remove_prefix(1)) {
            const char c = text_.front();
            if (c == '\\' && text_.size() > 1) {
                text_.remove_prefix(1);
            } else if (std::isalnum(static_cast<unsigned char>(c)) == 0 &&
                       std::string_view("_.:@?").find(c) == std::string_view::npos) {
                break;
            }
            name += c == '@' ? '/' : text_.front();
        }
        if (name.empty()) fail();
        return name;
    }

    std::string closed(std::string inside) {
        if (!accept(')')) fail();
        return inside;
    }

    char accept_one_of(std::string_view signs) {
        text_ = trimmed(text_);
        if (text_.empty() || signs.find(text_.front()) == std::string_view::npos) return 0;
        return std::exchange(text_, text_.substr(1)).front();
    }
    bool accept(char sign) { return accept_one_of({&sign, 1}) != 0; }

    bool accept_word(std::string_view keyword) {
        const std::string_view before = text_ = trimmed(text_);
        if (text_.starts_with(keyword) && word() == keyword) return true;
        text_ = before;
        return false;
    }

    [[noreturn]] void fail() const {
        throw Refusal(EINVAL, "Its formula cannot be read at {}.", text_.empty() ? "its end" : quote(text_));
    }

    class Nested {
    public:
        explicit Nested(int& depth) : depth_(depth) {
            if (++depth_ > 200) throw Refusal(EINVAL, "Its formula is nested too deeply.");
        }
        Nested(const Nested&) = delete;
        Nested& operator=(const Nested&) = delete;
        ~Nested() { --depth_; }

    private:
        int& depth_;
    };

    std::string_view text_;
    const std::function<std::string(const std::string&)>& variable_for_;
    int depth_ = 0;
};

}  // namespace

std::string formula_from(std::string_view expression,
                         const std::function<std::string(const std::string&)>& variable_for) {
    constexpr std::size_t longest = 16'384;
    if (expression.size() > longest) throw Refusal(EINVAL, "Its formula is longer than {} bytes.", longest);
    return Translator(expression, variable_for).whole();
}

}  // namespace perfcore::cli::importer
