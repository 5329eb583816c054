#include "proto/plain_answer.hpp"

#include <cstring>

namespace perfcore::proto {
namespace {

/// Each call takes what it names from the front, or returns false.
class Scanner {
public:
    explicit Scanner(std::string_view text) : rest_(text) {}

    template <typename... Parts>
    bool take(Parts&&... parts) {
        return (take_one(parts) && ...);
    }
    bool at_end() const { return rest_.empty(); }

private:
    template <std::size_t Size>
    bool take_one(const char (&literal)[Size]) {
        return rest_.size() >= Size - 1 && std::memcmp(rest_.data(), literal, Size - 1) == 0 && skip(Size - 1);
    }
    /// Only one that is too short to overflow, so that no digit need be checked for that.
    bool take_one(std::uint64_t& number) {
        constexpr std::size_t most_digits = 18;
        std::uint64_t value = 0;
        std::size_t digits = 0;
        for (; digits < rest_.size() && rest_[digits] >= '0' && rest_[digits] <= '9'; ++digits)
            value = (value * 10) + static_cast<std::uint64_t>(rest_[digits] - '0');
        number = value;
        return digits > 0 && digits <= most_digits && skip(digits);
    }
    bool take_one(std::optional<std::uint64_t>& number) { return take_one("null") || take_one(number.emplace()); }
    bool take_one(Handle& handle) { return take_as(handle); }
    bool take_one(Nanoseconds& time) { return take_as(time); }
    bool take_one(State& state) {
        state = take_one("active") ? State::active : take_one("inactive") ? State::inactive : State::off;
        return state != State::off || take_one("off");
    }

    /// Up to a quote, and with no escapes.
    bool take_one(std::string_view& text) {
        text = rest_.substr(0, rest_.find('"'));
        return text.find('\\') == std::string_view::npos && skip(text.size());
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
                     count.time_enabled, R"(,"time_running":)", count.time_running, R"(,"value":)", count.value, "}");
}

}  // namespace

[[gnu::flatten]] std::optional<Counts> scan_plain_answer(std::string_view text, std::uint64_t id, std::size_t counts_to_expect) {
    Scanner line(text);
    std::uint64_t its_id = 0;
    if (!line.take(R"({"jsonrpc":"2.0","id":)", its_id, R"(,"result":{"counts":[)") || its_id != id) return std::nullopt;

    Counts answer;
    answer.counts.reserve(counts_to_expect);
    do {
        Count count;
        if (!scan_count(line, count)) return std::nullopt;
        answer.counts.push_back(std::move(count));
    } while (line.take(","));
    if (!line.take(R"(],"timestamp":)", answer.timestamp, "}}") || !line.at_end()) return std::nullopt;
    return answer;
}

}  // namespace perfcore::proto
