#include "backends/data/toml_file.hpp"

#include <algorithm>
#include <fstream>

#include <toml++/toml.h>

#include "core/base/error.hpp"
#include "core/base/text.hpp"

namespace perfcore::data {
namespace {

Setting to_setting(std::string_view key, const toml::node& node, const std::string& file);

Setting::Value to_value(std::string_view key, const toml::node& node, const std::string& file) {
    if (const toml::table* table = node.as_table()) {
        std::vector<std::pair<std::string_view, const toml::node*>> written;
        for (const auto& [name, value] : *table) written.emplace_back(name.str(), &value);
        std::ranges::sort(written, [](const auto& a, const auto& b) {
            return a.second->source().begin < b.second->source().begin;
        });
        Setting::Table result;
        for (const auto& [name, value] : written) result.entries.push_back(to_setting(name, *value, file));
        return result;
    }
    if (const toml::array* array = node.as_array()) {
        Setting::List result;
        for (const toml::node& element : *array) result.push_back(to_setting(key, element, file));
        return result;
    }
    if (const auto* value = node.as_boolean()) return value->get();
    if (const auto* value = node.as_integer()) return value->get();
    if (const auto* value = node.as_floating_point()) return value->get();
    if (const auto* value = node.as_string()) return value->get();
    throw Refusal(EINVAL, "{}:{}: key {}: no key takes a date or a time of day.", file,
                  node.source().begin.line, quote(key));
}

Setting to_setting(std::string_view key, const toml::node& node, const std::string& file) {
    return {std::string(key), fmt::format("{}:{}", file, node.source().begin.line),
            to_value(key, node, file)};
}

std::string_view line_of(std::string_view text, std::size_t number) {
    for (; number > 1 && text.find('\n') != std::string_view::npos; --number)
        text.remove_prefix(text.find('\n') + 1);
    return trimmed(text.substr(0, text.find('\n')));
}

}  // namespace

Setting parse_toml(std::string_view text, const std::string& name) {
    try {
        return to_setting("", toml::parse(text), name);
    } catch (const toml::parse_error& error) {
        const std::size_t line = error.source().begin.line;
        throw Refusal(EINVAL, "{}:{}: {} is not valid TOML (text and durations need double quotes): {}", name,
                      line, quote(line_of(text, line)), error.description());
    }
}

Setting read_toml(const std::filesystem::path& path) {
    constexpr std::streamsize largest = 1 << 20;
    std::ifstream file(path, std::ios::binary);
    std::string text(largest + 1, '\0');
    file.read(text.data(), largest + 1);
    if (file.gcount() > largest) throw Refusal(EFBIG, "{} is over the limit of 1 MiB.", quote(path.native()));
    if (!file.eof()) throw Refusal(errno, "Cannot read {}: {}.", quote(path.native()), errno_text(errno));
    text.resize(static_cast<std::size_t>(file.gcount()));
    return parse_toml(text, path.native());
}

}  // namespace perfcore::data
