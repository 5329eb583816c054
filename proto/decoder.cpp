#include "proto/decoder.hpp"

#include <algorithm>
#include <utility>

#include "proto/decoding.hpp"

namespace perfcore::proto {

PERFCORE_MESSAGE(Failure, PERFCORE_ALWAYS(message, data))
PERFCORE_MESSAGE(Failure::Data, visit("errno", message.errno_name, Presence::sparse);
                 PERFCORE_SPARSE(unsupported))

static_assert(Decoder::padding >= simdjson::SIMDJSON_PADDING);

struct Decoder::Parser {
    ondemand::parser parser;
    ondemand::document document;
    ondemand::object line;
};

Decoder::Decoder() : parser_(std::make_unique<Parser>()) {}
Decoder::~Decoder() = default;

void Decoder::open(std::string_view line) {
    constexpr std::size_t longest_line_to_stay_ready_for = std::size_t{1} << 20;
    if (parser_->parser.capacity() > std::max(2 * line.size(), longest_line_to_stay_ready_for))
        parser_ = std::make_unique<Parser>();
    auto document = parser_->parser.iterate(line, line.size() + padding);
    if (std::move(document).get(parser_->document) != simdjson::SUCCESS ||
        parser_->document.get_object().get(parser_->line) != simdjson::SUCCESS) {
        throw Misshapen("it is not a JSON object");
    }
}

template <typename T>
std::optional<T> Decoder::find(std::string_view key, std::string_view inner) {
    auto json = parser_->line[key];
    if (json.error() == simdjson::NO_SUCH_FIELD) return std::nullopt;
    std::optional<T> value(std::in_place);
    if (inner.empty()) {
        decode(checked(json, key), key, *value);
    } else {
        decode(checked(json[inner], inner), inner, *value);
    }
    return value;
}

template std::optional<std::optional<std::uint64_t>> Decoder::find(std::string_view, std::string_view);
template std::optional<std::uint64_t> Decoder::find(std::string_view, std::string_view);
template std::optional<std::string> Decoder::find(std::string_view, std::string_view);
template std::optional<Verbatim> Decoder::find(std::string_view, std::string_view);
template std::optional<Failure> Decoder::find(std::string_view, std::string_view);
template std::optional<Hello> Decoder::find(std::string_view, std::string_view);
template std::optional<OpenRequest> Decoder::find(std::string_view, std::string_view);
template std::optional<std::vector<Handle>> Decoder::find(std::string_view, std::string_view);
template std::optional<Counts> Decoder::find(std::string_view, std::string_view);
template std::optional<std::vector<Count>> Decoder::find(std::string_view, std::string_view);
template std::optional<Reading> Decoder::find(std::string_view, std::string_view);
template std::optional<Sample> Decoder::find(std::string_view, std::string_view);
template std::optional<Lost> Decoder::find(std::string_view, std::string_view);
template std::optional<std::vector<Pmu>> Decoder::find(std::string_view, std::string_view);
template std::optional<std::vector<Match>> Decoder::find(std::string_view, std::string_view);
template std::optional<std::vector<Cgroup>> Decoder::find(std::string_view, std::string_view);
template std::optional<std::vector<CpuPlace>> Decoder::find(std::string_view, std::string_view);
template std::optional<Machine> Decoder::find(std::string_view, std::string_view);
template std::optional<Status> Decoder::find(std::string_view, std::string_view);
template std::optional<std::map<std::string, PmuStats>> Decoder::find(std::string_view, std::string_view);

}  // namespace perfcore::proto
