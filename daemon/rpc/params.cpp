#include "daemon/rpc/params.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include "base/number.hpp"
#include "base/text.hpp"
#include "daemon/session/handle_table.hpp"

namespace perfcore::daemon {
namespace {

constexpr auto largest_integer = std::numeric_limits<std::int64_t>::max();

// Many languages write 2e9 or 2000000000.0 for a whole number, which is exact up to 2^53.
std::optional<std::int64_t> whole_number(const Json& value) {
    if (value.is_number_unsigned() && value.get<std::uint64_t>() > largest_integer) return std::nullopt;
    if (value.is_number_integer()) return value.get<std::int64_t>();
    if (!value.is_number_float()) return std::nullopt;
    const double number = value.get<double>();
    if (std::abs(number) > 0x1p53 || std::trunc(number) != number) return std::nullopt;
    return static_cast<std::int64_t>(number);
}

}  // namespace

Params::Params(const std::string& method, const Json& object, const std::vector<std::string>& known)
    : method_(method), object_(object) {
    if (!object.is_object() && !object.empty()) {
        throw RpcError(RpcCode::invalid_params, EINVAL, "Parameters go by name; make params an object.");
    }
    for (const auto& [name, value] : object.items()) {
        if (std::ranges::count(known, name) > 0) continue;
        throw RpcError(RpcCode::invalid_params, EINVAL, "{} has no parameter {}; it takes {}.{}", method,
                       quote(name), known.empty() ? "none" : fmt::format("{}", fmt::join(known, ", ")),
                       did_you_mean(name, known));
    }
}

void Params::reject(const char* name, std::string_view expected) const {
    throw RpcError(RpcCode::invalid_params, EINVAL, "The parameter '{}' of {} must be {}.", name, method_,
                   expected);
}

const Json* Params::find(const char* name) const {
    const auto found = object_.find(name);
    return found != object_.end() && !found->is_null() ? &*found : nullptr;
}

const Json& Params::at(const char* name) const {
    const Json* value = find(name);
    if (value == nullptr) reject(name, "given");
    return *value;
}

bool Params::flag(const char* name) const {
    const Json* value = find(name);
    if (value != nullptr && !value->is_boolean()) reject(name, "true or false");
    return value != nullptr && value->get<bool>();
}

const std::string& Params::text(const char* name) const {
    if (!at(name).is_string()) reject(name, "a string");
    return at(name).get_ref<const std::string&>();
}

double Params::number(const char* name, double least, double most) const {
    const Json& value = at(name);
    if (value.is_number() && value.get<double>() >= least && value.get<double>() <= most)
        return value.get<double>();
    reject(name, fmt::format("a number from {} to {}", least, most));
}

std::int64_t Params::integer(const char* name, std::int64_t least, std::int64_t most) const {
    const auto value = whole_number(at(name));
    if (!value || *value < least || *value > most)
        reject(name, fmt::format("a whole number from {} to {}", least, most));
    return *value;
}

std::uint64_t Params::count(const char* name) const {
    if (at(name).is_number_unsigned()) return at(name).get<std::uint64_t>();
    return static_cast<std::uint64_t>(integer(name, 0, largest_integer));
}

std::uint64_t Params::word(const char* name, unsigned bits) const {
    const auto word = at(name).is_string() ? hexadecimal_in(text(name)) : count(name);
    if (!word || *word > low_bits(bits))
        reject(name, fmt::format("a number of at most {} bits, like 168 or \"0xa8\"", bits));
    return *word;
}

int Params::id(const char* name) const {
    return static_cast<int>(integer(name, -1, std::numeric_limits<int>::max()));
}

std::int64_t Params::handle(const char* name) const {
    const auto value = whole_number(at(name));
    if (!value) reject(name, "the number that an earlier request returned");
    return *value;
}

std::vector<std::int64_t> Params::handles(const char* name) const {
    const Json& list = at(name);
    HandleTable::check_size(list.size());
    std::vector<std::int64_t> handles;
    handles.reserve(list.size());
    for (const Json& each : list) {
        if (const auto handle = whole_number(each)) handles.push_back(*handle);
    }
    if (!list.is_array() || handles.size() != list.size())
        reject(name, "a list of the numbers that open returned");
    return handles;
}

std::size_t Params::index_of(const char* name, const Json& word,
                             const std::vector<std::string>& words) const {
    const auto found = word.is_string() ? std::ranges::find(words, word.get<std::string>()) : words.end();
    if (found == words.end()) reject(name, fmt::format("from among \"{}\"", fmt::join(words, "\", \"")));
    return static_cast<std::size_t>(found - words.begin());
}

std::size_t Params::choice(const char* name, const std::vector<std::string>& words) const {
    return index_of(name, at(name), words);
}

std::vector<std::size_t> Params::choices(const char* name, const std::vector<std::string>& words) const {
    if (constexpr std::size_t most = 1024; at(name).size() > most)
        reject(name, "a list of at most 1024 words");
    if (!at(name).is_array()) reject(name, "a list");
    std::vector<std::size_t> indexes;
    for (const Json& word : at(name)) indexes.push_back(index_of(name, word, words));
    return indexes;
}

}  // namespace perfcore::daemon
