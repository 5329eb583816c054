#include "proto/plain_answer.hpp"

#include <cstring>

#include <simdjson.h>

namespace perfcore::proto {
namespace {

/// Each call takes what it names from the front, or returns false.
class Scanner {
public:
    explicit Scanner(std::string_view text) : rest_(text) {}

    template <typename... Parts>
    bool take(Parts&&... parts) {
        // Or GCC takes the end of a long chain for cold code, and compiles it for size.
        return ((__builtin_expect(take_one(parts), 1) != 0) && ...);
    }
    std::size_t left() const { return rest_.size(); }

private:
    template <std::size_t Size>
    bool take_one(const char (&literal)[Size]) {
        return rest_.size() >= Size - 1 && std::memcmp(rest_.begin(), literal, Size - 1) == 0 &&
               skip(Size - 1);
    }
    /// Only one that is too short to overflow, so that no digit need be checked for that.
    bool take_one(std::uint64_t& number) {
        constexpr std::size_t most_digits = 18;
        std::uint64_t value = 0;
        std::size_t digits = 0;
        for (; digits < rest_.size() && rest_[digits] >= '0' && rest_[digits] <= '9'; ++digits)
            value = (value * 10) + static_cast<std::uint64_t>(rest_[digits] - '0');
        number = value;
        return digits > 0 && digits <= most_digits && (digits == 1 || rest_[0] != '0') && skip(digits);
    }
    bool take_one(std::optional<std::uint64_t>& number) {
        return take_one("null") || take_one(number.emplace());
    }
    bool take_one(Handle& handle) { return take_as(handle); }
    bool take_one(Nanoseconds& time) { return take_as(time); }
    bool take_one(State& state) {
        state = take_one("active") ? State::active : take_one("inactive") ? State::inactive : State::off;
        return state != State::off || take_one("off");
    }

    /// Up to a quote, and with no escapes.
    bool take_one(std::string_view& text) {
        text = rest_.substr(0, rest_.find('"'));
        return text.find('\\') == std::string_view::npos && simdjson::validate_utf8(text) &&
               skip(text.size());
    }

    template <typename T>
    bool take_as(T& value) {
        std::uint64_t number = 0;
        const bool taken = take_one(number);
        value = static_cast<T>(number);
        return taken;
    }
    bool skip(std::size_t bytes) {
        rest_.remove_prefix(bytes);
        return true;
    }

    std::string_view rest_;
};

bool scan_count(Scanner& line, Count& count) {
    if (!line.take(R"({"handle":)", count.handle, R"(,"margin":)", count.margin)) return false;
    if (std::string_view reason; line.take(R"(,"reason":")")) {
        if (!line.take(reason, "\"")) return false;
        count.reason = std::string(reason);
    }
    return line.take(R"(,"scaled":)", count.scaled, R"(,"state":")", count.state, R"(","time_enabled":)",
                     count.time_enabled, R"(,"time_running":)", count.time_running, R"(,"value":)",
                     count.value, "}");
}

}  // namespace

[[gnu::flatten]] void PlainAnswer::scan(std::string_view so_far) {
    Scanner line(so_far.substr(scanned_));
    if (std::uint64_t id = 0; scanned_ == 0) {
        if (!line.take(R"({"jsonrpc":"2.0","id":)", id, R"(,"result":{"counts":[)") || id != id_) return;
        answer_.counts.reserve(counts_to_expect_);
    }
    do {
        scanned_ = so_far.size() - line.left();
        if (!answer_.counts.empty() && !line.take(",")) return;
    } while (scan_count(line, answer_.counts.emplace_back()));
    answer_.counts.pop_back();
}

std::optional<Counts> PlainAnswer::finish(std::string_view whole) && {
    scan(whole);
    Scanner line(whole.substr(scanned_));
    if (scanned_ == 0 || !line.take(R"(],"timestamp":)", answer_.timestamp, "}}") || line.left() > 0)
        return std::nullopt;
    return std::move(answer_);
}

}  // namespace perfcore::proto
