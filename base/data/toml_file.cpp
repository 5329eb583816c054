#include "base/data/toml_file.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <fstream>

#include <toml++/toml.h>

#include "base/error.hpp"
#include "base/text.hpp"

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

const char* remedy_for(std::string_view line) {
    const bool is_plain =
        std::ranges::all_of(line, [](char c) { return c == '\t' || (c >= ' ' && c <= '~'); });
    return is_plain ? "text and durations need double quotes"
                    : "it needs UTF-8, plain spaces and double quotes, and LF or CRLF after each line";
}

/// Of the string or comment that `text` begins with, or else 1.
std::size_t token_length(std::string_view text) {
    const char mark = text.front();
    if (mark == '#') return std::min(text.find('\n'), text.size());
    if (mark != '"' && mark != '\'') return 1;
    const std::string fence(text.starts_with(std::string(3, mark)) ? 3 : 1, mark);
    std::size_t at = fence.size();
    while (at < text.size() && !text.substr(at).starts_with(fence))
        at += mark == '"' && text[at] == '\\' ? 2U : 1U;
    return std::min(text.find_first_not_of(mark, at), text.size());
}

// toml++ bounds the nesting of brackets but not of dotted keys, and recurses until the stack ends.
void refuse_deep_keys(std::string_view text, const std::string& name) {
    constexpr int most_parts = 8;
    int parts = 1;
    for (std::size_t at = 0; at < text.size(); at += token_length(text.substr(at))) {
        if (text[at] == '=' || text[at] == ',' || text[at] == '\n') parts = 1;
        if (text[at] != '.' || ++parts <= most_parts) continue;
        throw Refusal(EINVAL,
                      "{}:{}: a key may have at most {} dotted parts; if this is text, put it in quotes.",
                      name, 1 + std::ranges::count(text.substr(0, at), '\n'), most_parts);
    }
}

}  // namespace

Setting parse_toml(std::string_view text, const std::string& name) {
    refuse_deep_keys(text, name);
    try {
        return to_setting("", toml::parse(text), name);
    } catch (const toml::parse_error& error) {
        const std::size_t number = error.source().begin.line;
        const std::string_view line = line_of(text, number);
        std::string reason(error.description());  // It repeats the text that it saw, line ends included.
        std::erase_if(reason, [](unsigned char byte) { return std::iscntrl(byte) != 0; });
        throw Refusal(EINVAL, "{}:{}: {} is not valid TOML ({}): {}", name, number, quote(line),
                      remedy_for(line), reason);
    }
}

Setting read_toml(const std::filesystem::path& path, std::size_t most_mebibytes) {
    std::ifstream file(path, std::ios::binary);
    std::string text;
    for (std::array<char, 16'384> piece{}; file;) {
        file.read(piece.data(), piece.size());
        text.append(piece.data(), static_cast<std::size_t>(file.gcount()));
        if (text.size() > most_mebibytes << 20)
            throw Refusal(EFBIG, "{} is over the limit of {} MiB.", quote(path.native()), most_mebibytes);
    }
    if (!file.eof()) throw Refusal(errno, "Cannot read {}: {}.", quote(path.native()), errno_text(errno));
    return parse_toml(text, path.native());
}

std::set<std::filesystem::path> toml_files_in(const std::filesystem::path& folder) {
    std::set<std::filesystem::path> files;
    std::error_code error;
    for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
        const bool hidden = entry.path().filename().native().starts_with('.');
        if (entry.path().extension() == ".toml" && !hidden) files.insert(entry.path());
    }
    if (error && error != std::errc::no_such_file_or_directory)
        throw Refusal(error.value(), "Cannot read {}: {}.", quote(folder.native()), error.message());
    return files;
}

std::filesystem::path folder_beside(const std::filesystem::path& configuration, std::string_view name) {
    std::error_code unreadable;
    return (is_directory(configuration, unreadable) ? configuration : configuration.parent_path()) / name;
}

}  // namespace perfcore::data
