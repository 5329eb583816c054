#include "base/data/shipped.hpp"

#include <algorithm>
#include <filesystem>

#include "base/data/toml_file.hpp"
#include "base/error.hpp"

namespace perfcore::data {
namespace {

struct ShippedFile {
    std::string_view path;
    std::string_view text;
};

constexpr ShippedFile shipped[] = {
#include "shipped_files.inc"
};

}  // namespace

Setting shipped_file(std::string_view path) {
    const auto* file = std::ranges::find(shipped, path, &ShippedFile::path);
    ensure(file != std::end(shipped), "a file that the code names is shipped");
    return parse_toml(file->text, fmt::format("built-in {}", path));
}

std::vector<std::string> shipped_names(std::string_view folder) {
    std::vector<std::string> names;
    for (const ShippedFile& file : shipped) {
        if (file.path.starts_with(folder)) names.push_back(std::filesystem::path(file.path).stem());
    }
    return names;
}

}  // namespace perfcore::data
