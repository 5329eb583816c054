#include <algorithm>
#include <limits>

#include <fmt/format.h>

#include "backends/coresight/vendor.hpp"
#include "base/data/shipped.hpp"
#include "base/text.hpp"
#include "proto/events/event_table.hpp"
#include "proto/events/source_filter.hpp"
#include "proto/events/syntax.hpp"

namespace perfcore::coresight {
namespace {

std::uint64_t whole_number_in(const Setting& setting) {
    return static_cast<std::uint64_t>(setting.integer(0, std::numeric_limits<std::int64_t>::max()));
}

// Later chips reuse product numbers, so the variant and revision must match too. The last entry fits any.
const Setting& product_of(std::uint32_t identity, const Setting& file) {
    return *std::ranges::find_if(file.tables("product"), [&](const Setting& product) {
        const Setting* id = product.find("id");
        return id == nullptr || whole_number_in(*id) == identity >> 12;
    });
}

std::map<std::uint64_t, std::uint64_t> peak_rates_of(const events::Catalog& catalog,
                                                     const Setting& patterns) {
    std::map<std::uint64_t, std::uint64_t> rates;
    for (const events::Alias& alias : catalog.aliases()) {
        const auto fits = [&](const Setting& pattern) { return glob_matches(pattern.key(), alias.name); };
        const auto config = std::get<std::uint64_t>(events::parse_terms(alias.terms).front().value);
        rates[config] = whole_number_in(*std::ranges::find_if(patterns.entries(), fits));
    }
    return rates;
}

}  // namespace

void adapt_to_nvidia(Vendor& vendor, std::uint32_t identity, const Probe& probe, Cpu first_cpu) {
    static const Setting file = data::shipped_file("events/coresight-nvidia.toml");
    const Setting& product = product_of(identity, file);

    const auto sources_in = [filter = data::SourceFilter{whole_number_in(product.at("all_sources"))}](
                                unsigned word) {
        return [=](const EventCode& code) {
            return static_cast<std::uint32_t>(filter.filled_in(code.config.at(word)) & filter.all_sources);
        };
    };
    vendor.filter = sources_in(1);
    vendor.former_names.clear();
    for (const Setting& rate : file.at("peak_rates").entries())
        vendor.other_peak_rate = std::max(vendor.other_peak_rate, whole_number_in(rate));

    const Setting* block = product.find("block");
    if (block == nullptr) {
        vendor.name = numbered(product.at("name").text() + "_", probe);
        vendor.filter2 = sources_in(2);
        return;
    }
    vendor.name = fmt::format("{}_{}", product.at("name").text(), probe.socket());
    // Linux numbers it by node, and a Grace's firmware gives the packages numbers such as 36 and 2364.
    vendor.former_names.push_back(
        fmt::format("{}_{}", product.at("name").text(), probe.machine.node_of(first_cpu)));
    if (const Setting* former = product.find("formerly"))
        vendor.former_names.push_back(fmt::format("{}_{}", former->text(), probe.socket()));
    vendor.catalog = data::catalog_from(product.at("formats"), file.at(block->text()).at("events"));
    vendor.filter2 = nullptr;
    vendor.peak_rates = peak_rates_of(vendor.catalog, file.at("peak_rates"));
}

}  // namespace perfcore::coresight
